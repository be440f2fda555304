"""Ways to tell attention where each token stands."""

import torch
from torch import Tensor, nn


def angles(length: int, pairs: int, device: torch.device) -> Tensor:
    """(length, pairs): each pair of features turns at its own rate as the position grows."""
    rates = 10_000 ** (-torch.arange(pairs, device=device) / pairs)
    return torch.outer(torch.arange(length, device=device), rates)


class LearnedPositions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(length, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.table(torch.arange(x.shape[1], device=x.device))


class SinusoidalPositions(nn.Module):
    """Adds sin and cos of the angles, interleaved (Vaswani et al. 2017)."""

    def forward(self, x: Tensor) -> Tensor:
        _, length, width = x.shape
        angle = angles(length, (width + 1) // 2, x.device)
        return x + torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)[:, :width]


class Rotary(nn.Module):
    """Rotates queries and keys, so that a score depends on their distance (Su et al. 2021)."""

    def __init__(self, head_size: int) -> None:
        super().__init__()
        if head_size % 2:
            raise ValueError(
                f"Rotary positions turn pairs of features, but a head has {head_size}. "
                "Make model.width / model.heads even."
            )

    def forward(self, x: Tensor) -> Tensor:
        length, size = x.shape[-2:]
        angle = angles(length, size // 2, x.device)
        cos, sin = angle.cos().to(x.dtype), angle.sin().to(x.dtype)
        # (a, b) becomes (a cos − b sin, b cos + a sin), with a and b in the two halves.
        swapped = x.roll(size // 2, dims=-1)
        return torch.addcmul(x * cos.repeat(1, 2), swapped, torch.cat([-sin, sin], dim=-1))


def added_positions(name: str, length: int, width: int) -> nn.Module:
    """The positions that are added to the input. Rotary ones act inside attention instead."""
    if name == "learned":
        return LearnedPositions(length, width)
    return SinusoidalPositions() if name == "sinusoidal" else nn.Identity()
