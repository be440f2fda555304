"""The type and range of every key. Which keys a choice has, and their defaults, is in conf/."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from course_nn.config.fields import (
    Count,
    CountOrZero,
    Integer,
    NonNegative,
    Number,
    Positive,
    Real,
    Section,
    Share,
)

MAX_DEPTH = 2000


class Choice(Section):
    """One option of a config group. It holds only the keys of its own YAML file."""

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"name"})


def _check_padding(value: Any) -> Any:
    if value not in ("same", "valid") and not (type(value) is int and 0 <= value <= 1024):
        raise ValueError("should be same, valid or a number of pixels")
    return value


class Model(Choice):
    depth: Annotated[CountOrZero, Field(le=MAX_DEPTH)] = 1
    width: Count | None = None
    residual: bool = False
    dropout: Share = 0.0
    expansion: Count | None = None
    kernel: Count = 3
    stride: Count = 1
    padding: Annotated[int | str, BeforeValidator(_check_padding)] = "same"
    pooling: Literal["max", "avg", "none"] = "max"
    gate_bias: Number = 0.0
    heads: Count = 1
    norm_position: Literal["pre", "post"] = "pre"
    positions: Literal["none", "learned", "sinusoidal", "rotary"] = "none"
    scale_scores: bool = True
    patch: Count | None = None
    lrn: bool = False
    overlap: bool = False
    attention: bool = False
    path: str | None = None
    args: dict[str, Any] = Field(default_factory=dict)


class Activation(Choice):
    slope: Number = 0.0


class Init(Choice):
    std: Positive = 1.0
    value: Number = 0.0
    gain: Positive = 1.0


class Norm(Choice):
    groups: Count = 1


class Optimizer(Choice):
    lr: Positive
    weight_decay: NonNegative
    momentum: Share = 0.0
    alpha: Share = 0.0
    betas: tuple[Share, Share] = (0.0, 0.0)
    eps: Positive = 1e-8


class Schedule(Choice):
    warmup: CountOrZero
    floor: Annotated[Real, Field(ge=0, le=1)] = 0.0
    milestones: list[Annotated[Share, Field(gt=0)]] = Field(default_factory=list)
    factor: Positive = 1.0


class Data(Choice):
    batch_size: Count
    epochs: Count
    val_fraction: Annotated[Real, Field(gt=0, le=0.5)] = 0.1
    train_size: Count | None = None
    crop: CountOrZero = 0
    flip: bool = False
    image_size: Annotated[Count, Field(le=1024)] | None = None
    shuffled: bool = False
    size: Count = 1
    noise: NonNegative = 0.0
    length: Annotated[Count, Field(ge=2)] = 2
    symbols: Count = 1
    context: Count = 1
    min_count: Count = 1
    vocabulary: Count = 1
    path: str | None = None
    target: str | None = None
    task: Literal["auto", "classification", "regression"] = "auto"
    ignore: list[str] = Field(default_factory=list)
    decimal: Literal["point", "comma"] | None = None


def _spell_out_precision(value: Any) -> Any:
    return {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(str(value), value)


class Trainer(Section):
    max_steps: Count | None
    max_epochs: Count | None
    eval_every: Count | None
    patience: Count | None
    clip: Positive | None
    l1: NonNegative
    accumulate: Count
    precision: Annotated[
        Literal["32-true", "bf16-mixed", "16-mixed", "auto"], BeforeValidator(_spell_out_precision)
    ]
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Annotated[Count, Field(le=64)]
    nodes: Count
    compile: bool
    diagnostics: bool

    @property
    def processes(self) -> int:
        return self.devices * self.nodes


class Config(Section):
    model: Model
    activation: Activation
    init: Init
    norm: Norm
    optimizer: Optimizer
    schedule: Schedule
    data: Data
    trainer: Trainer
    seed: Integer
    out: str | None

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
