"""A training counts only if its inputs are as planned, both before it and after it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from effrob.data.decode import content_digest
from effrob.spec.errors import EffrobError, some
from effrob.spec.files import file_digest
from effrob.spec.inputs import distinct_files, listed_files
from effrob.spec.training import Training
from effrob.store.trained import set_aside
from effrob.training.lists import Drawn


@contextmanager
def unchanged_inputs(
    training: Training, written: Sequence[Path] = (), draws: Sequence[Drawn] = ()
) -> Iterator[None]:
    """A command is handed the files that effrob has `written`, and the images of `draws`."""
    if changed := _differing(training, training.files, draws):
        raise EffrobError(f"{some(changed, 3)} changed after this run was planned. Run again.")
    copies = [file for drawn in draws for file, content in _images(drawn) if content is None]
    expected = training.files | {str(file): file_digest(file) for file in (*written, *copies)}
    try:
        yield
    finally:  # after a failure too, since the next attempt would resume
        if changed := _differing(training, expected, draws):
            remedy = (
                "If you changed it, run again. If the trainer writes it, add "
                f'"!{changed[0]}" to `inputs` in `train`, or have it written under {{output}}.'
                if changed[0] in training.files or training.recipe.inputs
                else "A trainer must not change the list or the images that it is handed."
            )
            raise EffrobError(
                f"{some(changed, 3)} changed during the training, so the weights are not used, "
                f"and were moved to {set_aside(training.folder)}. {remedy}"
            )


def _differing(training: Training, expected: dict[str, str], draws: Sequence[Drawn]) -> list[str]:
    changed = [
        name
        for name, planned in expected.items()
        if not Path(name).is_file() or file_digest(Path(name)) != planned
    ]
    if not changed:
        listed = listed_files(training.recipe.inputs)
        changed += map(str, distinct_files(listed, besides=map(Path, training.files)))
    for drawn in draws:
        indexed = drawn.trainset.index.stat().st_mtime_ns
        changed += [
            str(file)
            for file, content in _images(drawn)
            if content and not _still_has(file, content, indexed)
        ]
    return changed


def _images(drawn: Drawn) -> Iterator[tuple[Path, bytes | None]]:
    """Each file, with the digest that the index has for it. None for a copy that effrob wrote."""
    for row, file in zip(drawn.rows, drawn.files, strict=True):
        example = drawn.examples[row]
        yield file, example.digest if file == Path(example.path) else None


def _still_has(file: Path, content: bytes, indexed: int) -> bool:
    """Whether a file still has its digest. It is read only if it was touched after indexing."""
    try:
        return file.stat().st_ctime_ns < indexed or content_digest(file.read_bytes()) == content
    except FileNotFoundError:
        return False
