"""The manual's commands and examples are valid as they stand."""

import json
import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT

from course_nn.config import catalogue
from course_nn.config.compose import compose
from course_nn.config.overrides import expand

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
COMMANDS = re.findall(r"(?:^course-nn |^scripts/run |`)(?:train|diagnose) ([^`\n#]+)", TEXT, re.M)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("line", sorted(set(COMMANDS)))
def test_each_command_composes(line):
    for overrides in expand([word for word in shlex.split(line) if "=" in word]):
        assert compose(overrides).model.name in catalogue.choices("model")


def test_every_study_and_link_exists():
    assert set(re.findall(r"`study (\w+)`", TEXT)) == set(catalogue.choices("study"))
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), target


def test_the_example_study(cli):
    Path("s.yaml").write_text(blocks("studies.md", "yaml")[0])
    assert cli("study s.yaml out=study hydra/launcher=basic").code == 0
    assert json.loads(Path("study/study.json").read_text())["claims"][0]["verdict"] == "supported"
