"""course-nn resume"""

from course_nn.cli.train import conclude, train_in
from course_nn.config.compose import vary
from course_nn.config.overrides import key_of
from course_nn.config.schema import Config
from course_nn.errors import BadInput
from course_nn.records.files import reading
from course_nn.records.run import ENDED, Run
from course_nn.reports import terminal


def main(arguments: list[str]) -> int:
    if not arguments:
        raise BadInput("Name the run: course-nn resume FOLDER")
    run = Run.open(arguments[0])
    if others := set(map(key_of, arguments[1:])) - {"model.path", "data.path"}:
        raise BadInput(f"A run keeps its config, so {min(others)} cannot be changed.")
    if run.status in ENDED:
        terminal.say("This run has already ended.")
        with reading(run.folder):
            return conclude(run, run.read_config())
    return train_in(run, trusted_config(run, arguments[1:]))


def trusted_config(run: Run, overrides: list[str]) -> Config:
    """A folder may be anyone's, so code that it names runs only if the user names it too."""
    keys = {key_of(override) for override in overrides}
    config = run.read_config()
    if config.model.name == "custom" and "model.path" not in keys:
        raise BadInput(
            f"This run used the code in {config.model.path}. Code is never run on a folder's "
            "word: if you trust it, add model.path=FILE.py:CLASS to the command."
        )
    return vary(config, overrides)
