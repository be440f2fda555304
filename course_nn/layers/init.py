"""Weight initialisation, as one pass over any model."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from course_nn.layers.attention import PackedLinear
from course_nn.layers.recurrent import Recurrent

TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, *TRANSPOSED)


@torch.no_grad()
def initialise(
    model: nn.Module,
    scheme: str,
    *,
    std: float = 0.01,
    value: float = 0.01,
    gain: float = 1.0,
    slope: float = 0.0,
) -> None:
    """Draw every weight matrix afresh and zero its bias. Norms and frozen weights are left alone.

    `slope` is leaky ReLU's, which He's variance allows for.
    """

    def fill(block: Tensor, fan_in: int, fan_out: int) -> Tensor:
        xavier = 2 / (fan_in + fan_out)  # Glorot and Bengio 2010
        he = 2 / (fan_in * (1 + slope**2))  # He et al. 2015
        match scheme:
            case "zeros":
                return block.zero_()
            case "constant":
                return block.fill_(value)
            case "normal":
                return block.normal_(0, std)
            case "xavier" | "he":
                return block.normal_(0, math.sqrt(he if scheme == "he" else xavier))
            case "xavier_uniform" | "he_uniform":
                bound = math.sqrt(3 * (he if scheme == "he_uniform" else xavier))
                return block.uniform_(-bound, bound)
            case "orthogonal":
                return nn.init.orthogonal_(block, gain)
        raise ValueError(f"There is no init called {scheme}.")

    for module in model.modules():
        if scheme != "torch" and (blocks := list(weight_blocks(module))):
            for block in blocks:
                fill(*block)
            for name, parameter in module.named_parameters(recurse=False):
                if "bias" in name and parameter.ndim == 1 and parameter.requires_grad:
                    parameter.zero_()
            if isinstance(module, nn.Embedding) and module.padding_idx is not None:
                module.weight[module.padding_idx] = 0
        if isinstance(module, Recurrent):
            module.bias_memory_gate()


def weight_blocks(module: nn.Module) -> Iterator[tuple[Tensor, int, int]]:
    """Each of a module's own matrices, with its fan-in and fan-out.

    Gates and attention projections are stored stacked, but each is a layer of its own.
    """
    if isinstance(module, nn.LayerNorm | nn.RMSNorm):
        return
    for name, weight in module.named_parameters(recurse=False):
        if weight.ndim < 2 or not weight.requires_grad:
            continue
        if isinstance(module, nn.Embedding):
            yield weight, 1, 1  # a look-up passes a single weight to each output
            continue
        for block in weight.chunk(_stacked(module, name, weight)):
            window = math.prod(block.shape[2:])
            groups = module.groups if isinstance(module, CONVOLUTIONS) else 1
            fan_in, fan_out = block.shape[1] * window, block.shape[0] // groups * window
            if isinstance(module, TRANSPOSED):
                fan_in, fan_out = fan_out, fan_in
            yield block, fan_in, fan_out


def _stacked(module: nn.Module, name: str, weight: Tensor) -> int:
    if isinstance(module, nn.RNNBase | nn.RNNCellBase):
        return max(1, len(weight) // module.hidden_size)
    if isinstance(module, PackedLinear):
        return module.parts
    return 3 if name == "in_proj_weight" else 1  # nn.MultiheadAttention
