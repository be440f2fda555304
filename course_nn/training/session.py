"""One call of Lightning's `fit`, from a run's last checkpoint up to a given step."""

import logging
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.profilers import PassThroughProfiler
from lightning.pytorch.strategies import DDPStrategy

from course_nn.records.run import Run
from course_nn.reports.tensorboard import Board
from course_nn.training import hardware
from course_nn.training.curves import Curves, NotFinite
from course_nn.training.experiment import Experiment
from course_nn.training.gradient_flow import GradientFlow
from course_nn.training.module import Learner
from course_nn.training.safekeeping import SafeCheckpointIO, Safekeeping

OnProgress = Callable[[int, int, float | None], None]  # steps done, steps planned, latest loss


class BoardLogger(Logger):
    name = version = ""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.board = board

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.board.scalars(metrics, step or 0)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are written at the end, with the metrics that they led to."""


class NoProfiler(PassThroughProfiler):
    """Lightning's idle profiler still runs a generator around each of a step's thirty hooks."""

    def profile(self, action_name: str) -> Any:
        return nullcontext()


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

    def fit(self, until: int) -> None:
        safekeeping = Safekeeping(self.save)
        self.trainer = self._trainer(until, [self.flow, self.curves, self, safekeeping])
        checkpoint = self.run.checkpoint if self.run.checkpoint.exists() else None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # advice about DataLoaders, which we do not use
                self.trainer.fit(self.learner, ckpt_path=checkpoint)
        finally:
            safekeeping.release_signals()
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

    def _trainer(self, until: int, callbacks: list[Callback | None]) -> Trainer:
        for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        settings, device = self.experiment.config.trainer, self.experiment.device
        strategy: Any = "auto"
        devices: Any = [device.index] if device.type == "cuda" else 1
        if settings.processes > 1:
            is_custom = self.experiment.config.model.name == "custom"
            strategy, devices = DDPStrategy(find_unused_parameters=is_custom), settings.devices
        precision: Any = hardware.choose_precision(settings, device)
        return Trainer(
            accelerator=device.type,
            devices=devices,
            num_nodes=settings.nodes,
            strategy=strategy,
            precision=precision,
            max_steps=until,
            max_epochs=-1,
            callbacks=[callback for callback in callbacks if callback],
            logger=BoardLogger(self.board) if self.board else False,
            # Named outright, or a stray SLURM variable would be taken for a cluster.
            plugins=[SafeCheckpointIO(), LightningEnvironment()],
            profiler=NoProfiler(),
            default_root_dir=self.run.folder,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
