"""Figures of one run's gradients and learning."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from course_nn.records.run import TOTALS
from course_nn.reports.drawing import COLOURS, canvas, finish, floats, label, log10, powers_of_ten

Record = dict[str, Any]
BLUE, ORANGE = COLOURS[:2]


def _by_layer(probe: Record, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the layers that have a measure, and its values."""
    found = [
        (i, v) for i, layer in enumerate(probe["layers"], 1) if (v := layer[measure]) is not None
    ]
    return floats([number for number, _ in found]), floats([value for _, value in found])


def _plot(axes: Any, probe: Record, measure: str, log: bool = True, **style: Any) -> None:
    layers, values = _by_layer(probe, measure)
    if len(layers):
        axes.plot(layers, log10(values) if log else values, **_stroke(probe) | style)


def _stroke(probe: Record) -> Record:
    """Fine enough that a deep network's lines do not merge."""
    is_deep = len(probe["layers"]) > 40
    return {
        "marker": "o",
        "markersize": 1.5 if is_deep else 4,
        "linewidth": 0.5 if is_deep else 1.5,
    }


def _start_and_end(first: Record, last: Record | None) -> list[tuple[Record, Record]]:
    pairs = [(first, {"color": BLUE, "label": "step 0"})]
    if last and last["step"]:
        pairs.append((last, {"color": ORANGE, "label": f"step {last['step']:,}"}))
    return pairs


def _legend(axes: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _at_least_a_decade(axes: Any) -> None:
    low, high = axes.get_ylim()
    spare = max(0, 1 - (high - low)) / 2
    axes.set_ylim(low - spare, high + spare)


THEORY: Record = {"color": "black", "linestyle": "--", "marker": "", "label": "theory", "zorder": 3}


def depth_profile(first: Record, last: Record | None) -> Figure:
    figure, (signal, weight) = canvas(1, 2)
    for probe, style in _start_and_end(first, last):
        _plot(signal, probe, "signal_norm", **style)
        _plot(weight, probe, "grad_norm", **style)
    _plot(signal, first, "predicted_signal_norm", **THEORY)
    for axes, title in ((signal, "Gradient at each layer's output"), (weight, "Weight gradient")):
        _at_least_a_decade(axes)
        finish(axes, "layer", "L2 norm", title, log=True)
    _legend(signal)
    return figure


def heat_map(gradients: dict[str, list[float]]) -> Figure:
    steps, total, clipped = (floats(gradients[name]) for name in TOTALS)
    norms = log10([values for name, values in gradients.items() if name not in TOTALS])
    figure, (top, bottom) = canvas(2, 1, (9, 6))
    edges = np.append(steps, steps[-1] + 1), np.arange(len(norms) + 1) + 0.5
    mesh = top.pcolorfast(*edges, np.ma.masked_invalid(norms), cmap="viridis")
    top.set_facecolor("lightgrey")
    powers_of_ten(figure.colorbar(mesh, ax=top, label="L2 norm", pad=0.01).ax.yaxis)
    finish(top, "step", "layer", "Each layer's weight gradient (grey is zero)")
    top.grid(visible=False)
    top.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    bottom.plot(steps, log10(total), color=BLUE, linewidth=0.8, label="before clipping")
    if not np.array_equal(total, clipped, equal_nan=True):
        bottom.plot(steps, log10(clipped), color=ORANGE, linewidth=0.8, label="after clipping")
        bottom.legend()
    bottom.set_xlim(top.get_xlim())
    finish(bottom, "step", "L2 norm", "The whole gradient", log=True)
    return figure


def activations(first: Record, last: Record | None) -> Figure:
    figure, (variance, spread, stuck, update) = canvas(2, 2, (9, 6.4))
    for probe, style in _start_and_end(first, last):
        _plot(variance, probe, "variance", **style)
        _plot(spread, probe, "activation_std", log=False, **style | {"label": ""})
        _plot(spread, probe, "activation_mean", log=False, linestyle=":", **style | {"label": ""})
        _plot(stuck, probe, "dead", log=False, **style)
        _plot(stuck, probe, "saturated", log=False, linestyle=":", **style)
        _plot(update, probe, "update_ratio", **style)
    _plot(variance, first, "predicted_variance", **THEORY)
    _at_least_a_decade(variance)
    _legend(variance)
    stuck.set_ylim(-0.03, 1.03)
    finish(variance, "layer", "mean square", "Each layer's output", log=True)
    finish(spread, "layer", "", "Activations: spread, and mean (dotted)")
    finish(stuck, "layer", "", "Dead units, and saturated (dotted)", percent=True)
    finish(update, "layer", "", "Size of an update over the weights'", log=True)
    if not update.lines:
        update.set_visible(False)
    return figure


def singular_values(first: Record, last: Record | None) -> Figure:
    figure, panels = canvas(1, 2, (9, 3.6))
    titles = {"weight": "Weights", "jacobian": "Jacobian from the layer to the output"}
    for axes, (kind, title) in zip(panels, titles.items(), strict=True):
        for probe, style in _start_and_end(first, last):
            layers, extremes = _by_layer(probe, f"{kind}_singular_values")
            if len(layers):
                style = _stroke(probe) | style
                axes.plot(layers, log10(extremes[:, 0]), **style)
                style.update(linestyle=":", label="")
                axes.plot(layers, log10(extremes[:, 1]), **style)
        finish(axes, "layer", "largest, and smallest (dotted)", title, log=True)
    _legend(panels[0])
    return figure


def through_time(first: Record, last: Record | None) -> Figure | None:
    if not any(layer["time_gradient"] for layer in first["layers"]):
        return None
    figure, (axes,) = canvas(size=(9, 3.6))
    for probe, style in _start_and_end(first, last):
        for layer in probe["layers"]:
            if norms := layer["time_gradient"]:
                axes.plot(np.arange(1, len(norms) + 1), log10(norms), **style)
                style = style | {"label": ""}
    finish(axes, "time step", "L2 norm", "Gradient at each recurrent layer's state", log=True)
    _legend(axes)
    return figure


def head_entropy(first: Record, last: Record | None) -> Figure | None:
    if not any(layer["head_entropy"] for layer in first["layers"]):
        return None
    figure, (axes,) = canvas(size=(9, 3.6))
    for shift, (probe, style) in enumerate(_start_and_end(first, last)):
        heads = [layer["head_entropy"] for layer in probe["layers"] if layer["head_entropy"]]
        places = [i + 0.08 * shift for i, entropies in enumerate(heads, 1) for _ in entropies]
        axes.scatter(places, floats([e for entropies in heads for e in entropies]), **style)
    finish(axes, "attention layer", "nats", "Entropy of each head (0 attends to one position)")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    axes.set_ylim(bottom=0)
    _legend(axes)
    return figure


def learning_curves(metrics: dict[str, list[float]]) -> Figure:
    shown = [name for name in ("loss", "accuracy") if f"train_{name}" in metrics]
    figure, panels = canvas(1, len(shown), (9, 3.6))
    steps = floats(metrics["step"])
    for axes, name in zip(panels, shown, strict=True):
        for split, style in (
            ("train", {"color": BLUE, "label": "training batches", "linewidth": 1}),
            ("val", {"color": ORANGE, "label": "validation", "marker": "."}),
        ):
            if values := metrics.get(f"{split}_{name}"):
                drawn = log10(values) if name == "loss" else floats(values)
                axes.plot(steps[~np.isnan(drawn)], drawn[~np.isnan(drawn)], **style)
        finish(axes, "step", "", label(name.capitalize()), log=name == "loss", percent=True)
    _legend(panels[0])
    return figure
