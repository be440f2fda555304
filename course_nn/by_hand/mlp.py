"""A ReLU network with a softmax output, trained by backpropagation written out."""

from itertools import pairwise

import numpy as np
from numpy import ndarray

from course_nn.by_hand.attention import softmax

Layers = list[tuple[ndarray, ndarray]]  # (W, b) for each, or their gradients


def he_layers(sizes: list[int], rng: np.random.Generator) -> Layers:
    return [(rng.normal(0, np.sqrt(2 / m), (m, n)), np.zeros(n)) for m, n in pairwise(sizes)]


def forward(layers: Layers, X: ndarray) -> list[ndarray]:
    """Each layer's input, then the logits. The backward pass needs them all."""
    values = [X]
    for W, b in layers[:-1]:
        values.append(np.maximum(0, values[-1] @ W + b))
    W, b = layers[-1]
    return [*values, values[-1] @ W + b]


def loss_and_gradients(layers: Layers, X: ndarray, labels: ndarray) -> tuple[float, Layers]:
    *inputs, logits = forward(layers, X)
    one_hot = np.eye(logits.shape[1])[labels]
    loss = np.mean(np.logaddexp.reduce(logits, axis=1) - (logits * one_hot).sum(axis=1))

    dZ = (softmax(logits) - one_hot) / len(X)
    gradients = []
    for (W, _), H in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.append((H.T @ dZ, dZ.sum(axis=0)))
        dZ = (dZ @ W.T) * (H > 0)  # back through the weights, then through the ReLU that made H
    return float(loss), gradients[::-1]


def train(layers: Layers, X: ndarray, labels: ndarray, lr: float, steps: int) -> list[float]:
    """Gradient descent, in place. Returns the loss before each step."""
    losses = []
    for _ in range(steps):
        loss, gradients = loss_and_gradients(layers, X, labels)
        losses.append(loss)
        for (W, b), (dW, db) in zip(layers, gradients, strict=True):
            W -= lr * dW
            b -= lr * db
    return losses
