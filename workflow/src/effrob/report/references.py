"""What the methods paragraph cites, as plain text and as BibTeX."""

import re
from dataclasses import dataclass

from effrob.report.latex import latex_text

_CITATION = re.compile(r"(?P<who>[^,]+), (?P<title>.+), (?P<venue>[^,]*?) ?(?P<year>\d{4})")
"""As a preset has it: `Hendrycks et al., Natural Adversarial Examples, CVPR 2021`."""


@dataclass(frozen=True)
class Reference:
    authors: tuple[str, ...]
    """Each with the family name last. The last may be `others`."""
    title: str
    venue: str
    year: str

    @property
    def key(self) -> str:
        """As Google Scholar makes it, which is how most papers' own files have it."""
        words = re.findall("[a-z0-9]+", self.title.lower())
        word = next((word for word in words if word not in ("a", "an", "the", "do")), "")
        return re.sub("[^a-z0-9]", "", self._names[0].lower()) + self.year + word

    @property
    def in_text(self) -> str:
        first, *rest = self._names
        who = f"{first} et al." if len(rest) > 1 or "others" in rest else " and ".join(self._names)
        return f"{who}, {self.year}" if self.year else who

    @property
    def in_full(self) -> str:
        who = ", ".join(self.authors).replace(", others", " et al.")
        parts = [f"{who} ({self.year})" if self.year else who, self.title, self.venue]
        return " ".join(part if part[-1] in ".?" else f"{part}." for part in parts if part)

    @property
    def bibtex(self) -> str:
        fields = {
            "author": latex_text(" and ".join(self.authors)),
            "title": f"{{{latex_text(self.title)}}}",  # The braces keep its capitals.
            "howpublished": latex_text(self.venue),
            "year": self.year,
        }
        lines = "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items() if text)
        return f"@misc{{{self.key},\n{lines}}}\n"

    @property
    def _names(self) -> list[str]:
        return [author.split()[-1] for author in self.authors]


def parsed(citation: str, testset: str) -> Reference:
    """A citation in another form is kept whole, under the test set's name."""
    if not (found := _CITATION.fullmatch(citation)):
        return Reference((testset,), citation, "", "")
    authors = found["who"].replace(" et al.", " and others").split(" and ")
    return Reference(tuple(authors), found["title"], found["venue"], found["year"])


HOLM = Reference(
    ("Sture Holm",),
    "A Simple Sequentially Rejective Multiple Test Procedure",
    "Scandinavian Journal of Statistics, 6(2), 65–70",
    "1979",
)
SHI = Reference(
    (
        *("Zhouxing Shi", "Nicholas Carlini", "Ananth Balashankar", "Ludwig Schmidt"),
        *("Cho-Jui Hsieh", "Alex Beutel", "Yao Qin"),
    ),
    "Effective Robustness against Natural Distribution Shifts for Models with Different Training "
    "Data",
    "NeurIPS. arXiv:2302.01381",
    "2023",
)
TAORI = Reference(
    (
        *("Rohan Taori", "Achal Dave", "Vaishaal Shankar", "Nicholas Carlini"),
        *("Benjamin Recht", "Ludwig Schmidt"),
    ),
    "Measuring Robustness to Natural Distribution Shifts in Image Classification",
    "NeurIPS. arXiv:2007.00644",
    "2020",
)
