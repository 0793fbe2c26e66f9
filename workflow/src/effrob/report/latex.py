"""Text for LaTeX, which prints as it was written."""

import re
import unicodedata

from effrob.report.wording import one_line


def _greek_name(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.title() if letter.isupper() else name.lower()


_ESCAPES = str.maketrans(
    {
        **{char: "\\" + char for char in "&%$#_{}"},
        # After \\ or \midrule, a bare [ or * would be read as that command's argument.
        **{char: f"{{{char}}}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "–": r"\textendash{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "²": "$^2$",
        "†": r"$\dagger$",
        **{letter: rf"$\{_greek_name(letter)}$" for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"},
    }
)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))


def latex_prose(text: str) -> str:
    """For running text, where `code` is set as code and a long name may break across lines."""
    code_or_not = re.split(r"`([^`]+)`", text)
    parts = [
        re.sub(r"(\\_|[/:+@])(?=[A-Za-z])", r"\1\\allowbreak{}", latex_text(part))
        for part in code_or_not
    ]
    return "".join(rf"\texttt{{{part}}}" if i % 2 else part for i, part in enumerate(parts))


def stand_ins(latex: str) -> list[str]:
    """pdfLaTeX stops at a character that it has no setup for. These lines print its code point."""
    definitions = [
        rf"\expandafter\providecommand\csname u8:\detokenize{{{char}}}\endcsname"
        rf"{{{{[}}U+{ord(char):04X}]}}"
        for char in sorted(set(latex))
        if not char.isascii()
    ]
    return [r"\ifdefined\CJK\else", *definitions, r"\fi"] if definitions else []
