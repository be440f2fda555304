"""The optimisers' paths over two small surfaces, using the updates in by_hand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from course_nn.by_hand import optimisers
from course_nn.reports.drawing import canvas, look

STEPS = 40


class Surface(NamedTuple):
    title: str
    height: Callable[[Any, Any], Any]
    gradient: Callable[[np.ndarray], np.ndarray]
    start: tuple[float, float]
    limits: tuple[float, float, float, float]


SURFACES = (
    Surface(
        "A ravine: 0.1 x² + 4 y²",
        lambda x, y: 0.1 * x**2 + 4 * y**2,
        lambda w: np.array([0.2, 8]) * w,
        start=(-4.5, 1),
        limits=(-5, 2, -1.3, 1.3),
    ),
    Surface(
        "A saddle: 0.5 x² − 0.2 y²",
        lambda x, y: 0.5 * x**2 - 0.2 * y**2,
        lambda w: np.array([1, -0.4]) * w,
        start=(-2, 0.005),
        limits=(-2.3, 1.8, -0.5, 2),
    ),
)
RULES: dict[str, Callable[[], Any]] = {
    "SGD, rate 0.2": lambda: optimisers.SGD(0.2),
    "momentum, 0.05": lambda: optimisers.Momentum(0.05),
    "RMSProp, 0.1": lambda: optimisers.RMSProp(0.1),
    "Adam, 0.2": lambda: optimisers.Adam(0.2),
}


def landscapes() -> Figure:
    figure, panels = canvas(1, 2, (9, 4.8))
    for axes, surface in zip(panels, SURFACES, strict=True):
        left, right, bottom, top = surface.limits
        x, y = np.meshgrid(np.linspace(left, right, 80), np.linspace(bottom, top, 80))
        axes.contour(x, y, surface.height(x, y), 14, colors="lightgrey", linewidths=0.8)
        for index, (name, make_rule) in enumerate(RULES.items()):
            rule, path = make_rule(), [np.array(surface.start)]
            for _ in range(STEPS):
                path.append(rule.step(path[-1], surface.gradient(path[-1])))
            axes.plot(*np.transpose(path), marker=".", linewidth=1, label=name, **look(index))
        axes.set(xlim=(left, right), ylim=(bottom, top), title=surface.title)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
