"""What check_gpu.py runs, in a scratch folder. Each check gives a few words, or raises."""

import copy
import itertools
import random
import sys
import time
import traceback
from functools import cache, partial
from pathlib import Path

import torch
from torch import nn

import course_nn
from course_nn.config.compose import compose, vary
from course_nn.records.run import Run
from course_nn.runs import checkpoints
from course_nn.runs.execute import Options, execute
from course_nn.runtime import graphs, hardware, process

DEVICE = sys.argv[1]
MODELS = {
    "mlp": "norm=batch",
    "cnn": "data.crop=1 data.flip=true",
    "resnet": "",
    "alexnet": "model.width=8 model.dropout=0",
    "cuda_convnet": "model.width=8 model.lrn=true",
    "fastnet": "data.whiten=true data.flip=alternate data.crop=1 init=dirac",
    "vgg": "model.width=8 model.depth=11 model.dropout=0",
    "rnn": "",
    "gru": "",
    "lstm": "",
    "transformer": "model.dropout=0",
    "seq2seq": "model.width=32 model.dropout=0 data=pairs data.path=pairs.tsv",
}
TOLERANCES = {"32-true": 0.01, "bf16-mixed": 0.25, "16-mixed": 0.25}
# The weights hardly move, so both devices meet the same gradients once a loss scaler settles.
STANDING = "optimizer=momentum optimizer.lr=1e-12 trainer.clip=0.1 trainer.max_steps=12"

# On digits, which need no download, and must not be mirrored.
SPEEDRUN = "experiment=cifar10_fast data=digits data.batch_size=64 data.val_fraction=0.1"
SPEEDRUN += " data.crop=1 data.flip=false data.image_size=16 data.early_sizes=[12]"


def train(line, device=DEVICE, on_progress=lambda *_: None):
    config = compose([*line.split(), f"trainer.accelerator={device}"])
    execute(run := Run.create(config), config, Options(on_progress, alone=False))
    return run


@cache
def on_the_cpu(line):
    return train(line, "cpu")


def agree(found, expected, tolerance):
    assert found.status == expected.status, f"it {found.status}"
    ours, theirs = found.read_gradients(), expected.read_gradients()
    assert ours.pop("step")[-1:] == theirs.pop("step")[-1:], "its last step has no gradient"
    apart, where = max((abs(ours[name][-1] / theirs[name][-1] - 1), name) for name in theirs)
    assert apart <= tolerance, f"the gradient norm of {where} is off by {apart:.2g}"
    return f"gradient norms within {apart:.1g}"


def model_agrees(model, precision):
    line = f"model={model} {MODELS[model]} {STANDING}"
    found, expected = train(f"{line} trainer.precision={precision}"), on_the_cpu(line)
    verdicts = [run.diagnosis.read()["verdict"] for run in (found, expected)]
    assert len(set(verdicts)) == 1, "it is called {}, and {} on the CPU".format(*verdicts)
    return agree(found, expected, TOLERANCES[precision])


def learns(line):
    accuracy = train(line).result.read()["metrics"]["test_accuracy"]
    assert accuracy > 0.9, f"test accuracy {accuracy:.1%}"
    return f"test accuracy {accuracy:.1%}"


def resumes():
    line = "model=cnn model.dropout=0.2 optimizer=momentum trainer.max_steps="
    run = train(f"{line}10")
    execute(run, vary(run.read_config(), ["trainer.max_steps=20"]), Options(alone=False))
    return agree(run, train(f"{line}20"), 0.01)


def diverges():
    result = train("optimizer=sgd optimizer.lr=10").result.read()
    assert result["status"] == "diverged", f"it {result['status']}"
    return f"at step {result['divergence']['step']}"


def diagnoses_in_eval_mode(device):
    torch.manual_seed(0)
    model, x = nn.LSTM(4, 8, batch_first=True).eval(), torch.randn(8, 20, 4)

    def first_step_over_last(model, x):
        found = course_nn.diagnose(model, x, None, lambda out, _: out[0][:, -1].square().mean())
        return found.layers[0].time_gradient[0] / found.layers[0].time_gradient[-1]

    found = first_step_over_last(copy.deepcopy(model).to(device), x.to(device))
    apart = abs(found / first_step_over_last(model, x) - 1)
    assert apart < 0.05, f"the gradient through time is off by {apart:.2g}"
    return f"gradient through time within {apart:.1g}"


def option_changes_nothing(option):
    line = "optimizer=sgd trainer.max_steps=10"
    return agree(train(f"{line} {option}"), train(line), 0.01)


def graphs_change_nothing(line):
    """Over two epochs, so with a short last batch too. BatchNorm's statistics count as weights."""
    line += " optimizer=momentum trainer.max_epochs=2 trainer.graphs="
    found, expected = (checkpoints.load(train(line + on).checkpoint) for on in ("true", "false"))
    torch.testing.assert_close(found["state_dict"], expected["state_dict"], rtol=1e-4, atol=1e-5)
    return "the same weights"


def graphs_leave_out_python(device):
    def counts(model, _):
        model.calls += 1

    habits = {
        "does nothing more": lambda *_: None,
        "reads a value": lambda _, inputs: inputs[0].sum().item() and None,
        "tosses a coin": lambda *_: random.random() and None,
        "counts its calls": counts,
    }
    for name, habit in habits.items():
        model, x = nn.Linear(4, 4).to(device), torch.ones(2, 4, device=device)
        model.calls = 0
        model.register_forward_pre_hook(habit)
        is_replayed = graphs.is_replayable(model, model, (x,))
        assert is_replayed == (name == "does nothing more"), f"wrong for a model that {name}"
    return "only a pure pass is replayed"


def step_times(line):
    def milliseconds(device):
        times = []
        settings = f"{line} trainer.max_steps=20 trainer.eval_every=10"
        # Steps 10 and 20 end with a validation, which waits for the device.
        train(settings, device, lambda *_: times.append(time.perf_counter()))
        return 100 * (times[19] - times[9])

    return f"{milliseconds(DEVICE):.1f} ms a step, and {milliseconds('cpu'):.1f} on the CPU"


def checks(device):
    precisions = ["32-true"]
    if device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False):
        precisions.append("bf16-mixed")
    if device.type != "cpu":
        precisions.append("16-mixed")
    for precision, model in itertools.product(precisions, MODELS):
        yield f"{model}, {precision}", partial(model_agrees, model, precision)
    line = f"model=cnn optimizer=momentum trainer.precision={precisions[-1]}"
    yield f"learns, {precisions[-1]}", partial(learns, line)
    yield "learns, cifar10_fast", partial(learns, SPEEDRUN)
    yield "resumes", resumes
    yield "diverges", diverges
    yield "an LSTM in eval mode", partial(diagnoses_in_eval_mode, device)
    if device.type == "cuda":
        yield "graphs, ResNet", partial(graphs_change_nothing, "model=resnet model.dropout=0.1")
        yield "graphs, Transformer", partial(graphs_change_nothing, "model=transformer")
        yield "graphs, edited models", partial(graphs_leave_out_python, device)
    yield "time, small MLP", partial(step_times, "")
    yield "time, ResNet-20", partial(step_times, "model=resnet data.image_size=32")
    if device.type == "cpu" or (device.type == "cuda" and torch.cuda.device_count() > 1):
        yield "two devices", partial(option_changes_nothing, "trainer.devices=2")
    yield "compiled", partial(option_changes_nothing, "trainer.compile=true")


def record(text, end="\n"):
    print(text, end=end, flush=True)
    with Path("results.txt").open("a", encoding="utf-8") as results:
        results.write(text + end)


def main():
    process.take_over()
    settings = compose([f"trainer.accelerator={'cpu' if DEVICE == 'cpu' else 'auto'}"]).trainer
    facts = hardware.describe(device := hardware.choose_device(settings))
    record(f"{facts['platform']}, {facts['device_name']}")
    record(", ".join(f"{name} {version}" for name, version in facts["versions"].items()))
    record(f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}")
    record(hardware.announce(settings, device))
    if device.type == "cpu" and DEVICE != "cpu":
        return 4
    triples = itertools.product("abcde", "fghij", "klmno")
    Path("pairs.tsv").write_text("".join(f"{a} {b} {c}\t{c} {b} {a}\n" for a, b, c in triples))
    code = 0
    for name, check in checks(device):
        record(f"{name:<26}", end="")  # first, so that a crash shows where it came
        try:
            record(f"ok    {check()}")
        except Exception as error:
            traceback.print_exc()
            reason = str(error).strip().partition("\n")[0][:200]
            record(f"FAIL  {type(error).__name__}: {reason}")
            code = 3
    return code


if __name__ == "__main__":
    sys.exit(main())
