"""A note for each piece of work that has started and not succeeded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from effrob.spec import paths
from effrob.spec.base import Frozen
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_record, write_record


class Attempt(Frozen):
    run: str
    log: Path
    reason: str | None = None
    """None while the work runs, and after it was killed."""


def _file(key: str) -> Path:
    return paths.ATTEMPTS / f"{key}.json"


def record(key: str, attempt: Attempt) -> None:
    with suppress(OSError):  # on a full disk, the work's own error matters more
        write_record(_file(key), attempt)


def last_attempt(key: str) -> Attempt | None:
    stored = read_record(_file(key))
    return None if stored is None else Attempt.model_validate(stored)


def attempts_of(run: str) -> list[Attempt]:
    found = (last_attempt(file.stem) for file in paths.ATTEMPTS.glob("*.json"))
    return [attempt for attempt in found if attempt and attempt.run == run]


def reason_of(error: Exception) -> str:
    expected = isinstance(error, EffrobError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


@contextmanager
def attempting(key: str, run: str, log: Path) -> Iterator[None]:
    record(key, Attempt(run=run, log=log))
    try:
        yield
    except Exception as error:
        record(key, Attempt(run=run, log=log, reason=reason_of(error)))
        raise
    _file(key).unlink(missing_ok=True)
