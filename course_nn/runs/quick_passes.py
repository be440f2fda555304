"""Compile or graph the training step's passes. Probes and validation see the plain module."""

from typing import Any

import torch
from lightning import Callback, Trainer
from torch import nn

from course_nn.config.stored import NETWORK
from course_nn.runs.experiment import Experiment
from course_nn.runtime.graphs import Graphed
from course_nn.training.module import Learner


def wants_graphs(experiment: Experiment) -> bool:
    config = experiment.config
    return (
        config.trainer.graphs
        and not config.trainer.compile  # which makes its own
        and _can_replay(experiment)
        and config.trainer.processes == 1
        and not config.own_code.keys() & NETWORK
        # cuDNN runs these as one launch already, from a copy of the weights that it lays out.
        and not any(isinstance(layer, nn.RNNBase) for layer in experiment.model.modules())
    )


def _can_replay(experiment: Experiment) -> bool:
    """The shapes must repeat, and each replay overwrites the last one's gradients."""
    repeats = experiment.task.data.kind != "pairs" and experiment.config.trainer.accumulate == 1
    return experiment.device.type == "cuda" and repeats


class QuickPasses(Callback):
    def __init__(self, learner: Learner, experiment: Experiment) -> None:
        self.plain = learner.forward
        if experiment.config.trainer.compile:
            graphs: Any = {"mode": "reduce-overhead", "dynamic": False}
            torch.compiler.reset()  # or after eight networks in one process, it stops compiling
            self.quick = torch.compile(self.plain, **graphs if _can_replay(experiment) else {})
        else:
            self.quick = Graphed(learner, self.plain)

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        pl_module.forward = self.quick

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        pl_module.forward = self.plain
