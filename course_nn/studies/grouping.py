"""Arms for runs that no spec describes: those of a sweep, or any that a user has made."""

from collections.abc import Sequence

from course_nn.config.naming import as_override, differences, flatten
from course_nn.config.schema import Config
from course_nn.records.run import Run
from course_nn.studies.arms import Arm


def group(runs: Sequence[tuple[Run, Config]]) -> list[Arm]:
    """Runs that differ only in their seed make one arm, named by what sets it apart."""
    arms: dict[tuple[str, int], Arm] = {}
    repeats: dict[tuple[str, int], int] = {}
    for run, config in runs:
        key = repr(flatten(config) | {"seed": None})
        # The same config and seed again is no new sample, so it gets an arm of its own.
        repeat = repeats[key, config.seed] = repeats.get((key, config.seed), 0) + 1
        name = run.job.read().get("arm", "")
        arms.setdefault((key, repeat), Arm(str(name), config)).runs[config.seed] = run

    grouped = list(arms.values())
    if len({arm.name for arm in grouped} - {""}) < len(grouped):
        for ((_, repeat), arm), name in zip(arms.items(), _names(grouped), strict=True):
            arm.name = name if repeat == 1 else f"{name} ({repeat})"
    return grouped


def _names(arms: list[Arm]) -> list[str]:
    settings = [flatten(arm.config) | {"seed": None} for arm in arms]
    chosen = {o.partition("=")[0] for arm in arms for o in differences(arm.config)}
    varying = {key for key in chosen if len({repr(flat.get(key)) for flat in settings}) > 1}
    return [
        " ".join(as_override(key, value) for key, value in flat.items() if key in varying) or "all"
        for flat in settings
    ]
