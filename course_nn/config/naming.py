"""Describe a config by how it differs from the defaults."""

import json
import re
from collections.abc import Sequence
from typing import Any

from course_nn.config import catalogue
from course_nn.config.overrides import LITERAL_KEYS, key_of, value_of
from course_nn.config.schema import Config


def flatten(config: Config) -> dict[str, Any]:
    """Every setting under the key that a command line would use for it."""
    flat: dict[str, Any] = {}
    for group, section in config.as_dict().items():
        if isinstance(section, dict):
            flat |= {group if k == "name" else f"{group}.{k}": v for k, v in section.items()}
        elif group != "out":
            flat[group] = section
    return flat | {f"+model.args.{k}": v for k, v in flat.pop("model.args", {}).items()}


def as_override(key: str, value: Any) -> str:
    is_plain = isinstance(value, str) and (key in LITERAL_KEYS or re.fullmatch(r"[\w-]+", value))
    text = value if is_plain else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return f"{key}={text}"


def differences(config: Config) -> list[str]:
    """The overrides that give this config."""
    root = catalogue.root_defaults()
    usual: dict[str, Any] = {"model": "mlp", "data": "digits", "schedule": "constant"}
    usual |= {"seed": root["seed"], **{f"trainer.{k}": v for k, v in root["trainer"].items()}}
    for group in catalogue.GROUPS:
        if group not in usual:
            usual[group] = catalogue.usual_choice(config.model.name, group)
        options = catalogue.defaults(group, getattr(config, group).name)
        usual |= {f"{group}.{key}": value for key, value in options.items()}
    return [as_override(k, v) for k, v in flatten(config).items() if v != usual.get(k)]


def slug(text: str, longest: int = 60) -> str:
    """Text made safe as one part of a path, on any system."""
    return re.sub(r"[^\w.@+-]+", "_", text)[:longest].strip("._-") or "_"


def folder_name(overrides: Sequence[str]) -> str:
    words = []
    for override in overrides:
        key, value = key_of(override), value_of(override)
        if key in catalogue.GROUPS:
            words.append(value)
        elif key not in LITERAL_KEYS:
            words.append(f"{key.rpartition('.')[2]}_{value}")
    return slug("-".join(words) or "default")
