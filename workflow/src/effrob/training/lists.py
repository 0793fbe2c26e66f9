"""One model's images, and the train.csv that lists them."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from effrob.data.examples import Example, image_files, read_examples
from effrob.spec import paths
from effrob.spec.classes import ClassSpace
from effrob.spec.files import atomic, write_record
from effrob.spec.testsets import TestSet
from effrob.spec.training import Training, caption_words
from effrob.store.trained import DIGESTS
from effrob.training.draws import Numbers, draw

COLUMNS = ("trainset", "id", "path", "label", "caption")


@dataclass(frozen=True)
class Drawn:
    """A model's part of one training set."""

    name: str
    trainset: TestSet
    examples: Sequence[Example]
    """Of the whole set."""
    rows: Numbers
    targets: Numbers
    """For each of `rows`, its class among the model's outputs."""

    @cached_property
    def files(self) -> list[Path]:
        """For each of `rows`, a file that any trainer reads."""
        return image_files(self.trainset, self.rows.tolist(), paths.IMAGE_FILES)


class Sampler:
    """Reads each set's index once, for all the models of a job."""

    def __init__(self, trainsets: Mapping[str, TestSet]) -> None:
        self._trainsets = trainsets
        self._examples: dict[str, list[Example]] = {}

    def draws(self, training: Training, outputs: ClassSpace) -> list[Drawn]:
        drawn = []
        places = {one.name: place for place, one in enumerate(outputs)}
        for name, portion in training.portions.items():
            trainset = self._trainsets[name]
            if name not in self._examples:
                self._examples[name] = read_examples(trainset)
            labels = np.array([example.label for example in self._examples[name]], np.int32)
            rows = draw(labels, portion, training.draw_key(name))
            output_of = np.array([places[one.name] for one in trainset.classes])
            drawn.append(Drawn(name, trainset, self._examples[name], rows, output_of[labels[rows]]))
        return drawn


def write_list(path: Path, draws: Sequence[Drawn], caption: str | None) -> None:
    """With a `caption` template, the list is for a command: each row has a file and a caption.

    Programs read it, so text that looks like a spreadsheet formula is written as it is.
    """
    digests = [drawn.examples[row].digest.hex() for drawn in draws for row in drawn.rows]
    write_record(path.with_name(DIGESTS), digests)
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for drawn in draws:
            examples = [drawn.examples[row] for row in drawn.rows]
            places = drawn.files if caption else [example.path for example in examples]
            for example, place in zip(examples, places, strict=True):
                label = drawn.trainset.classes[example.label]
                text = example.caption or (caption or "").replace("{}", caption_words(label))
                writer.writerow((drawn.name, example.id, place, label.name, text))
