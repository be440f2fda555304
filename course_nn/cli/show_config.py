"""Hydra's --cfg flag."""

import hydra
import yaml
from omegaconf import OmegaConf

from course_nn.config.compose import compose, hydra_session
from course_nn.config.overrides import split_off_hydra
from course_nn.errors import BadInput, suggest


def show_config(overrides: list[str], which: str, package: str | None) -> int:
    for_hydra, for_job = split_off_hydra(overrides)
    shown = compose(for_job).as_dict() if which != "hydra" else {}
    if which != "job":
        with hydra_session():
            launch = hydra.compose("launch", for_hydra, return_hydra_config=True)
        shown["hydra"] = OmegaConf.to_container(launch.hydra)
    for key in package.split(".") if package else []:
        if not isinstance(shown, dict) or key not in shown:
            raise BadInput(f"There is no {package} in the config. {suggest(key, shown)}")
        shown = shown[key]
    print(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
    return 0
