"""Import the training code, and Lightning with it, as quickly as can be."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from course_nn.imports import heavy_imports

UNUSED_EXTRAS = ("scipy", "matplotlib")  # of torchmetrics, which Lightning imports


def import_training() -> None:
    if "course_nn.training.run" not in sys.modules:
        with heavy_imports(), _extras_hidden():
            import course_nn.training.run  # noqa: F401


@contextmanager
def _extras_hidden() -> Iterator[None]:
    """torchmetrics loads whichever it finds, which takes a third of the time to the first step."""
    from unittest.mock import patch

    from lightning_utilities.core import imports as checks

    is_found, is_met = checks.package_available, checks.RequirementCache.__bool__

    def package_available(name: str) -> bool:
        return name not in UNUSED_EXTRAS and is_found(name)

    def requirement_met(need: checks.RequirementCache) -> bool:
        return need.requirement not in UNUSED_EXTRAS and is_met(need)

    with (
        patch.object(checks, "package_available", package_available),
        patch.object(checks.RequirementCache, "__bool__", requirement_met),
    ):
        yield
