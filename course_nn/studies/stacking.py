"""Which runs to train together, as the seeds of one stack. docs/speed.md has the measurements."""

import heapq
from collections.abc import Sequence

from course_nn.config.schema import Config
from course_nn.records.run import Run

Job = tuple[Run, Config]
SIZES = (5, 10)  # fewer seeds gain nothing
MOST_WEIGHTS = 100_000  # beyond which a stack falls out of the CPU's cache
MOST_EXAMPLES = 128  # in a batch
NARROW_DATA = ("digits", "xor", "spirals", "mnist1d", "csv")


def group(jobs: Sequence[Job], workers: int) -> list[list[Job]]:
    """The grouping that should end soonest. A stack is quicker, but keeps only one core busy."""
    plans = [[[job] for job in jobs], *(_with_stacks(jobs, size) for size in SIZES)]
    return min(plans, key=lambda plan: _duration(plan, workers))


def can_stack(config: Config) -> bool:
    """A small MLP, with nothing in its step that is random or that looks at all its weights."""
    model, trainer = config.model, config.trainer
    return (
        model.name == "mlp"
        and model.options["depth"] * model.options["width"] ** 2 <= MOST_WEIGHTS
        and config.data.name in NARROW_DATA
        and config.data.batch_size <= MOST_EXAMPLES
        and config.norm.name in ("none", "layer")
        and not (model.residual or model.dropout)
        and not (trainer.clip or trainer.l1 or trainer.patience or trainer.compile)
        and (trainer.accumulate, trainer.processes, trainer.precision) == (1, 1, "32-true")
    )


def _with_stacks(jobs: Sequence[Job], size: int) -> list[list[Job]]:
    """Stacks of at least `size`, then every other job as a group of one."""
    alike: dict[str, list[Job]] = {}
    for run, config in jobs:
        if can_stack(config) and not run.checkpoint.exists():
            alike.setdefault(config.model_dump_json(exclude={"seed"}), []).append((run, config))
    stacks = []
    for seeds in alike.values():
        parts = len(seeds) // size
        stacks += [seeds[start::parts] for start in range(parts)]
    stacked = {run for stack in stacks for run, _ in stack}
    return stacks + [[job] for job in jobs if job[0] not in stacked]


def _duration(plan: list[list[Job]], workers: int) -> float:
    """In the time of one run alone, when each group goes to the worker that is free first."""
    free_at = [0.0] * workers
    for jobs in plan:
        cost = 1 if len(jobs) == 1 else 1.5 + 0.35 * len(jobs)
        heapq.heapreplace(free_at, free_at[0] + cost)
    return max(free_at)
