"""The score of a candidate pair: how well their edges agree once one is laid over the other."""

import numpy as np

from effrob.duplicates.hashes import PIXELS, Floats, Miniatures, sampler
from effrob.spec.duplicates import SIDE

_STEPS = 4
_LONGEST_STEP = 0.05
_NOISE = 1.0
"""In grey levels per pixel. Fainter edges than this may come from compression."""


def scores(images: Miniatures, others: Miniatures, framings: Floats) -> Floats:
    """From -1 to 1 for each pair. `framings` are first guesses at where each other image lies."""
    blur = sampler(PIXELS)
    fixed, pixels = blur @ others.astype(np.float32) @ blur.T, images.astype(np.float32)
    for _ in range(_STEPS):
        framings = framings + _correction(*_framed(pixels, framings), fixed, framings)
    moved, inside = _framed(pixels, framings)
    ours, theirs = (_unit(_edges(each) * inside[:, None]) for each in (moved, fixed))
    return np.asarray((ours * theirs).sum(axis=1))


def symmetries(images: Miniatures) -> Floats:
    """Each image's score with its own mirror image, about the middle of its edges."""
    strengths = np.abs(np.gradient(images.astype(np.float32), axis=2)).sum(axis=1) + 1e-6
    mirrored = np.tile(np.array([[0, 1], [0, -1]], np.float32), (len(images), 1, 1))
    mirrored[:, 1, 0] = 2 * strengths @ PIXELS / strengths.sum(axis=1)
    return scores(images, images, mirrored)


def _framed(pixels: Floats, framings: Floats) -> tuple[Floats, Floats]:
    """What each framing shows of its image, and which of those pixels both images have."""
    points = framings[..., :1] + framings[..., 1:] * PIXELS
    weights = sampler(points, abs(framings[..., 1:, None]))  # so that both are blurred alike
    inside = np.maximum(abs(points), abs(PIXELS)) < 0.5 - 1 / SIDE
    shown = weights[:, 0] @ pixels @ weights[:, 1].transpose(0, 2, 1)
    return shown, (inside[:, 0, :, None] & inside[:, 1, None, :]).astype(np.float32)


def _correction(moved: Floats, inside: Floats, fixed: Floats, framings: Floats) -> Floats:
    """One Lucas-Kanade step, which also fits a change of brightness and contrast."""
    down, across = np.gradient(moved, 1 / SIDE, axis=(1, 2))
    terms = [down, down * PIXELS[:, None], across, across * PIXELS, moved - 128, inside * 128]
    design = (np.stack(terms, axis=1) * inside[:, None]).reshape(len(moved), len(terms), -1)
    normal = (design @ design.transpose(0, 2, 1)).astype(float) + 100 * np.eye(len(terms))
    fitted = np.linalg.solve(normal, design @ (fixed - moved).reshape(len(moved), -1, 1))
    steps = fitted[:, :4].reshape(-1, 2, 2).clip(-_LONGEST_STEP, _LONGEST_STEP)
    return np.asarray(steps * framings[..., 1:], np.float32)


def _edges(images: Floats) -> Floats:
    """Gradients at the root of their strength, so that an outline does not drown its inside."""
    gradients = np.stack([np.gradient(images, axis=axis) for axis in (1, 2)], axis=1)
    return np.asarray(
        gradients / np.sqrt(np.linalg.norm(gradients, axis=1, keepdims=True) + _NOISE)
    )


def _unit(fields: Floats) -> Floats:
    flat = fields.reshape(len(fields), -1)
    return np.asarray(flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6))
