"""course-nn train"""

import os
import shlex
import time
from pathlib import Path

from course_nn.cli.show_config import show_config
from course_nn.config.compose import compose
from course_nn.config.overrides import key_of
from course_nn.config.schema import Config
from course_nn.errors import BadInput, Interrupted
from course_nn.records.run import Run
from course_nn.reports import terminal
from course_nn.training.startup import import_training

DIVERGED = 3
WAIT_FOR_FIRST_NODE = 300  # seconds


def main(overrides: list[str], multirun: bool, cfg: str | None, package: str | None) -> int:
    overrides = [_hydra_folder_as_out(override) for override in overrides]
    if cfg:
        return show_config(overrides, cfg, package)
    if multirun:
        from course_nn.cli.study import sweep

        return sweep(overrides)
    config = compose(overrides)
    run = _claim_or_join(config)
    try:
        return train_in(run, config)
    except BadInput:
        run.abandon()
        raise


def train_in(run: Run, config: Config) -> int:
    """Train with a progress bar, then write the report and print the summary."""
    try:
        with terminal.progress_bar() as bar:
            task = bar.add_task("starting", total=None)

            def show(done: int, planned: int, loss: float | None) -> None:
                latest = "" if loss is None else f", loss {loss:.3g},"
                text = f"step {done:,} of {planned:,}{latest}"
                bar.update(task, completed=done, total=planned, description=text)

            import_training()
            from course_nn.training import processes
            from course_nn.training.run import Options, execute

            execute(run, config, Options(on_progress=show, on_note=terminal.say))
        return 0 if processes.rank(config.trainer) else conclude(run, config)
    except Interrupted as interruption:
        again = [f"model.path={config.model.path}"] if config.model.path else []
        command = shlex.join(["course-nn", "resume", str(run.folder), *again])
        interruption.add_note(f"Continue with: {command}")
        raise


def conclude(run: Run, config: Config) -> int:
    from course_nn.reports.run_page import write_run_page

    write_run_page(run, config)
    terminal.show_run(run)
    return DIVERGED if run.status == "diverged" else 0


def _claim_or_join(config: Config) -> Run:
    if config.trainer.nodes == 1:
        return Run.create(config)
    if not config.out or not {"NODE_RANK", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
        raise BadInput(
            "With trainer.nodes, every node needs the same out=FOLDER on a shared disk, "
            "and the variables NODE_RANK, MASTER_ADDR and MASTER_PORT."
        )
    if os.environ["NODE_RANK"] == "0":
        return Run.create(config)
    deadline = time.monotonic() + WAIT_FOR_FIRST_NODE
    while not Run(Path(config.out)).environment.path.exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    return Run.open(config.out)


def _hydra_folder_as_out(override: str) -> str:
    if key_of(override) in ("hydra.run.dir", "hydra.sweep.dir"):
        return f"out={override.partition('=')[2]}"
    return override
