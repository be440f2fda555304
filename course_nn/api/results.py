"""What `train`, `load` and `study` give back."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from course_nn.config.compose import vary
from course_nn.config.schema import Config
from course_nn.config.stored import NETWORK, require_trust
from course_nn.errors import Failure
from course_nn.flow.findings import Diagnosis
from course_nn.inference.sampling import Sampling
from course_nn.records.run import Run
from course_nn.records.study import StudyFolder
from course_nn.records.wording import metrics_table, outcome_line, printable, verdict_lines
from course_nn.runtime.process import heavy_imports

if TYPE_CHECKING:
    from torch import nn

    from course_nn.reports.charts.figure import Figure
    from course_nn.reports.pages import Page


class Record(dict[str, Any]):
    """Part of a JSON file. `claim.verdict` is `claim["verdict"]`."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


class Curve(list[float]):
    """A metric's values, with `steps` at which they were taken."""

    def __init__(self, steps: Sequence[float], values: Sequence[float]) -> None:
        taken = [(s, v) for s, v in zip(steps, values, strict=True) if not math.isnan(v)]
        super().__init__(value for _, value in taken)
        self.steps = [int(step) for step, _ in taken]


class TrainedRun:
    def __init__(self, run: Run, named: Sequence[str] = (), trusted: Config | None = None) -> None:
        """`named` are the paths that the user has given. A `trusted` config is the user's own."""
        self.records, self._named, self._trusted = run, named, trusted

    @property
    def folder(self) -> Path:
        return self.records.folder

    @property
    def config(self) -> Config:
        return self.records.read_config()

    @property
    def result(self) -> dict[str, Any]:
        """Its `status`, `steps`, `parameters` and final `metrics`."""
        return self.records.result.read()

    @property
    def curves(self) -> dict[str, Curve]:
        columns = self.records.read_metrics()
        steps = columns.pop("step", [])
        return {name: Curve(steps, values) for name, values in columns.items()}

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Of step 0. None with trainer.diagnostics=false."""
        record = self.records.diagnosis.read()
        return Diagnosis.from_dict(record) if record else None

    @property
    def figures(self) -> "dict[str, Figure]":
        """Those of its page. Each shows itself in a notebook, and has `save` and `at`."""
        return self._page.figures

    @cached_property
    def _page(self) -> "Page":
        from course_nn.reports.run_page import Logged, page_of

        return page_of(Logged(self.folder))

    @cached_property
    def model(self) -> "nn.Module":
        """The trained network, on the CPU and in eval mode."""
        with self.predictor("cpu") as predictor:
            return predictor.model

    def predict(self, *inputs: str | Path, **sampling: float) -> list[tuple[str, ...]]:
        """As `course-nn predict`: a row of text for each image, table row, prompt or sentence."""
        checked = Sampling.checked(sampling)
        with self.predictor("auto") as predictor:
            answers = list(predictor.answers([str(one) for one in inputs], checked))
        for note in predictor.notes:
            print(printable(note), file=sys.stderr)
        return answers

    def predictor(self, accelerator: str) -> Any:
        """A context in which the trained model answers, once any code of its own is trusted."""
        if not (config := self._trusted):
            require_trust(self.config, self._named, NETWORK)
            config = vary(self.config, self._named)
        with heavy_imports():
            from course_nn.inference.predict import predictor

        return predictor(self.records, config, accelerator)

    def __repr__(self) -> str:
        result, found = self.result, self.records.diagnosis.read()
        rows = metrics_table(result.get("metrics", {}))
        table = [f"{name:<10}" + "".join(f"{cell:>12}" for cell in cells) for name, *cells in rows]
        verdict = verdict_lines(found) if found else []
        return "\n".join([outcome_line(result), *table, *verdict, f"Files: {self.folder}"])

    def _repr_html_(self) -> str:
        shown = [self.figures[n] for n in ("loss", "output-gradient") if n in self.figures]
        return self._page.html("run_cell.html", pictures=shown)


class Study:
    """A study, a sweep or a comparison."""

    def __init__(self, folder: StudyFolder, trusted: dict[Path, Config] | None = None) -> None:
        self.records, self.folder, self._trusted = folder, folder.folder, trusted or {}
        self.summary = folder.summary.read()

    @property
    def claims(self) -> list[Record]:
        """Each has its `text`, its `verdict` and the `reason` for it."""
        return [Record(claim) for claim in self.summary["claims"]]

    @property
    def runs(self) -> dict[str, list[TrainedRun]]:
        """By arm, then in the order of the seeds."""

        def opened(run: dict[str, Any]) -> TrainedRun:
            folder = self.folder / run["folder"]
            return TrainedRun(Run(folder), trusted=self._trusted.get(folder))

        return {arm["name"]: list(map(opened, arm["runs"])) for arm in self.summary["arms"]}

    @property
    def figures(self) -> "dict[str, Figure]":
        return self._page.figures

    @cached_property
    def _page(self) -> "Page":
        from course_nn.reports.study_page import page_of

        return page_of(self.records, self.summary)

    def __repr__(self) -> str:
        claims = [f"{claim.verdict.capitalize()}: {claim.text}" for claim in self.claims]
        return "\n".join([self.summary["title"], *claims, f"Report: {self.records.report}"])

    def _repr_html_(self) -> str:
        return self._page.html("study_cell.html")


class RunsFailed(Failure):
    """Some of a study's runs failed. `study` holds the rest, and has been reported."""

    def __init__(self, message: str, study: Study) -> None:
        super().__init__(message)
        self.study = study
