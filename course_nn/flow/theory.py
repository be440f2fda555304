"""What the variance argument predicts for a plain MLP with independent, zero-mean weights.

With z ~ N(0, q) at one layer, and the next layer's weights scaled by s = fan_in · Var(w):

    forward:   q' = s · E[φ(z)²] + Var(b)
    backward:  ‖∂loss/∂z‖ = ‖∂loss/∂z'‖ · sqrt(s · E[φ'(z)²])
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from course_nn.flow import weights
from course_nn.flow.findings import Diagnosis
from course_nn.flow.norms import on_host
from course_nn.flow.trace import Trace

WIDE = 256
NEARLY_ALL = 0.97

# Nodes for a standard normal, dense near 0: with a large q, tanh's slope is a narrow spike there.
_HALF = torch.logspace(-12, math.log10(9), 1500, dtype=torch.float64)
_NODES = torch.cat([-_HALF.flip(0), _HALF])
_MASS = _NODES.abs() * torch.exp(-_NODES.square() / 2)
_MASS /= _MASS.sum()


def moments(activation: Callable[[Tensor], Tensor], variance: float) -> tuple[float, float]:
    """E[φ(z)²] and E[φ'(z)²] for z ~ N(0, variance)."""
    z = (math.sqrt(variance) * _NODES).requires_grad_()
    value = activation(z)
    (slope,) = torch.autograd.grad(value.sum(), z)
    return (_MASS @ value.square()).item(), (_MASS @ slope.square()).item()


def predict(diagnosis: Diagnosis, trace: Trace) -> None:
    """Fill in the predictions, or add a note that says why there are none."""
    if reason := _why_not(trace):
        diagnosis.notes.append(f"No prediction: {reason}.")
        return
    assert trace.first_input
    findings = diagnosis.layers[: len(trace.visits)]
    incoming, slopes, scales = trace.first_input.mean_square, [], []
    for finding, (layer, visit) in zip(findings, trace.visits.items(), strict=True):
        bias = getattr(layer.module, "bias", None)
        scales.append(weights.scale(layer.weights[0]))
        variance = scales[-1] * incoming + (
            0 if bias is None else on_host(bias).square().mean().item()
        )
        finding.predicted_variance = variance
        # Beyond these bounds every activation has long since settled into its limit.
        incoming, slope = moments(visit.function or torch.clone, min(max(variance, 1e-300), 1e300))
        slopes.append(slope)

    hidden = findings[:-1]
    factors = [math.sqrt(scales[i + 1] * slopes[i]) for i in range(len(hidden) - 1)]
    if factors:
        diagnosis.predicted_gain = math.prod(factor ** (1 / len(factors)) for factor in factors)
    if hidden and (signal := hidden[-1].signal_norm) is not None:
        for finding, factor in zip(hidden[::-1], [1.0, *factors[::-1]], strict=True):
            finding.predicted_signal_norm = signal = signal * factor
    if factors and min(len(layer.weights[0]) for layer in list(trace.visits)[:-1]) < WIDE:
        diagnosis.notes.append(f"The prediction is for wide layers, and is rougher below {WIDE}.")
    if factors and max(layer.saturated or 0 for layer in hidden) > NEARLY_ALL:
        diagnosis.notes.append(
            "The prediction is rough: it averages over too few unsaturated units."
        )


def _why_not(trace: Trace) -> str | None:
    if not trace.is_chain:
        return "the theory covers plain MLPs, without norms, dropout or skip connections"
    for layer in trace.visits:
        weight = layer.weights[0].detach()
        if weight.numel() > 8 and not weight.mean().abs() < 0.7 * weight.abs().mean():
            return "the theory assumes random weights with a mean of zero"
    return None
