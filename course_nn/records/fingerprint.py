"""Short hashes that change when anything behind a result does."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from course_nn.config.schema import Config

PACKAGE = Path(__file__).parent.parent
CODE_BEHIND_RESULTS = ("data", "flow", "layers", "models", "training")


def of_run(config: Config, user_files: str) -> str:
    """`user_files` is `of_user_files(config)`, which many runs share."""
    settings = json.dumps({**config.as_dict(), "out": None}, sort_keys=True)
    return _hash([settings.encode(), _of_code().encode(), user_files.encode()])


def of_user_files(config: Config) -> str:
    """A model's file by its content; data, which may be large, by name, size and time."""
    parts = []
    if config.model.path and (model := Path(config.model.path.rpartition(":")[0])).is_file():
        parts.append(model.read_bytes())
    if config.data.path:
        root = Path(config.data.path)
        for path in [root, *sorted(root.rglob("*"))]:
            if path.is_file() and not path.name.startswith("."):
                parts.append(ascii((path, path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return _hash(parts)


@cache
def _of_code() -> str:
    """Students edit the models, and must not then be shown the old results."""
    paths = (path for part in CODE_BEHIND_RESULTS for path in (PACKAGE / part).glob("*.py"))
    return _hash(path.read_bytes() for path in sorted(paths))


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
