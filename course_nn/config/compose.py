"""Compose conf/ and overrides into a Config, with Hydra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from course_nn.config import catalogue
from course_nn.config.checks import validate
from course_nn.config.overrides import (
    LITERAL_KEYS,
    alternatives,
    key_of,
    last_wins,
    literal,
    parse,
    split_off_hydra,
    value_of,
)
from course_nn.config.schema import Config
from course_nn.errors import BadInput, suggest


@contextmanager
def hydra_session() -> Iterator[None]:
    """Hydra, pointed at conf/, with its errors turned into short messages."""
    try:
        with hydra.initialize_config_dir(str(catalogue.CONF), version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        reason = str(error).strip().splitlines()[0] if str(error).strip() else error.__cause__
        if isinstance(error, MissingConfigException) and error.missing_cfg_file:
            group, _, name = error.missing_cfg_file.rpartition("/")
            reason = f"There is no {group} called {name}. {suggest(name, error.options or [])}"
            if name.startswith("submitit"):
                reason = f'{name} needs an extra: pip install ".[slurm]"'
        raise BadInput(str(reason)) from None


def compose(overrides: Sequence[str]) -> Config:
    for_hydra, overrides = split_off_hydra(last_wins(overrides))
    if for_hydra:
        raise BadInput(f"{for_hydra[0]} applies to a study, or to a sweep with train -m.")
    choices = tuple(o for o in overrides if _picks_a_file(o))
    values = [o for o in overrides if o not in choices and key_of(o) not in LITERAL_KEYS]
    for override in (*choices, *values):
        if len(alternatives(override)) > 1:
            raise BadInput(f"{override} is a sweep. Run it with: course-nn train -m ...")
        if key_of(override).endswith(".name") and key_of(override).count(".") == 1:
            raise BadInput(f"Write {override.replace('.name', '', 1)} instead of {override}.")

    composed = deepcopy(_compose_files(choices))
    try:
        for override in values:
            _apply(composed, override)
        resolved: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except (OmegaConfBaseException, ValueError, TypeError) as error:
        raise BadInput(str(error).splitlines()[0]) from None

    for override in overrides:
        if (key := key_of(override)) in LITERAL_KEYS:
            group, _, name = key.rpartition(".")
            (resolved[group] if group else resolved)[name] = literal(override)
    return validate(resolved)


def _picks_a_file(override: str) -> bool:
    return key_of(override) in (*catalogue.GROUPS, "experiment")


@lru_cache(maxsize=256)
def _compose_files(choices: tuple[str, ...]) -> DictConfig:
    """The slow part of composing, which the runs of a sweep mostly share."""
    for choice in choices:
        if value_of(choice) != "null" or key_of(choice) != "experiment":
            catalogue.file_of(key_of(choice), value_of(choice))
    with hydra_session():
        composed = hydra.compose("config", [choice.lstrip("+") for choice in choices])
    OmegaConf.set_struct(composed, False)  # validate() has better messages for unknown keys
    return composed


def _apply(composed: DictConfig, override: str) -> None:
    if override.startswith("~"):
        raise BadInput(f"Keys cannot be deleted. Set {key_of(override)}=null instead.")
    OmegaConf.update(composed, key_of(override), parse(override).value(), merge=False)


def vary(config: Config, overrides: Sequence[str]) -> Config:
    """An existing config with other choices or plain values, such as `init=he` or `seed=2`."""
    values = config.as_dict()
    for override in overrides:
        key = key_of(override)
        if key in catalogue.GROUPS:
            values[key] = catalogue.defaults(key, value_of(override))
        else:
            group, _, name = key.rpartition(".")
            value = literal(override) if key in LITERAL_KEYS else parse(override).value()
            (values[group] if group else values)[name] = value
    return validate(values)
