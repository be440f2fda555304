"""attention: where each head of a trained Transformer looks, on an input of the user's."""

import sys
from pathlib import Path

from course_nn.api.results import TrainedRun
from course_nn.inference.sampling import Looking
from course_nn.records.wording import printable
from course_nn.reports import attention_figures
from course_nn.reports.charts.figure import Figure


def attention(run: TrainedRun, given: str | Path, **which: int) -> Figure:
    """`given` is as for `predict`. `layer`, `head` and `patch` each choose one, counted from 1."""
    looking = Looking.checked(which)
    with run.predictor("cpu") as predictor:
        figure = attention_figures.attention(predictor.attention(str(given), looking), looking.head)
    for note in predictor.notes:
        print(printable(note), file=sys.stderr)
    assert figure
    return figure
