import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from effrob.demo import inputs, rendered_digits
from effrob.demo.inputs import MNIST, OPTDIGITS, RENDERED, UNCROPPED_MNIST
from effrob.demo.rendered_digits import CLASSES
from effrob.planning.check import check_config
from effrob.planning.planner import make_plan
from effrob.spec import bundle, paths
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.files import write_text

RELEASED = """
testsets:
  mnist: {path: data/demo/mnist.npz}
  rendered-fonts: {path: data/demo/rendered-fonts}
models:
  resnet-m40: {checkpoint: data/demo/models/resnet-m40.safetensors}
"""


def with_config(folder, text=None, present=()):
    write_text(folder / paths.CONFIG, text or bundle.DEMO_CONFIG.read_text())
    for path in present:
        write_text(folder / path, "the user's own")
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.slow
def test_the_inputs_make_a_zoo_with_mixtures_and_a_held_out_method(tmp_path, monkeypatch):
    monkeypatch.chdir(with_config(tmp_path))
    inputs.write_inputs(tmp_path)
    plan = make_plan(load_config())
    sizes = {name: sum(testset.counts) for name, testset in plan.testsets.items()}
    assert sizes == {"mnist": 1000, "optdigits": 808, "rendered-fonts": 1050}
    groups = {model.group for model in plan.models.values()}
    assert groups == {"mnist", "optdigits", "mnist+optdigits", "augmented"}
    assert len({model.family for model in plan.models.values()}) == len(plan.to_train) > 60
    assert check_config(load_config(), Problems()).designs["digits"].warnings == []
    assert np.load(MNIST)["images"].shape == (2000, 20, 20)
    inputs.write_inputs(with_config(tmp_path, f"path: {UNCROPPED_MNIST}"))
    assert (np.load(UNCROPPED_MNIST)["images"][:, 4:24, 4:24] == np.load(MNIST)["images"]).all()
    assert np.load(OPTDIGITS)["images"].max() == 255
    for name in CLASSES:
        images = [np.asarray(Image.open(file)) for file in (RENDERED / name).iterdir()]
        assert all(image.shape == (28, 28) and image.max() > 200 for image in images)


def test_every_font_has_the_ten_digits():
    import matplotlib.ft2font

    for name in rendered_digits.FONTS:
        font = matplotlib.ft2font.FT2Font(str(rendered_digits.font_file(name)))
        glyphs = [font.get_glyph_name(font.get_char_index(ord(digit))) for digit in "0123456789"]
        assert glyphs == list(CLASSES), name


def test_an_interrupted_rendering_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = contents(with_config(tmp_path, present=[MNIST, OPTDIGITS]))
    monkeypatch.setattr(rendered_digits, "_render", interrupt)
    with pytest.raises(KeyboardInterrupt):
        inputs.write_inputs(tmp_path)
    assert contents(tmp_path) == before
    assert not (tmp_path / RENDERED).exists()


def test_existing_files_are_kept_and_nothing_heavy_is_imported(tmp_path):
    before = contents(with_config(tmp_path, present=[MNIST, OPTDIGITS, RENDERED / "one/a.png"]))
    script = (
        "import pathlib, sys; from effrob.demo.inputs import write_inputs;"
        "write_inputs(pathlib.Path()); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert {"torch", "numpy"}.isdisjoint(modules.split())
    assert contents(tmp_path) == before


def test_the_first_releases_folder_is_left_as_it_is(tmp_path):
    with pytest.raises(EffrobError, match="only an earlier effrob wrote"):
        inputs.write_inputs(with_config(tmp_path, RELEASED))
    files = ["data/demo/models/resnet-m40.safetensors", RENDERED / "one/a.png"]
    before = contents(with_config(tmp_path, RELEASED, files))
    inputs.write_inputs(tmp_path)
    assert contents(tmp_path) == before


def test_a_missing_extra_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlxtend", None)
    with pytest.raises(EffrobError, match=r"mlxtend.*pip install '\.\[demo\]'"):
        inputs.write_inputs(with_config(tmp_path))
    assert list(contents(tmp_path)) == [paths.CONFIG]
