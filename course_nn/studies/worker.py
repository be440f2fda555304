"""What a launcher calls, in whichever process or machine it has chosen."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from course_nn.config.checks import validate
from course_nn.errors import Failure
from course_nn.records.run import ENDED, Run
from course_nn.studies.slots import take_seat
from course_nn.training.startup import import_training


@dataclass
class Worker:
    """Its configs come from the command line's own process, never from the runs' folders."""

    groups: list[list[tuple[str, dict[str, Any]]]]  # of a folder and its config
    launcher_pid: int
    scratch: Path

    def __call__(self, launch_config: Any) -> None:
        given = [(Run(Path(folder)), values) for folder, values in self.groups[launch_config.job]]
        jobs = [(run, validate(values)) for run, values in given if run.status not in ENDED]
        if not jobs:
            return
        if os.getpid() != self.launcher_pid:
            _become_worker(self.launcher_pid)
        import_training()
        from course_nn.training.run import Options, execute, start_together

        options = Options(alone=False, gpu=_gpu(self.scratch))
        if len(jobs) > 1:
            with _carrying_on():
                start_together(jobs, options)
        for run, config in jobs:
            with _carrying_on():
                execute(run, config, options)


@contextmanager
def _carrying_on() -> Iterator[None]:
    try:
        yield
    except Failure:
        pass  # `execute` puts it in the run's result.json, from where the study reports it
    except Exception:
        traceback.print_exc()


@cache
def _become_worker(launcher_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher answers Ctrl-C for all
    if os.getppid() == launcher_pid:
        threading.Thread(target=_die_with, args=(launcher_pid,), daemon=True).start()


def _die_with(parent: int) -> None:
    """After kill -9, an orphan would hold its run's lock against the next attempt."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _gpu(scratch: Path) -> int:
    import torch

    gpus = torch.cuda.device_count()
    return take_seat(scratch)[0] % gpus if gpus > 1 else 0
