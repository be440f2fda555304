"""Train neural networks, see why they fail, and test a course's claims by experiment."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from course_nn.flow.diagnose import diagnose
    from course_nn.training.gradient_flow import GradientFlow

__all__ = ["GradientFlow", "diagnose"]

_HOMES = {"diagnose": "flow.diagnose", "GradientFlow": "training.gradient_flow"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line and by_hand start without torch.
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
