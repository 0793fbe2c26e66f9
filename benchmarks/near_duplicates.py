"""How well and how fast near-duplicates are found. docs/duplicates.md has the figures.

    python benchmarks/near_duplicates.py planted DATA [--tuning]
    python benchmarks/near_duplicates.py scale DATA

DATA has the folders photos, office, shapes and digits. `planted` halves each at random: one half
is for choosing thresholds (`--tuning`), and the other is reported.
"""

import argparse
import io
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from effrob.duplicates.hashes import miniature
from effrob.duplicates.search import THRESHOLD, Searcher
from effrob.duplicates.stored import read_miniatures, write_miniatures
from effrob.spec.duplicates import SIDE

MOST_PLANTED = 80


def jpeg(image, quality):
    image.save(buffer := io.BytesIO(), "JPEG", quality=int(quality))
    return Image.open(buffer)


def resized(image, rng):
    scale = rng.uniform(0.5, 1.5)
    kind = rng.choice([Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
    return jpeg(image.resize([round(side * scale) for side in image.size], int(kind)), 75)


def cropped(image, rng):
    """To between 80% and 95% of the area, in any shape and anywhere."""
    area, part = rng.uniform(0.8, 0.95), rng.random()
    size = np.array(image.size) * [area**part, area ** (1 - part)]
    corner = rng.random(2) * (image.size - size)
    return jpeg(image.crop((*corner, *(corner + size))), 75)


EDITS = {
    "resized": resized,
    "recompressed": lambda image, rng: jpeg(image, rng.integers(30, 80)),
    "converted": lambda image, rng: image.convert(rng.choice(["L", "P"])),
    "mirrored": lambda image, rng: jpeg(ImageOps.mirror(image), 75),
    "cropped": cropped,
    "turned 5°": lambda image, rng: image.rotate(5, Image.Resampling.BILINEAR),
    "half the area": lambda image, rng: ImageOps.crop(image, round(0.146 * min(image.size))),
}


def distinct_files(folder):
    files = sorted(file for file in folder.rglob("*") if file.suffix in (".jpg", ".png"))
    return list({file.read_bytes(): file for file in files}.values())


def miniatures(images):
    return np.stack([miniature(image) for image in images])


def planted(data, tuning):
    """Half of the copies are put in the training set, and the others in the test set."""
    thresholds = np.array([0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.99] if tuning else [THRESHOLD])
    print("threshold", *thresholds)

    def show(title, scores, total):
        counts = (np.array(scores)[:, None] >= thresholds).sum(axis=0)
        print(f"  {title}, of {total}:", *(f"{100 * count / total:.1f}%" for count in counts))

    for name in ("photos", "office", "shapes"):
        rng = np.random.default_rng(0)
        files = rng.permutation(distinct_files(data / name))[int(tuning) :: 2]
        images = [Image.open(file).convert("RGB") for file in files]
        test, training = images[::2], miniatures(images[1::2])
        others = Searcher(training).best(miniatures(test), thresholds[0])
        print(name)
        show("other test images flagged", [match.score for match in others], len(test))
        for row, other, score in sorted(others, key=lambda match: -match.score)[:12]:
            print(
                f"    {score:.3f}", *(f.relative_to(data) for f in files[[2 * row, 2 * other + 1]])
            )
        originals = miniatures(test[:MOST_PLANTED])
        for kind, edit in EDITS.items():
            copies = miniatures(edit(image, rng) for image in test[:MOST_PLANTED])
            is_even = (np.arange(len(copies)) % 2 == 0)[:, None, None]
            stored = np.concatenate([np.where(is_even, copies, originals), training])
            found = Searcher(stored).best(np.where(is_even, originals, copies), thresholds[0])
            show(kind, [m.score for m in found if m.row == m.other_row], len(copies))
    digits = np.load(data / "digits/mnist_test.npz")["images"][int(tuning) :: 2]
    enlarged = miniatures(Image.fromarray(digit).resize((64, 64)) for digit in digits[:2500])
    print("MNIST, enlarged to 64 px")
    found = Searcher(enlarged[500:]).best(enlarged[:500], thresholds[0])
    show("test images flagged", [match.score for match in found], 500)


def scale(data, stored=1_280_000, queries=50_000, copies=1000):
    """Each image blends three of the photos, turned and shifted. `copies` are planted, cropped."""
    rng = np.random.default_rng(0)
    photos = [Image.open(file).convert("L") for file in distinct_files(data / "photos")]
    turns = [photo.rotate(90 * turn) for photo in photos[copies // 2 :] for turn in range(4)]
    sources = np.stack([np.asarray(photo.resize((48, 48))) for photo in turns]) // 3
    windows = np.lib.stride_tricks.sliding_window_view(sources, (SIDE, SIDE), axis=(1, 2))

    def blends(count):
        images = np.zeros((count, SIDE, SIDE), np.uint8)
        for part in np.array_split(images, count // 10_000):
            for _ in range(3):
                part += windows[
                    tuple(rng.integers(size, size=len(part)) for size in windows.shape[:3])
                ]
        return images

    training, test = blends(stored), blends(queries)
    originals = [photo.rotate(180 * turn) for photo in photos[: copies // 2] for turn in range(2)]
    test[:copies] = miniatures(originals)
    training[:copies] = miniatures(cropped(photo, rng) for photo in originals)
    with tempfile.TemporaryDirectory() as folder:
        write_miniatures(file := Path(folder, "stored.npz"), np.zeros(stored, "S16"), training)
        del training
        wall, cpu = time.perf_counter(), time.process_time()
        found = Searcher(read_miniatures(file), threads=1).best(test)
    planted = sum(match.row == match.other_row < copies for match in found)
    print(f"{planted:,} of {copies:,} cropped copies found, and {len(found) - planted:,} others")
    print(f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU seconds")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["planted", "scale"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    if given.what == "planted":
        planted(given.data, given.tuning)
    else:
        scale(given.data)
