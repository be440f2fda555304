"""Sliding windows over one image of shape (channels, height, width)."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray


def output_size(size: int, kernel: int, padding: int = 0, stride: int = 1) -> int:
    """⌊(size + 2 padding − kernel) / stride⌋ + 1"""
    if kernel > size + 2 * padding:
        raise ValueError(f"A kernel of {kernel} does not fit {size} pixels padded by {padding}.")
    return (size + 2 * padding - kernel) // stride + 1


def conv2d(
    image: ndarray, kernels: ndarray, bias: ndarray, stride: int = 1, padding: int = 0
) -> ndarray:
    """`kernels` is (filters, channels, k, k). The same weights meet every window."""
    padded = np.pad(image, ((0, 0), (padding, padding), (padding, padding)))
    rows = [
        [(kernels * window).sum(axis=(1, 2, 3)) + bias for window in row]
        for row in _windows(padded, kernels.shape[-1], stride)
    ]
    return np.moveaxis(np.array(rows), -1, 0)


def pool2d(image: ndarray, size: int = 2, stride: int | None = None, mean: bool = False) -> ndarray:
    """Each channel's maximum, or mean, over each window."""
    summarise = np.mean if mean else np.max
    rows = [
        [summarise(window, axis=(1, 2)) for window in row]
        for row in _windows(image, size, stride or size)
    ]
    return np.moveaxis(np.array(rows), -1, 0)


def _windows(image: ndarray, size: int, stride: int) -> Iterator[list[ndarray]]:
    tops, lefts = (
        [index * stride for index in range(output_size(side, size, stride=stride))]
        for side in image.shape[1:]
    )
    for top in tops:
        yield [image[:, top : top + size, left : left + size] for left in lefts]
