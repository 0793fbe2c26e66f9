import math

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image
from timm.data import create_transform
from torchvision.transforms import Compose

from effrob.data.geometry import to_pixels
from effrob.spec.errors import EffrobError
from effrob.spec.preprocessing import Geometry

pytestmark = pytest.mark.slow

TIMM_MODES = {"shortest": "center", "squash": "squash", "longest": "border"}
MODES = st.sampled_from(list(TIMM_MODES))
SIDES = st.integers(2, 33)
SIZES = st.one_of(SIDES.map(lambda side: (side, side)), st.tuples(SIDES, SIDES))


@st.composite
def images(draw):
    mode = draw(st.sampled_from(["RGB", "L", "1", "P", "LA", "RGBA", "CMYK", "I;16"]))
    width, height = draw(st.integers(1, 70)), draw(st.integers(1, 70))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    image = Image.frombytes(mode, (width, height), random.bytes(4 * width * height))
    if mode == "P":
        image.putpalette(random.bytes(768))
    return image


@settings(max_examples=600)
@given(
    images(),
    MODES,
    SIZES,
    st.sampled_from([0.875, 0.9, 0.95, 1.0, 1.15]),
    st.sampled_from(["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"]),
    st.sampled_from([1, 3]),
)
def test_pixels_equal_timms(image, mode, size, crop_pct, interpolation, channels):
    mean = (0.485, 0.456, 0.406)
    transform = create_transform(
        (channels, *size),
        interpolation=interpolation,
        crop_pct=crop_pct,
        crop_mode=TIMM_MODES[mode],
        mean=mean[:channels],
        use_prefetcher=True,
    )
    geometry = Geometry(
        library="timm",
        mode=mode,
        resize=[math.floor(side / crop_pct) for side in size],
        size=size,
        interpolation=interpolation,
        fill=[round(255 * value) for value in mean],
        channels=channels,
    )
    pixels = to_pixels(image, geometry)
    assert pixels.shape == (*size, channels)
    try:
        expected = transform(image.convert("RGB" if channels == 3 else "L"))
    except ValueError:  # timm resizes a thin strip to no pixels at all
        assume(False)
    np.testing.assert_array_equal(pixels, torch.as_tensor(expected).permute(1, 2, 0), strict=True)


@settings(max_examples=600)
@given(images(), MODES, SIZES, st.sampled_from(["bilinear", "bicubic"]), st.sampled_from([0, 90]))
def test_pixels_equal_open_clips(image, mode, size, interpolation, fill):
    steps = open_clip.image_transform(
        size, is_train=False, resize_mode=mode, interpolation=interpolation, fill_color=fill
    ).transforms
    geometry = Geometry(
        library="open_clip",
        mode=mode,
        resize=size,
        size=size,
        interpolation=interpolation,
        fill=(fill,) * 3,
    )
    before_normalising = Compose(steps[:-2])
    np.testing.assert_array_equal(
        to_pixels(image, geometry), np.asarray(before_normalising(image)), strict=True
    )


def test_a_strip_that_would_take_gigabytes_is_refused():
    geometry = Geometry(
        library="timm", mode="shortest", resize=(256, 256), size=(224, 224), interpolation="bicubic"
    )
    assert to_pixels(Image.new("RGB", (300, 2), "red"), geometry)[0, 0].tolist() == [255, 0, 0]
    with pytest.raises(EffrobError, match=r"60000×1 px.*too thin"):
        to_pixels(Image.new("RGB", (60_000, 1)), geometry)
