"""The callback that follows each layer's gradient through training."""

import math
import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, nn

from course_nn.checks.diagnose import conclude
from course_nn.checks.harm import harmed_by_training
from course_nn.checks.loop import diagnose_loop, faults_of_first_step
from course_nn.checks.observer import Observer
from course_nn.flow.findings import Diagnosis, Problem
from course_nn.flow.guest import undisturbed
from course_nn.flow.history import GLANCES, READ_EVERY, History, Watch, is_probe_step
from course_nn.flow.judge import TRAINED_SLACK, first_overflow, judge
from course_nn.flow.measure import measure
from course_nn.flow.recorder import Recorder
from course_nn.flow.trace import Trace
from course_nn.runtime.precision import loss_scale
from course_nn.training.logbook import Logbook, diagnosis_so_far
from course_nn.training.norm_log import log_norms

MOST_TRIES = 30  # at a first diagnosis, which waits for a loss scaler to settle


class GradientFlow(Callback):
    """Measures every layer's gradient norm at every step, and diagnoses the model now and then.

    It works on any LightningModule, and sends `log10_grad_norm/...` to the trainer's loggers.
    With a TensorBoardLogger, the board's Gradient flow tab shows it too.
    Afterwards `problems` says why training failed, if it did. `diagnosis` describes the first
    step, `probes` all that were examined, and `events` any trouble that began later.

    By default a diagnosis watches a real training step. Given `probe`, it calls that instead,
    with whether to be thorough, and takes the first probe's word for the problems at the start.
    `model` is the part of the module to follow. `clips` says that the module clips by hand.
    """

    def __init__(
        self,
        model: nn.Module | None = None,
        probe: Callable[[bool], Diagnosis] | None = None,
        clips: bool = False,
    ) -> None:
        self.model, self.probe, self.clips = model, probe, clips
        self.probes: dict[int, Diagnosis] = {}
        self.glances: dict[int, Diagnosis] = {}
        self.history, self.watch = History(), Watch()
        self._followed: nn.Module | None = None
        self._published = 0  # rows of the history
        self._first_step = 0  # to be logged. Our own runs draw their whole board anew.
        self._trace: Trace | None = None
        self._tries = 0
        self._stepped = self._is_glance = False
        self._update_ratios: dict[str, float] = {}
        self._observer: Observer | None = None
        self._problems: list[Problem] = []
        self._logbook: Logbook | None = None
        self._faults: list[Problem] | None = None

    @property
    def diagnosis(self) -> Diagnosis | None:
        return next(iter(self.probes.values()), None)

    @property
    def events(self) -> list[dict[str, Any]]:
        return self.watch.events

    @property
    def problems(self) -> list[Problem]:
        """The likeliest root cause first."""
        if self._observer:  # asked during training, or after it raised
            with self._observer.paused() as so_far:
                return diagnose_loop(so_far).problems
        first = self.diagnosis
        if first is None or not self.probe or self._followed is None:
            return self._problems or (first.problems if first else [])
        step = max(self.probes)
        if first.problems or _has_learned(first, self.probes[step]):
            return first.problems
        return list(harmed_by_training(first, self.probes[step], self._trainer.optimizers, step))

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        followed = pl_module if self.model is None else self.model
        if self._followed not in (None, followed):  # used again, on another model
            self.probes, self.history, self.watch, self._published = {}, History(), Watch(), 0
            self.glances, self._problems, self._tries = {}, [], 0
        self._trainer, self._followed = trainer, followed
        self._start_recording()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last_step = trainer.estimated_stepping_batches - 1
        if not self.probe:
            self._first_step = trainer.global_step  # after a resume, the loggers have the earlier
            self._observer = Observer(self.recorder.model, trainer.optimizers)
            boards = [one for one in trainer.loggers if isinstance(one, TensorBoardLogger)]
            if boards and trainer.is_global_zero and "://" not in boards[0].log_dir:
                self._logbook = Logbook.new_in(boards[0].log_dir)
                # A pass of its own would leave one of several processes waiting for the others.
                self._faults = None if trainer.world_size == 1 else []

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: Any = None, batch: Any = None, *_: Any, **__: Any
    ) -> None:
        self._step = step = trainer.global_step
        if self._observer:
            self._observer.batch = batch
            if self._observer.is_due:
                self._observer.listen()
        is_due = (not self.probes and self._tries < MOST_TRIES) or is_probe_step(step)
        if self.probe and is_due:
            self.probe_now(step)
        elif self.probe and step in GLANCES:
            self.glances[step] = self.probe(False)
        elif not self.probe and step not in self.probes:
            self._is_glance = not is_due and step != self._last_step
            may_glance = self._logbook and trainer.world_size == 1
            if not self._is_glance or (may_glance and step in GLANCES):
                self._tries += 1
                self._trace = Trace(self.recorder.model).__enter__()

    def on_before_backward(
        self, trainer: Trainer, pl_module: LightningModule, loss: Tensor
    ) -> None:
        if trace := self._stop_tracing():
            scale = loss_scale(trainer)
            try:
                with torch.autocast(loss.device.type, enabled=False), undisturbed(trace.model):
                    found = measure(trace, loss, not self._is_glance, float(scale))
            except (RuntimeError, ValueError) as error:  # never worth ending someone's training
                warnings.warn(f"GradientFlow could not diagnose this model: {error}", stacklevel=1)
                found = Diagnosis([], loss.item(), verdict="unknown", explanation=str(error))
            scaler_overshot = isinstance(scale, Tensor) and first_overflow(found.layers)
            if self._is_glance and not scaler_overshot:
                self.glances[self._step] = found
            elif not scaler_overshot:
                self._keep(self._step, found)

    def on_after_backward(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Only here is nothing clipped yet, and everything scaled, however the module optimises.
        self.recorder.see_gradients(loss_scale(trainer))

    def on_before_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._stepped = True
        if self._observer:
            self._observer.before_step()
        if not self.recorder.has_gradients:  # the module called loss.backward() itself
            self.recorder.see_gradients(1.0)
        if self._step in self.probes or self._step == self._last_step:
            self.recorder.remember_weights()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._stop_watching()
        if not self._stepped:
            return  # still accumulating
        if self._observer:
            self._observer.after_step()
        self._stepped = False
        self.recorder.end_step(self._step, clipped=self.clips or bool(trainer.gradient_clip_val))
        self._update_ratios = self.recorder.update_ratios()
        self._attach_update_ratios(self._step)
        if len(self.recorder.unread) >= READ_EVERY:
            self.read()
        if self._observer and self._logbook and self._logbook.is_due and self._step > 1:
            if self._faults is None:
                with self._observer.paused() as so_far:
                    self._faults = faults_of_first_step(so_far)
            self.write_to(self._logbook, {"status": "running"}, self._faults)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.read()
        self._publish(self.history.summary_of_window())
        if observer := self._observer:
            self._observer = None
            observer.finish()
            replayed, self._problems = diagnose_loop(observer.seen)
            self._add_to_first(replayed)
            if self._logbook:
                self.write_to(self._logbook, {"status": "ended"}, self._problems)

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._stop_watching()

    def probe_now(self, step: int) -> None:
        if self.probe and step not in self.probes:
            self._keep(step, self.probe(True))
            self._attach_update_ratios(step)  # after the last step, those of that step

    def read(self) -> None:
        """Bring the buffered norms from the device, and log them."""
        is_scaled = isinstance(loss_scale(self._trainer), Tensor)
        for row in self.recorder.read():
            step, total, _, first_layer, *_ = [*row, row[1]]  # with no layers, the total stands in
            if math.isfinite(total) or not is_scaled:  # the loss scaler skips such a step
                self.history.add(row)
                self.watch.see(int(step), total, first_layer)
        self._publish(self.history.rows[self._published :])
        self._published = len(self.history.rows)

    def write_to(
        self, logbook: Logbook, result: dict[str, Any], problems: list[Problem], **more: Any
    ) -> None:
        self.read()
        if first := self.diagnosis:
            found = diagnosis_so_far(first, problems, self.events, result["status"] == "running")
            layers = [layer.name for layer in self.recorder.layers]
            result = result | {"steps": self._trainer.global_step}
            probes = self.glances | self.probes
            logbook.write(result, found, probes, layers, self.history.all_rows, **more)

    def _publish(self, rows: list[list[float]]) -> None:
        names = [layer.name for layer in self.recorder.layers]
        log_norms(self._trainer.loggers, names, [row for row in rows if row[0] >= self._first_step])

    def _start_recording(self) -> None:
        assert self._followed is not None
        takes_turns = len(self._trainer.optimizers) > 1  # so one pass does not show every layer
        self.recorder = Recorder(self._followed, None if takes_turns else self.diagnosis)

    def _keep(self, step: int, found: Diagnosis) -> None:
        first, previous = self.diagnosis, max(self.probes, default=0)
        self.probes[step] = found
        if first is None:
            self.read()
            if not self.history.rows:
                self._start_recording()  # now that the order of the layers is known
        elif found.layers:
            found.forget_prediction()  # which holds for random weights alone
            judge(found, TRAINED_SLACK if first.verdict == "healthy" else 1.0)
            is_harmless = found.verdict != "dead" and _has_learned(first, found)
            if found.verdict not in ("healthy", first.verdict) and not is_harmless:
                self.read()  # the norms may give the very step
                self.watch.report(step, found.verdict, found.explanation, since=previous)

    def _add_to_first(self, replayed: Diagnosis) -> None:
        first = self.diagnosis
        # A GAN's first pass leaves out its generator. The replay has seen the next one too.
        if first is None or (len(self._trainer.optimizers) > 1 and replayed.layers):
            self.probes[min(self.probes, default=self._first_step)] = replayed
        elif not first.problems:
            first.unchecked = replayed.unchecked
            first.notes += [note for note in replayed.notes if note not in first.notes]
            conclude(first, replayed.problems)

    def _attach_update_ratios(self, step: int) -> None:
        for layer in self.probes[step].layers if step in self.probes else []:
            layer.update_ratio = self._update_ratios.get(layer.name)

    def _stop_watching(self) -> None:
        self._stop_tracing()
        if self._observer:
            self._observer.stop_listening()

    def _stop_tracing(self) -> Trace | None:
        trace, self._trace = self._trace, None
        if trace:
            trace.__exit__(None, None, None)
        return trace

    def state_dict(self) -> dict[str, Any]:
        if self._followed is not None:
            self.read()
        return {
            "probes": {step: found.as_dict() for step, found in self.probes.items()},
            "glances": {step: found.as_dict() for step, found in self.glances.items()},
            "rows": torch.tensor(self.history.rows, dtype=torch.float64),
            "window": list(self.history.window),
            "watch": asdict(self.watch),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for step, found in state_dict["probes"].items():
            self.probes[step] = Diagnosis.from_dict(found)
        for step, found in state_dict.get("glances", {}).items():
            self.glances[step] = Diagnosis.from_dict(found)
        self.history = History(state_dict["rows"].tolist(), state_dict["window"])
        self.watch = Watch(**state_dict["watch"])


def _has_learned(first: Diagnosis, later: Diagnosis) -> bool:
    return later.loss < first.loss - abs(first.loss) / 2
