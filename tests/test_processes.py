import os
import socket
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, process

from course_nn.records.run import Run

# The last batch of an epoch has 11 examples, which two processes cannot share evenly.
LINE = "data.train_size=75 optimizer=momentum trainer.max_epochs=3 trainer.clip=2"


def assert_like_one_process(run, single):
    assert run.result.read()["metrics"] == pytest.approx(single.result.read()["metrics"], rel=1e-3)
    for read in (Run.read_gradients, Run.read_metrics):
        for name, values in read(single).items():
            assert read(run)[name] == pytest.approx(values, rel=1e-4, nan_ok=True)


def test_two_processes_match_one(train):
    done = process(f"train {LINE} trainer.devices=2", timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    (folder,) = Path("outputs").iterdir()
    assert_like_one_process(Run(folder), train(LINE))


def test_two_nodes_match_one(train):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = os.environ | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free.getsockname()[1]),
        }
    command = [*COMMAND, "train", *LINE.split(), "trainer.nodes=2", "out=run"]
    nodes = [subprocess.Popen(command, env=shared | {"NODE_RANK": rank}) for rank in "01"]
    try:
        assert [node.wait(120) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()
    assert_like_one_process(Run(Path("run")), train(LINE))
