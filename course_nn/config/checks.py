"""Refuse a config that is mistyped, impossible, or has an option that would do nothing."""

from typing import Any

from pydantic import ValidationError

from course_nn.config import catalogue
from course_nn.config.fields import explain
from course_nn.config.schema import Config
from course_nn.errors import BadInput, suggest

DATA_KINDS = {
    "images": ("digits", "mnist", "fashion_mnist", "cifar10", "folder"),
    "sequences": ("mnist1d", "adding"),
    "vectors": ("xor", "spirals", "csv"),
    "tokens": ("shakespeare", "text", "copy"),
    "pairs": ("multi30k", "pairs"),
}
RECURRENT = ("rnn", "gru", "lstm")
MODELS_FOR = {
    "images": ("mlp", "cnn", "resnet", "alexnet", "vgg", *RECURRENT, "transformer"),
    "sequences": ("mlp", "cnn", *RECURRENT, "transformer"),
    "vectors": ("mlp",),
    "tokens": (*RECURRENT, "transformer"),
    "pairs": ("seq2seq", "transformer"),
}


def data_kind(name: str) -> str:
    return next(kind for kind, names in DATA_KINDS.items() if name in names)


def validate(values: Any) -> Config:
    _check_keys(values)
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    for check in (_check_model, _check_data, _check_batch_norm):
        check(config)
    return config


def _check_keys(values: Any) -> None:
    if not isinstance(values, dict):
        raise BadInput("A config must be a mapping of keys to values.")
    root = catalogue.root_defaults()
    known = {"trainer": list(root["trainer"])}
    for group in catalogue.GROUPS:
        section = values.get(group)
        if not isinstance(section, dict) or "name" not in section:
            raise BadInput(f"No {group} is chosen. {suggest('', catalogue.choices(group))}")
        known[group] = list(catalogue.defaults(group, str(section["name"])))

    everything = [f"{group}.{key}" for group, keys in known.items() for key in keys]
    for key in values.keys() - {*known, *root}:
        by_last_part = {name.split(".")[1]: name for name in everything}
        hint = suggest(str(key), [*known, *root, "experiment", *by_last_part])
        for short, full in by_last_part.items():
            hint = hint.replace(f"mean {short}?", f"mean {full}?")
        raise BadInput(f"There is no key {key}. {hint}")
    for group, keys in known.items():
        if not isinstance(values.get(group), dict):
            raise BadInput(f"{group} is a section: set its keys, as in {group}.{keys[0]}=...")
        for key in values[group].keys() - set(keys):
            raise BadInput(_unknown_key(group, str(key), values[group].get("name"), keys))
        for key in set(keys) - values[group].keys():
            raise BadInput(f"{group}.{key} is missing.")


def _unknown_key(group: str, key: str, chosen: str | None, keys: list[str]) -> str:
    owners = [name for name in catalogue.choices(group) if key in catalogue.defaults(group, name)]
    if owners:
        return f"{group}={chosen} has no {group}.{key}. It belongs to {group}={', '.join(owners)}."
    hint = suggest(key, [name for name in keys if name != "name"] or ["name"])
    return f"There is no key {group}.{key}. {hint.replace('mean ', f'mean {group}.')}"


def _check_model(config: Config) -> None:
    model, kind = config.model, data_kind(config.data.name)
    if model.name == "custom":
        if not model.path or not model.path.rpartition(":")[2].isidentifier():
            raise BadInput("model=custom needs model.path=FILE.py:CLASS.")
        return
    if model.name not in MODELS_FOR[kind]:
        raise BadInput(
            f"model={model.name} does not fit data={config.data.name}, which holds {kind}. "
            f"These models do: {', '.join(MODELS_FOR[kind])}."
        )
    for key, default in catalogue.defaults("model", model.name).items():
        if default is not None and getattr(model, key) is None:
            raise BadInput(f"model.{key} needs a value, such as {default}.")
    if model.depth == 0 and model.name != "mlp":
        raise BadInput(f"model={model.name} needs model.depth of at least 1.")
    if model.name == "resnet" and model.depth not in (18, 34, 101):
        nearest = max(8, 6 * round((model.depth - 2) / 6) + 2)
        if model.depth != nearest:
            raise BadInput(
                f"A ResNet cannot have model.depth={model.depth}: it must be 6n+2, such as "
                f"{nearest}, or one of 18, 34, 50, 101 and 152."
            )
    if model.name == "vgg" and model.depth not in (11, 13, 16, 19):
        raise BadInput(f"VGG cannot have model.depth={model.depth}: choose 11, 13, 16 or 19.")
    if model.name == "transformer" and model.width and model.width % model.heads:
        nearest = model.heads * max(1, round(model.width / model.heads))
        raise BadInput(
            f"model.width={model.width} does not split into model.heads={model.heads}. "
            f"The nearest width that does is {nearest}."
        )
    if model.name == "transformer" and model.patch and kind in ("tokens", "pairs"):
        raise BadInput("model.patch would do nothing: text is read one token at a time.")
    if model.name in RECURRENT and model.residual and model.depth < 2:
        raise BadInput("model.residual skips stacked layers, so it needs model.depth=2 or more.")
    if model.name == "mlp":
        _check_mlp(config)


def _check_mlp(config: Config) -> None:
    model = config.model
    if model.expansion and not model.residual:
        raise BadInput("model.expansion would do nothing without model.residual=true.")
    usual = catalogue.defaults("model", "mlp")
    needs_a_hidden_layer = {
        "activation": config.activation.name not in ("identity", "relu"),
        "norm": config.norm.name != "none",
        **{f"model.{k}": getattr(model, k) != usual[k] for k in ("width", "residual", "dropout")},
    }
    for key, is_set in needs_a_hidden_layer.items():
        if is_set and model.depth == 0:
            raise BadInput(f"{key} would do nothing: model.depth=0 has no hidden layer.")


def _check_data(config: Config) -> None:
    data = config.data
    for key in ("path", "target"):
        if key in data.options and not data.options[key]:
            raise BadInput(f"data={data.name} needs data.{key}=...")
    if data.batch_size < config.trainer.processes:
        raise BadInput(
            f"data.batch_size={data.batch_size} cannot be shared by "
            f"{config.trainer.processes} processes."
        )


def _check_batch_norm(config: Config) -> None:
    if config.norm.name != "batch":
        return
    if data_kind(config.data.name) in ("tokens", "pairs"):
        raise BadInput(
            f"norm=batch does not fit data={config.data.name}: its statistics would mix later "
            "tokens and padding into every position. Use norm=layer, rms or group."
        )
    if config.data.batch_size < 2 * config.trainer.processes:
        raise BadInput(
            "norm=batch needs two examples per process in a batch. "
            "Raise data.batch_size, or use norm=layer or group."
        )
