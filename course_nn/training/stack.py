"""Several seeds of one small network as one module, so that each operation serves them all."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from course_nn.data.dataset import Batch
from course_nn.training.experiment import Experiment
from course_nn.training.module import Learner


class Stack(nn.Module):
    """Its weights have a first axis for the seed. Each seed's own model becomes a view of them."""

    def __init__(self, models: Sequence[nn.Module]) -> None:
        super().__init__()
        self.models = tuple(models)
        self.names = [name for name, _ in models[0].named_parameters()]
        by_weight = zip(*(model.parameters() for model in models), strict=True)
        self.parts = {nn.Parameter(torch.stack(parts)): parts for parts in by_weight}
        self.weights = nn.ParameterList(self.parts)
        for whole, parts in self.parts.items():
            for part, view in zip(parts, whole.detach(), strict=True):
                part.data = view

    def forward(self, x: Tensor) -> Tensor:
        """(seeds, batch, ...) to (seeds, batch, outputs)."""
        return vmap(self._one_seed)(list(self.parts), x)

    def _one_seed(self, weights: list[Tensor], x: Tensor) -> Tensor:
        by_name = dict(zip(self.names, weights, strict=True))
        return functional_call(self.models[0], by_name, x, tie_weights=False)

    def share_gradients(self) -> None:
        for whole, parts in self.parts.items():
            assert whole.grad is not None
            for part, view in zip(parts, whole.grad.unbind(), strict=True):
                part.grad = view


class StackedLearner(Learner):
    """The optimisers treat every weight alone, so one of them serves all the seeds."""

    def __init__(self, experiments: Sequence[Experiment]) -> None:
        super().__init__(experiments[0])
        self.experiments = experiments
        self.stack = Stack([experiment.model for experiment in experiments])
        self.add_module("model", self.stack)

    def training_step(self, batch: Batch) -> dict[str, Any]:
        optimiser = self.prepared_optimiser()
        by_seed = list(zip(self.stack(*batch.inputs), batch.targets, strict=True))
        losses = torch.stack([self.task.loss(outputs, targets) for outputs, targets in by_seed])
        self.manual_backward(losses.sum())
        optimiser.step()
        accuracies = [self.task.correct(out, targets) / len(targets) for out, targets in by_seed]
        return {"loss": losses.detach(), "accuracy": accuracies}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Each seed's own learner signs its checkpoint."""

    def train_dataloader(self) -> Iterator[Batch]:
        for step in count():
            batches = [experiment.batches[step] for experiment in self.experiments]
            inputs = torch.stack([batch.inputs[0] for batch in batches])
            yield Batch((inputs,), torch.stack([batch.targets for batch in batches]))
