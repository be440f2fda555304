"""Normalisation layers by name, for dense features and for feature maps."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Norm:
    """A factory: `Norm("layer")(128)` for dense features, `.channels(64)` for feature maps."""

    name: str = "none"
    groups: int = 4

    @property
    def keeps_bias(self) -> bool:
        """BatchNorm subtracts the mean, so a bias just before it would never get a gradient."""
        return self.name != "batch"

    def __call__(self, features: int) -> nn.Module:
        """A norm for (..., features). Only BatchNorm mixes one position with another."""
        match self.name:
            case "none":
                return nn.Identity()
            case "batch":
                return EachPosition(nn.BatchNorm1d(features))
            case "layer":
                return nn.LayerNorm(features)
            case "group":
                return EachPosition(self._group_norm(features, smallest_group=2))
            case "rms":
                return nn.RMSNorm(features, eps=1e-5)
        raise ValueError(f"There is no norm called {self.name}.")

    def channels(self, channels: int, dimensions: int = 2) -> nn.Module:
        """A norm for (batch, channels, ...), with that many spatial dimensions."""
        match self.name:
            case "batch":
                return nn.BatchNorm2d(channels) if dimensions == 2 else nn.BatchNorm1d(channels)
            case "layer":
                return nn.GroupNorm(1, channels)
            case "group":
                return self._group_norm(channels, smallest_group=1)
            case "rms":
                return ChannelRMSNorm(channels)
        return self(channels)

    def _group_norm(self, features: int, smallest_group: int) -> nn.GroupNorm:
        if features % self.groups or features // self.groups < smallest_group:
            raise ValueError(
                f"{features} features do not split into norm.groups={self.groups} equal groups "
                f"of at least {smallest_group}. Change norm.groups or model.width."
            )
        return nn.GroupNorm(self.groups, features)


NO_NORM = Norm("none")


class EachPosition(nn.Module):
    """Applies a norm made for (batch, features) to (batch, time, features) too."""

    def __init__(self, norm: nn.Module) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x.flatten(0, -2)).view_as(x)


class ChannelRMSNorm(nn.Module):
    """Divides each example's feature maps by their root mean square, then scales each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        scale = self.weight.view(-1, *[1] * (x.ndim - 2))
        return F.rms_norm(x, x.shape[1:], eps=1e-5) * scale
