"""The course's derivations, with no autograd. Each is tested against torch.

`linear` and `neuron` are plain Python. The other modules use NumPy, and are imported by name.
"""

from course_nn.by_hand.linear import linear_layer_backward, linear_layer_forward

__all__ = ["linear_layer_backward", "linear_layer_forward"]
