"""Stop runs at seeded random moments, resume them, and compare them with one never stopped.

Usage: .venv/bin/python scripts/check_kills.py [KILLS]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import torch

from course_nn.records.run import Run

COMMAND = [sys.executable, "-m", "course_nn"]
OVERRIDES = ["norm=batch", "model.dropout=0.2", "data.crop=1", "data.flip=true"]
OVERRIDES += ["schedule=cosine", "trainer.max_steps=3000"]
SAVE_OFTEN = os.environ | {"COURSE_NN_SAVE_EVERY": "0.02"}  # so that kills land inside saves
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]


def start(run):
    arguments = ["train", *OVERRIDES, f"out={run.folder}"]
    if run.config_file.exists():
        arguments = ["resume", str(run.folder)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *arguments], env=SAVE_OFTEN, **pipes)


def stop_at_random(run, rng):
    """One time in five during start-up; otherwise once it is training. Names the signal."""
    saved, child = run.result.read(), start(run)
    if rng.random() < 0.2:
        time.sleep(rng.uniform(0.1, 2.5))
    else:
        while run.result.read() == saved and child.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 1.5))
    child.send_signal(number := rng.choice(SIGNALS))
    errors = child.communicate()[1]
    if child.returncode not in (0, -signal.SIGKILL, 128 + number) or "Traceback" in errors:
        sys.exit(f"After {number.name}, exit code {child.returncode}:\n{errors}")
    return number.name if child.returncode else None


def outcome(run):
    weights = torch.load(run.checkpoint, weights_only=True)["state_dict"]
    bits = [tensor.numpy().tobytes() for tensor in weights.values()]
    return bits, run.metrics.read_text(), run.gradients.read_text(), run.result.read()["metrics"]


def main(wanted=50):
    rng, sent, runs = random.Random(0), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        start(whole := Run(Path(scratch, "whole"))).communicate()
        while sent.total() < int(wanted):
            run, runs = Run(Path(scratch, str(runs))), runs + 1
            while name := stop_at_random(run, rng):
                sent[name] += 1
                if run.status == "finished":
                    break
            start(run).communicate()
            if outcome(run) != outcome(whole):
                sys.exit(f"Run {runs} differs from the one that was never stopped.")
    print(f"{runs} runs, stopped {sent.total()} times ({dict(sent)}): all equal, bit for bit.")


if __name__ == "__main__":
    main(*sys.argv[1:])
