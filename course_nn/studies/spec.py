"""A study's YAML file."""

from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from course_nn.config import catalogue
from course_nn.config.fields import Integer, NonNegative, Number, Positive, Section, explain
from course_nn.config.overrides import as_path
from course_nn.errors import BadInput, suggest
from course_nn.user_files import read_text

SCALES = ("smoke", "quick", "paper")
Overrides = Annotated[list[str], BeforeValidator(lambda value: value or [])]


class Claim(Section):
    """arms[0]'s metric is higher than, lower than or the same as arms[1]'s, or as `value`."""

    text: str
    metric: str
    arms: Annotated[list[str], Field(min_length=1, max_length=2)]
    expect: Literal["higher", "lower", "same"]
    value: Number | None = None
    margin: NonNegative = 0.0  # as a difference
    factor: Annotated[Positive, Field(ge=1)] | None = None  # the margin as a ratio instead
    source: str = ""
    note: str = ""  # what a reader should know about the outcome

    @model_validator(mode="after")
    def _is_a_comparison(self) -> Self:
        if (len(self.arms) == 1) == (self.value is None):
            raise ValueError(f'The claim "{self.text}" needs two arms, or one arm and a value.')
        if self.factor and self.margin:
            raise ValueError(f'The claim "{self.text}" takes a margin or a factor, not both.')
        if self.expect == "same" and not (self.margin or (self.factor or 1) > 1):
            raise ValueError(f'The claim "{self.text}" needs a margin to count as the same.')
        return self


class FigureSpec(Section):
    kind: Literal[
        "curves", "bars", "versus", "across", "profile", "time", "gradient", "planes", "alignment",
        "landscapes",
    ]  # fmt: skip
    title: str = ""
    metric: str = ""
    metrics: list[str] = Field(default_factory=list)  # for `across`
    arms: list[str] = Field(default_factory=list)  # default: all


class Published(Section):
    source: str
    metric: str
    values: dict[str, Number]
    label: str = "published"  # in a figure's legend


class Scale(Section):
    """Its `base` is added to the study's. Its other keys replace the study's."""

    base: Overrides = Field(default_factory=list)
    arms: dict[str, Overrides] = Field(default_factory=dict)
    seeds: list[Integer] = Field(default_factory=lambda: [1, 2, 3])
    learning_rates: list[Positive] | dict[str, list[Positive]] = Field(default_factory=list)
    setup: str = ""  # the data, model and length, in words


class Spec(Scale):
    title: str = ""
    question: str = ""
    metrics: list[str] = Field(default_factory=list)  # the table's columns
    claims: list[Claim] = Field(default_factory=list)
    figures: list[FigureSpec] = Field(default_factory=list)
    published: Published | None = None
    scales: dict[Literal["smoke", "quick", "paper"], Scale] = Field(default_factory=dict)

    def at_scale(self, scale: str) -> Self:
        if scale not in SCALES:
            raise BadInput(f"There is no scale {scale}. {suggest(scale, SCALES)}")
        if scale == "paper" and "paper" not in self.scales:
            raise BadInput("This study has no published recipe, so no scale=paper. Use quick.")
        chosen = next((value for key, value in self.scales.items() if key == scale), Scale())
        changes: dict[str, Any] = {key: getattr(chosen, key) for key in chosen.model_fields_set}
        if scale == "smoke":
            setup = "A few steps, to check that everything runs."
            changes = {"seeds": self.seeds[:1], "learning_rates": [], "setup": setup} | changes
        return self.model_copy(update=changes | {"base": self.base + chosen.base})


class _Loader(yaml.SafeLoader):
    """Keys stay as typed (an arm may be called `no` or `0.10`), and may not repeat."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.YAMLError(f"{key.value} is given twice{key.start_mark}")
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def read_spec(name_or_path: str) -> tuple[str, Spec]:
    """The study's name, and its spec."""
    path = as_path(name_or_path)
    if name_or_path in catalogue.choices("study") or not (path.suffix or path.is_file()):
        path = catalogue.file_of("study", name_or_path)
    try:
        content = yaml.load(read_text(path), _Loader)
        if not isinstance(content, dict):
            raise BadInput(f"{path} should hold `base`, `arms` and `seeds`.")
        for key in content.keys() - Spec.model_fields.keys():
            raise BadInput(f"{path} has an unknown key {key}. {suggest(key, Spec.model_fields)}")
        return path.stem, Spec.model_validate(content)
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise BadInput(f"In {path}: {explain(error)}") from None
