"""What this machine offers: its device, its usable cores and its native number formats."""

import math
import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

from ..errors import ModelError, explain
from ..process import may_tune_process
from ..settings import Settings

CGROUP = Path("/sys/fs/cgroup")
_TORCH_THREADS = torch.get_num_threads()  # torch's own choice: one for each physical core
_OTHER_BUILD = "For an older card, set TORCH_INDEX_URL to a build for an older CUDA, and start run.py again."


def pick_device(settings: Settings) -> str:
    """The device that models load on. In our own process it sizes torch's threads, unless OMP_NUM_THREADS does."""
    if may_tune_process() and not os.environ.get("OMP_NUM_THREADS"):
        torch.set_num_threads(min(_TORCH_THREADS, usable_cores()))
    if settings.device == "cpu" or settings.precision.startswith("int8"):
        return "cpu"
    if torch.cuda.is_available() and not _gpu_fault(settings):
        return "cuda"
    if settings.device == "auto":
        return "cpu"
    if fault := _gpu_fault(settings):
        raise ModelError(f"DEVICE is cuda, but {fault}.", f"{_OTHER_BUILD} Or unset DEVICE.")
    raise ModelError("DEVICE is cuda, but torch finds no GPU.", "Install a CUDA build of torch, or unset DEVICE.")


def device_note(settings: Settings) -> str:
    """For a model's card: why it runs on the CPU although there is a GPU."""
    fault = _gpu_fault(settings)
    return f"It runs on the CPU, because {fault}. {_OTHER_BUILD}" if fault else ""


def _gpu_fault(settings: Settings) -> str:
    """On ZeroGPU, nothing can run on the GPU while models load."""
    in_use = settings.device != "cpu" and not settings.spaces_zero_gpu and torch.cuda.is_available()
    return _first_kernel_fault() if in_use else ""


@cache
def _first_kernel_fault() -> str:
    """torch calls a GPU available even when its build has no code for it."""
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on the GPU ({explain(error).rstrip('.')})"
    return ""


def usable_cores(cgroup: Path = CGROUP) -> int:
    """The cores that this process may run on, capped by a container's CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, int(min(cores, _quota(cgroup))))


def _quota(cgroup: Path) -> float:
    """In cores, from cgroup v2 or v1, which write "max" and -1 for no limit."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for file in files for word in (cgroup / file).read_bytes().split())
            if quota > 0:
                return quota / period
    return math.inf


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def has_native_bf16() -> bool:
    """Whether the CPU multiplies bf16 itself. oneDNN also accepts bf16 on plain AVX-512, where it is slower."""
    return _supports("avx512_bf16")


def has_amx() -> bool:
    return _supports("amx_tile")


def _supports(feature: str) -> bool:
    supported = getattr(torch.cpu, f"_is_{feature}_supported", None)
    return bool(supported and supported())


def cpu_name() -> str:
    features = [torch.backends.cpu.get_cpu_capability(), *(["bf16"] if has_native_bf16() else [])]
    return f"{_cpu_model()} ({', '.join(features)})"


def _cpu_model() -> str:
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return platform.processor() or platform.machine()
