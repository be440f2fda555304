"""Choose the device and precision, and set the process up for speed."""

import ctypes
import gc
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
import torch.nn.functional as F

from course_nn.config.schema import Trainer
from course_nn.errors import BadInput

LIBRARIES = ("course-nn", "torch", "torchvision", "lightning", "hydra-core", "tensorboard", "numpy")
THREADS = torch.get_num_threads()
VALUES_PER_THREAD = 16_000


def choose_device(config: Trainer, index: int = 0) -> torch.device:
    if config.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        if config.devices > torch.cuda.device_count():
            raise BadInput(
                f"trainer.devices={config.devices}, but this machine has "
                f"{torch.cuda.device_count()} GPUs."
            )
        return torch.device("cuda", index)
    wants_mps = config.accelerator in ("auto", "gpu", "mps") and config.processes == 1
    if wants_mps and torch.backends.mps.is_available():
        return torch.device("mps", 0)
    if config.accelerator not in ("auto", "cpu"):
        raise BadInput(
            f"trainer.accelerator={config.accelerator}, but torch finds no such device here. "
            "Use trainer.accelerator=cpu or auto."
        )
    return torch.device("cpu")


def choose_precision(config: Trainer, device: torch.device) -> str:
    if config.precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and _cpu().get("avx512_bf16", False)
        return "bf16-mixed" if native else "32-true"
    if config.precision == "16-mixed" and device.type == "cpu":
        raise BadInput("trainer.precision=16-mixed needs a GPU. On a CPU, use bf16-mixed.")
    return config.precision


def choose_threads(activation_size: int, processes: int) -> None:
    """On small layers, threads spend longer meeting than they save."""
    torch.set_num_threads(max(1, min(activation_size // VALUES_PER_THREAD, THREADS // processes)))


@cache
def tune_process() -> None:
    _keep_freed_memory()
    _prefer_onednn_on_amd()


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faults them in again at the next step."""
    if glibc := _glibc():
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        glibc.mallopt(mmap_max, 0)
        glibc.mallopt(trim_threshold, 2**30)


def release_memory() -> None:
    """For the report, or the next run."""
    gc.collect()
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _prefer_onednn_on_amd() -> None:
    """MKL leaves AMD's AVX-512 unused; oneDNN multiplies matrices about twice as fast there.

    torch routes float32 products to oneDNN only when it is allowed to round them to bf16. On these
    CPUs oneDNN does not take that liberty. Nothing promises so, hence the check.
    """
    if "AMD" not in _cpu().get("cpu_name", "") or not _cpu().get("avx512_bf16"):
        return
    matmul: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    x = torch.rand(256, 256, generator=torch.Generator().manual_seed(0))
    if not torch.allclose(F.linear(x, x).double(), F.linear(x.double(), x.double()), rtol=1e-5):
        matmul.fp32_precision = before


def _cpu() -> dict[str, Any]:
    return dict(torch.cpu.get_capabilities())


def describe(device: torch.device) -> dict[str, Any]:
    name = _cpu().get("cpu_name") or platform.machine()
    return {
        "device": device.type,
        "device_name": torch.cuda.get_device_name(device) if device.type == "cuda" else name,
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
