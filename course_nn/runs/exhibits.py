"""What a trained model has learned, as numbers for the report to draw. No test data is used."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_nn.data import sentences
from course_nn.data.dataset import Description
from course_nn.runs import attention_maps
from course_nn.runs.experiment import Experiment
from course_nn.training.tasks import evaluating
from course_nn.training.translation import translate
from course_nn.training.writing import continue_text

THUMBNAIL = 32  # pixels
MOST_CLASSES = 40  # in a confusion matrix
MOST_EXAMPLES = 5000
GRID = 80
CHARACTERS, MOST_STEPS = 16, 128  # of a text and of a sequence, in an attention map


@torch.no_grad()
def gather(experiment: Experiment, network: nn.Module, everything: bool) -> dict[str, Any]:
    """Without `everything`, only what a study's figures use."""
    with evaluating(network):
        return _gather(experiment, network, everything)


def _gather(experiment: Experiment, network: nn.Module, everything: bool) -> dict[str, Any]:
    data = experiment.data.description
    found: dict[str, Any] = {}
    if data.task == "classification" and data.shape == (2,) and data.outputs == 2:
        found["plane"] = _plane(experiment, network)
    if data.task == "translation":
        found["translations"] = _translations(experiment)
    if everything and data.task == "classification":
        found |= _mistakes(experiment, network)
    if everything and data.kind == "images":
        found |= _convolutions(experiment)
    if everything and experiment.config.model.name == "transformer":
        with suppress(attention_maps.TooLarge):
            found["attention"] = _attention(experiment)
    if everything and "context" in experiment.config.data.options:
        found["sample"] = continue_text(
            network, data, data.classes[0], 160, temperature=0.8, seed=0
        )
    return found


def _plane(experiment: Experiment, network: nn.Module) -> dict[str, Any]:
    """The decision over the input plane, and the points as the last hidden layer sees them."""
    model = experiment.model
    (points,), labels = experiment.val.in_order(400, limit=400)[0]()
    reach = 1.1 * points.abs().max().item()
    axis = torch.linspace(-reach, reach, GRID, device=points.device)
    grid = torch.cartesian_prod(axis, axis).flip(1)
    logits = network(grid).cpu().double()
    margin = logits[:, 1:] - logits[:, :1]
    design = F.pad(grid.cpu().double(), (0, 1), value=1.0)
    unexplained = margin - design @ torch.linalg.pinv(design) @ margin
    plane = {
        "reach": reach,
        "chance": _rounded(margin.sigmoid().view(GRID, GRID)),
        "curvature": (unexplained.var() / margin.var().clamp(min=1e-30)).item(),
        "points": _rounded(points),
        "labels": labels.tolist(),
    }
    if isinstance(hidden := getattr(model, "hidden", None), nn.Sequential) and len(hidden):
        features = hidden(points).cpu().double()
        if features.shape[1] > 2 and features.isfinite().all():  # its two principal directions
            features = features - features.mean(0)
            features = features @ torch.linalg.svd(features, full_matrices=False).Vh[:2].T
        plane["hidden"] = _rounded(F.pad(features, (0, 1))[:, :2])
    return plane


def _translations(experiment: Experiment) -> list[dict[str, Any]]:
    texts = [source for source, _ in getattr(experiment.val, "text", [])[:3]]
    if experiment.config.data.name == "multi30k":
        texts.insert(0, "A black cat is sleeping.")  # French puts the adjective after the noun
    made = translate(experiment.model, experiment.data.description, texts, experiment.device)
    return [translation._asdict() for translation in made]


def _mistakes(experiment: Experiment, network: nn.Module) -> dict[str, Any]:
    data, size = experiment.data.description, experiment.task.evaluation_batch()
    batches = experiment.val.in_order(size, MOST_EXAMPLES)
    scored = [(network(*inputs), targets) for inputs, targets in (b() for b in batches)]
    logits, truth = (torch.cat(part).cpu() for part in zip(*scored, strict=True))
    guess, found = logits.argmax(1), dict[str, Any]()
    if data.outputs <= MOST_CLASSES:
        counts = (truth * data.outputs + guess).bincount(minlength=data.outputs**2)
        found["confusion"] = {
            "classes": data.classes,
            "counts": counts.view(data.outputs, -1).tolist(),
        }
    if data.kind == "images":
        worst = F.cross_entropy(logits, truth, reduction="none").argsort(descending=True)
        found["mistakes"] = [
            {
                "image": _picture(batches[row // size]().inputs[0][row % size].cpu(), data),
                "truth": data.classes[truth[row]],
                "guess": data.classes[guess[row]],
            }
            for row in worst[(guess != truth)[worst]][:12].tolist()
        ]
    return found


def _convolutions(experiment: Experiment) -> dict[str, Any]:
    """The first layer's filters, and some of one image's feature maps at several depths."""
    names = {m: name for name, m in experiment.model.named_modules() if isinstance(m, nn.Conv2d)}
    maps: dict[nn.Module, Tensor] = {}

    def keep(module: nn.Module, _: Any, output: Tensor) -> None:
        if not maps or output.shape[-1] > 1:  # a single pixel shows nothing
            maps[module] = output[0, :8].cpu().clone()

    hooks = [module.register_forward_hook(keep) for module in names]
    experiment.model(*experiment.val.in_order(1, limit=1)[0]().inputs)
    for hook in hooks:
        hook.remove()
    if not maps:
        return {}
    ran: list[Any] = list(maps)
    shown = [ran[i] for i in torch.linspace(0, len(ran) - 1, min(6, len(ran))).round().long()]
    return {
        "filters": [_thumbnail(_stretched(weight.cpu())) for weight in ran[0].weight[:32]],
        "feature_maps": {
            names[module]: [_thumbnail(_stretched(one[None])) for one in maps[module]]
            for module in shown
        },
    }


def _attention(experiment: Experiment) -> dict[str, Any]:
    """On the first validation example, in the first, the middle and the last layer."""
    data, depth = experiment.data.description, experiment.config.model.options["depth"]
    example = experiment.val.in_order(1, limit=1)[0]().inputs[0][0]
    if data.kind == "pairs":
        example = example[example != sentences.PAD]
    elif "context" in experiment.config.data.options:
        example = example[:CHARACTERS]
    elif data.kind != "images" and len(example) > MOST_STEPS:
        return {}
    return attention(experiment.model, data, example, sorted({1, (depth + 1) // 2, depth}))


def attention(
    model: nn.Module,
    data: Description,
    example: Tensor,
    layers: Sequence[int],
    patch: int | None = None,
) -> dict[str, Any]:
    if data.kind != "images":
        return attention_maps.of_tokens(model, data, example, layers)
    maps = attention_maps.of_image(model, data, example, layers, patch)
    return maps | {"image": _picture(example.cpu(), data)}


def _picture(image: Tensor, data: Description) -> list[Any]:
    if "mean" not in data.preparation:  # a user's Dataset, whose transforms are its own
        return _thumbnail(_stretched(image))
    mean, std = (torch.tensor(data.preparation[key]).view(-1, 1, 1) for key in ("mean", "std"))
    return _thumbnail(image * std + mean)


def _stretched(values: Tensor) -> Tensor:
    return 255 * (values - values.min()) / (values.max() - values.min()).clamp(min=1e-30)


def _thumbnail(image: Tensor) -> list[Any]:
    """(channels, height, width) out of 255, as rows of grey or RGB bytes."""
    if image.shape[-1] > THUMBNAIL:
        image = F.adaptive_avg_pool2d(image, THUMBNAIL)
    image = image.permute(1, 2, 0) if len(image) == 3 else image[0]
    return image.nan_to_num().round().clamp(0, 255).byte().tolist()


def _rounded(values: Tensor) -> list[Any]:
    return values.cpu().double().nan_to_num().round(decimals=6).tolist()
