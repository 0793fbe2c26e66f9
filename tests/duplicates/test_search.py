"""The hash and the search, on miniatures in memory."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from effrob.duplicates import search
from effrob.duplicates.hashes import miniature
from effrob.duplicates.search import Searcher
from support.duplicates import as_jpeg, picture

EDITS = {
    "resized": lambda image: as_jpeg(image.resize((50, 70))),
    "converted": lambda image: image.convert("P"),
    "mirrored": ImageOps.mirror,
    "cropped on one side": lambda image: image.crop((19, 0, 96, 96)),
    "cropped and mirrored": lambda image: ImageOps.mirror(image.crop((1, 7, 88, 94))),
}
PICTURES = [picture(seed, side=96) for seed in range(30)]


def miniatures(images):
    return np.stack([miniature(image) for image in images])


def pairs(images, others):
    return [match[:2] for match in Searcher(miniatures(others)).best(miniatures(images))]


@pytest.mark.parametrize("edit", EDITS)
def test_a_copy_is_found_on_either_side_and_nothing_else(edit):
    edited = [*map(EDITS[edit], PICTURES[:10]), *PICTURES[20:]]
    expected = [(row, row) for row in range(10)]
    assert pairs(edited, PICTURES[:20]) == pairs(PICTURES[:20], edited) == expected


def test_a_clustered_search_finds_copies_too(monkeypatch):
    monkeypatch.setattr(search, "_MOST_SCANNED", 10)
    copies = map(EDITS["resized"], PICTURES[:5])
    assert pairs(copies, PICTURES) == [(row, row) for row in range(5)]


def drawn(box):
    image = Image.new("L", (96, 96), 255)
    ImageDraw.Draw(image).ellipse(box, fill=0)
    return image


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (96, 96), "grey"),
        Image.linear_gradient("L"),
        drawn((40, 40, 42, 42)),
        picture(0, side=28),
    ],
    ids=["blank", "gradient", "speck", "small"],
)
def test_plain_and_small_images_match_nothing(image):
    assert pairs([image, PICTURES[0]], [image]) == pairs([image], [image, PICTURES[0]]) == []


def test_a_symmetric_outline_must_match_closely():
    disc, other = drawn((10, 10, 86, 86)), drawn((10, 10, 86, 86))
    ImageDraw.Draw(other).rectangle((44, 6, 52, 12), fill=0)
    assert pairs([as_jpeg(disc), other], [disc]) == [(0, 0)]


def test_every_copy_of_an_image_is_taken():
    copies = [as_jpeg(PICTURES[0], quality) for quality in range(50, 70)]
    searcher = Searcher(miniatures([*copies, *PICTURES[1:]]))
    assert searcher.take_copies(miniatures(PICTURES[:1])) == list(range(20))
