"""The preprocessing of a transformers model, found by trying its image processor."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image

from effrob.data.geometry import to_pixels
from effrob.inference.transformers_files import LOCAL_ONLY, reading
from effrob.models.cards import Card, as_values, crop_share, preprocessing
from effrob.models.transformers_library import PROCESSOR_FILES
from effrob.spec.errors import EffrobError
from effrob.spec.models import ModelSpec

_EXACT = 0.5
_ROUNDED_OTHERWISE = 1.5
"""Grey levels, for a processor such as DINOv3's, which resizes floats and has no Pillow form."""


def processor_card(folder: Path, config: Any, spec: ModelSpec) -> tuple[Card, bool]:
    """The preprocessing that gives the processor's own pixels, and whether they are BGR.

    Each processor reads its sizes in its own way, so the candidates are tried against it.
    """
    unset = [key for key in Card().settings() if getattr(spec, key) is None]
    is_spelled_out = unset in ([], ["crop_mode"])
    remedy = f"Set {', '.join(f'`{key}`' for key in unset)}, as in validation."
    if not any((folder / name).is_file() for name in PROCESSOR_FILES):
        if not is_spelled_out:
            raise EffrobError(f"{spec.identifier} has no {PROCESSOR_FILES[0]}. {remedy}")
        return Card(rules="transformers"), False
    noise = np.random.default_rng(0).integers(0, 256, (61, 97, 3), dtype=np.uint8)
    probes = [Image.fromarray(noise), Image.fromarray(noise.transpose(1, 0, 2))]
    with reading(f"The image processor of {spec.identifier}"):
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, config=config, backend="pil", **LOCAL_ONLY
        )
        wanted = [processor(one, return_tensors="np")["pixel_values"][0] for one in probes]
    flips = bool(getattr(processor, "do_flip_channel_order", False))
    wanted = [np.moveaxis(pixels[::-1] if flips else pixels, 0, -1) for pixels in wanted]
    cards = list(_candidates(processor, *wanted[0].shape[:2]))
    for levels, card in product((_EXACT, _ROUNDED_OTHERWISE), cards):
        if all(_gives(card, *pair, levels) for pair in zip(probes, wanted, strict=True)):
            # Release 0.2.0 cropped such an entry, and features that it stored would be reused.
            if levels > _EXACT and unset == ["crop_mode"] and card.crop_mode != "center":
                raise EffrobError(
                    f"The processor of {spec.identifier} stretches images, but the entry's "
                    "settings describe a crop. Add `crop_mode: squash`, or `center` to crop."
                )
            return card, flips
    if not is_spelled_out:
        raise EffrobError(f"effrob cannot reproduce the processor of {spec.identifier}. {remedy}")
    return Card(rules="transformers"), flips


def _candidates(processor: Any, height: int, width: int) -> Iterator[Card]:
    size = getattr(processor, "size", None)
    stated = [getattr(size, key, None) for key in ("shortest_edge", "height")]
    shares = (getattr(processor, "crop_pct", None) or 1, 0.875)
    resizes = dict.fromkeys([height, *filter(None, stated), *(int(height / s) for s in shares)])
    is_scaled = getattr(processor, "do_normalize", False)
    mean = as_values(processor.image_mean if is_scaled else 0.0)
    std = as_values(processor.image_std if is_scaled else 1.0)
    squared = tuple(value**2 for value in std)  # EfficientNet divides twice
    resample = Image.Resampling(getattr(processor, "resample", None) or 0).name.lower()
    fixed = {"rules": "transformers", "size": (height, width), "interpolation": resample}
    for resize, mode, scale in product(resizes, ("center", "squash"), (std, squared)):
        crop = {"crop_pct": crop_share(height, resize), "crop_mode": mode}
        yield Card.model_validate(fixed | crop | {"mean": mean, "std": scale})


def _gives(card: Card, image: Image.Image, wanted: Any, within: float) -> bool:
    inputs = preprocessing(card, ModelSpec())
    levels = 255 * (wanted * np.array(inputs.std) + inputs.mean)
    ours = to_pixels(image, inputs.geometry)
    return ours.shape == levels.shape and np.allclose(ours, levels, rtol=0, atol=within)
