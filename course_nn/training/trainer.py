"""Lightning's Trainer, set up as a config asks."""

import logging
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.profilers import PassThroughProfiler
from lightning.pytorch.strategies import DDPStrategy

from course_nn.records.run import Run
from course_nn.reports.tensorboard import Board
from course_nn.training import hardware
from course_nn.training.experiment import Experiment
from course_nn.training.safekeeping import SafeCheckpointIO, Safekeeping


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


def build_trainer(
    experiment: Experiment, run: Run, until: int, callbacks: list[Callback], board: Board | None
) -> Trainer:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    settings, device = experiment.config.trainer, experiment.device
    strategy: Any = "auto"
    devices: Any = [device.index] if device.type == "cuda" else 1
    if settings.processes > 1:
        is_custom = experiment.config.model.name == "custom"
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
        callbacks=callbacks,
        logger=BoardLogger(board) if board else False,
        # Named outright, or a stray SLURM variable would be taken for a cluster.
        plugins=[SafeCheckpointIO(), LightningEnvironment()],
        profiler=NoProfiler(),
        default_root_dir=run.folder,
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def fit(
    trainer: Trainer, learner: LightningModule, checkpoint: Path | None, safekeeping: Safekeeping
) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice about DataLoaders, which we do not use
            trainer.fit(learner, ckpt_path=checkpoint)
    finally:
        safekeeping.release_signals()
