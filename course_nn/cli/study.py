"""course-nn study, and the sweeps of course-nn train -m"""

import shlex
import time
from collections.abc import Sequence

from course_nn.config.compose import compose
from course_nn.config.naming import folder_name, slug
from course_nn.config.overrides import (
    alternatives,
    expand,
    key_of,
    last_wins,
    refuse_too_many,
    split_off_hydra,
    take,
    value_of,
)
from course_nn.errors import BadInput, Interrupted
from course_nn.records.files import OUTPUTS, locked
from course_nn.records.study import StudyFolder
from course_nn.reports import terminal
from course_nn.studies.arms import Arm, arms_of, name_folders
from course_nn.studies.conduct import Conductor
from course_nn.studies.launch import check_launcher
from course_nn.studies.spec import Spec, read_spec
from course_nn.studies.summary import summarise


def main(arguments: list[str]) -> int:
    if not arguments:
        raise BadInput(
            "Name a study, as in: course-nn study vanishing. `course-nn list study` has all."
        )
    name, spec = read_spec(arguments[0])
    out, overrides = take(arguments[1:], "out")
    scale, overrides = take(overrides, "scale")
    seeds, overrides = take(overrides, "seeds")
    for_hydra, overrides = split_off_hydra(overrides)
    spec = spec.at_scale(scale := scale or "quick")
    if seeds:
        spec = spec.model_copy(update={"seeds": _integers("seeds", seeds.strip("[]").split(","))})
    spec = spec.model_copy(update={"title": spec.title or name})
    arms = arms_of(spec, scale, overrides)
    check_launcher(for_hydra)

    # The same command finds the same folder, and so its finished runs.
    usual = OUTPUTS / "-".join(
        [slug(name), scale, *([folder_name(overrides)] if overrides else [])]
    )
    facts = {"scale": scale, "command": _command("study", *arguments), "changes": overrides}
    return _carry_out(StudyFolder.create(out or usual, name), spec, arms, for_hydra, facts)


def sweep(arguments: list[str]) -> int:
    """A sweep is a study without claims, with an arm for each combination."""
    out, overrides = take(arguments, "out")
    for_hydra, overrides = split_off_hydra(last_wins(overrides))
    seeding = [o for o in overrides if key_of(o) == "seed"]
    overrides = [o for o in overrides if o not in seeding]
    seeds = _integers("seed", [value_of(o) for given in seeding for o in alternatives(given)])
    combinations = expand(overrides)
    refuse_too_many(len(combinations) * len(seeds))

    swept = [key_of(override) for override in overrides if len(alternatives(override)) > 1]
    named = {
        " ".join(o for o in given if key_of(o) in swept) or "all": given for given in combinations
    }
    arms = [Arm(name, compose(given)) for name, given in named.items()]
    name_folders(arms)
    check_launcher(for_hydra)

    spec = Spec(title="Sweep", seeds=list(dict.fromkeys(seeds)) or [arms[0].config.seed])
    folder = StudyFolder.create(out, "-".join(["sweep", *(slug(key) for key in swept[:3])]))
    facts = {"command": _command("train", "-m", *arguments)}
    return _carry_out(folder, spec, arms, for_hydra, facts)


def _command(*words: str) -> str:
    """What repeats the study anywhere, so without its folder."""
    return shlex.join(["course-nn", *(word for word in words if not word.startswith("out="))])


def _integers(key: str, texts: list[str]) -> list[int]:
    try:
        return [int(text) for text in texts]
    except ValueError:
        raise BadInput(
            f"{key}={','.join(texts)} is not valid: each should be an integer."
        ) from None


def _carry_out(
    folder: StudyFolder, spec: Spec, arms: list[Arm], for_hydra: Sequence[str], facts: dict
) -> int:
    started = time.monotonic()
    with locked(folder.folder):
        try:
            Conductor(folder, for_hydra).conduct(arms, spec.seeds)
        except Interrupted as interruption:
            interruption.add_note(
                f"Continue with: {facts['command']} {shlex.quote(f'out={folder.folder}')}"
            )
            raise
        results = [run.result.read() for arm in arms for run in arm.runs.values()]
        if all(result.get("bad_input") for result in results):
            raise BadInput(f"No run could start. {results[0]['error']}")
        publish(folder, summarise(spec, arms, judges=facts.get("scale") != "smoke") | facts)
    terminal.say(f"That took {time.monotonic() - started:.0f} s.")
    return 0 if all(result.get("status") in ("finished", "diverged") for result in results) else 1


def publish(folder: StudyFolder, summary: dict) -> None:
    from course_nn.reports.study_page import write_study

    write_study(folder, summary)
    terminal.show_study(summary)
    terminal.say(f"\nReport: {folder.report}")
