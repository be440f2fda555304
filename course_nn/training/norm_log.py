"""Gradient norms, as the scalars that Lightning's loggers take."""

import math
import re
from collections.abc import Sequence

from lightning.pytorch.loggers import Logger

LOG10_OF_ZERO = -46.0  # just under the smallest float32


def log_norms(loggers: Sequence[Logger], layers: list[str], rows: list[list[float]]) -> None:
    """The rows are a History's."""
    tags = _tags(layers)
    for step, *norms in rows:
        scalars = {
            tag: math.log10(norm) if norm else LOG10_OF_ZERO
            for tag, norm in zip(tags, norms, strict=True)
            if math.isfinite(norm)
        }
        for logger in loggers:
            logger.log_metrics(scalars, int(step))


def _tags(layers: list[str]) -> list[str]:
    """For the two totals, then for each layer, numbered so that they sort by depth."""
    digits = max(2, len(str(len(layers))))
    names = [re.sub(r"[^\w.]", "_", name) for name in layers]
    totals = [f"log10_total_grad_norm/{when}_clipping" for when in ("before", "after")]
    return totals + [f"log10_grad_norm/{n:0{digits}}_{name}" for n, name in enumerate(names, 1)]
