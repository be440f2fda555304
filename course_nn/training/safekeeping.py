"""The callback that saves a run every so often, and when it is told to stop."""

import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import CheckpointIO

from course_nn.errors import Interrupted
from course_nn.training import checkpoints

SAVE_EVERY = float(os.environ.get("COURSE_NN_SAVE_EVERY", 30))  # seconds
AGREE_EVERY = 5  # steps, when there are several processes


class SafeCheckpointIO(CheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        checkpoints.save(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoints.load(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()


class Safekeeping(Callback):
    """A signal only raises a flag. The save waits for the step to end, when all state agrees."""

    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save
        self._received = 0
        self._saved_at = time.monotonic()
        self._outside: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            self._outside = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This replaces Lightning's handler, which exits with 0 and saves nothing.
        for number, outside in self._outside.items():
            # submitit ignores SIGTERM, so as to requeue the job on the signal that follows it.
            leave_alone = number == signal.SIGTERM and "SUBMITIT_EXECUTOR" in os.environ
            signal.signal(number, outside if leave_alone else self._raise_flag)

    def _raise_flag(self, number: int, frame: Any) -> None:
        self._received = number

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        received, is_time = self._received, time.monotonic() - self._saved_at > SAVE_EVERY
        if trainer.world_size > 1:  # the processes must agree, which is too slow for every step
            if trainer.global_step % AGREE_EVERY:
                return
            received, is_time = trainer.strategy.broadcast((received, is_time))
        if received or is_time:
            self.save()
            self._saved_at = time.monotonic()
        if received:
            raise Interrupted(received)

    def release_signals(self) -> None:
        for number, outside in self._outside.items():
            signal.signal(number, outside)
