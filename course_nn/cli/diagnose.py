"""course-nn diagnose"""

from course_nn.cli.show_config import show_config
from course_nn.config.compose import compose
from course_nn.errors import BadInput
from course_nn.imports import heavy_imports
from course_nn.records.run import Run
from course_nn.reports import terminal


def main(overrides: list[str], cfg: str | None, package: str | None) -> int:
    if cfg:
        return show_config(overrides, cfg, package)
    config = compose(overrides)
    run = Run.create(config, prefix="diagnose-")
    with heavy_imports():
        from course_nn.training import hardware, remedies, tuning
        from course_nn.training.experiment import Experiment

    tuning.keep_freed_memory()
    try:
        experiment = Experiment(config, hardware.choose_device(config.trainer))
    except BadInput:
        run.abandon()
        raise
    tuning.choose_threads(experiment)
    for line in experiment.data.understood:
        terminal.say(line)

    found = experiment.probe()
    terminal.show_layers(found.as_dict())
    run.diagnosis.write(remedies.with_fixes(experiment, found))
    terminal.say()
    terminal.show_verdict(run.diagnosis.read())
    terminal.say(f"\nFiles: {run.folder}")
    return 0
