"""Recurrent layers: torch's own, with the equations written out so that any activation fits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_nn.layers.activations import Activation
from course_nn.layers.through_time import GRUThroughTime


class Recurrent(nn.RNNBase):
    """One layer over (batch, time, features), with the weights and results of torch's."""

    memory_gate: int | None = None  # which of the stacked gates keeps the old state

    def __init__(
        self, features: int, width: int, activation: Activation = nn.Tanh, gate_bias: float = 0.0
    ) -> None:
        super().__init__(features, width, batch_first=True)  # type: ignore[call-arg, arg-type]
        self.activation = activation()
        self.gate_bias = gate_bias

    def step(self, from_input: Tensor, from_state: Tensor, state: Any) -> Any:
        """The next state, given W x + b and U h + b."""
        raise NotImplementedError

    def forward(self, x: Any, state: Any = None) -> tuple[Any, Any]:
        if isinstance(self.activation, nn.Tanh):
            return self.fused(x, state)
        return self.unrolled(x, state)

    def fused(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The same result as `unrolled`, sooner, for tanh alone."""
        return super().forward(x, state)

    def unrolled(self, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        state = self.zero_state(x) if state is None else state
        outputs = []
        for from_input in self.from_input(x).unbind(1):
            from_state = F.linear(self.hidden(state), *self.recurrent_weights)
            state = self.step(from_input, from_state, state)
            outputs.append(self.hidden(state)[0])
        return torch.stack(outputs, dim=1), state

    def from_input(self, x: Tensor) -> Tensor:
        return F.linear(x, self.get_parameter("weight_ih_l0"), self.get_parameter("bias_ih_l0"))

    @property
    def recurrent_weights(self) -> tuple[Tensor, Tensor]:
        return self.get_parameter("weight_hh_l0"), self.get_parameter("bias_hh_l0")

    def zero_state(self, x: Tensor) -> Any:
        return x.new_zeros(1, len(x), self.hidden_size)

    def hidden(self, state: Any) -> Tensor:
        return state

    @torch.no_grad()
    def bias_memory_gate(self) -> None:
        if self.memory_gate is not None:
            gates = self.get_parameter("bias_ih_l0").split(self.hidden_size)
            gates[self.memory_gate].add_(self.gate_bias)


class RNN(Recurrent, nn.RNN):
    def step(self, from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
        return self.activation(from_input + from_state)


def gru_step(
    from_input: Tensor, from_state: Tensor, state: Tensor, activation: nn.Module
) -> Tensor:
    """As in torch, the reset gate acts after the product U h. Cho et al. 2014 put it before."""
    x_reset, x_update, x_new = from_input.chunk(3, dim=-1)
    h_reset, h_update, h_new = from_state.chunk(3, dim=-1)
    reset = torch.sigmoid(x_reset + h_reset)
    update = torch.sigmoid(x_update + h_update)
    candidate = activation(x_new + reset * h_new)
    return update * state + (1 - update) * candidate


class GRUCell(nn.GRUCell):
    """A single step, for a decoder whose next input depends on its state."""

    def __init__(self, features: int, width: int, activation: Activation = nn.Tanh) -> None:
        super().__init__(features, width)
        self.activation = activation()

    def forward(self, x: Tensor, state: Tensor) -> Tensor:  # type: ignore[override]
        from_input = F.linear(x, self.weight_ih, self.bias_ih)
        from_state = F.linear(state, self.weight_hh, self.bias_hh)
        return gru_step(from_input, from_state, state, self.activation)


class GRU(Recurrent, nn.GRU):
    memory_gate = 1

    def step(self, from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
        return gru_step(from_input, from_state, state, self.activation)

    def fused(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        # torch has a fused GRU for GPUs only.
        if not x.is_cpu or torch.is_autocast_enabled("cpu") or x.shape[1] == 1:
            return super().fused(x, state)
        first = (self.zero_state(x) if state is None else state)[0]
        from_input = self.from_input(x.transpose(0, 1))
        states = GRUThroughTime.apply(from_input, first, *self.recurrent_weights)
        return states.transpose(0, 1), states[-1:]


class LSTM(Recurrent, nn.LSTM):
    """Hochreiter and Schmidhuber 1997, with a forget gate. The state is (hidden, cell)."""

    memory_gate = 1

    def step(self, from_input: Tensor, from_state: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        write, forget, candidate, read = (from_input + from_state).chunk(4, dim=-1)
        cell = forget.sigmoid() * state[1] + write.sigmoid() * self.activation(candidate)
        return read.sigmoid() * self.activation(cell), cell

    def zero_state(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return super().zero_state(x), super().zero_state(x)

    def hidden(self, state: Any) -> Tensor:
        return state[0]
