"""Downloading a model's files once, so that inference can run offline."""

import os
from pathlib import Path
from urllib.parse import urlparse

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from effrob.models.cards import text_config
from effrob.models.catalogue import split_name
from effrob.models.downloads import Download, read_download
from effrob.models.folders import (
    CONFIG_NAMES,
    TIKTOKEN_KEYS,
    TOKENIZER_FILES,
    WEIGHTS_NAMES,
    folder_card,
    read_config,
    tokenizer_files,
)
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic, digest, file_digest, write_text
from effrob.spec.models import Model, ModelSpec, Origin


def fetch(model: Model, record: Path) -> None:
    """Fill the hub cache and write `record`. An existing record pins the revisions."""
    before = read_download(record) if record.exists() else Download()
    try:
        download = _download(model, before)
    except EffrobError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise EffrobError(
            f"Could not fetch {model.spec.identifier}: {error}\nCheck the name, the network and "
            "the disk. A gated repository needs `hf auth login`, and HF_HUB_OFFLINE must be unset."
        ) from None
    if before.digest and download.digest != before.digest:
        raise EffrobError(
            f"{download.weights} is not the file that {record} records. If it is damaged, delete "
            "it. To accept new weights, delete that record and this model's shards."
        )
    write_text(record, download.model_dump_json(indent=1))


def _download(model: Model, before: Download) -> Download:
    spec = model.spec
    revision = before.revision or spec.revision
    files: list[Path] = []
    folder = weights = None
    if spec.repo:
        files.append(_hub_file(spec.repo, (CONFIG_NAMES[spec.library],), revision))
        folder, revision = files[0].parent, files[0].parent.name
        origin = folder_card(folder, spec.library).origin.model_copy(update={"repo": spec.repo})
        text = text_config(read_config(folder, spec.library).get("model_cfg", {}))
        for key in filter(text.get, TIKTOKEN_KEYS):
            files.append(_hub_file(spec.repo, (text[key],), revision))
    else:
        origin = model.origin or _registered_origin(spec)
    if spec.uses_published_weights and not spec.folder:
        weights = _weights(spec, origin, revision)
        revision = weights.parent.name if origin.repo else None
        files.append(weights)
    text_folders = {}
    for repo in filter(None, dict.fromkeys((origin.tokenizer, origin.text_tower))):
        snapshot = snapshot_download(
            repo,
            revision=before.text_revisions.get(repo),
            allow_patterns=["config.json", *(TOKENIZER_FILES if repo == origin.tokenizer else ())],
            ignore_patterns=["*/*"],
        )
        text_folders[repo] = found = Path(snapshot).absolute()
        files += tokenizer_files(found) if repo == origin.tokenizer else []
        files += [found / "config.json"] if repo == origin.text_tower else []
    return Download(
        revision=revision,
        digest=_weights_digest(weights) if weights else None,
        weights=weights,
        folder=folder,
        text_folders=text_folders,
        text_revisions={repo: found.name for repo, found in text_folders.items()},
        sizes={str(file): file.stat().st_size for file in files},
    )


def _registered_origin(spec: ModelSpec) -> Origin:
    """For plans that were made without a catalogue. This imports torch."""
    from effrob.inference.write_catalogue import registry
    from effrob.models.catalogue import Catalogue

    catalogue = Catalogue(spec.library, registry(spec.library))
    return catalogue.card(*split_name(spec.library, spec.identifier, spec.pretrained)).origin


def _weights(spec: ModelSpec, origin: Origin, revision: str | None) -> Path:
    if origin.repo is None:
        return _url_file(origin.url or "")
    names: tuple[str, ...] = WEIGHTS_NAMES[spec.library]
    if origin.filename:
        names = (str(Path(origin.filename).with_suffix(".safetensors")), origin.filename)
    return _hub_file(origin.repo, names, revision)


def _hub_file(repo: str, names: tuple[str, ...], revision: str | None) -> Path:
    """The first of these files that the repository has."""
    for name in names:
        try:
            return Path(hf_hub_download(repo, name, revision=revision)).absolute()
        except LocalEntryNotFoundError:
            # Online, this is a failed connection, which says nothing of the repository.
            if not constants.HF_HUB_OFFLINE or name == names[-1]:
                raise
        except EntryNotFoundError:
            continue
    raise EffrobError(f"{repo} has no {' or '.join(names)}. Check the name and the library.")


def _url_file(url: str) -> Path:
    name = f"{digest(url)[:8]}-{Path(urlparse(url).path).name}"
    path = Path(constants.HF_ASSETS_CACHE, "effrob", name).absolute()
    if not path.exists():
        from torch.hub import download_url_to_file

        with atomic(path) as scratch:
            download_url_to_file(url, os.fspath(scratch), progress=False)
    return path


def _weights_digest(weights: Path) -> str:
    """The hub cache names a large file by its SHA-256, which exposes a damaged copy."""
    found, blob = file_digest(weights), weights.resolve()
    if blob.parent.name == "blobs" and len(blob.name) == len(found) and blob.name != found:
        raise EffrobError(f"{blob} is a damaged copy of {weights.name}. Delete it, and run again.")
    return found
