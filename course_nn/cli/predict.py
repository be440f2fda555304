"""course-nn predict"""

import sys
from typing import Annotated

from pydantic import Field, ValidationError

from course_nn.cli.resume import trusted_config
from course_nn.config.fields import Count, Integer, NonNegative, Section, explain
from course_nn.errors import BadInput
from course_nn.imports import heavy_imports
from course_nn.records.files import as_text
from course_nn.records.run import Run
from course_nn.reports.wording import printable

SETTINGS = ("model.path=", "data.decimal=")


class Sampling(Section):
    length: Annotated[Count, Field(le=100_000)] = 300
    temperature: NonNegative = 0.8
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 0


def main(arguments: list[str]) -> None:
    settings = [argument for argument in arguments if argument.startswith(SETTINGS)]
    starts = tuple(f"{name}=" for name in Sampling.model_fields)
    options = [argument for argument in arguments[1:] if argument.startswith(starts)]
    inputs = [argument for argument in arguments[1:] if argument not in (*settings, *options)]
    if not inputs:
        raise BadInput("Name the run and what to give it: course-nn predict FOLDER INPUT...")
    try:
        sampling = Sampling.model_validate(dict(option.split("=", 1) for option in options))
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    run = Run.open(arguments[0])
    config = trusted_config(run, settings)
    if run.status != "finished":
        print(f"This run did not finish: it is marked {printable(run.status)}.", file=sys.stderr)

    with heavy_imports():
        from course_nn.training.predict import Predictor

    predictor = Predictor(run, config)
    for cells in predictor.answers(inputs, **sampling.model_dump(exclude_unset=True)):
        if len(cells) == 3:  # a name, a class and a confidence, which may be bound for a sheet
            cells = tuple(as_text(" ".join(cell.split("\t")).replace("\n", " ")) for cell in cells)
        print(printable("\t".join(cells)))
