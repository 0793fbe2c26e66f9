import pytest

from effrob.spec.errors import nearest

KNOWN = ["imagenet-r", "sketch", "val", "v2", "image_size", "baseline", "resnet18", "resnet101"]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("sktech", "sketch"),
        ("Sketch", "sketch"),
        ("image", "image_size"),
        ("vall", "val"),
        ("ImageNet R", "imagenet-r"),
        ("imagesize", "image_size"),
        ("baselines", "baseline"),
        ("resnt18", "resnet18"),
    ],
)
def test_a_slip_gets_its_name(typed, name):
    assert nearest(typed, KNOWN) == f"Did you mean '{name}'?"


@pytest.mark.parametrize("typed", ["v3", "batch_size", "stretch", "images", "densenet121", "base"])
def test_another_word_gets_the_choices(typed):
    assert nearest(typed, KNOWN).startswith("Known: imagenet-r, sketch")
