"""Data sets by name."""

from functools import lru_cache
from importlib import import_module

from course_nn.config.schema import Data
from course_nn.data.dataset import Dataset

# Each is imported when asked for, because some bring a slow import with them.
LOADERS = {
    "digits": "public_images.digits",
    "mnist": "public_images.mnist",
    "fashion_mnist": "public_images.fashion_mnist",
    "cifar10": "public_images.cifar10",
    "mnist1d": "synthetic.mnist1d",
    "xor": "synthetic.xor",
    "spirals": "synthetic.spirals",
    "adding": "synthetic.adding",
    "copy": "synthetic.copy",
    "shakespeare": "characters.shakespeare",
    "multi30k": "sentences.multi30k",
    "csv": "tabular.own_table",
    "folder": "folder.own_images",
    "text": "characters.own_text",
    "pairs": "sentences.own_pairs",
}


def load(config: Data, version: str = "") -> Dataset:
    """The runs of a study share what they load. `version` changes when a user's files do."""
    return _load(
        config.model_copy(update={"batch_size": 1, "epochs": 1}).model_dump_json(), version
    )


@lru_cache(maxsize=2)
def _load(settings: str, version: str) -> Dataset:
    config = Data.model_validate_json(settings)
    module, function = LOADERS[config.name].split(".")
    return getattr(import_module(f"course_nn.data.{module}"), function)(config)
