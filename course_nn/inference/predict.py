"""Use a trained run on new inputs, prepared exactly as its training data was."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_nn.config.overrides import as_path
from course_nn.config.parts import Parts
from course_nn.config.schema import Config
from course_nn.data import images, sentences
from course_nn.errors import BadInput
from course_nn.inference.sampling import Looking, Sampling
from course_nn.records.run import Run
from course_nn.runs import exhibits
from course_nn.runs.restoring import restore
from course_nn.runtime import hardware, tuning
from course_nn.runtime.guest import as_guest
from course_nn.training.tasks import Task
from course_nn.training.translation import translate
from course_nn.training.writing import continue_text

ONLY_THE_DATASET_KNOWS = (
    "Only your Dataset knows how its inputs are prepared. In Python, prepare one as it "
    "does, and call course_nn.load(FOLDER).model on that."
)


@contextmanager
def predictor(run: Run, config: Config, accelerator: str = "auto") -> Iterator["Predictor"]:
    here = {"accelerator": accelerator, "devices": 1, "nodes": 1}
    device = hardware.choose_device(config.trainer.model_copy(update=here))
    with as_guest(device), Parts(config) as parts:
        tuning.choose_matrix_library(mean_product=math.inf)
        yield Predictor(run, parts, device)


class Predictor:
    def __init__(self, run: Run, parts: Parts, device: torch.device) -> None:
        self.config, self.device = parts.config, device
        self.model, self.data = restore(run, parts, device)
        self.notes: list[str] = []  # what the user should know of how their inputs were taken

    def answers(self, inputs: Sequence[str], sampling: Sampling) -> Iterator[tuple[str, ...]]:
        """One row of cells for each image, table row, prompt or sentence."""
        texts = [unicodedata.normalize("NFC", text) for text in inputs]
        if "context" in self.config.data.options:
            yield from ((continue_text(self.model, self.data, t, **dict(sampling)),) for t in texts)
        elif given := sorted(sampling.model_fields_set):
            raise BadInput(f"{', '.join(given)} would do nothing: this run does not write text.")
        elif self._only_its_dataset_prepares:
            raise BadInput(ONLY_THE_DATASET_KNOWS)
        elif self.data.kind == "pairs":
            yield from self._translations(texts)
        elif self.data.kind == "images":
            yield from self._images([as_path(name) for name in inputs])
        elif "features" in self.data.preparation:
            for name in inputs:
                yield from self._table(as_path(name))
        else:
            yield from self._answer(inputs, torch.stack([self._numbers(text) for text in inputs]))

    def attention(self, given: str, looking: Looking) -> dict[str, Any]:
        """Each head's map on one input, as a run's exhibits hold them."""
        if (name := self.config.model.name) != "transformer":
            raise BadInput(f"Attention maps need model=transformer, and this run has model={name}.")
        depth, heads = (self.config.model.options[key] for key in ("depth", "heads"))
        for key, chosen, most in (("layer", looking.layer, depth), ("head", looking.head, heads)):
            if chosen and chosen > most:
                raise BadInput(f"{key}={chosen} is not valid: this model has {most} {key}s.")
        if looking.patch and self.data.kind != "images":
            raise BadInput("patch would do nothing: this run does not read images.")
        layers = [looking.layer] if looking.layer else range(1, depth + 1)
        model = getattr(self.model, "model", self.model)  # if it comes inside its LightningModule
        example = self._example(given).to(self.device)
        return exhibits.attention(model, self.data, example, layers, looking.patch)

    def _example(self, given: str) -> Tensor:
        text, longest = unicodedata.normalize("NFC", given), self.data.shape[0]
        if "context" in self.config.data.options:
            if len(text) > longest:
                self.notes.append(f"The maps are of the last {longest} characters: all it can see.")
            continue_text(self.model, self.data, text, 0, 0, 0)  # it refuses what it cannot read
            return torch.tensor([self.data.classes.index(letter) for letter in text[-longest:]])
        if self._only_its_dataset_prepares:
            raise BadInput(ONLY_THE_DATASET_KNOWS)
        if self.data.kind == "pairs":
            (made,) = translate(self.model, self.data, [text], self.device)
            return sentences.encode([made.source], self.data.preparation["source_words"])[0]
        if self.data.kind != "images":
            return self._numbers(given)
        if as_path(given).is_dir():
            raise BadInput(f"Attention maps are of one image, and {given} is a folder.")
        return self._pixels([as_path(given)])[0]

    @property
    def _only_its_dataset_prepares(self) -> bool:
        return self.config.data.name == "custom" and len(self.data.shape) > 1

    def _translations(self, texts: list[str]) -> Iterator[tuple[str, ...]]:
        translations = translate(self.model, self.data, texts, self.device)
        words = {word for made in translations for word in made.source}
        if unseen := sorted(words - set(self.data.preparation["source_words"])):
            self.notes.append(f"These words are not in the run's vocabulary: {' '.join(unseen)}")
        yield from ((made.text,) for made in translations)

    def _images(self, given: list[Path]) -> Iterator[tuple[str, ...]]:
        from course_nn.data.own.image_files import is_image, visible_files

        paths: list[Path] = []
        for path in given:
            paths += filter(is_image, visible_files(path)) if path.is_dir() else [path]
        if not paths:
            raise BadInput(f"There are no images in {given[0]}.")
        chunk = max(1, 2**22 // self.data.shape[-1] ** 2)
        for start in range(0, len(paths), chunk):
            some = paths[start : start + chunk]
            yield from self._answer(list(map(str, some)), self._pixels(some))

    def _pixels(self, paths: list[Path]) -> Tensor:
        from course_nn.data.own.image_files import FULL_RANGE, read_images

        (channels, side, _), prepared = self.data.shape, self.data.preparation
        mean, std = (torch.tensor(prepared[key]).view(-1, 1, 1) for key in ("mean", "std"))
        pixels = np.empty((len(paths), channels, prepared["side"], prepared["side"]), np.uint8)
        read_images(paths, into=pixels, levels=tuple(prepared.get("levels", FULL_RANGE)))
        return images.standardise(images.shrink(torch.from_numpy(pixels), side), mean, std, side)

    def _table(self, path: Path) -> Iterator[tuple[str, ...]]:
        from course_nn.data.own.new_rows import read_rows

        places, inputs, notes = read_rows(path, self.config.data, self.data)
        self.notes += notes
        yield from self._answer([f"row {place}" for place in places], inputs)

    def _numbers(self, text: str) -> Tensor:
        """An example of a generated task, typed as numbers between commas."""
        shape, prepared = tuple(self.data.shape), self.data.preparation
        try:
            values = torch.tensor([float(number) for number in text.split(",")]).view(shape)
        except (ValueError, RuntimeError):
            raise BadInput(
                f"data={self.config.data.name} takes {np.prod(shape)} numbers between commas, "
                f"not: {text[:80]}"
            ) from None
        if vocabulary := self.data.vocabulary:
            if not torch.isin(values, torch.arange(vocabulary)).all():
                raise BadInput(f"Each token must be a whole number under {vocabulary}: {text[:80]}")
            return values.long()
        if "order" in prepared:
            values = (values[prepared["order"]] - prepared["mean"]) / prepared["std"]
        return values

    @torch.no_grad()
    def _answer(self, names: Sequence[str], inputs: Tensor) -> Iterator[tuple[str, ...]]:
        parts = inputs.split(Task(self.data).evaluation_batch())
        outputs = torch.cat([self.model(part.to(self.device)) for part in parts]).cpu()
        classes, prepared = self.data.classes, self.data.preparation
        if self.data.task == "regression":
            values = outputs.flatten(1).double() * prepared.get("target_std", 1)
            rows = (values + prepared.get("target_mean", 0)).tolist()
            cells = [(",".join(f"{value:.7g}" for value in row),) for row in rows]
        elif self.data.task == "tokens":
            recalled = outputs[:, -self.config.data.options.get("symbols", 0) :].argmax(-1).tolist()
            cells = [(",".join(classes[token] for token in row),) for row in recalled]
        else:
            chances, labels = (part.tolist() for part in outputs.softmax(-1).max(-1))
            cells = [(classes[k], f"{p:.1%}") for k, p in zip(labels, chances, strict=True)]  # type: ignore[misc]
        yield from ((name, *answer) for name, answer in zip(names, cells, strict=True))
