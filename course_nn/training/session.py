"""One call of Lightning's `fit`, from a run's last checkpoint up to a given step."""

import time
from collections.abc import Callable
from typing import Any

import torch
from lightning import Callback, Trainer

from course_nn.records.run import Run
from course_nn.reports.tensorboard import Board
from course_nn.training.curves import Curves, NotFinite
from course_nn.training.experiment import Experiment
from course_nn.training.gradient_flow import GradientFlow
from course_nn.training.module import Learner
from course_nn.training.safekeeping import Safekeeping
from course_nn.training.trainer import build_trainer, fit

OnProgress = Callable[[int, int, float | None], None]  # steps done, steps planned, latest loss


class Session(Callback):
    def __init__(
        self, run: Run, experiment: Experiment, on_progress: OnProgress, board: Board | None
    ) -> None:
        self.run, self.experiment, self.on_progress, self.board = (
            run,
            experiment,
            on_progress,
            board,
        )
        self.learner, self.curves = Learner(experiment), Curves(experiment)
        settings = experiment.config.trainer
        self.flow = None
        if settings.diagnostics:
            self.flow = GradientFlow(experiment.model, experiment.probe, bool(settings.clip))
        self._started = time.monotonic()

    @property
    def callbacks(self) -> list[Callback]:
        return [callback for callback in (self.flow, self.curves, self) if callback]

    def fit(self, until: int) -> None:
        safekeeping = Safekeeping(self.save)
        callbacks = [*self.callbacks, safekeeping]
        self.trainer = build_trainer(self.experiment, self.run, until, callbacks, self.board)
        checkpoint = self.run.checkpoint if self.run.checkpoint.exists() else None
        fit(self.trainer, self.learner, checkpoint, safekeeping)
        self.learner.to(self.experiment.device)  # Lightning leaves it on the CPU
        self._check_weights()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.on_progress(trainer.global_step, self.experiment.steps, self.curves.latest_loss)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._started -= state_dict["seconds"]

    def save(self) -> None:
        """The checkpoint holds the histories too, so the two can never disagree."""
        self.curves.read()
        self._check_weights()
        self.trainer.save_checkpoint(self.run.checkpoint, weights_only=False)
        if self.trainer.is_global_zero:
            self.run.write_metrics(self.curves.rows)
            if self.flow:
                names = [layer.name for layer in self.flow.recorder.layers]
                self.run.write_gradients(names, self.flow.history.all_rows)
            self.run.write_result("interrupted", self.progress())

    def progress(self) -> dict[str, Any]:
        return {
            "steps": self.trainer.global_step,
            "planned_steps": self.experiment.steps,
            "parameters": sum(weight.numel() for weight in self.learner.parameters()),
            "seconds": round(self.seconds, 2),
        }

    def _check_weights(self) -> None:
        peaks = torch.stack([weight.detach().abs().max() for weight in self.learner.parameters()])
        if not peaks.isfinite().all():
            raise NotFinite(self.trainer.global_step - 1, "the update")
