"""Measures of a layer's weight matrix and its gradient."""

import math
from typing import Any

import torch
from torch import Tensor

from course_nn.flow.layers import RECURRENT, Layer
from course_nn.flow.norms import on_host
from course_nn.flow.units import sample

EXACT_SIDE = 512  # above this, only the largest singular value is estimated
HISTOGRAM_BIN = 0.25  # decades


def main_weight(layer: Layer) -> Tensor:
    """A recurrent layer's state-to-state matrix, which is applied at every step; else the first."""
    return layer.weights[1 if isinstance(layer.module, RECURRENT) else 0]


def rows_are_identical(matrix: Tensor) -> bool:
    rows = matrix.detach().flatten(1)
    if len(rows) < 2:
        return False

    def like_the_first(others: Tensor) -> bool:
        return bool((others - rows[0]).abs().max() <= 1e-4 * others.abs().max())

    return like_the_first(rows[:2]) and like_the_first(rows)  # the first test nearly always decides


def scale(weight: Tensor) -> float:
    """fan_in × Var(w): what a layer multiplies its input's variance by."""
    return weight[0].numel() * sample(weight).square().mean().item()


def singular_values(matrix: Tensor) -> tuple[float, float | None] | None:
    """The largest and the smallest."""
    matrix = matrix.detach().flatten(1)
    peak = matrix.abs().max().item()
    if not math.isfinite(peak):
        return None
    if peak == 0:
        return 0.0, 0.0
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    if len(wide) > EXACT_SIDE:
        return peak * _largest_singular_value(wide.float() / peak), None
    wide = on_host(wide) / peak
    values = peak * torch.linalg.eigvalsh(wide @ wide.T).clamp(min=0).sqrt()
    return values[-1].item(), values[0].item()


def _largest_singular_value(wide: Tensor) -> float:
    """Power iteration. It approaches from below, to within a few per cent."""
    vector = wide[:, :8].sum(1) + 1e-3
    for _ in range(16):
        vector = wide @ ((vector / vector.norm()) @ wide)
    return math.sqrt(vector.norm().item())


def histogram(gradient: Tensor) -> dict[str, Any]:
    """Counts of log10 |g| over a sample. Zeros and non-finite values are counted apart."""
    sizes = sample(gradient, most=2048).abs()
    usable = sizes[sizes.isfinite() & (sizes > 0)]
    bins = (usable.log10() / HISTOGRAM_BIN).floor().long()
    first = int(bins.min()) if len(bins) else 0
    zeros = int((sizes == 0).sum())
    return {
        "start": first * HISTOGRAM_BIN,
        "width": HISTOGRAM_BIN,
        "counts": (bins - first).bincount().tolist(),
        "zeros": zeros,
        "non_finite": len(sizes) - len(usable) - zeros,
    }
