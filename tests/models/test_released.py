"""Digests and download keys as released. A change here would recompute users' shards."""

import json
from pathlib import Path

import pytest

from effrob.models.pairing import prompt_digest
from support.models import COLOURS, classes_only, clip_config

pytestmark = pytest.mark.slow
RELEASED = Path(__file__).with_name("fixtures") / "digests-v1.json"
RN18 = {"timm": "resnet18.a1_in1k"}
B32 = {"open_clip": "ViT-B-32", "pretrained": "openai"}
OWN = {"timm": "resnet18", "checkpoint": "own.pt", "classes": COLOURS}
FACTORY = {"factory": "net.py:build", "classes": COLOURS, "image_size": 8, "mean": 0, "std": 1}
ENTRIES = {
    "timm": RN18,
    "test size": RN18 | {"resolution": "test", "revision": "v2"},
    "pixels": RN18 | {"image_size": [32, 48], "crop_pct": 1, "crop_mode": "border", "std": 0.5},
    "pattern": {"timm": "resnet[13]?.tv_in1k"},
    "timm hub": {"timm": "hf-hub:timm/resnet18.a1_in1k"},
    "timm folder": {"timm": "local-dir:timm"},
    "own": OWN | {"image_size": 32},
    "own args": OWN | {"ema": False, "args": {"bn_eps": 0.001}, "mean": [0.1, 0.2, 0.3]},
    "own tag": OWN | RN18,
    "own hub": OWN | {"timm": "hf-hub:a/b"},
    "glob": OWN | {"checkpoint": "*.pt"},
    "wise": RN18 | {"checkpoint": "own.pt", "wise_ft": {"alphas": [0, 0.5]}},
    "wise base": OWN | {"wise_ft": {"alphas": [1], "base": "base.pt"}},
    "clip": B32,
    "clip words": B32 | {"prompts": ["{}!"], "class_names": {"red": "pink"}, "precision": "bf16"},
    "clip pattern": {"open_clip": "RN101*", "pretrained": "y*"},
    "clip own": {"open_clip": "ViT-B-32", "checkpoint": "own.pt"},
    "clip tuned": B32 | {"checkpoint": "own.pt"},
    "clip quick": B32 | {"args": {"force_quick_gelu": True}},
    "clip plain": B32 | {"pretrained": "laion2b_e16", "args": {"force_quick_gelu": False}},
    "siglip": {"open_clip": "ViT-B-16-SigLIP", "pretrained": "webli"},
    "siglip own": {"open_clip": "ViT-B-16-SigLIP", "pretrained": "webli", "checkpoint": "own.pt"},
    "clip hub": {"open_clip": "hf-hub:lab/clip"},
    "clip folder": {"open_clip": "local-dir:clip"},
    "factory": FACTORY,
    "factory module": FACTORY | {"factory": "net:build", "args": {"depth": 2}},
    "factory own": FACTORY | {"checkpoint": "own.pt"},
    "sheet": {"sheet": "models.csv", "classes": COLOURS},
}
FILES = {
    "own.pt": "weights",
    "base.pt": "others",
    "net.py": "import torch\ndef build(depth=1): return torch.nn.Flatten()\n",
    "timm/config.json": json.dumps({"architecture": "resnet18", "num_classes": 21841}),
    "timm/model.safetensors": "weights",
    "clip/open_clip_config.json": json.dumps({"model_cfg": clip_config(hf_model_name="a/b")}),
    "clip/open_clip_model.safetensors": "weights",
    "models.csv": "name,timm,checkpoint,args\nrow,resnet18,own.pt,{drop_rate: 0.1}\n",
}


@pytest.fixture
def identities(project):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return {
        model.name: [model.digest[:16], prompt_digest(model, classes_only())[:16], model.download]
        for name, entry in ENTRIES.items()
        for model in project.models(**{name: entry})
    }


def test_released_digests_stay(identities):
    assert identities == json.loads(RELEASED.read_text())
