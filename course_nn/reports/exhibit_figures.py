"""Figures of what a model has learned."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from course_nn.reports.drawing import COLOURS, canvas, floats, label

TWO_CLASSES = LinearSegmentedColormap.from_list("classes", [COLOURS[0], "white", COLOURS[1]])


def _tiles(axes: Axes, images: list[Any], columns: int) -> None:
    """Small images side by side in one picture, which is far quicker than an Axes for each."""
    tiles = np.array(images, dtype=np.uint8)
    if tiles.ndim == 3:
        tiles = np.stack([tiles] * 3, axis=-1)
    tiles = tiles.repeat(scale := -(-48 // tiles.shape[1]), axis=1).repeat(scale, axis=2)
    tiles = np.pad(tiles, ((0, -len(tiles) % columns), (2, 2), (2, 2), (0, 0)), constant_values=255)
    axes.imshow(np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(tiles) // columns)]))
    axes.set(xticks=[], yticks=[], frame_on=False)


def filters(images: list[Any]) -> Figure:
    figure, (axes,) = canvas(size=(9, 1.4))
    _tiles(axes, images, columns=16)
    return figure


def feature_maps(by_layer: dict[str, list[Any]]) -> Figure:
    figure, panels = canvas(len(by_layer), 1, (9, 1.2 * len(by_layer)))
    for axes, (name, maps) in zip(panels, by_layer.items(), strict=True):
        _tiles(axes, maps, columns=8)
        axes.set_title(label(name), fontsize=9, pad=2)
    return figure


def mistakes(worst: list[dict[str, Any]]) -> Figure:
    figure, panels = canvas(-(-len(worst) // 6), 6, (9, 1.8 * -(-len(worst) // 6)))
    for axes in panels:
        axes.set_axis_off()
    for axes, mistake in zip(panels, worst, strict=False):
        axes.imshow(np.array(mistake["image"], dtype=np.uint8), cmap="gray", vmin=0, vmax=255)
        title = f"{label(mistake['truth'], 18)}, taken\nfor {label(mistake['guess'], 16)}"
        axes.set_title(title, fontsize=9)
    return figure


def confusion(record: dict[str, Any]) -> Figure:
    counts, names = floats(record["counts"]), [label(name, 16) for name in record["classes"]]
    figure, (axes,) = canvas(size=(9, min(9, 2.5 + 0.3 * len(names))))
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="the model's answer", ylabel="the truth")
    for row, column in np.argwhere(counts * (len(names) <= 20)):
        ink = "white" if shares[row, column] > 0.5 else "black"
        text = f"{counts[row, column]:.0f}"
        axes.text(column, row, text, ha="center", va="center", color=ink, size=8, in_layout=False)
    return figure


def draw_decision(axes: Axes, plane: dict[str, Any], title: str) -> None:
    reach = plane["reach"]
    extent = (-reach, reach, -reach, reach)
    axes.imshow(
        floats(plane["chance"]),
        TWO_CLASSES,
        vmin=0,
        vmax=1,
        alpha=0.4,
        origin="lower",
        extent=extent,
    )
    if (chance := floats(plane["chance"])).min() < 0.5 < chance.max():
        axes.contour(chance, [0.5], colors="black", linewidths=1, origin="lower", extent=extent)
    _scatter(axes, plane["points"], plane["labels"], title)


def decision(plane: dict[str, Any]) -> Figure:
    figure, panels = canvas(1, 2 if "hidden" in plane else 1)
    draw_decision(panels[0], plane, "The decision over the inputs")
    if "hidden" in plane:
        _scatter(
            panels[1], plane["hidden"], plane["labels"], "The last hidden layer, in two dimensions"
        )
    return figure


def _scatter(axes: Axes, points: list[Any], labels: list[int], title: str) -> None:
    for index, marker in enumerate("o^"):
        chosen = floats(points)[floats(labels) == index]
        axes.scatter(chosen[:, 0], chosen[:, 1], s=8, marker=marker, color=COLOURS[index])
    axes.set_title(label(title))


def alignment(translation: dict[str, Any]) -> Figure:
    source, words = translation["source"], translation["words"]
    figure, (axes,) = canvas(size=(9, 2 + 0.3 * len(words)))
    axes.imshow(floats(translation["alignment"]), cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(source)), [label(word) for word in source], rotation=60, ha="right")
    axes.set_yticks(range(len(words)), [label(word) for word in words])
    axes.set(xlabel="where the decoder looks", ylabel="the word it writes")
    return figure
