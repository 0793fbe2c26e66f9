"""Fetching one model's files into the Hugging Face cache, at the commits that were pinned."""

import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import urlretrieve

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from effrob.models.downloads import Download
from effrob.models.folders import TOKENIZER_FILES, tokenizer_files, weights_digest, weights_parts
from effrob.spec.errors import EffrobError
from effrob.spec.files import atomic, digest, file_digest

_SHA256 = re.compile(r"[0-9a-f]{64}")
_HASHES_IN_URLS = {
    # By the conventions of torch.hub and of OpenAI's releases: the file's SHA-256, or its start.
    re.compile(r"/(?:releases/download|download\.pytorch\.org)/.*-([0-9a-f]{8,})\.pth?$"),
    re.compile(r"//openaipublic\..*/([0-9a-f]{64})/[^/]+$"),
}


class Hub:
    """Collects what a library asks for, as a `Download`."""

    def __init__(self, before: Download, revision: str | None) -> None:
        self._before = before
        self._revision = before.revision or revision
        self._files: list[Path] = []
        self._found: dict[str, object] = {}
        self._text_folders: dict[str, Path] = {}

    def record(self) -> Download:
        return Download.model_validate(
            self._found
            | {
                "text_folders": self._text_folders,
                "text_revisions": {repo: path.name for repo, path in self._text_folders.items()},
                "sizes": {str(file): file.stat().st_size for file in self._files},
            }
        )

    def file(self, repo: str, *names: str) -> Path:
        """The first of these files that the model's own repository has."""
        for name in names:
            try:
                path = Path(hf_hub_download(repo, name, revision=self._revision)).absolute()
            except LocalEntryNotFoundError:
                # Online, this is a failed connection, which says nothing of the repository.
                if not constants.HF_HUB_OFFLINE or name == names[-1]:
                    raise
            except EntryNotFoundError:
                continue
            else:
                self._found["revision"] = self._revision = path.parents[name.count("/")].name
                self._files.append(path)
                return path
        raise EffrobError(f"{repo} has no {' or '.join(names)}. Check the name and the library.")

    def files(self, repo: str, patterns: tuple[str, ...]) -> None:
        """Fetch the matching files of the model's repository, at the commit of its first file."""
        folder = _snapshot(repo, self._revision, patterns)
        self._files += [path for pattern in patterns for path in folder.glob(pattern)]

    def config(self, repo: str, name: str) -> Path:
        """The snapshot that holds this config."""
        self._found["folder"] = folder = self.file(repo, name).parent
        return folder

    def weights(self, repo: str, names: tuple[str, ...]) -> None:
        path = self.file(repo, *names)
        parts = [
            part if part == path else self.file(repo, part.name) for part in weights_parts(path)
        ]
        self._found |= {"weights": path, "digest": weights_digest(map(_blob_digest, parts))}

    def url(self, url: str) -> None:
        name = f"{digest(url)[:8]}-{Path(urlparse(url).path).name}"
        path = Path(constants.HF_ASSETS_CACHE, "effrob", name).absolute()
        found = file_digest(path) if path.exists() else None
        # A copy with no record may have been cut short, so it is not trusted.
        if found is None or found != self._before.digest or not _has_hash(url, found):
            with atomic(path) as scratch:
                urlretrieve(url, scratch)  # raises if fewer bytes come than were announced
                if not _has_hash(url, found := file_digest(scratch)):
                    raise EffrobError(
                        f"What came from {url} lacks the SHA-256 that its name gives, so it was "
                        "damaged. Run again, or download it and name it with `checkpoint`."
                    )
        self._files.append(path)
        self._found |= {"weights": path, "digest": found}

    def text(self, repo: str, *, tokenizer: bool, config: bool) -> None:
        """Fetch a tokenizer, or a text tower's config, from another repository."""
        patterns = ("config.json", *(TOKENIZER_FILES if tokenizer else ()))
        folder = _snapshot(repo, self._before.text_revisions.get(repo), patterns)
        self._text_folders[repo] = folder
        self._files += tokenizer_files(folder) if tokenizer else []
        self._files += [folder / "config.json"] if config else []


def _snapshot(repo: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    folder = snapshot_download(
        repo, revision=revision, allow_patterns=list(patterns), ignore_patterns=["*/*"]
    )
    return Path(folder).absolute()


def _has_hash(url: str, found: str) -> bool:
    matches = (form.search(url) for form in _HASHES_IN_URLS)
    return all(found.startswith(match[1]) for match in matches if match)


def _blob_digest(path: Path) -> str:
    """The file's SHA-256, checked against the name of the blob that the hub cache links it to.

    With Xet that blob is a link in turn, to a file that is named by another kind of hash.
    """
    found, blob = file_digest(path), path.readlink().name if path.is_symlink() else ""
    if _SHA256.fullmatch(blob) and blob != found:
        raise EffrobError(
            f"{path.resolve()} is a damaged copy of {path.name}. Delete it, and run again."
        )
    return found
