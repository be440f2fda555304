"""A checked config. Every default is in conf/, and so are the keys of each choice."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from course_nn.config.catalogue import GROUPS
from course_nn.config.fields import Count, Integer, NonNegative, Positive, Section, Share


class Choice(Section):
    """One option of a config group. Its attributes are the keys of its YAML file."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


def _spell_out_precision(value: Any) -> Any:
    return {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(str(value), value)


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


class Trainer(Section):
    max_steps: Count | None
    max_epochs: Count | None
    eval_every: Count | None
    patience: Count | None
    stop_at_error: Share | None
    clip: Positive | None
    l1: NonNegative
    decay: Literal["all", "matrices"]
    freeze: Annotated[list[str], BeforeValidator(_one_or_many)]
    rates: dict[str, Positive]
    accumulate: Count
    precision: Annotated[
        Literal["32-true", "bf16-mixed", "16-mixed", "auto"], BeforeValidator(_spell_out_precision)
    ]
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Annotated[Count, Field(le=64)]
    nodes: Count
    compile: bool
    graphs: bool
    diagnostics: bool

    @property
    def processes(self) -> int:
        return self.devices * self.nodes


class Config(Section):
    model: Choice
    activation: Choice
    init: Choice
    norm: Choice
    optimizer: Choice
    schedule: Choice
    loss: Choice
    data: Choice
    trainer: Trainer
    seed: Integer
    out: str | None

    @property
    def own_code(self) -> dict[str, str]:
        """For each group whose choice is `custom`, its path."""
        chosen = {group: getattr(self, group) for group in GROUPS}
        return {group: choice.path for group, choice in chosen.items() if choice.name == "custom"}

    def as_dict(self) -> dict[str, Any]:
        """Plain data, fit for a file."""
        return self.model_dump(mode="json")
