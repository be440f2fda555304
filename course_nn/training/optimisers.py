"""Optimisers and learning-rate schedules by name."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from torch import Tensor, optim

from course_nn.config.schema import Optimizer, Schedule

# Fused: one kernel updates every parameter.
OPTIMISERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": partial(optim.SGD, fused=True),
    "momentum": partial(optim.SGD, fused=True),
    "rmsprop": partial(optim.RMSprop, foreach=True),
    "adam": partial(optim.Adam, fused=True),
    "adamw": partial(optim.AdamW, fused=True),
}


def build_optimiser(config: Optimizer, parameters: Iterable[Tensor]) -> optim.Optimizer:
    options = {key: getattr(config, key) for key in config.options}
    return OPTIMISERS[config.name]([p for p in parameters if p.requires_grad], **options)


def rate_factor(schedule: Schedule, step: int, steps: int) -> float:
    """What the learning rate is multiplied by at one of a run's steps."""
    if step < schedule.warmup:
        return (step + 1) / schedule.warmup
    if schedule.name == "cosine":
        progress = (step - schedule.warmup) / max(1, steps - schedule.warmup)
        return schedule.floor + (1 - schedule.floor) * (1 + math.cos(math.pi * progress)) / 2
    return schedule.factor ** sum(step >= share * steps for share in schedule.milestones)
