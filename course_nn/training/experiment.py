"""A config made real: its data on the device, its model, and its length. No Lightning yet."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from course_nn.config.schema import Config
from course_nn.data.batches import Batches, stream_seed
from course_nn.data.dataset import Batch
from course_nn.data.load import load
from course_nn.errors import BadInput
from course_nn.flow.diagnose import diagnose
from course_nn.flow.findings import Diagnosis
from course_nn.records import fingerprint
from course_nn.training import custom, limits
from course_nn.training.architectures import build_model
from course_nn.training.tasks import Task

PROBE_EXAMPLES = 256


class Experiment:
    def __init__(self, config: Config, device: torch.device) -> None:
        self.config, self.device = config, device
        self.data = load(config.data, fingerprint.of_user_files(config))
        self.task = Task(self.data.description)
        self.train, self.val = self.data.train.to(device), self.data.val.to(device)

        # One batch is one optimiser step. The module cuts it into pieces.
        trainer = config.trainer
        fewest = trainer.accumulate * trainer.processes * (2 if config.norm.name == "batch" else 1)
        if len(self.train) < fewest:
            raise BadInput(
                f"There are {len(self.train)} training examples, but a step needs {fewest}. "
                "Use more data, or a lower trainer.accumulate."
            )
        per_step = config.data.batch_size * trainer.accumulate
        self.batches = Batches(self.train, per_step, config.seed, smallest=max(2, fewest))

        epochs = trainer.max_epochs or (None if trainer.max_steps else config.data.epochs)
        by_epochs = epochs and epochs * self.batches.per_epoch
        self.steps = min(limit for limit in (trainer.max_steps, by_epochs) if limit)

        self.model = self.fresh_model()
        self._try_model()
        self._probe_batch = self.batches[0].rows(slice(min(config.data.batch_size, PROBE_EXAMPLES)))

    def fresh_model(self, config: Config | None = None) -> nn.Module:
        return build_model(config or self.config, self.data.description, self.device)

    def seed_dropout(self, step: int, rank: int = 0) -> None:
        """Seeded afresh at each step, dropout has no state for a checkpoint to keep."""
        seed = stream_seed(self.config.seed, f"dropout {rank}", step)
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).manual_seed(seed)

    def probe(self, model: nn.Module | None = None, thorough: bool = True) -> Diagnosis:
        """Diagnose on the batch of step 0, so that every probe of a run is comparable."""
        self.seed_dropout(0)
        inputs, targets = self._probe_batch
        model = self.model if model is None else model
        return diagnose(model, inputs, targets, self.task.loss, thorough=thorough)

    @contextmanager
    def trial(self) -> Iterator[tuple[Batch, float]]:
        """Two examples to try the model on, and how many times as large a batch is."""
        pair = self.train.in_order(2, limit=2)[0]()
        self.model.eval()
        with custom.blamed_on_user(self.config):
            yield pair, min(self.config.data.batch_size, len(self.train)) / len(pair.targets)
        self.model.train()

    def _try_model(self) -> None:
        with self.trial() as (pair, batch_over_pair):
            output, self.activation_size = limits.check_activations(
                self.config, self.model, pair, batch_over_pair, self.device
            )
        expected = self.task.expected_shape(pair.targets)
        shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if shape != expected:
            raise BadInput(
                f"Given inputs of shape {tuple(pair.inputs[0].shape)}, the model should return a "
                f"tensor of shape {expected}, not {shape}."
            )
