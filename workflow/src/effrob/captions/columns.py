"""Finding the id, URL and text among a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from effrob.spec.errors import EffrobError, some
from effrob.spec.tables import Header, plain

ID_TITLES = ("sample_id", "id", "uid", "photoid", "key")
URL_TITLES = ("url", "image_url")
TEXT_TITLES = ("text", "caption")


class Positions(NamedTuple):
    id: int | None
    url: int
    text: int


@dataclass(frozen=True)
class Columns:
    """The titles that the user chose. Without one, the usual titles are tried."""

    id: str | None = None
    url: str | None = None
    text: str | None = None

    def header(self) -> Header:
        urls = [plain(self.url)] if self.url else URL_TITLES
        texts = [plain(self.text)] if self.text else TEXT_TITLES
        return Header(
            lambda titles: not (titles.isdisjoint(urls) or titles.isdisjoint(texts)),
            f"`{urls[0]}` and `{texts[0]}` (--url-column and --text-column name other columns)",
        )

    def locate(self, header: Sequence[str], path: Path) -> Positions:
        def one(role: str, chosen: str | None, usual: Sequence[str]) -> int:
            found = _find(header, chosen, usual)
            if len(found) == 1:
                return found[0]
            titles = " or ".join(f"'{title}'" for title in ([chosen] if chosen else usual))
            raise EffrobError(
                f"{path} has {'more than one' if found else 'no'} column named {titles}. "
                f"Columns found: {some((title[:60] for title in header), 40) or 'none'}. "
                f"Name the right one with --{role}-column."
            )

        url, text = one("url", self.url, URL_TITLES), one("text", self.text, TEXT_TITLES)
        id_title = self.id or next((t for t in ID_TITLES if _find(header, t, ())), None)
        return Positions(one("id", id_title, ()) if id_title else None, url, text)


def _find(header: Sequence[str], chosen: str | None, usual: Sequence[str]) -> list[int]:
    if chosen in header:
        return [i for i, title in enumerate(header) if title == chosen]
    wanted = [plain(chosen)] if chosen else usual
    return [i for i, title in enumerate(header) if plain(title) in wanted]
