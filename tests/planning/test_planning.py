import numpy as np
import pytest

from effrob.planning.planner import make_plan
from effrob.spec import paths
from effrob.spec.config import Config
from effrob.spec.errors import EffrobError
from support.models import seed_catalogues

CLIP = {"open_clip": "ViT-B-32", "pretrained": "openai"}
MINE = {"timm": "resnet18", "checkpoint": "mine.pt", "classes": ["cat", "dog"], "image_size": 32}


@pytest.fixture
def fingerprints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seed_catalogues(paths.MODELS)
    np.savez("pets", images=np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3), labels=[0, 1])
    (tmp_path / "mine.pt").write_text("never loaded")

    def plan(testset=(), clip=()):
        config = Config(
            testsets={"pets": {"path": "pets.npz", "classes": ["cat", "dog"], **dict(testset)}},
            models={"clip": CLIP | dict(clip), "mine": MINE},
        )
        return {pair.model: pair.fingerprint for pair in make_plan(config).pairs}

    return plan


def test_released_fingerprints_stay_so_that_an_upgrade_reruns_nothing(fingerprints):
    assert fingerprints() == {"clip": "3c6edfbdebbf8cca08fa", "mine": "7106c445fa6682913b3c"}


@pytest.mark.parametrize("change", [{"prompts": ["a {}"]}, {"class_names": {"cat": "kitten"}}])
def test_prompts_and_words_change_only_the_zero_shot_pairs(fingerprints, change):
    before, on_the_set, on_the_model = (
        fingerprints(),
        fingerprints(change),
        fingerprints((), change),
    )
    assert before["mine"] == on_the_set["mine"] == on_the_model["mine"]
    assert before["clip"] != on_the_set["clip"] == on_the_model["clip"]


def test_a_mistyped_class_in_a_models_words_is_refused(fingerprints):
    with pytest.raises(EffrobError, match=r"models\.clip: .*'catt'\. Did you mean 'cat'"):
        fingerprints(clip={"class_names": {"catt": "kitten"}})
