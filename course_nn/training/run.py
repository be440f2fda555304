"""The one way to run a config: train, resume, sweeps and studies all come through here."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import torch

from course_nn.config.naming import flatten
from course_nn.config.schema import Config
from course_nn.errors import BadInput, Failure
from course_nn.records.files import locked
from course_nn.records.run import Run
from course_nn.reports.tensorboard import Board
from course_nn.training import checkpoints, conclusions, hardware, processes, tuning
from course_nn.training.curves import NotFinite
from course_nn.training.experiment import Experiment
from course_nn.training.session import OnProgress, Session
from course_nn.training.stacked_session import StackedSession

PATHS = {"data.path", "model.path"}


@dataclass(frozen=True)
class Options:
    on_progress: OnProgress = lambda *_: None
    on_note: Callable[[str], None] = lambda _: None
    alone: bool = True  # one of many runs leaves out what only its own report would show
    gpu: int = 0


def execute(run: Run, config: Config, options: Options) -> None:
    """Train from wherever the folder has got to, and write its records."""
    is_leader = processes.rank(config.trainer) == 0
    with locked(run.folder) if is_leader else nullcontext():
        try:
            experiment = _prepare(run, config, options, is_leader)
            with processes.companions(run, config):
                _train(run, experiment, options, is_leader)
        except Exception as error:
            is_refused_resume = isinstance(error, BadInput) and run.checkpoint.exists()
            if is_leader and not is_refused_resume:
                with suppress(Failure):  # the disk may be what failed
                    run.write_failure(error)
            raise
    del experiment
    tuning.release_memory()


def start_together(jobs: Sequence[tuple[Run, Config]], options: Options) -> None:
    """Where it pays, train seeds of one config as a stack, up to their last step but one.

    Each is left with an ordinary checkpoint, from which `execute` finishes it.
    """
    with ExitStack() as locks:
        members = []
        for run, config in jobs:
            locks.enter_context(locked(run.folder))
            experiment = _prepare(run, config, options, is_leader=True)
            if not tuning.is_worth_stacking(experiment):
                return
            members.append(Session(run, experiment, options.on_progress, None))
        StackedSession(members).fit(until=experiment.steps - 1)


def _prepare(run: Run, config: Config, options: Options, is_leader: bool) -> Experiment:
    tuning.keep_freed_memory()
    index = processes.local_rank() if config.trainer.processes > 1 else options.gpu
    device = hardware.choose_device(config.trainer, index)
    precision = hardware.choose_precision(config.trainer, device)
    experiment = Experiment(config, device)
    for line in experiment.data.understood:
        options.on_note(line)

    tuning.choose_threads(experiment, config.trainer.devices)
    tuning.choose_matrix_library(experiment)
    if run.checkpoint.exists():
        earlier = run.environment.read()
        _check_unchanged(run, experiment, earlier)
        # Sums are split between threads, so the same bits need the same number of them.
        torch.set_num_threads(min(earlier.get("threads", 1), 1024))
    elif is_leader:
        data = {"data_hash": experiment.data.digest, "data_notes": experiment.data.understood}
        facts = {"seed": config.seed, "precision": precision, **data, **hardware.describe(device)}
        run.environment.write(facts)
    return experiment


def _check_unchanged(run: Run, experiment: Experiment, earlier: dict[str, Any]) -> None:
    then = flatten(Config.model_validate(checkpoints.load(run.checkpoint)["config"]))
    for key, now in flatten(experiment.config).items():
        if key not in PATHS and then.get(key) != now:
            raise BadInput(
                f"This run began with {key}={then.get(key)}, but its config.yaml now says {now}. "
                "Put that back, or start a new run."
            )
    if earlier.get("data_hash") != experiment.data.digest:
        raise BadInput("The data has changed since this run began, so it cannot be continued.")


def _train(run: Run, experiment: Experiment, options: Options, is_leader: bool) -> None:
    """The loss is read only every few steps, so a NaN is noticed late.

    Every step is a function of the seed, so the cure is to go back to the last checkpoint and
    train again, up to the step before it. That leaves the last finite weights.
    """
    until, trouble = experiment.steps, None
    while True:
        with Board(run.fresh_tensorboard()) if is_leader else nullcontext() as board:
            session = Session(run, experiment, options.on_progress, board)
            try:
                session.fit(until)
            except NotFinite as found:
                trouble = trouble or found
                until = min(found.step, until - 1)
                experiment.model = experiment.fresh_model()
                continue
            if not trouble:
                session.curves.restore_best()
            session.save()
            if board:
                conclusions.write(session, board, trouble, options.alone)
            return
