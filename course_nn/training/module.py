"""The LightningModule that trains every model."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import reduce
from itertools import count
from operator import add
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from course_nn.data.dataset import Batch
from course_nn.flow.layers import find_layers
from course_nn.flow.norms import total_norm
from course_nn.records.files import FORMAT
from course_nn.training.experiment import Experiment
from course_nn.training.gradient_flow import loss_scale
from course_nn.training.optimisers import build_optimiser, rate_factor


class Learner(LightningModule):
    # Lightning sets an attribute around each of its hooks, and nn.Module's way of doing so is slow.
    __setattr__: Any = object.__setattr__

    def __init__(self, experiment: Experiment) -> None:
        super().__init__()
        self.experiment, self.config, self.task = experiment, experiment.config, experiment.task
        self.add_module("model", experiment.model)
        self.run_model = experiment.model.__call__
        if self.config.trainer.compile:
            self.run_model = torch.compile(self.run_model, **self._compile_options())
        self.matrices = list(
            {w: None for layer in find_layers(experiment.model) for w in layer.trainable}
        )
        # Lightning's own accumulation under-weights a short last group, and its clipping
        # overflows on the very gradients that need it.
        self.automatic_optimization = False

    def _compile_options(self) -> dict[str, Any]:
        """CUDA graphs replay a pass as one launch, but only for shapes that repeat.

        Each replay overwrites the last one's gradients, so they cannot accumulate either.
        """
        repeats = self.task.data.kind != "pairs" and self.config.trainer.accumulate == 1
        if self.experiment.device.type == "cuda" and repeats:
            return {"mode": "reduce-overhead", "dynamic": False}
        return {}

    def training_step(self, batch: Batch) -> dict[str, Any]:
        optimiser, settings = self.prepared_optimiser(), self.config.trainer
        self.experiment.seed_dropout(self.global_step, self.global_rank)

        scored = self.task.scored(batch.targets)
        losses, correct = [], []
        for inputs, targets in self._pieces(batch):
            outputs = self.run_model(*inputs)
            loss = objective = self.task.loss(outputs, targets)
            if settings.l1:
                objective = loss + settings.l1 * sum(w.abs().sum() for w in self.matrices)
            if targets is not batch.targets:  # DDP averages over processes, where we want a sum
                share = self.task.scored(targets) / scored
                loss, objective = loss * share, objective * share * settings.processes
            self.manual_backward(objective)
            losses.append(loss.detach())
            correct.append(self.task.correct(outputs.detach(), targets))

        if settings.clip:
            self._clip(settings.clip)
        optimiser.step()
        return {"loss": reduce(add, losses), "accuracy": reduce(add, correct) / scored}

    def prepared_optimiser(self) -> Any:
        optimiser: Any = self.optimizers()
        optimiser.param_groups[0]["lr"] = self.learning_rate(self.global_step)
        optimiser.zero_grad()
        return optimiser

    def learning_rate(self, step: int) -> float:
        factor = rate_factor(self.config.schedule, step, self.experiment.steps)
        return self.config.optimizer.lr * factor

    def _pieces(self, batch: Batch) -> list[Batch]:
        """This process's part of a step's examples, as one piece per accumulated batch."""
        accumulate, examples = self.config.trainer.accumulate, len(batch.targets)
        pieces = accumulate * self.config.trainer.processes
        if pieces == 1:
            return [batch]
        mine = range(self.global_rank * accumulate, (self.global_rank + 1) * accumulate)
        return [
            batch.rows(slice(i * examples // pieces, (i + 1) * examples // pieces)) for i in mine
        ]

    def _clip(self, largest: float) -> None:
        gradients = [p.grad for p in self.parameters() if p.grad is not None]
        total = total_norm(gradients) / loss_scale(self.trainer)
        factor: Tensor = (largest / total).clamp(max=1.0)
        torch._foreach_mul_(gradients, factor.float())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build_optimiser(self.config.optimizer, self.parameters())

    def train_dataloader(self) -> Iterator[Batch]:
        """One endless epoch, which a resumed run joins at its own step."""
        for step in count(self.global_step):
            yield self.experiment.batches[step]

    def transfer_batch_to_device(self, batch: Batch, *_: Any) -> Batch:
        return batch  # it was made there

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format"] = FORMAT
        checkpoint["config"] = self.config.as_dict()
        checkpoint["data"] = asdict(self.experiment.data.description)
