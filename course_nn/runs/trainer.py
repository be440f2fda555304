"""Lightning's Trainer, set up as a config asks."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from course_nn.records.run import Run
from course_nn.records.tensorboard import Board
from course_nn.runs import checkpoints
from course_nn.runs.experiment import Experiment
from course_nn.runs.quick_passes import QuickPasses, wants_graphs
from course_nn.runtime import hardware, processes
from course_nn.runtime.precision import recurrent_layers_in_float32
from course_nn.training.feed import feed
from course_nn.training.module import Learner


def fit(
    learner: Learner,
    experiment: Experiment,
    until: int,
    callbacks: Sequence[Callback],
    run: Run | None = None,
    board: Board | None = None,
) -> None:
    settings, device = experiment.config.trainer, experiment.device
    strategy: Any = "auto"
    devices: Any = (
        processes.node_gpus(settings, device.index) if device.type == "cuda" else settings.devices
    )
    if settings.processes > 1:
        strategy = DDPStrategy(
            process_group_backend=None if torch.distributed.is_nccl_available() else "gloo",
            find_unused_parameters=bool(experiment.config.own_code),
        )
    if settings.compile or wants_graphs(experiment):
        callbacks = [*callbacks, QuickPasses(learner, experiment)]
    precision: Any = hardware.choose_precision(settings, device)
    with _without_lightnings_advice(), recurrent_layers_in_float32(learner):
        trainer = Trainer(
            accelerator=device.type,
            devices=devices,
            num_nodes=settings.nodes,
            strategy=strategy,
            precision=precision,
            max_steps=until,
            max_epochs=-1,
            limit_val_batches=0,  # Curves validates, in float32 and before any save
            callbacks=list(callbacks),
            logger=BoardLogger(board) if board else False,
            # Named outright, or a stray SLURM variable would be taken for a cluster.
            plugins=[SafeCheckpointIO(), LightningEnvironment()],
            default_root_dir=run.folder if run else None,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        batches = feed(trainer, experiment.batches, experiment.task, settings.accumulate)
        checkpoint = run.checkpoint if run and run.checkpoint.exists() else None
        try:
            trainer.fit(learner, batches, ckpt_path=checkpoint)
        except SystemExit as exit_:  # which is what Lightning makes of a KeyboardInterrupt
            if isinstance(exit_.__context__, KeyboardInterrupt):
                raise exit_.__context__ from None
            raise
    learner.to(device)  # Lightning leaves it on the CPU


@contextmanager
def _without_lightnings_advice() -> Iterator[None]:
    """It is about Trainer flags, DataLoaders and its own code. A user's warnings still show."""
    with ExitStack() as undo, warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module=r"lightning\.")
        for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
            undo.callback((logger := logging.getLogger(name)).setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


class BoardLogger(Logger):
    name = version = ""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.board = board

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.board.scalars(metrics, step or 0)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are written at the end, with the metrics that they led to."""


class SafeCheckpointIO(CheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        checkpoints.save(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoints.load(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()
