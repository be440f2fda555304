"""Hand runs to a Hydra launcher: joblib on this machine, or submitit on a cluster."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from course_nn.config.compose import hydra_session
from course_nn.config.overrides import key_of
from course_nn.errors import BadInput, Failure
from course_nn.records.run import ENDED
from course_nn.studies import slots
from course_nn.studies.stacking import Job, group
from course_nn.studies.worker import Worker

AT_ONCE = 500  # jobs. Each is sent the configs of all, and SLURM limits the size of an array.


def launch(jobs: Sequence[Job], hydra_overrides: Sequence[str], scratch: Path) -> None:
    """Return once every job has ended or failed."""
    workers = slots.count_workers(jobs[0][1].trainer, len(jobs))
    is_ours = not hydra_overrides  # whoever sets the launcher up gets it plain, with a job per run
    slots.choose_start_method(workers, may_fork=is_ours)
    groups = group(jobs, workers) if is_ours else [[job] for job in jobs]
    try:
        for start in range(0, len(groups), AT_ONCE):
            _launch(groups[start : start + AT_ONCE], hydra_overrides, scratch, workers)
    except BrokenExecutor:
        # A killed worker takes the pool with it. Those that had started run again, one by one.
        unended = [job for job in jobs if job[0].status not in ENDED]
        started = [job for job in unended if job[0].environment.path.exists()] or unended
        for job in started:
            try:
                _launch([[job]], hydra_overrides, scratch, workers=2)  # 1 would mean this process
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
            launcher = _compose(hydra_overrides).hydra.launcher
        if "n_jobs" in launcher and launcher.n_jobs == 0:
            raise BadInput("hydra.launcher.n_jobs=0 would run nothing. Use 1 or more.")


def _compose(hydra_overrides: Sequence[str]) -> DictConfig:
    return hydra.compose("launch", list(hydra_overrides), return_hydra_config=True)


def _launch(groups: list[list[Job]], overrides: Sequence[str], scratch: Path, workers: int) -> None:
    plain = [[(str(run.folder), config.as_dict()) for run, config in jobs] for jobs in groups]
    worker = Worker(plain, os.getpid(), scratch)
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
        each_job = [[*overrides, f"job={index}"] for index in range(len(groups))]
        # joblib replaces a worker that has grown, which is harmless.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        launcher.launch(each_job, initial_job_idx=0)
