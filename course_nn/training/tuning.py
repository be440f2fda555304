"""Set a process up for speed on a CPU: its threads, matrix library and memory allocator."""

import ctypes
import gc
import platform
import statistics
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from course_nn.training.experiment import Experiment
from course_nn.training.hardware import cpu_features

THREADS = torch.get_num_threads()
VALUES_PER_THREAD = 16_000
LARGE_PRODUCT = 1_200_000  # multiplications. Below it, oneDNN's cost per call outweighs its speed.
WORTH_STACKING = 300  # steps. Fewer do not repay a checkpoint for each seed.
PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_"}


def choose_threads(experiment: Experiment, processes: int = 1) -> None:
    """On small layers, threads spend longer meeting than they save."""
    wanted = experiment.activation_size // VALUES_PER_THREAD
    torch.set_num_threads(max(1, min(wanted, THREADS // processes)))


def choose_matrix_library(experiment: Experiment) -> None:
    """By size, never by a stopwatch: the two round differently, and a run must repeat exactly."""
    if experiment.device.type == "cpu" and onednn_is_faster_and_exact():
        use_onednn(mean_product(experiment) > LARGE_PRODUCT)


def is_worth_stacking(experiment: Experiment) -> bool:
    """Stacking saves on the cost per call, which counts only while the products are small."""
    is_small = experiment.device.type == "cpu" and mean_product(experiment) < LARGE_PRODUCT
    return is_small and experiment.steps >= WORTH_STACKING


def mean_product(experiment: Experiment) -> float:
    """The multiplications in a matrix product of a batch's forward pass, on average."""
    with ProductSizes() as products, experiment.trial() as (pair, batch_over_pair):
        experiment.model(*pair.inputs)
    return statistics.fmean(products.sizes or [0]) * batch_over_pair


class ProductSizes(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__.partition(".")[0] in PRODUCTS:
            left, right = args[-2:]
            self.sizes.append(left.numel() * right.shape[-1])
        return func(*args, **kwargs or {})


@cache
def onednn_is_faster_and_exact() -> bool:
    """MKL leaves AMD's AVX-512 unused; oneDNN multiplies large matrices twice as fast there.

    torch routes float32 products to oneDNN only when it is allowed to round them to bf16. On these
    CPUs oneDNN does not take that liberty. Nothing promises so, hence the check.
    """
    if "AMD" not in cpu_features().get("cpu_name", "") or not cpu_features().get("avx512_bf16"):
        return False
    x = torch.rand(256, 256, generator=torch.Generator().manual_seed(0))
    use_onednn(True)
    product = F.linear(x, x)
    use_onednn(False)
    return torch.allclose(product.double(), F.linear(x.double(), x.double()), rtol=1e-5)


def use_onednn(wanted: bool) -> None:
    backends: Any = torch.backends
    backends.mkldnn.matmul.fp32_precision = "bf16" if wanted else "none"


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faults them in again at the next step."""
    if glibc := _glibc():
        trim_threshold, mmap_max, fastbin_size = -1, -4, 1  # from malloc.h
        glibc.mallopt(fastbin_size, 0)  # or every new tensor stops to merge the small free blocks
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
