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
        and experiment.device.type == "cuda"
        and config.trainer.processes == 1
        and config.trainer.accumulate == 1  # each replay overwrites the last one's gradients
        and experiment.task.data.kind != "pairs"  # whose shapes do not repeat
        and not config.own_code.keys() & NETWORK
        # cuDNN runs these as one launch already, from a copy of the weights that it lays out.
        and not any(isinstance(layer, nn.RNNBase) for layer in experiment.model.modules())
    )


class QuickPasses(Callback):
    def __init__(self, learner: Learner, experiment: Experiment) -> None:
        self.plain = learner.forward
        self.quick: Any = self.plain
        is_graphed = wants_graphs(experiment)
        if experiment.config.trainer.compile:
            torch.compiler.reset()  # or after eight networks in one process, it stops compiling
            fixed_shapes: Any = {"dynamic": False} if is_graphed else {}
            self.quick = torch.compile(self.quick, **fixed_shapes)
        if is_graphed:
            self.quick = Graphed(learner, self.quick)

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        pl_module.forward = self.quick

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        pl_module.forward = self.plain
