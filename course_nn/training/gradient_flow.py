"""The callback that follows each layer's gradient through training."""

import math
import re
import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from course_nn.flow.findings import Diagnosis, LayerFinding
from course_nn.flow.history import History, Watch
from course_nn.flow.judge import judge
from course_nn.flow.layers import Layer, find_layers
from course_nn.flow.measure import measure
from course_nn.flow.norms import l2_norms, on_host, total_norm
from course_nn.flow.trace import Trace

READ_EVERY = 50  # steps between reads from the device
LOG10_OF_ZERO = -46.0  # just under the smallest float32
TRAINED_SLACK = 10.0  # training skews a sound network's profile somewhat


def loss_scale(trainer: Trainer) -> Any:
    """What float16 training multiplies the loss by, as a tensor on the device; otherwise 1."""
    scaler = getattr(trainer.precision_plugin, "scaler", None)
    return scaler.scale(torch.ones((), device=trainer.strategy.root_device)) if scaler else 1.0


def is_probe_step(step: int) -> bool:
    """0, 250, 1000, 2000, 4000, 8000, ..."""
    return step in (0, 250) or (step % 1000 == 0 and (step // 1000).bit_count() == 1)


class GradientFlow(Callback):
    """Measures every layer's gradient norm at every step, and diagnoses the model now and then.

    It works on any LightningModule, and sends `log10_grad_norm/...` to the trainer's loggers.
    Afterwards `diagnosis` describes the first step, `probes` all that were examined, and `events`
    any trouble that began later.

    By default a diagnosis watches a real training step. Given `probe`, it calls that instead.
    `model` is the part of the module to follow. `clips` says that the module clips by hand.
    """

    def __init__(
        self,
        model: nn.Module | None = None,
        probe: Callable[[], Diagnosis] | None = None,
        clips: bool = False,
    ) -> None:
        self.model, self.probe, self.clips = model, probe, clips
        self.probes: dict[int, Diagnosis] = {}
        self.history, self.watch = History(), Watch()
        self.layers: list[Layer] = []
        self._unread: list[tuple[int, Tensor, Tensor | None]] = []
        self._published = 0
        self._trace: Trace | None = None
        self._norms: Tensor | None = None
        self._stepped = False
        self._before_update: list[Tensor] = []
        self._update_ratios: dict[str, float | None] = {}

    @property
    def diagnosis(self) -> Diagnosis | None:
        return next(iter(self.probes.values()), None)

    @property
    def events(self) -> list[dict[str, Any]]:
        return self.watch.events

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._trainer = trainer
        self._followed = pl_module if self.model is None else self.model
        self._parameters = list(self._followed.parameters())
        self._order_layers()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last_step = trainer.estimated_stepping_batches - 1
        self._missing = torch.zeros(1, device=pl_module.device)

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._step = step = trainer.global_step
        is_due = (
            not self.probes or is_probe_step(step) or (step == self._last_step and not self.probe)
        )
        if is_due and step not in self.probes:
            if self.probe:
                self._keep(step, self.probe())
            else:
                self._trace = Trace(self._followed).__enter__()

    def on_before_backward(
        self, trainer: Trainer, pl_module: LightningModule, loss: Tensor
    ) -> None:
        if trace := self._stop_tracing():
            try:
                with torch.autocast(loss.device.type, enabled=False):
                    found = measure(trace, loss, scale=float(loss_scale(trainer)))
            except (RuntimeError, ValueError) as error:  # never worth ending someone's training
                warnings.warn(f"GradientFlow could not diagnose this model: {error}", stacklevel=1)
                found = Diagnosis([], loss.item(), verdict="unknown", explanation=str(error))
            if found.verdict != "exploding" or isinstance(loss_scale(trainer), float):
                self._keep(self._step, found)  # else the loss scaler is still finding its level

    def on_after_backward(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Only here is nothing clipped yet, and everything scaled, however the module optimises.
        gradients = [self._missing if p.grad is None else p.grad for p in self._parameters]
        self._norms = l2_norms(gradients) / loss_scale(trainer)

    def on_before_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._stepped = True
        if self._step in self.probes or self._step == self._last_step:
            self._before_update = [layer.weights[0].detach().clone() for layer in self.layers]

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._stop_tracing()
        if not self._stepped or self._norms is None:
            return  # still accumulating
        clipped = None
        if self.clips or trainer.gradient_clip_val:
            gradients = [p.grad for p in self._parameters if p.grad is not None]
            clipped = total_norm(gradients) if gradients else None
        self._unread.append((self._step, self._norms, clipped))
        self._stepped, self._norms = False, None
        if self._before_update:
            self._measure_update()
        if len(self._unread) >= READ_EVERY:
            self.read()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.read()
        self._publish(self.history.summary_of_window())

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._stop_tracing()

    def probe_now(self, step: int) -> None:
        """Diagnose the model as it stands, as at the end of training."""
        if self.probe and step not in self.probes:
            self._keep(step, self.probe())
            self._attach_update(step)

    def read(self) -> None:
        """Bring the buffered norms from the device, in one transfer, and log them."""
        if self._unread:
            steps, norms, clipped = zip(*self._unread, strict=True)
            self._unread = []
            squares = on_host(torch.stack(norms)).square()
            totals = squares.sum(1).sqrt()
            by_layer = squares.new_zeros(len(steps), len(self.layers))
            by_layer.index_add_(1, self._layer_of, squares[:, self._weight_of]).sqrt_()
            after = totals if None in clipped else on_host(torch.stack(clipped))
            is_scaled = isinstance(loss_scale(self._trainer), Tensor)
            rows = torch.column_stack([totals, after, by_layer]).tolist()
            for step, row in zip(steps, rows, strict=True):
                if math.isfinite(row[0]) or not is_scaled:  # the loss scaler skips such a step
                    self.history.add([step, *row])
                    self.watch.see(step, total=row[0], first_layer=row[2])
        self._publish(self.history.rows[self._published :])
        self._published = len(self.history.rows)

    def _publish(self, rows: list[list[float]]) -> None:
        for step, *norms in rows:
            scalars = {
                tag: math.log10(norm) if norm else LOG10_OF_ZERO
                for tag, norm in zip(self._tags, norms, strict=True)
                if math.isfinite(norm)
            }
            for logger in self._trainer.loggers:
                logger.log_metrics(scalars, int(step))

    def _order_layers(self) -> None:
        """The layers that get gradients, in the order they run, once a diagnosis has shown it."""
        self.layers = [layer for layer in find_layers(self._followed) if layer.trainable]
        if self.diagnosis and self.diagnosis.layers:
            by_name = {layer.name: layer for layer in find_layers(self._followed)}
            active = [layer for layer in self.diagnosis.layers if layer.status == "active"]
            self.layers = [by_name[layer.name] for layer in active]

        position = {weight: index for index, weight in enumerate(self._parameters)}
        pairs = [(i, position[w]) for i, layer in enumerate(self.layers) for w in layer.weights]
        self._layer_of, self._weight_of = torch.tensor(pairs).view(-1, 2).unbind(1)
        self._tags = [f"log10_total_grad_norm/{when}_clipping" for when in ("before", "after")]
        digits = max(2, len(str(len(self.layers))))
        for number, layer in enumerate(self.layers, start=1):
            name = re.sub(r"[^\w.]", "_", layer.name)
            self._tags.append(f"log10_grad_norm/{number:0{digits}}_{name}")

    def _keep(self, step: int, found: Diagnosis) -> None:
        first, previous = self.diagnosis, max(self.probes, default=0)
        self.probes[step] = found
        if first is None:
            if not self.history.rows:
                self._order_layers()
        elif found.layers:
            found.forget_prediction()  # which holds for random weights alone
            judge(found, TRAINED_SLACK if first.verdict == "healthy" else 1.0)
            if found.verdict not in ("healthy", first.verdict):
                self.read()  # the norms may give the very step
                self.watch.report(step, found.verdict, found.explanation, since=previous)

    def _measure_update(self) -> None:
        before, self._before_update = self._before_update, []
        changes = [
            layer.weights[0].detach() - w for layer, w in zip(self.layers, before, strict=True)
        ]
        ratios = on_host(l2_norms(changes) / l2_norms(before)).tolist()
        self._update_ratios = {layer.name: r for layer, r in zip(self.layers, ratios, strict=True)}
        self._attach_update(self._step)

    def _attach_update(self, step: int) -> None:
        for layer in self.probes[step].layers if step in self.probes else []:
            layer.update_ratio = self._update_ratios.get(layer.name)

    def _stop_tracing(self) -> Trace | None:
        trace, self._trace = self._trace, None
        if trace:
            trace.__exit__(None, None, None)
        return trace

    def state_dict(self) -> dict[str, Any]:
        if self._unread:
            self.read()
        return {
            "probes": {step: found.as_dict() for step, found in self.probes.items()},
            "rows": torch.tensor(self.history.rows, dtype=torch.float64),
            "window": list(self.history.window),
            "watch": asdict(self.watch),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for step, found in state_dict["probes"].items():
            layers = [LayerFinding(**layer) for layer in found["layers"]]
            self.probes[step] = Diagnosis(**found | {"layers": layers})
        self.history = History(state_dict["rows"].tolist(), state_dict["window"])
        self.watch = Watch(**state_dict["watch"])
