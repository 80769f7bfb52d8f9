"""Keeps a loaded model's memory near the size of its weights, and its forward pass free of page faults."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from ..process import may_tune_process

MB = 2**20
KERNELS = 64  # a few passes' worth. oneDNN compiles one for each shape of product, and its usual 1,024 hold 350 MB
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # from glibc's malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def placing_weights() -> Iterator[None]:
    """Weights get pages of their own, so they leave no holes in the heap. Later tensors reuse the heap's pages."""
    if not may_tune_process():
        yield
        return
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # oneDNN's own, and torch's around it
        os.environ.setdefault(cache, str(KERNELS))
    _tune_heap(largest=MB, spare=MB // 8)
    try:
        yield
    finally:
        _tune_heap(largest=32 * MB, spare=64 * MB)


def _tune_heap(largest: int, spare: int) -> None:
    if _glibc:
        _glibc.mallopt(_M_MMAP_THRESHOLD, largest)
        _glibc.mallopt(_M_TOP_PAD, spare)


def release_memory() -> None:
    """Give freed weights back to the system. glibc would keep some of them for later."""
    gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)
