"""One step of a GRU, as Cho et al. 2014 wrote it."""

import numpy as np
from numpy import ndarray

Gate = tuple[ndarray, ndarray, ndarray]  # W (inputs × width), U (width × width) and b


def sigmoid(z: ndarray) -> ndarray:
    return (1 + np.tanh(z / 2)) / 2  # the same as 1 / (1 + exp(−z)), but it cannot overflow


def gru_step(x: ndarray, h: ndarray, update: Gate, reset: Gate, candidate: Gate) -> ndarray:
    """The next state. The reset gate acts before the product with U; in torch it acts after."""

    def affine(gate: Gate, state: ndarray) -> ndarray:
        W, U, b = gate
        return x @ W + state @ U + b

    z = sigmoid(affine(update, h))  # how much of the old state to keep
    r = sigmoid(affine(reset, h))  # how much of it the candidate may see
    return z * h + (1 - z) * np.tanh(affine(candidate, r * h))
