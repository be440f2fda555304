"""course-nn report"""

import shlex
from pathlib import Path

from course_nn.cli.study import publish
from course_nn.config.overrides import as_path, literal
from course_nn.errors import BadInput
from course_nn.records.run import Run
from course_nn.records.study import StudyFolder
from course_nn.studies.grouping import group
from course_nn.studies.spec import Spec
from course_nn.studies.summary import summarise


def main(arguments: list[str]) -> None:
    outs = [literal(argument) for argument in arguments if argument.startswith("out=")]
    names = [argument for argument in arguments if not argument.startswith("out=")]
    if not names:
        raise BadInput("Name the runs to compare: course-nn report FOLDER...")
    runs: dict[Path, Run] = {}
    for name in names:
        if not (found := Run.find(as_path(name).resolve())):
            raise BadInput(f"There is no trained run in {name}.")
        runs |= {run.folder: run for run in found}

    arms = group([(run, run.read_config()) for run in runs.values()])
    summary = summarise(Spec(title="Comparison"), arms)
    folder = StudyFolder.create(outs[-1] if outs else None, "report")
    if folder.has_runs:
        raise BadInput(
            f"{folder.folder} holds a study, whose report would be lost. Choose another out=."
        )
    publish(folder, summary | {"command": shlex.join(["course-nn", "report", *names])})
