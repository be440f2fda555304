"""The loss and the metrics of each task."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_nn.data.dataset import IGNORE, Description, Split

EVALUATION_VALUES = 2**17  # of input per batch: larger batches fall out of the CPU's cache


class Task:
    def __init__(self, data: Description) -> None:
        self.data = data
        # An argmax over a whole vocabulary at every step would cost more than it tells.
        self.has_accuracy = data.task in ("classification", "tokens")

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean over the scored targets."""
        if self.data.task == "regression":
            return F.mse_loss(outputs.to(targets.dtype), targets)
        if outputs.ndim > 2:
            outputs, targets = outputs.flatten(0, -2), targets.flatten()
        return F.cross_entropy(outputs, targets)

    def scored(self, targets: Tensor) -> Any:
        """How many targets count: a number, or a tensor where some are padding."""
        return (
            len(targets) if self.data.kind not in ("tokens", "pairs") else (targets != IGNORE).sum()
        )

    def correct(self, outputs: Tensor, targets: Tensor) -> Any:
        return (outputs.argmax(-1) == targets).sum() if self.has_accuracy else 0

    def expected_shape(self, targets: Tensor) -> tuple[int, ...]:
        is_regression = self.data.task == "regression"
        return tuple(targets.shape) if is_regression else (*targets.shape, self.data.outputs)

    @property
    def evaluation_batch(self) -> int:
        per_example = math.prod(self.data.shape) * (1 if self.data.kind == "images" else 32)
        return max(8, min(512, EVALUATION_VALUES // per_example))

    @torch.no_grad()
    def evaluate(
        self, model: nn.Module, split: Split, limit: int | None = None
    ) -> dict[str, float]:
        """Exact means over a split, or over its first `limit` examples."""
        was_training = model.training
        model.eval()
        loss = correct = scored = 0
        for make_batch in split.in_order(self.evaluation_batch, limit):
            inputs, targets = make_batch()
            outputs, count = model(*inputs), self.scored(targets)
            loss = loss + self.loss(outputs, targets) * count
            correct, scored = correct + self.correct(outputs, targets), scored + count
        model.train(was_training)

        metrics = {"loss": float(loss) / int(scored)}
        if self.has_accuracy:
            metrics["accuracy"] = int(correct) / int(scored)
        if self.data.task == "regression":  # in the target's own units
            metrics["rmse"] = metrics["loss"] ** 0.5 * self.data.preparation.get("target_std", 1)
        return metrics
