"""Hand runs to a Hydra launcher: joblib on this machine, or submitit on a cluster."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

import hydra
import psutil
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from course_nn.config.compose import hydra_session
from course_nn.config.overrides import key_of
from course_nn.config.schema import Config
from course_nn.errors import BadInput, Failure
from course_nn.records.run import ENDED, Run
from course_nn.studies.worker import Worker

Job = tuple[Run, Config]
MEMORY_PER_WORKER = 1.5e9
AT_ONCE = 500  # jobs. Each is sent the configs of all, and SLURM limits the size of an array.


def launch(jobs: Sequence[Job], hydra_overrides: Sequence[str], scratch: Path) -> None:
    """Return once every job has ended or failed."""
    try:
        for start in range(0, len(jobs), AT_ONCE):
            _launch(jobs[start : start + AT_ONCE], hydra_overrides, scratch, _workers(jobs))
    except BrokenExecutor:
        # A killed worker takes the pool with it. Those that had started run again, one by one.
        unended = [job for job in jobs if job[0].status not in ENDED]
        started = [job for job in unended if job[0].environment.path.exists()] or unended
        for job in started:
            try:
                _launch([job], hydra_overrides, scratch, workers=2)  # 1 would mean this process
            except BrokenExecutor:
                job[0].write_failure(Failure("Its process was killed, perhaps for lack of memory."))
        if rest := [job for job in unended if job not in started]:
            launch(rest, hydra_overrides, scratch)


def check_launcher(hydra_overrides: Sequence[str]) -> None:
    for override in hydra_overrides:
        if not key_of(override).startswith(("hydra/launcher", "hydra.launcher.")):
            raise BadInput(f"{override} would do nothing: only hydra.launcher's keys apply.")
    if hydra_overrides:
        with hydra_session():
            _compose(hydra_overrides)


def _compose(hydra_overrides: Sequence[str]) -> DictConfig:
    return hydra.compose("launch", list(hydra_overrides), return_hydra_config=True)


def _launch(jobs: Sequence[Job], overrides: Sequence[str], scratch: Path, workers: int) -> None:
    worker = Worker([(str(run.folder), config.as_dict()) for run, config in jobs], os.getpid())
    with hydra_session():
        config = _compose(overrides)
        config.hydra.sweep.dir = str(scratch).replace("${", r"\${")
        if "n_jobs" in config.hydra.launcher:
            config.hydra.launcher.batch_size = "1"
            if "hydra.launcher.n_jobs" not in map(key_of, overrides):
                config.hydra.launcher.n_jobs = workers
        HydraConfig.instance().set_config(config)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, worker, config)
        each_job = [[*overrides, f"job={index}"] for index in range(len(jobs))]
        # joblib replaces a worker that has grown, which is harmless.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        launcher.launch(each_job, initial_job_idx=0)


def _workers(jobs: Sequence[Job]) -> int:
    """One run per GPU, or else per core: small networks gain more from processes than threads."""
    from joblib import cpu_count

    trainer = jobs[0][1].trainer
    slots = (trainer.accelerator != "cpu" and _gpus()) or cpu_count()
    by_memory = int(psutil.virtual_memory().available / MEMORY_PER_WORKER)
    return max(1, min(len(jobs), slots // trainer.devices, by_memory))


def _gpus() -> int:
    """Counted without torch, which this process never needs."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len([index for index in visible.split(",") if index not in ("", "-1")])
    if not shutil.which("nvidia-smi"):
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return sum(line.startswith("GPU ") for line in listing.stdout.splitlines())
