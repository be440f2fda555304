"""Dropout and normalisation, for X of shape (batch, features)."""

import numpy as np
from numpy import ndarray


def dropout(X: ndarray, p: float, rng: np.random.Generator, training: bool = True) -> ndarray:
    """Zero each value with chance p. The rest grow to keep the mean, so testing needs no change."""
    if not 0 <= p < 1:
        raise ValueError(f"p must be at least 0 and less than 1, not {p}.")
    return X * (rng.random(X.shape) >= p) / (1 - p) if training else X


def batch_norm(X: ndarray, gamma: ndarray, beta: ndarray, eps: float = 1e-5) -> ndarray:
    """Each feature over the batch, as in training."""
    return gamma * _standardise(X, axis=0, eps=eps) + beta


def layer_norm(X: ndarray, gamma: ndarray, beta: ndarray, eps: float = 1e-5) -> ndarray:
    """Each example over its features."""
    return gamma * _standardise(X, axis=-1, eps=eps) + beta


def _standardise(X: ndarray, axis: int, eps: float) -> ndarray:
    return (X - X.mean(axis, keepdims=True)) / np.sqrt(X.var(axis, keepdims=True) + eps)
