"""Data sets as tensors: their sources, splits, batches and augmentation."""
