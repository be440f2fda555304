"""How widely each attention head spreads its weight."""

import inspect
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EXAMPLES = 4
LONGEST = 2048  # keys. The weights of a longer sequence would take gigabytes.


def entropy(weights: Tensor) -> list[float]:
    """(..., heads, queries, keys) to each head's mean entropy. Even attention gives log(keys)."""
    per_query = torch.special.entr(weights.float()).sum(-1)
    per_head = per_query.movedim(-2, 0).flatten(1) if weights.ndim > 2 else per_query[None]
    return per_head.nanmean(1).tolist()


@torch.no_grad()
def entropy_of_call(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    *args: Any,
    **kwargs: Any,
) -> list[float] | None:
    """Takes the arguments of F.scaled_dot_product_attention."""
    if key.shape[-2] > LONGEST:
        return None
    if query.ndim == 4:
        query, key = query[:EXAMPLES], key[:EXAMPLES]
        attn_mask = (
            attn_mask[:EXAMPLES] if attn_mask is not None and attn_mask.ndim == 4 else attn_mask
        )
    # With the identity matrix for values, attention returns its own weights.
    identity = torch.eye(key.shape[-2], dtype=query.dtype, device=query.device)
    values = identity.expand(*key.shape[:-2], -1, -1)
    return entropy(
        F.scaled_dot_product_attention(query, key, values, attn_mask, 0.0, *args, **kwargs)
    )


@torch.no_grad()
def entropy_of_module(module: nn.MultiheadAttention, args: Any, kwargs: Any) -> list[float]:
    call = inspect.signature(nn.MultiheadAttention.forward).bind(module, *args, **kwargs)
    call.arguments |= {"need_weights": True, "average_attn_weights": False}
    training, module.training = module.training, False  # dropout would draw random numbers
    try:
        return entropy(nn.MultiheadAttention.forward(*call.args, **call.kwargs)[1])  # type: ignore[arg-type]
    finally:
        module.training = training
