"""Threads on which torch uses one core each, whatever it uses on the others."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from .hardware import usable_cores

MOST_THREADS = 8  # more would mostly wait for Python's lock
_changing = threading.Lock()


def one_core_threads(name: str) -> tuple[ThreadPoolExecutor, int]:
    """A pool with a thread for each core, and their number.

    A pass that is spread over several cores waits for the slowest after every product. When anything else runs on the
    machine, that makes a small model ten times slower. Passes side by side lose only the time that is taken from them.
    """
    count = min(usable_cores(), MOST_THREADS)
    return ThreadPoolExecutor(count, name, _use_one_core), count


def _use_one_core() -> None:
    with _changing:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also set the count for threads that start later. Another thread sets it back, leaving this one's.
        with ThreadPoolExecutor(1) as other:
            other.submit(torch.set_num_threads, usual).result()
