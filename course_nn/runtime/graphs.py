"""CUDA graphs: record a model's forward and backward passes once, then replay each as one launch.

A small network's kernels end sooner than Python can start them, so without this the card idles.
"""

import pickle
import random
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from course_nn.flow.guest import undisturbed

Pass = Callable[..., Tensor]
ROOM = 8  # a graph keeps its activations' memory to itself, so this many times that must be free


class Graphed:
    """Stands in for a module's `forward` in training, with a graph for each shape of input."""

    def __init__(self, module: nn.Module, forward: Pass) -> None:
        self.module, self.forward = module, forward
        self._passes: dict[tuple[torch.Size, ...], Pass] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._passes:
            can = is_replayable(self.module, self.forward, inputs)
            self._passes[shapes] = self._record(inputs) if can else self.forward
        return self._passes[shapes](*inputs)

    def _record(self, inputs: tuple[Tensor, ...]) -> Pass:
        holder = _Holder(self.module, self.forward)
        weights = {name: w for name, w in holder.named_parameters() if w.requires_grad}
        # The same memory under other names, so that autograd ties no weight to the side stream.
        twins = {name: w.detach().requires_grad_() for name, w in weights.items()}
        buffers = [(buffer, buffer.clone()) for buffer in holder.buffers()]

        def forward(inputs: tuple[Tensor, ...], values: tuple[Tensor, ...]) -> Tensor:
            return torch.func.functional_call(holder, dict(zip(twins, values, strict=True)), inputs)

        samples: Any = (tuple(tensor.clone() for tensor in inputs), tuple(twins.values()))
        with torch.random.fork_rng([inputs[0].device]):
            replay: Any = torch.cuda.make_graphed_callables(
                forward, samples, num_warmup_iters=1, allow_unused_input=True
            )
        for buffer, before in buffers:  # warming up has moved BatchNorm's statistics
            buffer.copy_(before)
        values = tuple(weights.values())
        return lambda *inputs: replay(inputs, values)


class _Holder(nn.Module):
    def __init__(self, module: nn.Module, forward: Pass) -> None:
        super().__init__()
        self.module, self.forward = module, forward


def is_replayable(module: nn.Module, forward: Pass, inputs: tuple[Tensor, ...]) -> bool:
    """A replay runs no Python. So a pass must not read from the card, or count, or toss a coin."""
    with undisturbed(module), ExitStack() as undo, warnings.catch_warnings(action="ignore"):
        before, allocated = host_state(module), torch.cuda.memory_allocated()
        undo.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
        torch.cuda.set_sync_debug_mode("error")
        try:
            outputs = forward(*inputs)
        except RuntimeError:
            return False
        needed = torch.cuda.memory_allocated() - allocated + outputs.nbytes
        return host_state(module) == before and ROOM * needed < torch.cuda.mem_get_info()[0]


def host_state(module: nn.Module) -> list[Any]:
    """What a pass might change outside the card: the generators, and the modules' attributes."""
    generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()
    attributes = [
        (name, len(value) if isinstance(value, list | dict) else value)
        for part in module.modules()
        for name, value in vars(part).items()
        if isinstance(value, int | float | list | dict)
    ]
    return [pickle.dumps(generators), attributes]
