"""Activation functions by name."""

from collections.abc import Callable
from functools import partial

from torch import nn

Activation = Callable[[], nn.Module]

ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "identity": nn.Identity,
}


def make_activation(name: str, slope: float = 0.01) -> Activation:
    return partial(nn.LeakyReLU, slope) if name == "leaky_relu" else ACTIVATIONS[name]
