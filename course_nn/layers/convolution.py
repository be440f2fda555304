"""The convolution, norm and shortcut that the vision models share."""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn

from course_nn.layers.norms import Norm


def conv_norm(
    channels_in: int,
    channels: int,
    kernel: int,
    norm: Norm,
    *,
    stride: int = 1,
    padding: int | None = None,
    groups: int = 1,
    dimensions: int = 2,
) -> nn.Sequential:
    """A convolution and its norm. By default the padding keeps the map's size at stride 1."""
    padding = kernel // 2 if padding is None else padding
    convolution = nn.Conv2d if dimensions == 2 else nn.Conv1d
    conv = convolution(
        channels_in, channels, kernel, stride, padding, groups=groups, bias=norm.keeps_bias
    )
    return nn.Sequential(OrderedDict(conv=conv, norm=norm.channels(channels, dimensions)))


class PaddedShortcut(nn.Module):
    """He et al.'s option A, which has no parameters: skip pixels, and add channels of zeros."""

    def __init__(self, extra_channels: int, stride: int = 1) -> None:
        super().__init__()
        self.extra_channels, self.stride = extra_channels, stride

    def forward(self, x: Tensor) -> Tensor:
        if self.stride > 1:
            x = x[:, :, :: self.stride, :: self.stride]
        if self.extra_channels:
            x = F.pad(x, (0, 0) * (x.ndim - 2) + (0, self.extra_channels))
        return x
