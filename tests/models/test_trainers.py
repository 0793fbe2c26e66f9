"""Each trainer's records, against the validation transform that its own code builds."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from timm.data import create_transform
from torchvision import transforms
from torchvision.transforms import InterpolationMode

from effrob.data.geometry import to_pixels
from effrob.models.cards import crop_share
from effrob.models.recorded import assumptions
from effrob.spec.errors import EffrobError
from support.models import COLOURS, TINY_TIMM, hub_repo, timm_network

pytestmark = pytest.mark.slow
OWN = {"timm": TINY_TIMM, "checkpoint": "own.pt", "classes": COLOURS}
CLIP = {"open_clip": "ViT-B-32", "checkpoint": "run/checkpoints/epoch_1.pt"}
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 120, 3), dtype=np.uint8))
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
STATE = timm_network().state_dict()


def steps(resize, crop=None, mode=InterpolationMode.BICUBIC, scale=IMAGENET):
    sizes = [transforms.Resize(resize, mode), transforms.CenterCrop(crop or resize)]
    return transforms.Compose([*sizes, transforms.ToTensor(), transforms.Normalize(*scale)])


def save(key="args", **options):
    torch.save({"model": STATE, key: Namespace(**options) if key == "args" else options}, "own.pt")


def network_input(inputs):
    pixels = torch.tensor(to_pixels(IMAGE, inputs.geometry)) / 255
    return ((pixels - torch.tensor(inputs.mean)) / torch.tensor(inputs.std)).permute(2, 0, 1)


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        (
            {"val_resize_size": 232, "val_crop_size": 224, "interpolation": "bilinear"},
            steps(232, 224, InterpolationMode.BILINEAR),
        ),
        ({"input_size": 64, "eval_crop_ratio": 0.9}, steps(71, 64)),
        ({"input_size": 64, "repeated_aug": True}, steps(73, 64)),
        ({"input_size": 448, "blr": 1e-3}, steps(448)),
        (
            {"input_size": 384, "crop_pct": None, "imagenet_default_mean_and_std": True, "blr": 1},
            steps((384, 384)),
        ),
        (
            {"input_size": 384, "rel_pos_bias": True, "imagenet_default_mean_and_std": False},
            steps(384, scale=(0.5, 0.5)),
        ),
        (
            {"key": "config", "DATA": {"IMG_SIZE": 64}, "TEST": {"CROP": False}},
            steps((64, 64)),
        ),
        (
            {"model": TINY_TIMM, "gp": None, "head_init_scale": None, "interpolation": ""}
            | {"input_size": [3, 32, 48], "mean": [0.1], "std": None},
            create_transform((3, 32, 48), crop_pct=0.95, mean=0.1, std=0.5),
        ),
    ],
    ids=["torchvision", "deit", "early deit", "mae", "convnext v2", "beit", "swin", "timm"],
)
def test_images_are_prepared_as_the_trainer_did(project, options, theirs):
    save(**options)
    model = project.model(OWN)
    assert torch.equal(network_input(project.load(model).preprocessing), theirs(IMAGE))
    (note,) = model.assumptions
    assert note.startswith("Taken from")


def test_every_crop_and_resize_has_its_share():
    pairs = [(side, resize) for side in range(1, 520, 3) for resize in range(side, side + 99)]
    assert all(int(side / crop_share(side, resize)) == resize for side, resize in pairs)


def test_a_record_gives_the_digest_of_the_entry_that_spells_it_out(project):
    save(val_resize_size=73, val_crop_size=64)
    entry = OWN | {"timm": "resnet18.tv_in1k"}
    assert project.model(entry).digest == project.model(entry | {"image_size": 64}).digest
    assert project.model(entry | {"image_size": 96}).geometry.size == (96, 96)
    save(val_resize_size=256, val_crop_size=224)
    unchanged = project.model(entry)
    assert (unchanged.spec.model_dump(), unchanged.assumptions) == (
        type(unchanged.spec)(**entry).model_dump(),
        (),
    )


@pytest.mark.parametrize(
    ("options", "args"),
    [
        ({"gp": "max"}, {"global_pool": "max"}),
        ({"model_kwargs": {"act_layer": "gelu", "drop_rate": 0.1}}, {"act_layer": "gelu"}),
        ({"blr": 1, "global_pool": True}, {"global_pool": "avg"}),
    ],
)
def test_the_network_is_built_as_the_trainer_did(project, options, args):
    save(**options)
    assert project.model(OWN).spec.args == args


def test_deit_evaluates_its_plain_weights(project):
    content = {"model": STATE, "model_ema": STATE, "args": Namespace(eval_crop_ratio=0.875)}
    torch.save(content, "own.pt")
    assert project.model(OWN).spec.ema is False
    assert project.model(OWN | {"ema": True}).spec.ema is True


def test_timms_file_of_arguments_serves_exported_weights(project):
    torch.save(STATE, "own.pt")
    Path("args.yaml").write_text(f"gp: null\nmodel: {TINY_TIMM}\ncrop_pct: 0.5\nimg_size: 32\n")
    assert project.model(OWN).geometry.resize == (64, 64)
    Path("args.yaml").write_text("img_size: 32\nfrom: another program\n")
    assert project.model(OWN).geometry.size == (160, 160)


@pytest.mark.parametrize(
    ("options", "change", "words"),
    [
        ({"gp": None, "model": "test_byobnet"}, {}, "Set `timm: test_byobnet`"),
        ({"input_size": 32, "eval_crop_ratio": 0.875}, {}, "Set `crop_pct`"),
        (
            {"img_size": 32},
            {"timm": "resnet18.a1_in1k", "classes": None, "wise_ft": {"alphas": [0.5]}},
            "image_size: 32",
        ),
    ],
)
def test_what_a_record_leaves_in_doubt_is_refused(project, options, change, words):
    save(**options)
    assert words in project.problem(OWN | change)


def test_a_job_refuses_a_record_that_planning_could_not_compare(project, hub):
    config = {"architecture": TINY_TIMM, "pretrained_cfg": {"input_size": [3, 32, 32]}}
    hub_repo(hub, "me/tiny", {"config.json": json.dumps(config).encode()})
    save(img_size=48)
    entry = OWN | {"timm": "hf-hub:me/tiny"}
    with pytest.raises(EffrobError, match=r"image_size: 48$"):
        project.load(entry)
    assert project.load(entry | {"image_size": 48}).preprocessing.geometry.size == (48, 48)


@pytest.mark.parametrize(
    ("trained", "entry", "expected"),
    [
        ("ViT-B-32 laion400m_e32 False", {"pretrained": "laion400m_e32"}, False),
        ("ViT-B-32 laion400m_e32 True", {"pretrained": "laion400m_e32"}, None),
        ("ViT-B-32 laion400m_e32 True", {}, True),
        ("ViT-B-32-quickgelu openai False", {}, True),
        ("ViT-B/32 /home/me/start.pt False", {"open_clip": "ViT-B-32-quickgelu"}, False),
        ("ViT-B-32 laion2b_e16 False", {}, None),
    ],
)
def test_open_clips_params_decide_the_activation(project, trained, entry, expected):
    Path("run/checkpoints").mkdir(parents=True)
    Path(CLIP["checkpoint"]).write_text("weights")
    keys = ("model", "pretrained", "force_quick_gelu")
    lines = (f"{key}: {value}\n" for key, value in zip(keys, trained.split(), strict=True))
    Path("run/params.txt").write_text("".join(lines))
    Path("best.pt").symlink_to(CLIP["checkpoint"])
    for checkpoint in (CLIP["checkpoint"], "best.pt"):
        model = project.model(CLIP | entry | {"checkpoint": checkpoint})
        assert model.spec.args.get("force_quick_gelu") is expected
        assert not any("assumed" in note for note in model.assumptions)


def test_each_assumption_is_named_until_the_entry_settles_it(project):
    Path("own.pt").write_text("weights")
    Path("net.py").write_text("")
    vit = OWN | {"timm": "vit_base_patch16_224"}
    given = {"image_size": 224, "crop_pct": 0.9, "interpolation": "bicubic"}
    factory = {"factory": "net:build", "classes": COLOURS, "image_size": 8, "mean": 0, "std": 1}
    clip = {"open_clip": "ViT-B-32", "pretrained": "openai", "checkpoint": "own.pt"}
    models = project.models(
        a=vit | given,
        b=vit | given,
        factory=factory,
        clip=clip,
        settled=vit | given | {"mean": 0.5, "std": 0.5},
        tagged=vit | {"timm": "vit_base_patch16_224.mae"},
        published={"open_clip": "ViT-B-32", "pretrained": "openai"},
        chosen=clip | {"args": {"force_quick_gelu": False}},
    )
    found = [line.split("assumed: ") for line in assumptions(models)]
    assert [(start.partition(":")[0], rest.partition(". Set")[0]) for start, rest in found] == [
        ("a, b", "mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]"),
        ("factory", 'crop_pct: 0.875, interpolation: "bicubic"'),
        ("clip", 'args: {"force_quick_gelu": true}'),
    ]
