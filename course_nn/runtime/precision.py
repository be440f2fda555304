"""Keep a GPU to the precision that was asked for. Left alone, cuDNN takes two liberties."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


def loss_scale(trainer: Any) -> Any:
    """What float16 training multiplies the loss by, as a tensor on the device; otherwise 1."""
    scaler = getattr(trainer.precision_plugin, "scaler", None)
    return scaler.scale(torch.ones((), device=trainer.strategy.root_device)) if scaler else 1.0


@contextmanager
def exact_cuda() -> Iterator[None]:
    """float32 is not rounded to TF32, and cuDNN keeps to algorithms that repeat their results.

    A run that meets a NaN depends on the second, because it replays its last steps.
    """
    backends: Any = torch.backends
    cudnn, matmul = backends.cudnn, backends.cuda.matmul
    with ExitStack() as undo:
        for kind in (cudnn.conv, cudnn.rnn, matmul, backends.mkldnn.matmul):
            undo.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
        for name in ("benchmark", "deterministic"):
            undo.callback(setattr, cudnn, name, getattr(cudnn, name))
        # torch has an older set of switches too, and refuses to read one that disagrees.
        allowed, products = True, "highest"
        with suppress(RuntimeError):
            allowed = cudnn.allow_tf32
        with suppress(RuntimeError):
            products = torch.get_float32_matmul_precision()
        undo.callback(setattr, cudnn, "allow_tf32", allowed)
        undo.callback(torch.set_float32_matmul_precision, products)

        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32, cudnn.benchmark, cudnn.deterministic = False, False, True
        cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
        yield


@contextmanager
def recurrent_layers_in_float32(model: nn.Module) -> Iterator[None]:
    """Under autocast cuDNN runs them in float16, even for bf16, which has no loss scaler.

    Any gradient under 6e-8 would become zero on its way back through time.
    """
    suspended = ExitStack()

    def enter(layer: nn.Module, args: Any, kwargs: Any) -> Any:
        if not torch.is_autocast_enabled(kind := next(layer.parameters()).device.type):
            return None
        suspended.enter_context(torch.autocast(kind, enabled=False))
        return tree_map_only(Tensor, _in_float32, (args, kwargs))

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.RNNBase) and next(layer.parameters()).is_cuda:
                hooks.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(
                    layer.register_forward_hook(lambda *_: suspended.close(), always_call=True)
                )
        yield


def _in_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor
