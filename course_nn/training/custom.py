"""A model class from the user's own file."""

import inspect
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np
from torch import nn

from course_nn.config.catalogue import usual_choice
from course_nn.config.schema import Config
from course_nn.errors import BadInput, suggest


def constructor(config: Config, offered: dict[str, Any]) -> Callable[[], nn.Module]:
    """The class gets model.args, and whichever of the `offered` arguments it names."""
    model_class = _import_class(config)
    named = inspect.signature(model_class).parameters
    for option in ("activation", "norm"):
        if option not in named and getattr(config, option).name != usual_choice("custom", option):
            raise BadInput(
                f"{option}={getattr(config, option).name} would do nothing: "
                f"{model_class.__name__} takes no `{option}` argument."
            )
    arguments = {key: value for key, value in offered.items() if key in named}

    def construct() -> nn.Module:
        with blamed_on_user(config):
            model = model_class(**arguments | config.model.args)
        if not any(weight.ndim > 1 and weight.requires_grad for weight in model.parameters()):
            raise BadInput(f"{model_class.__name__} has no weight matrix to train.")
        return model

    return construct


def seed_other_generators(seed: int) -> None:
    """A user's model may draw from these, and a study's workers all start with the same state."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def _import_class(config: Config) -> type[nn.Module]:
    file, _, name = str(config.model.path).rpartition(":")
    spec = spec_from_file_location("users_model", file)
    if not Path(file).is_file() or spec is None or spec.loader is None:
        raise BadInput(f"{file} is not a Python file.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    with blamed_on_user(config):
        spec.loader.exec_module(module)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
    if name not in classes:
        raise BadInput(f"{file} has no nn.Module called {name}. {suggest(name, classes)}")
    return classes[name]


@contextmanager
def blamed_on_user(config: Config) -> Iterator[None]:
    """Turn an error in the user's model into a message that names their line."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        if config.model.name != "custom":
            raise
        file = str(config.model.path).rpartition(":")[0]
        lines = [
            frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == file
        ]
        place = f"{file}, line {lines[-1]}" if lines else config.model.path
        raise BadInput(f"{place}: {type(error).__name__}: {error}") from None
