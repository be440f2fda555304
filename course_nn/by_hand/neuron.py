"""The smallest examples: the chain rule through one neuron, and XOR with weights set by hand."""

import math


def scalar_chain(x: float, w: float, b: float, y: float) -> dict[str, float]:
    """Every value and derivative of L = ½ (σ(wx + b) − y)². "dw" stands for ∂L/∂w."""
    u = w * x
    z = u + b
    a = (1 + math.tanh(z / 2)) / 2  # σ(z), in a form that cannot overflow
    loss = (a - y) ** 2 / 2

    # Each step back multiplies what has arrived by one local derivative.
    da = a - y
    dz = da * a * (1 - a)
    du = db = dz
    dw, dx = du * x, du * w
    forward = {"u": u, "z": z, "a": a, "loss": loss}
    return forward | {"da": da, "dz": dz, "du": du, "db": db, "dw": dw, "dx": dx}


def xor_hidden(x1: float, x2: float) -> tuple[int, int]:
    """OR and AND. In these coordinates one line separates the classes."""
    return _step(x1 + x2 - 0.5), _step(x1 + x2 - 1.5)


def xor_network(x1: float, x2: float) -> int:
    either, both = xor_hidden(x1, x2)
    return _step(either - both - 0.5)


def _step(z: float) -> int:
    return int(z > 0)
