"""The LightningModule that trains every model."""

from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from course_nn.data.batches import Piece
from course_nn.data.dataset import Batch
from course_nn.flow.layers import find_layers
from course_nn.flow.norms import total_norm
from course_nn.runtime.precision import loss_scale
from course_nn.training.recipe import Recipe
from course_nn.training.tasks import Task


class Learner(LightningModule):
    layer_name_prefix = "model."  # left out of the diagnostics' names

    def __init__(self, model: nn.Module, task: Task, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.task, self.recipe = model, task, recipe
        # The loop below is ours. Lightning's own accumulation under-weights a short last group,
        # and its clipping overflows on the very gradients that need it.
        self.automatic_optimization = False

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(*inputs)

    def training_step(self, batch: list[Piece]) -> dict[str, Any]:
        """One update. The batch comes in one piece, unless trainer.accumulate cuts it up."""
        optimiser: Any = self.optimizers()
        optimiser.zero_grad()
        scores = []
        for inputs, targets, share in batch:
            outputs = self(*inputs)
            loss = self.task.loss(outputs, targets)
            objective = self.regularised(self.task.smoothed(loss, outputs, targets))
            self.manual_backward(objective, gradient=share)
            scores.append(self.task.tally(outputs, targets, loss))
        if self.recipe.clip:
            self.clip(self.recipe.clip)
        optimiser.step()
        return {"scores": scores}

    def validation_step(self, batch: Batch) -> dict[str, Any]:
        inputs, targets = batch
        return self.task.totals(self(*inputs), targets)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimiser = self.recipe.optimiser_for(self.model, whole=self)
        self.rates = [group["lr"] for group in self.optimiser.param_groups]
        self.matrices = list({w: None for layer in find_layers(self) for w in layer.trainable})
        return self.optimiser

    def on_train_batch_start(self, *_: Any) -> None:
        """The rate depends on the step alone, so a resumed run has no scheduler to restore."""
        factor = self.recipe.schedule(self.global_step)
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch  # it was made there

    def regularised(self, loss: Tensor) -> Tensor:
        if not self.recipe.l1:
            return loss
        return loss + self.recipe.l1 * sum(weight.abs().sum() for weight in self.matrices)

    def clip(self, largest: float) -> None:
        """Shrink the whole gradient until its norm is no more than `largest`."""
        gradients = [p.grad for p in self.parameters() if p.grad is not None]
        norm = total_norm(gradients) / loss_scale(self.trainer)
        torch._foreach_mul_(gradients, (largest / norm).clamp(max=1.0).float())
