"""study and sweep."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from course_nn.api.results import RunsFailed, Study
from course_nn.config.arguments import as_overrides
from course_nn.config.compose import take_own_groups
from course_nn.config.naming import folder_name, slug
from course_nn.config.overrides import key_of, split_off_hydra, take
from course_nn.errors import STOPS, BadInput
from course_nn.records.files import OUTPUTS, locked
from course_nn.records.run import ENDED
from course_nn.records.study import StudyFolder
from course_nn.runtime import process
from course_nn.runtime.shell import command_line
from course_nn.studies.arms import Arm, arms_of, integers, only
from course_nn.studies.conduct import Conductor
from course_nn.studies.launching.launch import check_launcher
from course_nn.studies.launching.slots import dismiss_workers
from course_nn.studies.spec import Spec, read_spec
from course_nn.studies.summary import summarise
from course_nn.studies.sweeps import read_sweep

# These leave the experiment as it is.
ONLY_SPEED = ("trainer.accelerator", "trainer.compile", "trainer.graphs")
Plan = Callable[[Conductor], tuple[Spec, list[Arm]]]  # gets the runs done, and says what they were


def study(source: str | Path | Mapping[str, Any], *overrides: str, **settings: Any) -> Study:
    """Run an ablation and judge its claims: `study("vanishing", "scale=smoke")`.

    `source` is a study's name, its YAML file, or a dict of the same keys. In a dict, an arm can
    hold your own parts: `{"arms": {"mine": {"model": MyNet}, "theirs": ["model=cnn"]}}`.
    The same call again skips the finished runs and resumes the interrupted ones.
    """
    given = as_overrides(overrides, settings)
    name, spec = read_spec(source, take_own_groups(given)[0])
    out, changes = take(given, "out")
    scale, changes = take(changes, "scale")
    seeds, changes = take(changes, "seeds")
    chosen, changes = take(changes, "arms")
    for_hydra, changes = split_off_hydra(changes)
    spec = spec.at_scale(scale := scale or "quick")
    if seeds:
        spec = spec.model_copy(update={"seeds": integers("seeds", seeds.strip("[]").split(","))})
    spec = spec.model_copy(update={"title": spec.title or name})
    arms = arms_of(spec, scale, changes)
    if chosen is not None:
        spec, arms = only([name.strip() for name in chosen.strip("[]").split(",")], spec, arms)
    check_launcher(for_hydra)

    def plan(conductor: Conductor) -> tuple[Spec, list[Arm]]:
        conductor.conduct(arms, spec.seeds)
        return spec, arms

    # The same command finds the same folder, and so its finished runs.
    changes = [change for change in changes if key_of(change) != "config_dir"]
    usual = OUTPUTS / "-".join([slug(name), scale, *([folder_name(changes)] if changes else [])])
    facts: dict[str, Any] = {"scale": scale, "command": "", "changes": []}
    if not isinstance(source, Mapping):  # which no command could repeat
        facts["command"] = _command("study", str(source), *given)
        facts["changes"] = [change for change in changes if key_of(change) not in ONLY_SPEED]
    return _carry_out(StudyFolder.create(out or usual, name), plan, for_hydra, facts)


def sweep(*overrides: str, **settings: Any) -> Study:
    """As `course-nn train -m`: a study without claims, or with hydra/sweeper=optuna a search."""
    given = as_overrides(overrides, settings)
    out, changes = take(given, "out")
    asked = read_sweep(changes)
    check_launcher(asked.for_launcher)
    facts = {"command": _command("train", "-m", *given)}
    return _carry_out(StudyFolder.create(out, asked.name), asked.run, asked.for_launcher, facts)


def _command(*words: str) -> str:
    """What repeats the study anywhere, so without its folder."""
    return command_line(["course-nn", *(word for word in words if not word.startswith("out="))])


def _carry_out(folder: StudyFolder, plan: Plan, for_hydra: Sequence[str], facts: dict) -> Study:
    with locked(folder.folder):
        try:
            spec, arms = plan(Conductor(folder, for_hydra))
        except STOPS as stop:
            again = f"{facts['command']} {command_line([f'out={folder.folder}'])}"
            call = f"the same call, and out={str(folder.folder)!r}"
            stop.add_note(f"Continue with: {again if process.is_ours() else call}")
            raise
        finally:
            dismiss_workers()
        results = [run.result.read() for arm in arms for run in arm.runs.values()]
        if all(result.get("bad_input") for result in results):
            raise BadInput(f"Every run failed. {results[0]['error']}")
        summary = summarise(spec, arms, facts.get("scale", ""), bool(facts.get("changes")))
        _publish(folder, summary | facts)

    configs = {
        run.folder: arm.config.model_copy(update={"seed": seed})
        for arm in arms
        for seed, run in arm.runs.items()
    }
    made = Study(folder, configs)
    if failed := [result for result in results if result.get("status") not in ENDED]:
        first = failed[0].get("error", "It left no result.")
        raise RunsFailed(f"{len(failed)} of {len(results)} runs failed. The first: {first}", made)
    if doubts := [arm.doubt for arm in arms if arm.doubt]:
        raise RunsFailed(" ".join(doubts), made)
    return made


def _publish(folder: StudyFolder, summary: dict) -> None:
    from course_nn.api.reporting import publish  # whose charts are slow to import

    publish(folder, summary)
