"""Compare the verdict at step 0 with what training then does, over a grid of networks.

A network "trains" if it reaches 80% validation accuracy on digits within 600 steps of SGD with
momentum, at the better of two learning rates. Adam is not used because it hides vanishing.

Usage: .venv/bin/python scripts/check_verdicts.py [FOLDER]
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

TRAINS = 0.8
ACTIVATIONS = "activation=sigmoid,tanh,relu"
SPEC = {
    "base": ["optimizer=momentum", "schedule=cosine", "trainer.max_steps=600"],
    "arms": {
        "mlp": ["model.depth=3,10,25", ACTIVATIONS, "init=xavier,he,torch"],
        "normal": ["model.depth=3,10,25", ACTIVATIONS, "init=normal", "init.std=0.01,1"],
        "equal": ["activation=tanh,relu", "init=zeros,constant"],
        "norm": ["model.depth=10,50", "activation=sigmoid,relu", "norm=batch,layer"],
        "residual": [
            "model.depth=20",
            "model.residual=true",
            "model.expansion=1",
            "norm=none,layer",
        ],
        "cnn": ["model=cnn", "model.width=8", "model.depth=3,12", ACTIVATIONS, "init=he,torch"],
        "resnet": [
            "model=resnet",
            "model.width=4",
            "model.depth=20,56",
            "model.residual=true,false",
        ],
        "transformer": ["model=transformer", "model.width=32", "init=xavier,zeros"],
    },
    "seeds": [1],
    "learning_rates": [0.002, 0.02],
    "metrics": ["gradient_ratio", "val_accuracy"],
}


def main(folder="outputs/verdicts"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (spec := Path(folder, "grid.yaml")).write_text(yaml.safe_dump(SPEC, sort_keys=False))
    command = [sys.executable, "-m", "course_nn", "study", str(spec), f"out={folder}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    counts = Counter()
    for arm in json.loads(Path(folder, "study.json").read_text())["arms"]:
        values = arm["runs"][0]["values"]
        accuracy = values.get("val_accuracy", 0)
        counts[arm["flow"], accuracy >= TRAINS] += 1
        if (arm["flow"] == "healthy") != (accuracy >= TRAINS):
            ratio = values.get("gradient_ratio", float("nan"))
            print(f"{arm['name']:<28}{arm['flow']:<11}ratio {ratio:<9.2g}reached {accuracy:.0%}")
    for verdict in sorted({verdict for verdict, _ in counts}):
        print(f"{verdict:<11}{counts[verdict, True]:3} trained,{counts[verdict, False]:3} did not")
    agreed = sum(n for (verdict, trains), n in counts.items() if (verdict == "healthy") == trains)
    print(f"The verdict agrees with training on {agreed} of {counts.total()} networks.")


if __name__ == "__main__":
    main(*sys.argv[1:])
