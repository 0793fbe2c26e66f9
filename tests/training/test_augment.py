import pytest

pytestmark = pytest.mark.slow


def changed(image, kinds, size=(16, 16)):
    import torch

    from effrob.training.augment import augment

    torch.manual_seed(0)
    return augment(image.expand(200, -1, -1, -1), kinds, size)


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def image(torch):
    return torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def test_no_augmentation_changes_nothing(image):
    assert (changed(image, []) == image).all()


def test_flip_mirrors_about_half_of_the_images(image):
    images = changed(image, ["flip"])
    same, mirrored = ((images - one).abs().amax((1, 2, 3)) < 1e-5 for one in (image, image.flip(3)))
    assert (same ^ mirrored).all()
    assert 70 < mirrored.sum() < 130


def test_shift_is_a_crop_of_the_image_with_a_black_border(torch, image):
    crops = torch.nn.functional.pad(image[0], (2, 2, 2, 2)).unfold(1, 16, 1).unfold(2, 16, 1)
    crops = crops.permute(1, 2, 0, 3, 4).flatten(0, 1)
    errors, which = (changed(image, ["shift"])[:, None] - crops).abs().amax((2, 3, 4)).min(1)
    assert errors.max() < 1e-5
    assert len(which.unique()) > 20


def test_crop_stays_inside_and_keeps_a_third_of_the_area_or_more(torch):
    ramp = torch.linspace(0, 1, 64).expand(64, 64)
    images = changed(torch.stack([ramp, ramp.T, torch.ones(64, 64)])[None], ["crop"])
    sides = (images.amax((2, 3)) - images.amin((2, 3)))[:, :2] * 16 / 15
    assert images[:, 2].min() == pytest.approx(1)
    assert 0.35 <= sides.prod(1).min() < 0.4
    assert 0.9 < sides.prod(1).max() < 1.05


def test_rotate_keeps_distances_in_an_image_that_is_not_square(torch):
    down, across = torch.meshgrid(torch.arange(21.0) - 10, torch.arange(41.0) - 20, indexing="ij")
    sources = changed(torch.stack([across, down])[None], ["rotate"], (21, 41))[:, :, 10, 28]
    assert sources.norm(dim=1) == pytest.approx(8, abs=1e-3)
    assert 14 < sources[:, 1].atan2(sources[:, 0]).rad2deg().abs().max() <= 15


def test_color_changes_no_place(torch):
    spot = torch.full((1, 3, 16, 16), 0.3)
    spot[..., 3, 5] = 0.6
    images = changed(spot, ["color"])
    assert (images[:, 0].flatten(1).argmax(1) == 3 * 16 + 5).all()
    assert images.mean((1, 2, 3)).std() > 0.05
