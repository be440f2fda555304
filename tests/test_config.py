import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from course_nn.config import catalogue
from course_nn.config.checks import validate
from course_nn.config.compose import compose
from course_nn.config.naming import differences, flatten, slug
from course_nn.errors import BadInput


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optimizer.lrr=1", "Did you mean optimizer.lr?"),
        ("+lrr=1", "Did you mean optimizer.lr?"),
        ("+trainer.clipp=1", "Did you mean trainer.clip?"),
        ("modle=cnn", "Did you mean model?"),
        ("model=resnt", "Did you mean resnet?"),
        ("experiment=resnet20", "Did you mean resnet20_cifar10?"),
        ("optimizer.lr=abc", "valid number"),
        ("optimizer.lr=0", "greater than 0"),
        ("optimizer.lr=nan", "finite"),
        ("model.depth=2.5", "integer"),
        ("model.depth=true", "should be a number"),
        ("model.depth=10000000", "2000"),
        ("model.width=null", "needs a value"),
        ("model.dropout=1", "less than 1"),
        ("model=resnet model.depth=21", "such as 20"),
        ("model=transformer model.width=65", "nearest width that does is 64"),
        ("init.std=1", "belongs to init=normal"),
        ("optimizer=sgd +optimizer.momentum=0.9", "belongs to optimizer=momentum"),
        ("model=gru model.residual=true", "model.depth=2"),
        ("model.depth=0 norm=batch", "would do nothing"),
        ("model=resnet data=shakespeare", "gru, lstm, rnn, transformer"),
        ("model=gru data=shakespeare norm=batch", "later tokens"),
        ("norm=batch data.batch_size=1", "two examples"),
        ("data=csv", "needs data.path"),
        ("seed=1,2", "train -m"),
        ("cnn", "KEY=VALUE"),
        ("-m seed=range(1000000)", "limit of 10,000"),
        ("-m hydra/launcher=joblb", "Did you mean joblib?"),
        ("model.width=1000000", "parameters"),
        ("model=cnn model.kernel=9 model.padding=valid", "too small"),
        ("model=transformer model.patch=3", "1, 2, 4, 8"),
        ("norm=group model.width=30", "norm.groups=4"),
        ("trainer.precision=16-mixed trainer.accelerator=cpu", "bf16-mixed"),
        ("data.crop=8", "data.crop=1"),
        ("data=adding data.length=1000000", "data.length"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(cli, tmp_path, line, message):
    done = cli(f"train {line}")
    assert done.code == 2
    assert message in done.err
    assert not list(tmp_path.glob("outputs/*"))


def test_an_unwritable_folder_is_named(cli, tmp_path):
    (tmp_path / "file").touch()
    done = cli("train out=file/run")
    assert done.code == 2
    assert "Cannot write to" in done.err


def test_help_lists_and_typos_load_no_torch():
    script = """
import sys
from course_nn.cli.main import main
codes = [main(line.split()) for line in ("list", "train lr=1", "train --cfg job", "study nope")]
assert codes == [0, 2, 0, 2] and "torch" not in sys.modules
main(["--help"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "study vanishing" in done.stdout


def test_a_model_brings_its_usual_parts_until_overridden():
    usual, changed = compose(["model=resnet"]), compose(["norm=group", "model=resnet"])
    assert (usual.norm.name, usual.optimizer.name) == ("batch", "momentum")
    assert (changed.norm.name, changed.optimizer.name) == ("group", "momentum")
    assert compose(["experiment=resnet20_cifar10"]).norm.name == "batch"


def test_a_fix_can_be_pasted_onto_the_command():
    assert compose(["init=normal", "init.std=1", "init=he"]) == compose([])
    assert compose(["optimizer.lr=0.5", "optimizer=sgd"]).optimizer.lr == 0.5


def test_no_is_false():
    assert compose(["model.residual=no"]).model.residual is False


def test_cfg_job_shows_the_config(cli):
    assert yaml.safe_load(cli("train --cfg job model=cnn seed=3").out)["model"]["kernel"] == 3


def test_a_replaced_choice_takes_its_own_keys_out_of_an_experiment():
    line = ["experiment=cifar10_fast", "optimizer=momentum", "model=resnet", "norm=group"]
    config, recipe = compose(line), compose(line[:1])
    assert config.optimizer.momentum == recipe.optimizer.momentum != 0.9
    assert "unit_norm" not in config.optimizer.options
    assert (config.model.depth, config.data) == (20, recipe.data)
    with pytest.raises(BadInput, match="It belongs to optimizer=muon"):
        compose([*line, "optimizer.unit_norm=true"])


@pytest.mark.parametrize("name", catalogue.choices("experiment"))
def test_differences_rebuild_the_config(name):
    config = compose([f"experiment={name}"])
    assert compose(differences(config)) == config


@given(st.text("ab é,[]={}$'()\\", min_size=1).map(lambda name: f"/x{name}x"))
def test_paths_are_taken_as_typed(path):
    config = compose(["data=text", "model=gru", f"data.path={path}"])
    assert config.data.path == path
    assert validate(yaml.safe_load(yaml.safe_dump(config.as_dict()))) == config


@given(
    st.sampled_from(sorted(flatten(compose(["model=transformer"])))),
    st.text("0123456789.-e[]{}:,$ab", max_size=6) | st.sampled_from(["null", "true", "???", "inf"]),
)
def test_any_value_is_accepted_whole_or_refused_in_words(key, value):
    try:
        config = compose(["model=transformer", f"{key}={value}"])
    except BadInput as error:
        assert str(error)
    else:
        assert compose(differences(config)) == config


@given(st.text())
def test_a_slug_stays_inside_its_folder(text):
    name = slug(text)
    assert 0 < len(name) <= 60
    assert not set(name) & set("/\\:")
    assert not name.startswith(".")
