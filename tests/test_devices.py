"""Every model under the rules of CUDA and of Apple's MPS. See stand_ins.py."""

import copy
import random
from contextlib import nullcontext

import numpy as np
import pytest
import stand_ins
import torch
import torch.nn.functional as F
from helpers import same_weights, weights, write_pairs, write_text
from stand_ins import GPU, BrokenRule
from torch import nn
from torch.testing import assert_close

import course_nn
from course_nn.config import catalogue
from course_nn.runs import trainer
from course_nn.runtime.graphs import is_replayable
from course_nn.runtime.precision import exact_cuda
from course_nn.training import recipe

SHORT = "trainer.max_steps=2 trainer.clip=1 data.batch_size=4 trainer.accelerator=gpu"
TINY = "data=xor model.depth=1 model.width=4 trainer.diagnostics=false"
MODELS = {
    "mlp": "data=xor model.width=4 model.depth=2 norm=batch trainer.accumulate=2",
    "cnn": "model.width=2 data.crop=1 data.flip=true",
    "resnet": "model.width=2 model.depth=8",
    "alexnet": "model.width=2",
    "cuda_convnet": "model.width=4 model.lrn=true init=he model.input_scale=1",
    "fastnet": "model.widths=[4,4] model.depths=[1,2] data.whiten=true data.resized_crop=0.5",
    "vgg": "model.width=2 model.depth=11",
    "rnn": "model.width=4 data=adding data.length=4 data.size=40",
    "gru": "model.width=4 data=text data.path=t.txt data.context=3",
    "lstm": "model.width=4",
    "transformer": "model.width=8 model.depth=1 model.positions=rotary",
    "seq2seq": "model.width=4 data=pairs data.path=p.txt",
}


def test_no_model_is_left_out():
    assert {*MODELS, "custom"} == set(catalogue.choices("model"))


@pytest.mark.parametrize("model", MODELS)
def test_a_model_trains_on_a_gpu_as_on_the_cpu(train, monkeypatch, model):
    write_pairs("p.txt", 30), write_text("t.txt")
    line = f"model={model} {MODELS[model]} {SHORT} optimizer=momentum optimizer.lr=1e-12"
    here = train(line, "trainer.accelerator=cpu")
    with stand_ins.gpu("mps", monkeypatch) as mps:
        on_mps = train(line, alone=True)
    with stand_ins.gpu("cuda", monkeypatch) as cuda:
        stand_ins.scaler_that_skips_step_0(monkeypatch)
        on_cuda = train(line)
    assert min(mps.operations, cuda.operations) > 100
    assert (on_cuda.status, on_cuda.read_gradients()["step"]) == ("finished", [1])

    for there in (on_mps, on_cuda):
        for name, norms in here.read_gradients().items():
            assert there.read_gradients()[name][-1] == pytest.approx(norms[-1], rel=1e-3)
        expected, found = here.diagnosis.read(), there.diagnosis.read()
        assert (found["verdict"], found["events"]) == (expected["verdict"], expected["events"])
        for ours, theirs in zip(expected["layers"], found["layers"], strict=True):
            for key in ("time_gradient", "jacobian_singular_values", "head_entropy"):
                assert (theirs[key] or []) == pytest.approx(ours[key] or [], rel=1e-2, abs=1e-5)


def test_a_run_goes_on_and_predicts_on_a_gpu(train, monkeypatch):
    run = train("data=xor model.depth=1 optimizer=momentum trainer.max_steps=1")
    monkeypatch.setattr("course_nn.api.training._write_report", lambda *_, **__: None)
    monkeypatch.setattr("course_nn.runs.experiment._is_small", lambda _: False)
    with stand_ins.gpu("mps", monkeypatch):
        longer = course_nn.resume(run.folder, "trainer.max_steps=2")
        assert (longer.result["steps"], len(longer.predict("1,1"))) == (2, 1)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("mps", lambda x: x.double()),
        ("mps", lambda x: x.to("cpu", torch.float64)),
        ("mps", lambda x: x + torch.arange(2)),
        ("cuda", lambda x: torch.ones(2)[x.long()]),
        ("cuda", lambda x: nn.Linear(2, 2)(x)),
        ("cuda", lambda x: nn.LSTM(2, 2).to(GPU).eval()(x)[0].sum().backward()),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_would(monkeypatch, kind, fault):
    with stand_ins.gpu(kind, monkeypatch), pytest.raises(BrokenRule):
        fault(torch.ones(3, 2, device=GPU))


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, 4, batch_first=True), nn.Linear(4, 10)

    def forward(self, x):
        return self.head(self.lstm(x[:, 0])[0][:, -1])


class Doubled(torch.autograd.Function):
    forward = backward = staticmethod(lambda _, x: 2 * x)


class BeyondFloat32(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(size, 10) for size in (64, 10, 10, 10))

    def forward(self, x):
        for layer in self.layers:
            x = layer(1e-13 * Doubled.apply(x.flatten(1)))
        return x


@pytest.mark.parametrize(
    ("kind", "make"), [("cuda", Reader), ("mps", Reader), ("mps", BeyondFloat32)]
)
def test_diagnose_takes_a_users_model_in_eval_mode(monkeypatch, kind, make):
    torch.manual_seed(0)
    model, x, y = make().eval(), torch.randn(16, 1, 8, 8), torch.randint(10, (16,))
    expected = course_nn.diagnose(model, x, y, thorough=False)
    with stand_ins.gpu(kind, monkeypatch):
        found = course_nn.diagnose(
            copy.deepcopy(model).to(GPU), x.to(GPU), y.to(GPU), thorough=False
        )
    assert (found.verdict, found.notes) == (expected.verdict, expected.notes)
    assert found.layers[0].grad_norm == pytest.approx(expected.layers[0].grad_norm, rel=1e-3, abs=0)
    assert torch.backends.cudnn.enabled


def faint_loss(outputs, targets):
    return 1e-9 * F.cross_entropy(outputs, targets)


@pytest.mark.parametrize("model", ["model=gru", f"model=custom model.path={__file__}:Reader"])
def test_faint_gradients_pass_a_recurrent_layer_under_bf16(train, monkeypatch, model):
    def first_layers_gradient():
        line = f"{model} loss=custom loss.path={__file__}:faint_loss {SHORT}"
        with stand_ins.gpu("cuda", monkeypatch):
            return [*train(line, "trainer.precision=bf16-mixed").read_gradients().values()][3][0]

    assert first_layers_gradient() > 1e-12
    monkeypatch.setattr(trainer, "recurrent_layers_in_float32", nullcontext)
    assert first_layers_gradient() == 0


@pytest.mark.parametrize("optimiser", ["momentum", "rmsprop", "adam"])
def test_a_skipped_step_changes_nothing(train, monkeypatch, optimiser):
    line = f"{TINY} data.batch_size=9999 optimizer={optimiser}"
    expected = weights(train(line, "trainer.max_steps=2"))
    stand_ins.scaler_that_skips_step_0(monkeypatch)
    assert_close(weights(train(line, "trainer.max_steps=3")), expected, atol=1e-4, rtol=0)


def test_starting_at_rest_matters_only_after_a_skipped_step(train, monkeypatch):
    line = f"{TINY} optimizer=momentum trainer.max_steps=3"
    at_rest = train(line)
    monkeypatch.setattr(recipe, "_start_at_rest", lambda _: None)
    assert same_weights(train(line), at_rest)
    stand_ins.scaler_that_skips_step_0(monkeypatch)
    assert train(line).status == "diverged"


@pytest.mark.parametrize(
    "hosts",
    [
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: setattr(torch.backends.cudnn, "benchmark", True),
        lambda: setattr(torch.backends.cudnn.conv, "fp32_precision", "ieee"),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_float32_is_exact_on_cuda_and_the_hosts_settings_come_back(hosts):
    cudnn = torch.backends.cudnn

    def settings():
        kinds = (cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)
        return [*(kind.fp32_precision for kind in kinds), cudnn.benchmark, cudnn.deterministic]

    with exact_cuda():  # which also undoes what this test sets
        cudnn.allow_tf32, cudnn.deterministic = True, False
        hosts()
        before = settings()
        with exact_cuda():
            assert settings() == [*["ieee"] * 4, False, True]
            assert (cudnn.allow_tf32, torch.get_float32_matmul_precision()) == (False, "highest")
        assert settings() == before


def test_graphs_replay_every_step_and_change_no_weight_or_statistic(train, monkeypatch):
    line = "model.width=4 model.depth=2 norm=batch data.train_size=40 data.batch_size=16"
    line += " trainer.max_epochs=2"
    replayed = stand_ins.cuda_graphs(monkeypatch)
    assert same_weights(train(line, "trainer.graphs=true"), train(line))
    assert replayed == [16, 16, 8] * 2


@pytest.mark.parametrize(
    ("habit", "is_replayed"),
    [
        (lambda model: None, True),
        (lambda model: random.random(), False),
        (lambda model: np.random.rand(), False),
        (lambda model: torch.rand(()), False),
        (lambda model: model.seen.append(1), False),
        (lambda model: setattr(model, "calls", model.calls + 1), False),
    ],
)
def test_a_pass_that_needs_python_is_not_replayed(habit, is_replayed, monkeypatch):
    stand_ins.cuda_graphs(monkeypatch)
    model = nn.Linear(2, 2)
    model.seen, model.calls = [], 0

    def forward(x):
        habit(model)
        return model(x)

    assert is_replayable(model, forward, (torch.ones(3, 2),)) == is_replayed
    assert (model.seen, model.calls) == ([], 0)


def test_each_run_of_a_process_is_compiled(train, monkeypatch):
    graphs, compile_ = [], torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f: compile_(f, backend=lambda g, _: graphs.append(g) or g)
    )
    with torch._dynamo.config.patch(recompile_limit=1):  # usually 8
        for depth in (1, 2):
            train(f"{TINY} model.depth={depth} trainer.max_steps=1 trainer.compile=true")
    assert len(graphs) == 2
