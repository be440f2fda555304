"""The loss and the metrics of each task."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_nn.data.dataset import IGNORE, Batch, Description, Split
from course_nn.errors import BadInput

# Of input, in a batch to evaluate. More fall out of a CPU's cache, and fewer leave a GPU idle.
CPU_VALUES, GPU_VALUES = 2**17, 2**21

Loss = Callable[[Tensor, Tensor], Tensor]


class Task(nn.Module):
    """A module, because a user's loss may have weights of its own."""

    def __init__(
        self, data: Description, own_loss: Loss | None = None, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.data, self.own_loss, self.smoothing = data, own_loss, smoothing
        if smoothing and data.task == "regression":
            raise BadInput("loss.label_smoothing would do nothing: this task has no classes.")
        # An argmax over a whole vocabulary at every step would cost more than it tells.
        self.has_accuracy = data.task in ("classification", "tokens")

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean over the scored targets."""
        if self.data.task == "regression":
            return (self.own_loss or F.mse_loss)(outputs.to(targets.dtype), targets)
        if outputs.ndim > 2:
            outputs, targets = outputs.flatten(0, -2), targets.flatten()
            if self.own_loss:  # which need know nothing of padding
                outputs, targets = outputs[targets != IGNORE], targets[targets != IGNORE]
        return (self.own_loss or F.cross_entropy)(outputs, targets)

    def smoothed(self, loss: Tensor, outputs: Tensor, targets: Tensor) -> Tensor:
        """What training descends. The plain `loss` is what is reported, so that runs compare."""
        if not self.smoothing:
            return loss
        outputs, targets = outputs.flatten(0, -2), targets.flatten()
        return F.cross_entropy(outputs, targets, label_smoothing=self.smoothing)

    def scored(self, targets: Tensor) -> Any:
        """How many targets count: a number, or a tensor where some may be padding."""
        is_padded = self.data.task in ("tokens", "translation")
        return (targets != IGNORE).sum() if is_padded else len(targets)

    def tally(self, outputs: Tensor, targets: Tensor, loss: Tensor) -> tuple[Tensor, Any, Any]:
        """The loss, how many answers are right, and out of how many. It stays on the device."""
        right = (outputs.argmax(-1) == targets).sum() if self.has_accuracy else 0
        return loss.detach(), right, self.scored(targets)

    def totals(self, outputs: Tensor, targets: Tensor) -> dict[str, Any]:
        """Each metric, summed over a batch. `evaluate` turns the sums into means."""
        loss, right, count = self.tally(outputs, targets, self.loss(outputs, targets))
        found = {"loss": loss * count}
        if self.has_accuracy:
            found["accuracy"] = right
        if self.data.task == "classification" and self.data.outputs > 5:
            found["top5_error"] = (outputs.topk(5).indices != targets[:, None]).all(1).sum()
        if self.data.task == "regression":
            found["squared_error"] = F.mse_loss(outputs, targets) * count
        return found

    @torch.no_grad()
    def evaluate(
        self,
        model: nn.Module,
        split: Split,
        limit: int | None = None,
        step: Callable[[Batch], dict[str, Any]] | None = None,
    ) -> dict[str, float]:
        """Exact means over a split, or over its first `limit` examples."""
        sums: dict[str, Any] = {}
        count = 0
        on_gpu = not all(weight.is_cpu for weight in model.parameters())
        with evaluating(model):
            for make_batch in split.in_order(self.evaluation_batch(on_gpu), limit):
                inputs, targets = batch = make_batch()
                found = step(batch) if step else self.totals(model(*inputs), targets)
                sums = {name: sums.get(name, 0) + total for name, total in found.items()}
                count = count + self.scored(targets)
        metrics = {name: float(total) / int(count) for name, total in sums.items()}
        if "squared_error" in metrics:  # in the target's own units
            spread = self.data.preparation.get("target_std", 1)
            metrics["rmse"] = metrics.pop("squared_error") ** 0.5 * spread
        return metrics

    def evaluation_batch(self, on_gpu: bool = False) -> int:
        per_example = math.prod(self.data.shape) * (1 if self.data.kind == "images" else 32)
        return max(8, min(512, (GPU_VALUES if on_gpu else CPU_VALUES) // per_example))

    def check_outputs(self, outputs: Any, batch: Batch) -> None:
        is_regression, wanted = self.data.task == "regression", tuple(batch.targets.shape)
        expected = wanted if is_regression else (*wanted, self.data.outputs)
        shape = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        if shape != expected:
            raise BadInput(
                f"Given inputs of shape {tuple(batch.inputs[0].shape)}, the model should return a "
                f"tensor of shape {expected}, not {shape}."
            )
        loss = self.loss(outputs, batch.targets)
        if not isinstance(loss, Tensor) or loss.ndim:
            given = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
            raise BadInput(
                f"The loss should be a tensor of one number, such as a mean, not {given}."
            )


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode, and then each module's own again: a frozen BatchNorm stays as it was."""
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True
