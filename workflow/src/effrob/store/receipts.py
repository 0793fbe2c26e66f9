"""What a `tables` or `study` job read and wrote, so that damage to either is noticed."""

import re
from pathlib import Path

from effrob.spec.base import Frozen
from effrob.spec.files import FileMemo, read_record
from effrob.spec.plan import Edition

_ALWAYS_WRITTEN = (
    *("accuracy.csv", "fits.csv", "robustness.csv", "left_out.csv"),
    *("fit.json", "report.html", "summary.txt", "warnings.txt"),
)


class Receipt(Frozen):
    run: str
    edition: str
    shards: str
    """One digest of every shard's content."""
    files: dict[str, str]
    """The SHA-256 of each output, by its path in the edition's folder."""

    def holds(self, folder: Path, memo: FileMemo) -> bool:
        return all(
            (folder / name).is_file() and memo.file_digest(folder / name) == written
            for name, written in self.files.items()
        )


def read_receipt(edition: Edition) -> Receipt | None:
    stored = read_record(edition.receipt)
    return None if stored is None else Receipt.model_validate(stored)


def written_into(folder: Path, receipt: Path) -> set[str]:
    """The names of the files that effrob last wrote into a folder. Any others are the user's."""
    if (stored := read_record(receipt)) is not None:
        return set(stored["files"])
    ledger = folder / ".report-files"  # the report's own list, where there is no receipt
    if not ledger.exists():
        return set()
    listed = ledger.read_text("utf-8", errors="replace").split()
    names = [name for name in listed if re.fullmatch(r"(figures|tables)/\w[\w.-]*", name)]
    sheets = [f"{name.removesuffix('.tex')}.csv" for name in names if name.endswith(".tex")]
    return {*names, *sheets, *_ALWAYS_WRITTEN, ledger.name}
