"""Model folders, as libraries save them and as the hub holds them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from effrob.spec.errors import EffrobError, some
from effrob.spec.files import digest, read_text, require
from effrob.spec.models import KINDS, ModelSpec

VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
TOKENIZER_FILES = (*VOCABULARIES, "tokenizer_config.json", "*tokens*.json", "merges.txt")
_WEIGHTS_SUFFIXES = (".safetensors", ".bin", ".pth", ".pt", ".pth.tar")


@dataclass(frozen=True)
class Layout:
    library: str
    config: str
    mark: str
    """A key that each of this library's configs has."""
    weights: tuple[str, ...]
    """The usual names, the preferred one first."""

    def read_config(self, folder: Path) -> dict[str, Any]:
        config = read_json(path := folder / self.config)
        if self.mark not in config:
            others = ", ".join(f"`{kind}`" for kind in KINDS if kind != self.library)
            raise EffrobError(
                f"{path} has no '{self.mark}', so {self.library} did not save it. "
                f"Name it with the key of its own library: {others}."
            )
        return config

    def weights_file(self, folder: Path) -> Path:
        require(folder)
        for name in self.weights:
            if (folder / name).is_file():
                return folder / name
        found = sorted(p for p in folder.glob("[!.]*") if p.name.endswith(_WEIGHTS_SUFFIXES))
        if len(found) == 1:
            return found[0]
        has = f"several files of weights ({some(p.name for p in found)})" if found else "no weights"
        raise EffrobError(
            f"{folder} has {has}. Save them there as {self.weights[0]}, "
            "or name the file with `checkpoint`."
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except ValueError as error:
        raise EffrobError(f"{path} is not valid JSON: {error}.") from None
    return content if isinstance(content, dict) else {}


def check_location(spec: ModelSpec) -> None:
    """Refuse what does not go with `hf-hub:` or `local-dir:`."""
    if spec.repo is not None and "@" in spec.repo:
        raise EffrobError(f"Move the part of '{spec.repo}' after the @ to `revision`.")
    if spec.pretrained and (spec.folder or spec.repo):
        raise EffrobError(f"{spec.identifier} brings its own weights. Remove `pretrained`.")
    if spec.revision and spec.folder:
        raise EffrobError("`revision` is for models from the hub. Remove it.")


def tokenizer_files(folder: Path) -> list[Path]:
    """The files of a Hugging Face tokenizer, whose loader would make up an empty one."""
    if not any(any(folder.glob(pattern)) for pattern in VOCABULARIES):
        raise EffrobError(
            f"{folder} lacks the tokenizer that its model needs. Save it there with "
            "`tokenizer.save_pretrained`."
        )
    return sorted({path for pattern in TOKENIZER_FILES for path in folder.glob(pattern)})


def weights_parts(weights: Path) -> list[Path]:
    """The file itself or, if it is an index, the files beside it that it lists."""
    if not weights.name.endswith(".index.json"):
        return [weights]
    names = read_json(weights).get("weight_map")
    if not isinstance(names, dict) or not names:
        raise EffrobError(f"{weights} lists no files of weights. Save the model again.")
    return sorted({weights.with_name(Path(str(name)).name) for name in names.values()})


def weights_digest(parts: Iterable[str]) -> str:
    first, *rest = parts
    return digest([first, *rest]) if rest else first
