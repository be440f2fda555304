"""Run course-nn and its baselines in turn, and print the ratios of their times."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import contenders
from contenders import baseline

from course_nn.data import downloads, sources

MLP = "data=mnist model.depth=20 optimizer=momentum"
RESNET = "model=resnet data=cifar10"
ADDING = "data=adding data.length=100 model=gru model.width=32 init=torch optimizer.lr=0.01"
PAPER = "experiment=resnet20_cifar10"
PAPER_STEPS = 64_000
GPU_OPTIONS = "trainer.precision=auto trainer.compile=true"
WHOLE_BATCHES = "data.train_size=48896"  # a short last batch would be compiled among timed steps


def six_runs(epochs):
    arms = {"sigmoid": ["activation=sigmoid", "init=torch"], "relu": ["activation=relu", "init=he"]}
    spec = {
        "base": [*MLP.split(), f"trainer.max_epochs={epochs}"],
        "arms": arms,
        "seeds": [1, 2, 3],
    }
    return {
        "course-nn": contenders.study(spec, "test_accuracy", "relu"),
        "bare": baseline("bare", f"six_runs {epochs}"),
    }


def five_seeds(steps):
    spec = {
        "arms": {"gru": [*ADDING.split(), f"trainer.max_steps={steps}"]},
        "seeds": [1, 2, 3, 4, 5],
    }
    return {
        "course-nn": contenders.study(spec, "test_loss", "gru"),
        "bare": baseline("bare", f"adding {steps}"),
    }


def ten_seeds(steps):
    spec = {"arms": {"mlp": [f"trainer.max_steps={steps}"]}, "seeds": list(range(1, 11))}
    return {
        "course-nn": contenders.study(spec, "test_accuracy", "mlp"),
        "bare": baseline("bare", f"digits {steps}"),
    }


def steps(count, line):
    return {
        "course-nn": contenders.step(count, line),
        "bare": baseline("bare", f"step {count} {line}"),
    }


def speedrun(line):
    """Against the paper's recipe in float32, of which only the steps are counted."""

    def recipe(folder):
        measured = contenders.step(150, PAPER)(folder)
        return measured | {"time": PAPER_STEPS * measured["time"]}

    return {"course-nn": contenders.whole_run(line, "test_accuracy"), "ResNet-20": recipe}


CASES = {
    "mlp_step": steps(400, MLP) | {"conventional": baseline("conventional", "step 400 mlp")},
    "six_runs": six_runs(1) | {"conventional": baseline("conventional", "six_runs 1")},
    "ten_epochs": six_runs(10),
    "five_seeds": five_seeds(600),
    "ten_seeds": ten_seeds(3000),
    "resnet_step": steps(100, RESNET)
    | {"conventional": baseline("conventional", "step 100 resnet")},
    "cnn_step": steps(200, "model=cnn data=mnist"),
    "gru_step": steps(400, "model=gru data=mnist"),
    "transformer_step": steps(200, "model=transformer data=shakespeare"),
    "seq2seq_step": steps(100, "model=seq2seq data=multi30k"),
    "first_step": {
        "course-nn": contenders.first_step,
        "import lightning": contenders.lightning_import,
    },
    "shakespeare": {
        "course-nn": contenders.whole_run("experiment=shakespeare_fast", "val_loss"),
        "bare": baseline("bare", "nanogpt"),
    },
    "speedrun": speedrun("experiment=cifar10_fast"),
    "speedrun_float32": speedrun("experiment=cifar10_fast trainer.precision=32"),
    "speedrun_94": speedrun("experiment=cifar10_94"),
}
ON_REQUEST = {
    "gpu_step": {
        "course-nn": contenders.step(1000, f"{PAPER} {WHOLE_BATCHES} {GPU_OPTIONS}"),
        "its graphs": contenders.step(1000, f"{PAPER} trainer.precision=auto trainer.graphs=true"),
        "its defaults": contenders.step(1000, f"{PAPER} {WHOLE_BATCHES}"),
        "conventional": baseline("conventional", "step 1000 resnet"),
    },
    "gpu_speedrun": speedrun("experiment=cifar10_94"),
    "gpu_paper": {"course-nn": contenders.whole_run(f"{PAPER} {GPU_OPTIONS}", "test_accuracy")},
}


def compare(name, case, repeats):
    results = {contender: [] for contender in case}
    for _ in range(repeats):
        for contender, measure in case.items():
            with tempfile.TemporaryDirectory() as folder:
                results[contender].append(measure(Path(folder)))

    print(name)
    for contender, runs in results.items():
        seconds = statistics.median(run["time"] for run in runs)
        line = f"  {contender:<17}" + (
            f"{1000 * seconds:7.2f} ms" if seconds < 1 else f"{seconds:7.1f} s "
        )
        line += f"{max(run['memory'] for run in runs) / 1e6:7,.0f} MB"
        if "quality" in runs[0]:
            line += f"   quality {runs[0]['quality']:.4g}"
        if contender != "course-nn":
            ratios = [
                b["time"] / a["time"] for a, b in zip(results["course-nn"], runs, strict=True)
            ]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            line += f"   takes {statistics.median(ratios):.2f}× course-nn's time ({spread})"
        print(line, flush=True)


def main():
    known = CASES | ON_REQUEST
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help=f"{', '.join(CASES)}; on request, {', '.join(ON_REQUEST)}"
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - known.keys():
        parser.error(f"there is no case {min(unknown)}")

    os.environ["COURSE_NN_DATA"] = str(downloads.data_folder().absolute())
    needed = [sources.CIFAR10]
    if not all(name.startswith("gpu") for name in arguments.cases or CASES):
        needed += [sources.MNIST, sources.MULTI30K, sources.SHAKESPEARE]
    for source in needed:
        for name in source.files:
            downloads.read(source, name)

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or a checkout is compiled at every start
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    for name in arguments.cases or CASES:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible if name.startswith("gpu") else ""
        compare(name, known[name], arguments.repeats)


if __name__ == "__main__":
    main()
