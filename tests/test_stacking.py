import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import board, process, weights
from torch.testing import assert_close

from course_nn.config.compose import compose
from course_nn.records.run import Run
from course_nn.studies.stacking import group
from course_nn.training import experiment, tuning
from course_nn.training.run import Options, execute, start_together

SHORT = "model.width=16 trainer.max_steps=25 trainer.eval_every=10"


@pytest.fixture(autouse=True)
def even_short_runs_stack(monkeypatch):
    monkeypatch.setattr(tuning, "WORTH_STACKING", 2)


def jobs(line, seeds):
    configs = [compose([*shlex.split(line), f"seed={seed}"]) for seed in seeds]
    return [(Run.create(config), config) for config in configs]


def assert_same_records(run, alone):
    assert_close(weights(run), weights(alone), atol=1e-4, rtol=1e-4)
    for read in (Run.read_metrics, Run.read_gradients):
        assert read(run).keys() == read(alone).keys()
        for name, column in read(alone).items():
            np.testing.assert_allclose(read(run)[name], column, rtol=1e-3, err_msg=name)
    assert run.result.read()["metrics"] == pytest.approx(alone.result.read()["metrics"], rel=1e-3)


@pytest.mark.parametrize(
    "line",
    [
        "optimizer=sgd data.crop=1 data.flip=true",
        "optimizer=momentum schedule=cosine schedule.warmup=5 optimizer.weight_decay=0.01",
        "optimizer=rmsprop activation=tanh",
        "optimizer=adam norm=layer",
        "optimizer=adamw trainer.diagnostics=false",
        "data=csv data.path=t.csv data.target=y",
    ],
)
def test_each_seed_of_a_stack_matches_its_run_alone(train, line):
    Path("t.csv").write_text("x,y\n" + "".join(f"{x % 7 / 3},{x * x / 7}\n" for x in range(90)))
    start_together(stack := jobs(f"{SHORT} {line}", seeds=(3, 1, 2)), Options(alone=False))
    for run, config in stack:
        assert run.result.read()["steps"] == 24
        execute(run, config, Options(alone=False))
        alone = train(f"{SHORT} {line} seed={config.seed}")
        assert_same_records(run, alone)
        drawn, expected = board(run.tensorboard), board(alone.tensorboard)
        for tag in expected.Tags()["scalars"]:
            assert [x.step for x in drawn.Scalars(tag)] == [x.step for x in expected.Scalars(tag)]
        for probes in zip(*(r.probes.read().get("probes", []) for r in (run, alone)), strict=True):
            ratios, expected_ratios = ([x["update_ratio"] for x in p["layers"]] for p in probes)
            assert ratios == pytest.approx(expected_ratios, rel=1e-2)


def test_a_seed_that_diverges_leaves_the_others_whole(train, monkeypatch):
    def spoil_seed_1(config, *arguments):
        model = build_model(config, *arguments)
        if config.seed == 1:
            model.head.weight.detach().mul_(1e30)
        return model

    build_model = experiment.build_model
    monkeypatch.setattr(experiment, "build_model", spoil_seed_1)
    line = f"{SHORT} optimizer=sgd"
    start_together(stack := jobs(line, seeds=(0, 1, 2)), Options(alone=False))
    assert [run.checkpoint.exists() for run, _ in stack] == [True, False, True]
    for run, config in stack:
        execute(run, config, Options(alone=False))
    assert [run.status for run, _ in stack] == ["finished", "diverged", "finished"]
    for run, config in stack[::2]:
        assert_same_records(run, train(f"{line} seed={config.seed}"))


@pytest.mark.parametrize(
    ("line", "seeds", "workers", "sizes"),
    [
        ("", 10, 1, [10]),
        ("", 11, 2, [6, 5]),
        ("", 10, 8, [1] * 10),
        ("", 4, 1, [1] * 4),
        ("model.dropout=0.1", 5, 1, [1] * 5),
        ("norm=batch", 5, 1, [1] * 5),
        ("trainer.clip=1", 5, 1, [1] * 5),
        ("model.width=512", 5, 1, [1] * 5),
    ],
)
def test_seeds_are_stacked_only_where_that_is_right_and_quicker(line, seeds, workers, sizes):
    assert [len(stack) for stack in group(jobs(line, range(seeds)), workers)] == sizes


def test_different_arms_never_share_a_stack():
    mixed = jobs("optimizer.lr=0.1", range(5)) + jobs("optimizer.lr=0.2", range(5))
    rates = [{config.optimizer.lr for _, config in stack} for stack in group(mixed, workers=1)]
    assert rates == [{0.1}, {0.2}]


def test_a_sweep_of_many_seeds_gives_each_its_own_result(train):
    line = "data=xor model.depth=1 model.width=8 activation=tanh trainer.max_steps=300"
    done = process(f"train -m {line} seed=range(10) out=sweep")
    assert (done.returncode, done.stderr) == (0, "")
    for seed in (0, 9):
        assert_same_records(Run(Path(f"sweep/runs/all/seed={seed}")), train(f"{line} seed={seed}"))
