"""Scaled dot-product attention (Vaswani et al. 2017)."""

import numpy as np
from numpy import ndarray


def softmax(scores: ndarray) -> ndarray:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))  # the shift averts overflow
    return powers / powers.sum(axis=-1, keepdims=True)


def attention(Q: ndarray, K: ndarray, V: ndarray, causal: bool = False) -> tuple[ndarray, ndarray]:
    """softmax(QKᵀ / √d) V, and the weights. A sum of d products has variance d, hence the √d."""
    scores = Q @ K.swapaxes(-1, -2) / np.sqrt(Q.shape[-1])
    if causal:
        scores = np.where(np.tril(np.ones_like(scores)), scores, -np.inf)
    weights = softmax(scores)
    return weights @ V, weights
