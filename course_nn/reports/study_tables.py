"""The tables of a study, as rows of text for the terminal and the page alike."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from course_nn.records.wording import number

Record = dict[str, Any]

SCALE_NOTES = {
    "smoke": "Scale: smoke. It checks that the study runs, and judges nothing.",
    "quick": "Scale: quick. This is a shortened experiment, not a reproduction of any paper.",
    "medium": "Scale: medium. The set-up says how it differs from the paper.",
    "paper": "Scale: paper. It follows the published recipe, as far as the set-up says.",
}


def all_of(summary: Record) -> dict[str, list[list[str]]]:
    claims = [[c["text"], c["verdict"], c["reason"]] for c in summary["claims"]]
    return {
        "arms": results_table(summary),
        "claims": [["claim", "verdict", "reason"], *claims] if claims else [],
        "published": published_table(summary),
        "runs": runs_table(summary),
    }


def named_runs(summary: Record) -> list[tuple[str, Record, Record]]:
    """Each run's name, its arm, and itself."""
    return [
        (arm["name"] + f", seed {run['seed']}" * (len(arm["runs"]) > 1), arm, run)
        for arm in summary["arms"]
        for run in arm["runs"]
    ]


def runs_table(summary: Record) -> list[list[str]]:
    rows = [
        [
            name,
            *(number(run["values"].get(metric), metric) for metric in summary["metrics"]),
            (run.get("outcome") or run["status"]).replace("_", " "),
            run.get("cause", "").replace("_", " "),
        ]
        for name, _, run in named_runs(summary)
    ]
    return [["run", *(m.replace("_", " ") for m in summary["metrics"]), "outcome", "cause"], *rows]


def rank(runs: Sequence[Mapping[str, Any]]) -> tuple[float, float]:
    """From the metrics of an arm's runs, by validation data alone. The best sorts first."""
    losses = [math.inf if run.get("val_loss") is None else run["val_loss"] for run in runs]
    return -statistics.fmean(run.get("val_accuracy") or 0 for run in runs), statistics.fmean(losses)


def ranked(arms: list[Record]) -> list[Record]:
    return sorted(arms, key=lambda arm: rank([run["values"] for run in arm["runs"]]))


def scale_note(summary: Record) -> str:
    if not summary.get("changes"):
        return SCALE_NOTES.get(summary.get("scale", ""), "")
    return (
        f"Scale: {summary['scale']}, changed by {' '.join(summary['changes'])}. It is not a "
        "reproduction, and its set-up, claims and notes were written without those changes."
    )


def values(arm: Record, metric: str) -> list[float]:
    return [run["values"][metric] for run in arm["runs"] if run["values"].get(metric) is not None]


def cell(arm: Record, metric: str) -> str:
    """Mean ± standard deviation. A mean of only some seeds would flatter, so none is given."""
    found = values(arm, metric)
    if len(found) < len(arm["runs"]):
        each = ", ".join(number(run["values"].get(metric), metric) for run in arm["runs"])
        return each if found else "–"
    mean = number(statistics.fmean(found), metric)
    if len(found) == 1:
        return mean
    spread = statistics.stdev(found)
    return f"{mean} ± {100 * spread:.1f}" if mean.endswith("%") else f"{mean} ± {spread:.2g}"


def results_table(summary: Record) -> list[list[str]]:
    arms = summary["arms"]
    columns = {
        "arm": [arm["name"] for arm in arms],
        "outcome": [tally([run.get("outcome") for run in arm["runs"]]) or "–" for arm in arms],
        **{
            metric.replace("_", " "): [cell(arm, metric) for arm in arms]
            for metric in summary["metrics"]
        },
        "parameters": [f"{arm['parameters']:,}" if arm["parameters"] else "–" for arm in arms],
        "rate": [_rate(arm) for arm in arms],
        "flow at step 0": [arm["flow"].replace("healthy", "level") for arm in arms],
        "runs": [_statuses(arm) for arm in arms],
    }
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def table_note(summary: Record) -> str:
    note = "Mean ± standard deviation over seeds; where a seed gave no value, each is listed."
    tuned = (arm for arm in summary["arms"] if len(arm["rates_tried"]) > 1)
    if how := " or ".join({arm.get("tuned_on") or "validation data": None for arm in tuned}):
        note += f" * Chosen on {how}. ** Likewise, but at an end of the range tried."
    return " ".join([note, *_failures(summary)])


def _failures(summary: Record) -> list[str]:
    """Each reason once."""
    arms, failed = summary["arms"], dict[str, list[str]]()
    for arm in arms:
        for run in (run for run in arm["runs"] if run.get("error")):
            failed.setdefault(run["error"], []).append(f"{arm['name']} seed={run['seed']}")
    doubts = [arm["doubt"] for arm in arms if arm.get("doubt")]
    return [*doubts, *(f"{', '.join(runs)} failed: {why}" for why, runs in failed.items())]


def published_table(summary: Record) -> list[list[str]]:
    if not (published := summary["published"]):
        return []
    metric, arms = published["metric"], {arm["name"]: arm for arm in summary["arms"]}
    rows = [[n, cell(arms[n], metric), number(v, metric)] for n, v in published["values"].items()]
    return [[metric.replace("_", " "), "here", "published"], *rows]


def _rate(arm: Record) -> str:
    tried, rate = arm["rates_tried"], arm["learning_rate"]
    if arm.get("doubt"):
        return f"{rate:g} (a trial failed)"
    return f"{rate:g}" + ("" if len(tried) < 2 else "**" if rate in (tried[0], tried[-1]) else "*")


def tally(words: Sequence[str | None]) -> str:
    """One for each seed, as "learned" or as "2 learned, 1 slow"."""
    counts = Counter(word.replace("_", " ") for word in words if word)
    return ", ".join(word if n == len(words) else f"{n} {word}" for word, n in counts.items())


def _statuses(arm: Record) -> str:
    counts = Counter(run["status"] for run in arm["runs"])
    return ", ".join(
        f"{n}" if s == "finished" and len(counts) == 1 else f"{n} {s}" for s, n in counts.items()
    )
