"""Compose conf/, a user's own groups and overrides into a Config, with Hydra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra import version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from course_nn.config import catalogue
from course_nn.config.checks import validate
from course_nn.config.naming import as_override
from course_nn.config.overrides import (
    LITERAL_KEYS,
    PART_PATHS,
    alternatives,
    key_of,
    last_wins,
    literal,
    parse,
    split_off_hydra,
    take,
    value_of,
)
from course_nn.config.schema import Config
from course_nn.config.stored import spelled_out
from course_nn.errors import BadInput, suggest


@contextmanager
def hydra_session() -> Iterator[None]:
    """Hydra, pointed at conf/, with its errors turned into short messages.

    The caller may be a Hydra program itself, so its Hydra is set aside and put back.
    """
    theirs = GlobalHydra.instance().hydra, HydraConfig.instance().cfg, version.getbase()
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(catalogue.CONF), version_base="1.3"):
            yield
    except yaml.YAMLError as error:
        raise BadInput(f"A config file is not valid YAML: {error}") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        reason = str(error).strip().splitlines()[0] if str(error).strip() else error.__cause__
        if isinstance(error, MissingConfigException) and error.missing_cfg_file:
            group, _, name = error.missing_cfg_file.rpartition("/")
            reason = f"There is no {group} called {name}. {suggest(name, error.options or [])}"
            if name.startswith("submitit"):
                reason = f'{name} needs an extra: pip install ".[slurm]"'
        raise BadInput(str(reason)) from None
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg, base = theirs
        version.VersionBase.instance().version_base = base


def compose(overrides: Sequence[str]) -> Config:
    own, overrides = take_own_groups(last_wins(spelled_out(overrides)))
    for_hydra, overrides = split_off_hydra(overrides)
    if for_hydra:
        raise BadInput(f"{for_hydra[0]} applies to a study, or to a sweep with train -m.")
    for override in overrides:
        if len(alternatives(override)) > 1:
            raise BadInput(f"{override} is a sweep. Run it with: course-nn train -m ...")
        if key_of(override).endswith(".name") and key_of(override).count(".") == 1:
            raise BadInput(f"Write {override.replace('.name', '', 1)} instead of {override}.")

    choices = tuple(o for o in overrides if _picks_a_file(o, own))
    composed = deepcopy(_compose_files(choices, own, _last_edits(own)))
    _drop_keys_of_replaced_choices(composed, choices, own)
    try:
        for override in overrides:
            if override not in choices and key_of(override) not in LITERAL_KEYS:
                _apply(composed, override)
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except (OmegaConfBaseException, ValueError, TypeError) as error:
        raise BadInput(str(error).splitlines()[0]) from None

    for override in [*_paths_in_files(values), *overrides]:
        if key_of(override) in LITERAL_KEYS:
            _set(values, key_of(override), literal(override))
    return validate(values)


def vary(config: Config, overrides: Sequence[str]) -> Config:
    """An existing config with other choices or plain values, such as `init=he` or `seed=2`."""
    values = config.model_dump()
    for override in overrides:
        key = key_of(override)
        if key in catalogue.GROUPS:
            values[key] = catalogue.defaults(key, value_of(override)) | _kept(values[key], override)
        else:
            _set(values, key, literal(override) if key in LITERAL_KEYS else parse(override).value())
    return validate(values)


def _kept(section: dict[str, Any], choice: str) -> dict[str, Any]:
    """As on a command line: a key that was changed stays so, if the new choice has it too."""
    group = key_of(choice)
    old, new = (catalogue.defaults(group, name) for name in (section["name"], value_of(choice)))
    changed = {k: v for k, v in section.items() if (list(v) if type(v) is tuple else v) != old[k]}
    return {key: value for key, value in changed.items() if key in new}


def hydras_settings(overrides: Sequence[str]) -> DictConfig:
    """Hydra's own section, which an experiment's file may set too."""
    own, overrides = take_own_groups(overrides)
    for_hydra, others = split_off_hydra(overrides)
    choices = [o for o in others if _picks_a_file(o, own) and not parse(o).is_sweep_override()]
    with hydra_session():
        typed = [*_for_hydra(choices, own), *for_hydra]
        return hydra.compose("config", typed, return_hydra_config=True).hydra


def take_own_groups(overrides: Sequence[str]) -> tuple[Path | None, list[str]]:
    """The folder that --config-dir names, and the other overrides."""
    folder, overrides = take(overrides, "config_dir")
    if folder and not Path(folder).is_dir():
        raise BadInput(f"--config-dir needs a folder, and there is none at {folder}.")
    return (Path(folder) if folder else None), overrides


def _picks_a_file(override: str, own: Path | None) -> bool:
    key = key_of(override)
    is_own_group = own and key not in LITERAL_KEYS and catalogue.choices(key, own)
    return key in (*catalogue.GROUPS, "experiment") or bool(is_own_group)


def _last_edits(own: Path | None) -> tuple[int, ...]:
    return tuple(path.stat().st_mtime_ns for path in own.rglob("*.yaml")) if own else ()


def _for_hydra(choices: Sequence[str], own: Path | None) -> list[str]:
    typed = [as_override("hydra.searchpath", [f"file://{own}"])] if own else []
    for choice in choices:
        group, name = key_of(choice), value_of(choice).removesuffix(".yaml")
        if (group, name) != ("experiment", "null"):
            catalogue.file_of(group, name, own)
            is_new = group not in (*catalogue.GROUPS, "experiment")
            typed.append("+" * is_new + as_override(group, name))
    return typed


@lru_cache(maxsize=256)
def _compose_files(choices: tuple[str, ...], own: Path | None, edits: object) -> DictConfig:
    """The slow part of composing, which the runs of a sweep mostly share."""
    with hydra_session():
        composed = hydra.compose("config", _for_hydra(choices, own))
    OmegaConf.set_struct(composed, False)  # validate() has better messages for unknown keys
    for group in catalogue.GROUPS:
        if isinstance(composed.get(group), DictConfig):
            composed[group].pop("about", None)
    return composed


def _drop_keys_of_replaced_choices(
    composed: DictConfig, choices: Sequence[str], own: Path | None
) -> None:
    """An experiment may set keys that only its own choice has, such as Muon's."""
    experiment = tuple(choice for choice in choices if key_of(choice) == "experiment")
    for group in {*map(key_of, choices)} & {*catalogue.GROUPS} if experiment else ():
        both = _compose_files(experiment, own, _last_edits(own)), composed
        names = [OmegaConf.select(config, f"{group}.name") for config in both]
        if all(name in catalogue.choices(group) for name in names):
            old, new = (catalogue.defaults(group, name).keys() for name in names)
            for key in old - new:
                composed[group].pop(key, None)


def _apply(composed: DictConfig, override: str) -> None:
    if override.startswith("~"):
        raise BadInput(f"Keys cannot be deleted. Set {key_of(override)}=null instead.")
    OmegaConf.update(composed, key_of(override), parse(override).value(), merge=False)


def _paths_in_files(values: dict[str, Any]) -> list[str]:
    """As overrides, so that they too are taken from the current folder."""
    sections = {key: values.get(key.partition(".")[0]) for key in PART_PATHS}
    return [
        f"{k}={v['path']}" for k, v in sections.items() if isinstance(v, dict) and v.get("path")
    ]


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    reduce(getitem, sections, values)[name] = value
