"""Other machines' rules, enforced on this one. The arithmetic is still the CPU's."""

import io
import os
import weakref
from contextlib import contextmanager
from pathlib import Path

import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from course_nn.runtime import hardware

# torch treats this as the CPU, but it is not equal to torch.device("cpu").
GPU = torch.device("cpu", 1)
REAL = torch._C.TensorBase
aten = torch.ops.aten
TAKE_INDICES_FROM_THE_CPU = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class BrokenRule(BaseException):
    """Not an Exception, or code that shrugs off a RuntimeError would hide it from the test."""


class Getter(property):
    """With a name, as torch's own attributes have."""

    def __init__(self, name, get):
        super().__init__(get)
        self.__name__ = name


def on_gpu(tensor):
    is_dense = tensor.layout == torch.strided
    return is_dense and getattr(REAL.untyped_storage(tensor), "on_gpu", False)


def is_backward():
    return torch._C._current_graph_task_id() != -1


def is_placeless(tensor):
    """Zeros that autograd made for itself, and on a real GPU would have made there."""
    return getattr(REAL.untyped_storage(tensor), "is_placeless", False)


class Gpu(TorchDispatchMode):
    """Marks the memory that would be on a GPU, and refuses what such a GPU would.

    It is too strict for the few functions, such as one_hot, that make a tensor of their own in C++.
    """

    def __init__(self, kind):
        super().__init__()
        self.kind, self.operations, self.is_fetching = kind, 0, False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tensors_in([*args, *kwargs.values()])
        there = any(map(on_gpu, given))
        if there and func.overloadpacket is not aten.copy_:
            self.refuse_mixing(func, args, given)
        # torch's own C++ names the real device, so only `to` can bring a tensor back.
        there = not self.is_fetching and (there or kwargs.get("device") == GPU)
        result = func(*args, **kwargs)
        if func.overloadpacket is aten.copy_:
            there = on_gpu(result)
        if not there and is_backward() and all(map(is_placeless, given)):
            for tensor in tensors_in([result]):
                REAL.untyped_storage(tensor).is_placeless = True
        if there:
            self.operations += 1
            for tensor in tensors_in([result]):
                self.admit(tensor, func)
        return result

    def refuse_mixing(self, func, args, given):
        if func.overloadpacket in TAKE_INDICES_FROM_THE_CPU and on_gpu(args[0]):
            given = tensors_in(args[2:])
        if any(t.ndim and t.numel() and not (on_gpu(t) or is_placeless(t)) for t in given):
            raise BrokenRule(f"{func} mixes tensors of the GPU and the CPU")

    def admit(self, tensor, source):
        if self.kind == "mps" and tensor.dtype == torch.float64:
            raise BrokenRule(f"{source} makes float64 on MPS")
        REAL.untyped_storage(tensor).on_gpu = True
        return tensor

    def to(self, tensor, *args, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (args[0].device, args[0].dtype, *args[1:])
        copy = kwargs.pop("copy", False)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        options = {"dtype": dtype or tensor.dtype, "memory_format": layout}
        if device is None or device == tensor.device:
            return REAL.to(tensor, copy=copy, **options)
        if self.kind == "mps" and on_gpu(tensor) and dtype == torch.float64:
            raise BrokenRule("MPS converts to float64 before it moves a tensor, and has none")
        self.is_fetching = device != GPU
        try:
            return aten._to_copy(tensor, device=device, **options)
        finally:
            self.is_fetching = False

    def from_data(self, make):
        def made(*args, device=None, **kwargs):
            tensor = make(*args, **kwargs)
            return tensor if device is None else tensor.to(device)

        return made


def tensors_in(values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def through_cudnn(recurrent):
    """Its arguments end with: train, bidirectional, batch_first."""

    def refuse(_):
        raise BrokenRule("cudnn RNN backward can only be called in training mode")

    def call(x, *args):
        if not (on_gpu(x) and torch.backends.cudnn.enabled):
            return recurrent(x, *args)
        is_cast = torch.is_autocast_enabled("cpu")
        with torch.autocast("cpu", enabled=False):
            results = recurrent(x.float(), *args)
        for result in tree_leaves(results):
            if result.requires_grad and not args[-3]:
                result.register_hook(refuse)
        return tuple(result.half() for result in results) if is_cast else results

    return call


@contextmanager
def gpu(kind, monkeypatch):
    """Inside, every run trains on a stand-in for "cuda" or "mps", and `GPU` is its device."""
    rules = Gpu(kind)
    with monkeypatch.context() as patch, rules:
        for name, value in {
            "device": Getter("device", lambda t: GPU if on_gpu(t) else REAL.device.__get__(t)),
            "is_cpu": Getter("is_cpu", lambda t: REAL.is_cpu.__get__(t) and not on_gpu(t)),
            f"is_{kind}": Getter(f"is_{kind}", on_gpu),
            "to": lambda t, *args, **kwargs: rules.to(t, *args, **kwargs),
            "cpu": lambda t: t.to("cpu"),
            "__deepcopy__": lambda t, memo: t.detach().clone().requires_grad_(t.requires_grad),
        }.items():
            patch.setattr(Tensor, name, value)
        for name in ("tensor", "as_tensor"):
            patch.setattr(torch, name, rules.from_data(getattr(torch, name)))
        for name in ("rnn_tanh", "rnn_relu", "gru", "lstm") if kind == "cuda" else ():
            patch.setattr(torch._VF, name, through_cudnn(getattr(torch._VF, name)))
        for name in ("manual_seed", "get_rng_state", "set_rng_state"):  # it shares the CPU's
            patch.setattr(torch.cpu, name, lambda *_: None, raising=False)
        patch.setattr(hardware, "choose_device", lambda *_: GPU)
        patch.setattr(SingleDeviceStrategy, "root_device", property(lambda _: GPU))
        yield rules


def cuda_graphs(monkeypatch):
    """`trainer.graphs` then applies on a CPU. Gives the batch size of each replay."""
    from course_nn.runs import quick_passes

    replayed, fork_rng = [], torch.random.fork_rng

    def record(forward, samples, **_):
        forward(*samples)

        def replay(inputs, weights):
            if [w.data_ptr() for w in weights] != [w.data_ptr() for w in samples[1]]:
                raise BrokenRule("a graph reads the memory that it was recorded with")
            replayed.append(len(inputs[0]))
            return forward(inputs, weights)

        return replay

    for name, function in {
        "make_graphed_callables": record,
        "memory_allocated": lambda: 0,
        "mem_get_info": lambda: (2**33, 2**33),
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": lambda _: None,
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: fork_rng([]))
    monkeypatch.setattr(quick_passes, "_can_replay", lambda _: True)
    return replayed


def scaler_that_skips_step_0(monkeypatch):
    """`trainer.precision=32-true` then trains with a loss scaler, and fresh memory holds NaN."""
    from lightning.pytorch.plugins import MixedPrecision

    from course_nn.runs import trainer

    class Scaled(MixedPrecision):
        def autocast_context_manager(self):
            return torch.autocast("cpu", enabled=False)

        def pre_backward(self, tensor, module):
            overflow = torch.inf if module.global_step == 0 else 1.0
            return super().pre_backward(tensor, module) * overflow

    def scaled_trainer(*, precision, plugins, make=trainer.Trainer, **settings):
        return make(plugins=[*plugins, Scaled("16-mixed", "cpu")], **settings)

    monkeypatch.setattr(trainer, "Trainer", scaled_trainer)
    monkeypatch.setattr(torch, "empty_like", lambda t, **k: torch.full_like(t, torch.nan, **k))


def windows_files(monkeypatch):
    """A file that is open cannot be replaced, deleted or moved, and nor can a folder above it."""
    opened = weakref.WeakKeyDictionary()

    def remembering(path, *args, real=io.open, **kwargs):
        file = real(path, *args, **kwargs)
        if not isinstance(path, int):
            opened[file] = Path(path).absolute()
        return file

    def unless_open(real):
        def act(*paths, **kwargs):
            held = [path for file, path in list(opened.items()) if not file.closed]
            if any(one.is_relative_to(Path(path).absolute()) for one in held for path in paths):
                raise PermissionError(13, "It is being used by another process", str(paths[-1]))
            return real(*paths, **kwargs)

        return act

    monkeypatch.setattr(io, "open", remembering)  # which Path.open calls
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))
