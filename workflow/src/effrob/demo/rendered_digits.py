"""The shifted test set: digits rendered from the fonts that matplotlib ships."""

import tempfile
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from effrob.spec.files import PARTIAL_SUFFIX

CLASSES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# The text faces. Its other fonts have symbols, or nothing, where the digits would be.
FONTS = (
    *(f"DejaVuSans{style}" for style in ("", "-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSansMono{style}" for style in ("", "-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
    *(f"cm{style}10" for style in ("r", "b", "ti", "ss", "tt")),
)
RENDERINGS = 5
SIDE = 28
OVERSAMPLING = 4


def font_file(name: str) -> Path:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")


def write_rendered(path: Path) -> None:
    """Write class folders of PNGs. `path` appears only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", path.parent) as scratch:
        staged = Path(scratch, path.name)
        for class_name in CLASSES:
            (staged / class_name).mkdir(parents=True)
        for name in FONTS:
            font = ImageFont.truetype(font_file(name), SIDE * OVERSAMPLING)
            for digit, class_name in enumerate(CLASSES):
                for number in range(RENDERINGS):
                    _render(digit, font, rng).save(staged / class_name / f"{name}-{number}.png")
        staged.rename(path)


def _render(digit: int, font: ImageFont.FreeTypeFont, rng: np.random.Generator) -> Image.Image:
    """White on black, tilted a little, in sizes from 20 px to the full frame."""
    middle = SIDE * OVERSAMPLING * 3 // 4
    glyph = Image.new("L", (2 * middle, 2 * middle))
    ImageDraw.Draw(glyph).text((middle, middle), str(digit), fill=255, font=font, anchor="mm")
    glyph = glyph.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR)
    glyph = glyph.crop(glyph.getbbox())
    scale = rng.uniform(20, SIDE) / max(glyph.size)
    glyph = glyph.resize((round(glyph.width * scale), round(glyph.height * scale)))
    image = Image.new("L", (SIDE, SIDE))
    image.paste(glyph, ((SIDE - glyph.width) // 2, (SIDE - glyph.height) // 2))
    return image
