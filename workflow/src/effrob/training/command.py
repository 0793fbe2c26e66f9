"""The user's own trainer, run with no shell."""

import fcntl
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from effrob.spec import paths
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest, write_text
from effrob.spec.training import PLACEHOLDER, Training, TrainSpec
from effrob.store.trained import LIST, OUTPUT, Trained
from effrob.training.lists import Drawn

SUFFIXES = (".safetensors", ".pt", ".pth", ".pth.tar", ".ckpt", ".bin")


def run_command(
    training: Training, draws: Sequence[Drawn], outputs: ClassSpace, threads: int
) -> Trained:
    """{output} keeps what an earlier attempt wrote, so that the trainer can resume."""
    recipe, folder = training.recipe, training.folder.absolute()
    values = {
        "list": folder / LIST,
        "seed": training.seed,
        "output": folder / OUTPUT,
        "images": folder / "images",
        "class_map": folder / "class_map.txt",
        "n_classes": len(outputs),
        "threads": threads,
        "python": sys.executable,
    }
    words = recipe.command or []
    for name, planned in training.scripts.items():
        if file_digest(Path(name)) != planned:
            raise EffrobError(f"{name} changed after this run was planned. Run again.")
    names = _class_folders(outputs)
    write_text(folder / "class_map.txt", "".join(f"{name}\n" for name in names))
    with (folder / ".trainer").open("a") as lock:
        # A trainer outlives a job that is killed. It holds this, and the next one waits for it.
        with suppress(OSError):  # Lustre can be mounted without locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        if any("{images}" in word for word in words):
            _link_images(folder / "images", draws, names)
        (folder / OUTPUT).mkdir(exist_ok=True)
        filled = [PLACEHOLDER.sub(lambda m: str(values.get(m[1], m[0])), word) for word in words]
        _run(filled, lock.fileno())
        shutil.rmtree(folder / "images", ignore_errors=True)
        (folder / ".trainer").unlink(missing_ok=True)
    written = [file for file in sorted((folder / OUTPUT).rglob("*")) if _is_weights(file, recipe)]
    if not written:
        raise EffrobError(
            f"The command ended without a checkpoint in {training.folder / OUTPUT}. Have it save "
            f"a file in the folder {{output}}, whose name ends in one of {', '.join(SUFFIXES)}."
        )
    return Trained(checkpoints={str(f.relative_to(folder)): file_digest(f) for f in written})


def require_program(program: str) -> None:
    if program != "{python}" and shutil.which(program) is None:
        raise EffrobError(f"train.command: there is no program {program!r} that can be run here.")


def _run(arguments: list[str], lock: int) -> None:
    print(shlex.join(arguments), flush=True)
    try:
        status = subprocess.run(
            arguments, stdin=subprocess.DEVNULL, pass_fds=[lock], check=False
        ).returncode
    except OSError as error:
        raise EffrobError(
            f"Cannot start {arguments[0]!r}: {error.strerror}. Check `command` in `train`."
        ) from None
    if status < 0:
        raise EffrobError(f"The command died of {signal.Signals(-status).name}.")
    if status:
        raise EffrobError(f"The command failed with status {status}.")


def _is_weights(file: Path, recipe: TrainSpec) -> bool:
    is_named = recipe.checkpoint and fnmatchcase(file.name, Path(recipe.checkpoint).name)
    is_usual = file.name.lower().endswith(SUFFIXES)
    return bool(is_usual or is_named) and file.is_file() and file.stat().st_size > 0


def _class_folders(outputs: ClassSpace) -> list[str]:
    """Numbered, so that a trainer that sorts them finds the order of the outputs."""
    digits = len(str(len(outputs) - 1))
    return [f"{i:0{digits}}-{paths.slug(one.name)}" for i, one in enumerate(outputs)]


def _link_images(root: Path, draws: Sequence[Drawn], names: Sequence[str]) -> None:
    shutil.rmtree(root, ignore_errors=True)
    for name in names:
        (root / name).mkdir(parents=True)
    for position, drawn in enumerate(draws):
        for row, target, file in zip(drawn.rows, drawn.targets, drawn.files(), strict=True):
            (root / names[target] / f"{position}-{row}{file.suffix}").symlink_to(file)
