import csv
import json
import math
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import yaml
from helpers import COMMAND, ROOT, process, same_weights, write_pairs, write_text
from scipy import stats

from course_nn.config import catalogue
from course_nn.config.compose import compose
from course_nn.errors import BadInput
from course_nn.records.run import Run
from course_nn.runs.execute import Options, execute
from course_nn.studies.arms import Arm, arms_of
from course_nn.studies.claims import interval, judge
from course_nn.studies.spec import Claim, Spec, read_spec
from course_nn.studies.summary import summarise

HERE = "hydra/launcher=basic"  # no new processes, and so no new imports
NO_FIGURE = [{"kind": "alignment"}]  # which has nothing to draw, and so takes no time
STUDY = {
    "base": ["data=xor", "model.width=8", "optimizer=sgd", "trainer.max_steps=30"],
    "arms": {"calm": [], "wild": ["optimizer.lr=1e9"]},
    "seeds": [0, 1, 2],
}


def claim(**fields):
    return Claim(**{"text": "", "metric": "m", "arms": ["a", "b"], "expect": "higher"} | fields)


def write_study(**changes):
    Path("s.yaml").write_text(yaml.safe_dump(STUDY | changes, sort_keys=False))


def summary(folder="study"):
    return json.loads(Path(folder, "study.json").read_text(), parse_constant=pytest.fail)


def results(folder="study"):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def test_the_interval_is_scipys():
    values = [0.3, 0.1, 0.7, 0.2]
    assert interval(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(0.9)
    )


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("draw", ["normal", "lognormal", "coin"])
def test_identical_arms_are_told_apart_no_more_than_the_level(seeds, draw):
    rng, trials = np.random.default_rng(0), 3000
    size = (trials, 2, seeds)
    values = rng.integers(2, size=size) if draw == "coin" else getattr(rng, draw)(size=size)
    supported = sum(judge(claim(), a, b).verdict == "supported" for a, b in values.tolist())
    assert supported <= stats.binom.ppf(0.999, trials, 0.05)
    assert supported > 0


@pytest.mark.parametrize(
    ("fields", "first", "verdict"),
    [
        ({"margin": 1}, [5, 5.1, 5.2], "supported"),
        ({"margin": 9}, [5, 5.1, 5.2], "refuted"),
        ({"expect": "lower"}, [5, 5.1, 5.2], "refuted"),
        ({}, [5, 0, 1], "inconclusive"),
        ({}, [5, None, 5], "inconclusive"),
        ({}, [5, 5], "inconclusive"),
        ({"factor": 4}, [5, 5.1, 5.2], "supported"),
        ({"factor": 6}, [5, 5.1, 5.2], "refuted"),
        ({"expect": "same", "margin": 0.5}, [1, 1.1, 0.9], "supported"),
        ({"expect": "same", "margin": 0.5}, [0, 1, 2], "inconclusive"),
    ],
)
def test_verdicts(fields, first, verdict):
    assert judge(claim(**fields), first, [1] * len(first)).verdict == verdict


def concluded(train_errors, scale="quick", is_changed=False, **fields):
    """A claim that b's test error refutes, on stored results. None is a run that diverged."""
    arms = [Arm("a", compose([])), Arm("b", compose([]))]
    for arm, errors, test_error in zip(arms, ([0.1] * 3, train_errors), (0.3, 0.4), strict=True):
        for seed, error in enumerate(errors):
            (folder := Path(arm.name, str(seed))).mkdir(parents=True, exist_ok=True)
            arm.runs[seed] = Run(folder)
            scores = {"train_accuracy": 1 - (error or 0), "test_accuracy": 1 - test_error}
            arm.runs[seed].write_result(
                *("finished", {"metrics": scores}) if error else ("diverged", {})
            )
    fitted = {"text": "both fit", "metric": "train_error", "below": 0.2, "met_at": ["medium"]}
    made = claim(**{"metric": "test_error", "conditions": [fitted], "note": "n"} | fields)
    return summarise(Spec(claims=[made]), arms, scale, is_changed)["claims"][0]


def test_a_claim_whose_condition_is_unmet_is_untested_whichever_way_it_came_out():
    for expect in ("higher", "lower"):
        found = concluded([0.4, 0.5, 0.6], expect=expect)
        assert found["verdict"] == "untested"
        assert "train_error below 20.0%. In b it is 50.0%. scale=medium is" in found["reason"]
        assert "-10.0 points" in found["reason"]
    assert "No scale of this study" in concluded([0.5] * 3, "medium")["reason"]
    assert "scale=medium" in concluded([0.5] * 3, "medium", is_changed=True)["reason"]


@pytest.mark.parametrize("train_errors", [[0.1, 0.15, 0.3], [None] * 3])
def test_no_condition_hides_a_refutation_by_runs_that_met_it_or_diverged(train_errors):
    assert concluded(train_errors)["verdict"] == "refuted"


def test_a_note_is_kept_only_where_it_is_true():
    def note(*where, **fields):
        return concluded([0.1] * 3, *where, **fields)["note"]

    assert note() == note(note_if="refuted") == note("paper", note_at=["paper"]) == "n"
    assert note("medium") == note("quick", True) == note(note_if="supported") == ""


def test_a_study_runs_in_parallel_and_counts_diverged_runs():
    compared = {"text": "t", "arms": ["calm", "wild"]}
    write_study(claims=[compared | {"metric": "test_accuracy", "expect": "higher", "margin": 0.2}])
    done = process("study s.yaml out=study")
    assert (done.returncode, done.stderr) == (0, "")
    assert [row["status"] for row in results()] == ["finished"] * 3 + ["diverged"] * 3
    (judged,) = summary()["claims"]
    assert judged["verdict"] == "supported"
    assert "3 of these runs diverged" in judged["reason"]
    assert {path.suffix for path in Path("study/figures").iterdir()} >= {".png", ".pdf"}
    assert list(Path("study/runs/calm/seed=0/tensorboard").iterdir())
    assert {path.name for path in Path().iterdir()} == {"s.yaml", "study"}


def test_workers_give_the_results_of_one_process_and_import_nothing_from_here(cli, tmp_path):
    write_study(arms={"a": ["model.dropout=0.2"]}, figures=NO_FIGURE)
    (too_long_for_a_socket := tmp_path / ("t" * 120)).mkdir()
    (notes := Path("lightning.py")).write_text("raise SystemExit('my notes on Lightning')")
    installed = Path(sys.executable).with_name("course-nn")
    done = subprocess.run([installed, "study", "s.yaml", "out=forked"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    notes.unlink()  # which python -m would find by itself
    done = process("study s.yaml out=fresh", env=os.environ | {"TMPDIR": too_long_for_a_socket})
    assert (done.returncode, done.stderr) == (0, "")
    cli(f"study s.yaml out=here {HERE}")
    for seed in STUDY["seeds"]:
        here, *others = (
            Run(Path(out, f"runs/a/seed={seed}")) for out in ("here", "forked", "fresh")
        )
        assert all(same_weights(here, other) for other in others)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("number", ["SIGINT", "SIGKILL"])
def test_a_stopped_study_leaves_no_process_behind(number):
    write_study(base=["data=xor", "trainer.max_steps=1000000"], arms={"a": []})
    study = psutil.Popen(
        [*COMMAND, "study", "s.yaml", "out=study"], stderr=subprocess.PIPE, text=True
    )
    while not any(Path("study").glob("runs/*/*/tensorboard")) and study.poll() is None:
        time.sleep(0.05)
    study.send_signal(signal.Signals[number])
    errors = study.communicate(timeout=120)[1]  # the pipe closes when its last holder ends
    assert study.returncode in (130, -signal.SIGKILL)
    assert "Traceback" not in errors


def test_finished_runs_are_reused_and_stale_ones_never(cli):
    Path("t.csv").write_text("x,y\n" + "0.1,a\n0.9,b\n" * 20)
    write_study(base=["data=csv", "data.path=t.csv", "data.target=y", "trainer.max_steps=2"],
                arms={"a": []}, seeds=[1], figures=NO_FIGURE)  # fmt: skip

    def reused(*overrides):
        return "1 already done" in cli(f"study s.yaml out=study {HERE}", *overrides).out

    assert [reused(), reused(), reused("optimizer.lr=0.5"), reused()] == [False, True, False, True]
    Path("t.csv").write_text("x,y\n" + "0.1,a\n0.9,b\n" * 21)
    assert not reused()
    assert len(list(Path("study").glob("**/last.ckpt"))) == 3


def trials():
    """The steps that each rate was tried for."""
    found = {run.read_config().optimizer.lr: run for run in Run.find(Path("study/tuning"))}
    return {rate: run.result.read()["steps"] for rate, run in sorted(found.items())}


def test_each_arm_gets_the_rate_that_validates_best(cli):
    write_study(arms={"a": []}, seeds=[1], learning_rates=[1e-6, 0.2, 1e9], figures=NO_FIGURE)
    assert "0.2*" in cli(f"study s.yaml out=study {HERE}").out
    assert Run(Path("study/runs/a/seed=1")).read_config().optimizer.lr == 0.2
    assert Run(Path("study/tuning/a/lr=0.2")).read_config().seed != 1
    assert trials()[1e-6] < 30


def test_a_single_rate_is_not_said_to_be_chosen(cli):
    write_study(arms={"a": []}, seeds=[1], learning_rates=[0.2], figures=NO_FIGURE)
    assert "Chosen" not in cli(f"study s.yaml out=study {HERE}").out
    assert summary()["arms"][0]["learning_rate"] == 0.2


def test_the_grid_grows_past_its_edge_but_only_so_far_and_only_once(cli):
    write_study(arms={"a": []}, seeds=[1], learning_rates=[1e-4, 1e-3], figures=NO_FIGURE)
    assert "0.1**" in cli(f"study s.yaml out=study {HERE}").out
    assert list(trials()) == summary()["arms"][0]["rates_tried"] == [1e-4, 1e-3, 1e-2, 1e-1]
    saved = {path: path.stat().st_mtime_ns for path in Path("study").glob("**/last.ckpt")}
    assert "0.1**" in cli(f"study s.yaml out=study {HERE}").out
    assert all(path.stat().st_mtime_ns == then for path, then in saved.items())


def test_a_paused_trial_ends_as_one_that_never_paused(train):
    whole = train("data=xor model.width=8 model.dropout=0.2 schedule=cosine trainer.max_steps=8")
    paused = Run.create(config := whole.read_config())
    execute(paused, config, Options(alone=False, share=0.25))
    assert (paused.status, paused.result.read()["steps"]) == ("interrupted", 2)
    execute(paused, config, Options(alone=False))
    assert same_weights(whole, paused)


def test_a_racing_arm_stops_at_its_goal_and_takes_the_rate_that_gets_there_first(cli):
    race = ["trainer.stop_at_error=0.25", "trainer.max_steps=200", "trainer.eval_every=5"]
    about = {"text": "t", "metric": "epochs_to_25_percent", "expect": "lower"}
    tuned = {"learning_rates": {"a": [1e-5, 0.3, 1e9]}, "claims": [about | {"arms": ["a", "b"]}]}
    write_study(arms={"a": race, "b": []}, seeds=[1], figures=NO_FIGURE, **tuned)
    assert cli(f"study s.yaml out=study arms=[a] {HERE}").code == 0
    (arm,), (judged,) = summary()["arms"], summary()["claims"]
    assert (arm["learning_rate"], arm["tuned_on"]) == (0.3, "the steps to 25% training error")
    assert (judged["verdict"], max(trials().values()) < 50) == ("untested", True)

    errors = 1 - np.array(Run(Path("study/runs/a/seed=1")).read_metrics()["train_accuracy"])
    middle = 3 + np.argmax(np.convolve(errors, np.ones(5) / 5, "valid") <= 0.25)
    values = arm["runs"][0]["values"]
    assert values["steps_to_25_percent"] == middle < values["steps"] <= middle + 7
    per_epoch = math.ceil(values["train_examples"] / compose(["data=xor"]).data.batch_size)
    assert values["epochs_to_25_percent"] == pytest.approx(middle / per_epoch)


def test_the_findings_page_takes_a_study_and_keeps_the_rest(cli):
    about = {"text": "It | learns.", "metric": "test_error", "arms": ["a"], "expect": "lower"}
    published = {"source": "A paper.", "metric": "test_error", "values": {"a": 0.125}}
    write_study(arms={"a": []}, seeds=[1], figures=NO_FIGURE, published=published,
                claims=[about | {"value": 0.5}])  # fmt: skip
    Path("s.yaml").rename("mine")
    cli(f"study mine out=study {HERE}")
    Path("figures").mkdir(), Path("figures/old.png").touch(), Path("study/figures/1-x.png").touch()
    kept = "## other\n\n| It holds. | supported | 1 |\n"
    (page := Path("findings.md")).write_text(f"# F\n\n## mine\n\n![](figures/old.png)\n\n{kept}")
    update = runpy.run_path(str(ROOT / "scripts/findings.py"))["update"]
    update(page, [Path("study")])
    text, error = page.read_text(encoding="utf-8"), float(results()[0]["test_error"])
    assert f"| a | 0.1 | {error:.1%} | 12.5% |" in text
    assert "(#mine) | 0 | 0 | 1 | 0 |\n| [other](#other) | 1 | 0 | 0 | 0 |" in text
    assert text.endswith(kept)
    assert list(Path("figures").iterdir()) == [Path("figures/mine-alignment.png")]
    update(page, [Path("study")])
    with pytest.raises(BadInput, match="no finished built-in study"):
        update(page, [Path("elsewhere")])
    assert page.read_text(encoding="utf-8") == text


def test_a_failed_run_is_reported_and_the_rest_go_on(cli):
    write_study(
        arms={"bad": ["norm=group", "norm.groups=3"], "good": []}, seeds=[1], figures=NO_FIGURE
    )
    done = cli(f"study s.yaml out=study {HERE}")
    assert done.code == 1
    assert "bad/seed=1 failed: 8 features" in done.out
    assert [row["status"] for row in results()] == ["failed", "finished"]


@pytest.mark.parametrize(
    ("changes", "overrides", "message"),
    [
        ({"seed": [1]}, "", "Did you mean seeds?"),
        ({"seeds": [1, 1, 2]}, "", "different integers"),
        ({"arms": {"a": ["model.dept=2"]}}, "", "In the arm a: There is no key model.dept"),
        ({"metrics": ["test_acuracy"]}, "", "Did you mean test_accuracy?"),
        (
            {
                "claims": [
                    {"text": "", "metric": "gain", "arms": ["calm", "wilde"], "expect": "lower"}
                ]
            },
            "",
            "Did you mean wild?",
        ),
        ({}, "optimizer.lr=0.1", "make calm and wild the same"),
        ({}, "scale=paper", "no published recipe"),
        ({}, "scale=medium", "no scale=medium"),
        ({}, "arms=[wilde]", "Did you mean wild?"),
        ({}, "hydra.launcher.n_jobs=0", "would run nothing"),
        ({}, "seed=4", "seeds=[1,2,3]"),
    ],
)
def test_a_bad_study_is_refused_before_it_runs(cli, changes, overrides, message):
    write_study(**changes)
    done = cli(f"study s.yaml {overrides}")
    assert (done.code, Path("outputs").exists()) == (2, False)
    assert message in done.err


def test_a_repeated_arm_is_refused(cli):
    Path("s.yaml").write_text("arms:\n  no: []\n  no: [norm=batch]\n")
    assert "no is given twice" in cli("study s.yaml").err


def test_a_sweep_and_a_report_group_runs_by_seed(cli, train):
    line = "data=xor trainer.max_steps=2"
    assert cli(f"train -m {line} activation=tanh,relu seed=0,1 out=sweep {HERE}").code == 0
    single = train(f"{line} activation=tanh seed=2")
    assert cli("report sweep out=study", single.folder).code == 0
    seeds = {arm["name"]: [run["seed"] for run in arm["runs"]] for arm in summary()["arms"]}
    assert seeds == {"activation=relu": [0, 1], "activation=tanh": [0, 1, 2]}
    row = next(row for row in results() if row["seed"] == "2")
    assert math.isclose(float(row["test_loss"]), single.result.read()["metrics"]["test_loss"])


def test_a_new_worker_takes_the_seat_of_one_that_died():
    def worker():
        code = (
            "import pathlib; from course_nn.studies.launching.slots import take_seat; "
            "print(take_seat(pathlib.Path())[0], flush=True); input()"
        )
        return subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE)

    with worker() as first:
        assert int(first.stdout.readline()) == 0
        with worker() as second:
            assert int(second.stdout.readline()) == 1
            first.kill()
            first.wait()
            assert int(worker().communicate(b"\n")[0]) == 0


def test_a_study_runs_through_submitit():
    write_study(arms={"calm": []}, seeds=[1], figures=NO_FIGURE)
    done = process("study s.yaml out=study hydra/launcher=submitit_local")
    assert done.returncode == 0, done.stderr
    assert results()[0]["status"] == "finished"
    assert list(Path("study/.launcher").glob("**/*_result.pkl"))


@pytest.mark.renders
@pytest.mark.parametrize("name", catalogue.choices("study"))
def test_every_study_runs_at_smoke_scale(cli, name):
    spec = read_spec(name)[1]
    for scale in {"quick", *spec.scales}:
        assert arms_of(spec.at_scale(scale), scale, [])
    assert len(spec.seeds) >= 3
    assert all(claim.source for claim in spec.claims)

    overrides = {  # to stay offline, and to leave out deep networks that test_models has built
        "degradation": ["arms=[plain@20,residual_56_no_norm]"],
        "identity": ["arms=[original,conv_shortcut,full_pre]"],
        "attention": ["data=pairs", write_pairs("p.txt"), "data.train_size=null"],
        "transformer": ["data=text", write_text("t.txt")],
    }
    done = cli(f"study {name} scale=smoke out=study {HERE}", *overrides.get(name, []))
    assert done.code == 0, done.out + done.err
    assert {claim["verdict"] for claim in summary()["claims"]} == {"inconclusive"}
    assert len(list(Path("study/figures").glob("*.png"))) == len(spec.figures)
