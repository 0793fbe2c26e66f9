import subprocess
import sys
from pathlib import Path

import matplotlib.ft2font
import numpy as np
import open_clip
import pytest
import safetensors.torch
import timm
import timm.data
import torch
import yaml
from PIL import Image

from effrob.demo import handwriting, inputs, learners, rendered_digits, training
from effrob.demo.recipes import CLASSES, HANDWRITTEN, RECIPES, RENDERED, Recipe
from effrob.spec.errors import EffrobError

CONFIG = yaml.safe_load((Path(__file__).parents[2] / "config/config.yaml").read_text())
RESNET = Recipe("resnet", mnist=500, optdigits=500, augmented=True)
CLIP = Recipe("clip", mnist=500, optdigits=500)
WELL_ABOVE_CHANCE = 0.4


@pytest.fixture(scope="module")
def digits():
    return handwriting.load_handwriting()


@pytest.fixture(scope="module", autouse=True)
def two_models(digits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "RECIPES", (RESNET, CLIP))
        patch.setattr(handwriting, "load_handwriting", lambda: digits)
        yield


@pytest.fixture(scope="module")
def written(two_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a demo")
    inputs.write_inputs(folder, threads=2)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def make_placeholders(folder, recipes):
    (folder / RENDERED).mkdir(parents=True)
    for path in (*HANDWRITTEN.values(), *(file for recipe in recipes for file in recipe.files)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("the user's own")


def load_test_set(folder, transform):
    with np.load(folder / HANDWRITTEN["optdigits"]) as arrays:
        images = [transform(Image.fromarray(image).convert("RGB")) for image in arrays["images"]]
        return torch.stack(images), torch.from_numpy(arrays["labels"])


@pytest.mark.parametrize(("source", "size"), [("mnist", 1000), ("optdigits", 800)])
def test_no_test_image_is_in_the_training_pool(written, digits, source, size):
    with np.load(written / HANDWRITTEN[source]) as arrays:
        tested = {image.tobytes() for image in arrays["images"]}
        assert np.bincount(arrays["labels"]).tolist() == [size // 10] * 10
        assert arrays["images"].max() == 255
    assert len(tested) == size
    assert tested.isdisjoint(image.tobytes() for image in digits[1][source].images)


def test_the_pools_hold_as_many_images_as_each_name_says(digits):
    for recipe in RECIPES:
        for source, size in recipe.sizes.items():
            assert len(digits[1][source].split(size, recipe.seed)[0].labels) == size


def test_the_config_names_exactly_what_is_written():
    paths = {name: Path(testset["path"]) for name, testset in CONFIG["testsets"].items()}
    assert paths == {**HANDWRITTEN, "rendered-fonts": RENDERED}
    assert all(testset["classes"] == list(CLASSES) for testset in CONFIG["testsets"].values())
    assert list(CONFIG["models"]) == [recipe.name for recipe in RECIPES]
    for recipe in RECIPES:
        entry, weights = CONFIG["models"][recipe.name], recipe.files[-1]
        if recipe.kind == "clip":
            assert entry["open_clip"] == f"local-dir:{weights.parent}"
        else:
            assert entry["checkpoint"] == str(weights)
        trained_on = "mixture" if len(recipe.sizes) > 1 else next(iter(recipe.sizes))
        assert entry["group"] == ("augmented" if recipe.augmented else trained_on)


def test_the_study_fits_enough_models_and_holds_some_out():
    baseline = CONFIG["studies"]["digits"]["baseline"]
    models = CONFIG["models"].values()
    assert 18 <= sum(model["group"] in baseline for model in models) < len(models)
    assert {model["group"] for model in models if "open_clip" in model} > set(baseline)


def test_timm_loads_a_model_that_has_learned_from_its_config_entry(written):
    entry = CONFIG["models"][RESNET.name]
    model = timm.create_model(entry["timm"], num_classes=len(entry["classes"]), **entry["args"])
    model.load_state_dict(safetensors.torch.load_file(written / entry["checkpoint"]))
    settings = {key: entry[key] for key in ("crop_pct", "interpolation", "mean", "std")}
    transform = timm.data.create_transform(entry["image_size"], **settings)
    images, labels = load_test_set(written, transform)
    assert torch.equal(images, load_test_set(written, learners.ResNetLearner().transform)[0])
    assert (model.eval()(images).argmax(1) == labels).float().mean() > WELL_ABOVE_CHANCE


def test_open_clip_loads_a_model_that_classifies_from_prompts(written, monkeypatch):
    monkeypatch.chdir(written)
    entry = CONFIG["models"][CLIP.name]
    model, transform = open_clip.create_model_from_pretrained(entry["open_clip"])
    tokenizer = open_clip.get_tokenizer(entry["open_clip"])
    images, labels = load_test_set(written, transform)
    assert torch.equal(images, load_test_set(written, learners.ClipLearner().transform)[0])
    # The names in reverse order: the answer must follow the words, not their positions.
    head = open_clip.build_zero_shot_classifier(
        model.eval(), tokenizer, CLASSES[::-1], entry["prompts"]
    )
    assert (
        (model.encode_image(images) @ head).argmax(1) == 9 - labels
    ).float().mean() > WELL_ABOVE_CHANCE


def test_every_font_has_the_ten_digits():
    for name in rendered_digits.FONTS:
        font = matplotlib.ft2font.FT2Font(str(rendered_digits.font_file(name)))
        glyphs = [font.get_glyph_name(font.get_char_index(ord(digit))) for digit in "0123456789"]
        assert glyphs == list(CLASSES), name


def test_rendered_digits_fill_a_folder_per_class(written):
    assert {folder.name for folder in (written / RENDERED).iterdir()} == set(CLASSES)
    for name in CLASSES:
        images = [np.asarray(Image.open(file)) for file in (written / RENDERED / name).iterdir()]
        assert len(images) == 105
        assert all(image.shape == (28, 28) and image.max() > 200 for image in images)


def test_an_interrupted_run_resumes_to_the_same_bytes(written, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(inputs, "RECIPES", (CLIP,))
        with monkeypatch.context() as inner:
            inner.setattr(training, "train", interrupt)
            with pytest.raises(KeyboardInterrupt):
                inputs.write_inputs(tmp_path, threads=1)
        assert not (tmp_path / CLIP.files[-1]).exists()
        patch.setattr(rendered_digits, "_render", interrupt)
        with pytest.raises(KeyboardInterrupt):
            inputs.write_inputs(tmp_path, threads=1)
        assert not (tmp_path / RENDERED).exists()
    inputs.write_inputs(tmp_path, threads=1)
    assert contents(tmp_path) == contents(written)


def test_existing_files_are_kept(written, tmp_path):
    make_placeholders(tmp_path, [RESNET, CLIP])
    missing = [HANDWRITTEN["mnist"], CLIP.files[0]]
    expected = contents(tmp_path) | {path: (written / path).read_bytes() for path in missing}
    for path in missing:
        (tmp_path / path).unlink()
    inputs.write_inputs(tmp_path, threads=1)
    assert contents(tmp_path) == expected


def test_nothing_heavy_is_imported_when_nothing_is_missing(tmp_path):
    make_placeholders(tmp_path, RECIPES)
    script = (
        "import pathlib, sys; from effrob.demo.inputs import write_inputs;"
        "write_inputs(pathlib.Path(), 1); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert {"torch", "numpy"}.isdisjoint(modules.split())


def test_a_missing_extra_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlxtend", None)
    with pytest.raises(EffrobError, match=r"mlxtend.*pip install '\.\[demo\]'"):
        inputs.write_inputs(tmp_path, threads=1)
    assert not list(tmp_path.iterdir())
