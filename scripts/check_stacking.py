"""Which networks gain from stacking seeds under torch.func.vmap? Prints the speed-up per seed.

Both sides take bare steps with float64 gradient norms, on the GPU or else on one thread,
and each gets whichever matrix library suits it.

Usage: .venv/bin/python scripts/check_stacking.py
"""

import statistics
import time
from collections import defaultdict
from functools import partial

import torch
from torch.func import functional_call, stack_module_state, vmap

from course_nn.config.compose import compose
from course_nn.flow.norms import l2_norms
from course_nn.layers.recurrent import Recurrent
from course_nn.training import hardware, tuning
from course_nn.training.experiment import Experiment
from course_nn.training.optimisers import build_optimiser

ADDING = "data=adding data.length=100 model.width=32"
NETWORKS = [
    "data=mnist model.depth=20 optimizer=momentum",
    "model.depth=3",
    "model.depth=20 model.width=64",
    "model.depth=20 model.width=32",
    f"model=rnn {ADDING}",
    f"model=gru {ADDING}",
]
STACKS = (3, 5)


def experiment(line, seed):
    config = compose([*line.split(), "optimizer.lr=1e-6", f"seed={seed}"])
    return Experiment(config, hardware.choose_device(config.trainer))


def stepper(made, weights, loss, norms):
    optimiser = build_optimiser(made.config.optimizer, weights)

    def step():
        optimiser.zero_grad()
        (losses := loss()).sum().backward()
        norms([weight.grad for weight in weights])
        optimiser.step()
        return losses

    return step


def alone(line):
    made = experiment(line, 0)
    inputs, targets = made.batches[0]
    weights = list(made.model.parameters())
    return stepper(made, weights, lambda: made.task.loss(made.model(*inputs), targets), l2_norms)


def stacked(line, seeds):
    made, *_ = runs = [experiment(line, seed) for seed in range(seeds)]
    weights, _ = stack_module_state([run.model for run in runs])
    inputs = torch.stack([run.batches[0].inputs[0] for run in runs])
    targets = torch.stack([run.batches[0].targets for run in runs])
    for layer in made.model.modules():
        if isinstance(layer, Recurrent):  # vmap cannot pass through the fused kernels
            layer.forward, layer.get_parameter = layer.unrolled, partial(getattr, layer)

    def loss(weights, x, y):
        return made.task.loss(functional_call(made.model, weights, x, tie_weights=False), y)

    def norms(gradients):
        return [g.flatten(1).norm(dim=1, dtype=torch.float64) for g in gradients]

    each_loss = partial(vmap(loss), weights, inputs, targets)
    return stepper(made, list(weights.values()), each_loss, norms)


def seconds(step, repeats=3):
    step().sum().item()  # a read waits for the GPU
    start = time.perf_counter()
    for _ in range(repeats):
        losses = step()
    losses.sum().item()
    return (time.perf_counter() - start) / repeats


def main():
    tuning.keep_freed_memory()
    torch.set_num_threads(1)
    libraries = {False, tuning.onednn_is_faster_and_exact()}
    for line in NETWORKS:
        steps = {1: alone(line)} | {seeds: stacked(line, seeds) for seeds in STACKS}
        torch.testing.assert_close(steps[STACKS[0]]()[0], steps[1]())
        times = defaultdict(list)
        for _ in range(9):
            for seeds, step in steps.items():
                for onednn in libraries:
                    tuning.use_onednn(onednn)
                    times[seeds, onednn].append(seconds(step) / seeds)
        best = {n: min(statistics.median(times[n, x]) for x in libraries) for n in steps}
        gains = ", ".join(f"{seeds} seeds {best[1] / best[seeds]:.2f}×" for seeds in STACKS)
        print(f"{line:<54}{1000 * best[1]:6.2f} ms alone; {gains}", flush=True)


if __name__ == "__main__":
    main()
