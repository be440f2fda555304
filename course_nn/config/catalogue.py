"""What conf/ offers: the groups, their choices, and each choice's keys."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from course_nn.errors import BadInput, suggest

CONF = Path(str(files("course_nn.conf")))
GROUPS = ("model", "data", "activation", "init", "norm", "optimizer", "schedule")


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def file_of(group: str, name: str) -> Path:
    if name not in choices(group):
        raise BadInput(f"There is no {group} called {name}. {suggest(name, choices(group))}")
    return CONF / group / f"{name}.yaml"


@cache
def _read(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def defaults(group: str, name: str) -> dict[str, Any]:
    content = _read(file_of(group, name))
    return dict(content.get(group, content))


def usual_choice(model: str, group: str) -> str:
    """The activation, init, norm or optimiser that a model brings with it."""
    entries = _read(file_of("model", model))["defaults"]
    return next(entry[key] for entry in entries if (key := f"override /{group}") in entry)


def root_defaults() -> dict[str, Any]:
    return {key: value for key, value in _read(CONF / "config.yaml").items() if key != "defaults"}


def summary(group: str, name: str) -> str:
    """A choice's first comment."""
    lines = file_of(group, name).read_text(encoding="utf-8").splitlines()
    return next(
        (line[2:] for line in lines if line.startswith("# ") and "@package" not in line), ""
    )


def key_lines(path: Path) -> list[tuple[str, Any, str]]:
    """Each key of a file, with its default and its comment."""
    found = re.findall(r"^ *(\w+): ([^#\n]+)(?:# (.*))?$", path.read_text("utf-8"), re.MULTILINE)
    return [(key, yaml.safe_load(value), note) for key, value, note in found if key != "name"]
