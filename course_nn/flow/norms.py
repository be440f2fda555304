"""L2 norms that neither underflow nor overflow, and that read nothing back from the device."""

from collections.abc import Sequence

import torch
from torch import Tensor


def l2_norms(tensors: Sequence[Tensor]) -> Tensor:
    """Each tensor's norm. Summed in float32, squares give 0 below 1e-23 and inf above 1e18."""
    dense = [t.coalesce().values() if t.is_sparse else t for t in tensors]
    if dense[0].is_mps:  # which has no float64
        return torch.stack([rescaled_norm(tensor) for tensor in dense])
    return torch.stack(torch._foreach_norm(dense, 2, dtype=torch.float64))


def rescaled_norm(tensor: Tensor) -> Tensor:
    largest = tensor.abs().max().float().clamp(min=torch.finfo(torch.float32).tiny)
    return largest * torch.linalg.vector_norm(tensor / largest)


def total_norm(tensors: Sequence[Tensor]) -> Tensor:
    return l2_norms([l2_norms(tensors)])[0]


def on_host(tensor: Tensor) -> Tensor:
    """A float64 copy on the CPU, outside the graph."""
    return tensor.detach().cpu().double()
