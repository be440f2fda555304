"""The callback that keeps the learning curves, validates, stops early, and notices divergence."""

import math
import statistics
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from course_nn.flow.norms import on_host
from course_nn.training.experiment import Experiment
from course_nn.training.gradient_flow import READ_EVERY

POINTS = 200  # on the training curve
VALIDATIONS = 100  # at most, unless trainer.eval_every or trainer.patience asks for more


class NotFinite(Exception):
    def __init__(self, step: int, what: str) -> None:
        self.step, self.what = step, what


class Curves(Callback):
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.settings = experiment, experiment.config.trainer
        per_epoch, steps = experiment.batches.per_epoch, experiment.steps
        epochs_apart = 1 if self.settings.patience else math.ceil(steps / per_epoch / VALIDATIONS)
        self.validate_every = self.settings.eval_every or per_epoch * epochs_apart
        self.point_every = math.ceil(steps / POINTS)

        self.rows: list[dict[str, float]] = []  # "step" counts the steps done
        self.pending: list[list[float]] = []  # [loss, accuracy] of each step since the last row
        self.best: dict[str, Any] = {}
        self.stopped = False
        self._unread: list[Tensor] = []

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._trainer, self._learner = trainer, pl_module
        trainer.should_stop = self.stopped
        for row in self.rows:
            self._publish(row)

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, *__: Any) -> None:
        loss = outputs["loss"]
        self._unread += [loss, outputs["accuracy"] if self.experiment.task.has_accuracy else loss]
        done = trainer.global_step
        is_due = done % self.validate_every == 0 or done == self.experiment.steps
        if is_due or done % READ_EVERY == 0 or done == trainer.max_steps:
            self.read()
        if is_due:
            self._validate(done)

    def read(self) -> None:
        if not self._unread:
            return
        values, self._unread = torch.stack(self._unread).view(-1, 2), []
        summed: Any = self._trainer.strategy.reduce(values, reduce_op="sum")
        first = self._trainer.global_step - len(values)
        for step, (loss, accuracy) in enumerate(on_host(summed).tolist(), start=first):
            if not math.isfinite(loss):
                raise NotFinite(step, "the loss")
            self.pending.append([loss, accuracy])
            if (step + 1) % self.point_every == 0 or step == 0:
                self._add_point(step + 1)

    @property
    def latest_loss(self) -> float | None:
        return next((row["train_loss"] for row in reversed(self.rows) if "train_loss" in row), None)

    def restore_best(self) -> None:
        if self.best:
            self.experiment.model.load_state_dict(self.best["weights"])

    def _add_point(self, done: int) -> None:
        loss, accuracy = map(statistics.fmean, zip(*self.pending, strict=True))
        point = {"train_loss": loss, "learning_rate": self._learner.learning_rate(done - 1)}
        if self.experiment.task.has_accuracy:
            point["train_accuracy"] = accuracy
        self.pending = []
        self._record(done, point)

    def _validate(self, done: int) -> None:
        experiment = self.experiment
        metrics = experiment.task.evaluate(experiment.model, experiment.val)
        metrics = self._trainer.strategy.broadcast(metrics)
        if not math.isfinite(metrics["loss"]):
            raise NotFinite(done, "the validation loss")
        self._record(done, {f"val_{name}": value for name, value in metrics.items()})
        if not self.settings.patience:
            return
        if metrics["loss"] < self.best.get("loss", math.inf):
            weights = {name: t.clone() for name, t in experiment.model.state_dict().items()}
            self.best = {"loss": metrics["loss"], "step": done, "weights": weights}
        elif done - self.best["step"] >= self.settings.patience * self.validate_every:
            self.stopped = self._trainer.should_stop = True

    def _record(self, done: int, values: dict[str, float]) -> None:
        if not self.rows or self.rows[-1]["step"] != done:
            self.rows.append({"step": done})
        self.rows[-1] |= values
        self._publish({"step": done, **values})

    def _publish(self, row: dict[str, float]) -> None:
        scalars = {f"learning/{name}": value for name, value in row.items() if name != "step"}
        for logger in self._trainer.loggers:
            logger.log_metrics(scalars, int(row["step"]))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("rows", "pending", "best", "stopped")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for name in self.state_dict():
            setattr(self, name, state_dict[name])
