"""The user's own trainer, run with no shell."""

import fcntl
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from effrob.spec import paths
from effrob.spec.classes import ClassSpace
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest, write_text
from effrob.spec.training import Training, TrainSpec, filled
from effrob.store.trained import LIST, OUTPUT, Trained
from effrob.training.command_files import command_of, watch_for_new_files
from effrob.training.input_checks import unchanged_inputs
from effrob.training.lists import Drawn

SUFFIXES = (".safetensors", ".pt", ".pth", ".pth.tar", ".ckpt", ".bin")
_SECONDS_BETWEEN_CHECKS = 2
_BYTES_OF_A_FULL_DISK = 64_000


def run_command(
    training: Training, draws: Sequence[Drawn], outputs: ClassSpace, threads: int
) -> Trained:
    """Run the trainer. {output} keeps what an earlier attempt wrote, so that it can resume."""
    recipe, folder = training.recipe, training.folder.absolute()
    values = {
        "list": folder / LIST,
        "seed": training.seed,
        "output": folder / OUTPUT,
        "images": folder / "images",
        "class_map": folder / "class_map.txt",
        "n_classes": len(outputs),
        "batch_size": min(recipe.batch_size, sum(len(drawn.rows) for drawn in draws)),
        "threads": threads,
        "python": sys.executable,
    }
    names = _class_folders(outputs)
    write_text(folder / "class_map.txt", "".join(f"{name}\n" for name in names))
    with (folder / ".trainer").open("a") as lock:
        # A trainer outlives a job that is killed. It holds this, and the next one waits for it.
        with suppress(OSError):  # Lustre can be mounted without locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        if recipe.uses("images"):
            _link_images(folder / "images", draws, names)
        (folder / OUTPUT).mkdir(exist_ok=True)
        note_new_files = watch_for_new_files(command_of(training))
        with unchanged_inputs(training, [folder / LIST, folder / "class_map.txt"], draws):
            arguments = [filled(word, values) for word in recipe.command or ()]
            status = _run(arguments, lock.fileno(), note_new_files)
            _require_success(status, training.folder)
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


def _run(arguments: list[str], lock: int, meanwhile: Callable[[], None]) -> int:
    """Returns the exit status. `meanwhile` is called now and then, and at the end."""
    print(shlex.join(arguments), flush=True)
    try:
        process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, pass_fds=[lock])
    except OSError as error:
        raise EffrobError(
            f"Cannot start {arguments[0]!r}: {error.strerror}. Check `command` in `train`."
        ) from None
    try:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_CHECKS)
            meanwhile()
    finally:
        process.kill()  # if this job is interrupted; otherwise it has ended
    return process.returncode


def _require_success(status: int, folder: Path) -> None:
    """Refuse a failed command, or a full disk, which can cut a checkpoint with no error."""
    disk = shutil.disk_usage(folder)  # some network mounts report a size of 0
    if disk.total and disk.free < _BYTES_OF_A_FULL_DISK:
        raise EffrobError(f"The disk that holds {folder} is full. Make room, and run again.")
    if status < 0:
        raise EffrobError(f"The command was killed by {signal.Signals(-status).name}.")
    if status:
        raise EffrobError(f"The command failed with status {status}.")


def _is_weights(file: Path, recipe: TrainSpec) -> bool:
    is_named = recipe.checkpoint and fnmatchcase(file.name, Path(recipe.checkpoint).name)
    is_usual = file.name.lower().endswith(SUFFIXES)
    return bool(is_usual or is_named) and file.is_file() and file.stat().st_size > 0


def _class_folders(outputs: ClassSpace) -> list[str]:
    """The class folders' names. They are numbered, so that they sort in the outputs' order."""
    digits = len(str(len(outputs) - 1))
    return [f"{i:0{digits}}-{paths.slug(one.name)}" for i, one in enumerate(outputs)]


def _link_images(root: Path, draws: Sequence[Drawn], names: Sequence[str]) -> None:
    shutil.rmtree(root, ignore_errors=True)
    for name in names:
        (root / name).mkdir(parents=True)
    for position, drawn in enumerate(draws):
        for row, target, file in zip(drawn.rows, drawn.targets, drawn.files, strict=True):
            (root / names[target] / f"{position}-{row}{file.suffix}").symlink_to(file)
