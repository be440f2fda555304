"""Backpropagation through time for the GRU, written out because it is faster on a CPU.

Autograd records a dozen small operations per time step. Here the loops hold only what depends on
the neighbouring step, and the rest is done for all steps at once.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


class GRUThroughTime(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, first: Tensor, U: Tensor, bias: Tensor) -> Tensor:
        """(time, batch, 3 × width) and the first state, to the states (time, batch, width)."""
        steps, (batch, width) = len(from_input), first.shape
        # Gate by gate, so that every operation below runs over contiguous memory.
        drive = from_input.view(steps, batch, 3, width).transpose(1, 2)
        gates = drive.contiguous() + bias.view(3, 1, width)
        gates[:, 2] = bias[2 * width :]  # the third slot collects U h + b for the candidate
        candidates = drive[:, 2].clone(memory_format=torch.contiguous_format)
        states = first.new_empty(steps + 1, batch, width)
        states[0] = state = first
        U_by_gate = U.view(3, width, width).transpose(1, 2).contiguous()

        for all_three, both_gates, reset, update, from_state, candidate, out in zip(
            gates, gates[:, :2], *gates.unbind(1), candidates, states[1:], strict=True
        ):
            all_three.baddbmm_(state.expand(3, -1, -1), U_by_gate)
            both_gates.sigmoid_()
            candidate.addcmul_(reset, from_state).tanh_()
            state = torch.lerp(candidate, state, update, out=out)

        ctx.save_for_backward(gates, candidates, states, U)
        return states[1:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor, ...]:
        gates, candidates, states, U = ctx.saved_tensors
        (reset, update, from_state), previous = gates.unbind(1), states[:-1]
        steps, batch, width = candidates.shape

        # How each new state moves with the three parts of U h + b.
        by_candidate = (1 - update).mul_(1 - candidates.square())
        slopes = gates.new_empty(steps, batch, 3, width)
        torch.mul(by_candidate, reset, out=slopes[:, :, 2])
        torch.mul(slopes[:, :, 2], (1 - reset).mul_(from_state), out=slopes[:, :, 0])
        torch.mul((previous - candidates).mul_(update), 1 - update, out=slopes[:, :, 1])

        d_states = torch.cat([torch.zeros_like(states[:1]), from_above])
        d_state, slope, keep = d_states.unbind(), slopes.unbind(), update.unbind()
        for t in reversed(range(steps)):
            d_gates = slope[t].mul_(d_state[t + 1][:, None]).view(batch, -1)
            d_state[t].addcmul_(d_state[t + 1], keep[t]).addmm_(d_gates, U)

        d_gates = slopes.view(steps * batch, -1)
        d_U, d_bias = d_gates.T @ previous.flatten(0, 1), d_gates.sum(0)
        torch.mul(by_candidate, d_states[1:], out=slopes[:, :, 2])  # W x + b is not reset
        return slopes.flatten(2), d_states[0], d_U, d_bias
