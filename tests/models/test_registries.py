"""Every registered model, against what its own library would do. Nothing is downloaded."""

from dataclasses import asdict

import numpy as np
import open_clip
import pytest
import timm
import torch
from open_clip.transform import PreprocessCfg, image_transform_v2, merge_preprocess_dict
from PIL import Image
from timm.data import ImageNetInfo, create_transform, infer_imagenet_subset, resolve_data_config

from effrob.data.class_spaces import resolve_classes
from effrob.data.geometry import to_pixels
from effrob.inference.open_clip_adapter import clip_config
from effrob.models.cards import preprocessing
from effrob.models.timm_library import timm_card
from support.models import resolve

pytestmark = pytest.mark.slow
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 53, 3), dtype=np.uint8))


def network_input(inputs):
    pixels = torch.tensor(to_pixels(IMAGE, inputs.geometry)) / 255
    return ((pixels - torch.tensor(inputs.mean)) / torch.tensor(inputs.std)).permute(2, 0, 1)


def test_every_open_clip_pair_gets_its_activation_and_preprocessing(project):
    pairs = {f"{name} {tag}": (name, tag) for name, tag in open_clip.list_pretrained()}
    entries = {key: {"open_clip": name, "pretrained": tag} for key, (name, tag) in pairs.items()}
    models, problems = resolve(entries, project.folder)
    assert len(problems) == sum("clap" in name.lower() for name, _ in pairs.values())
    assert all("audio model" in problem for problem in problems)
    switched_on, distinct = set(), {}
    for model in models:
        name, tag = pairs[model.name]
        own, published = open_clip.get_model_config(name), open_clip.get_pretrained_cfg(name, tag)
        config, card = clip_config(model.spec, None)
        assert config["quick_gelu"] == ("quick_gelu" in published or own.get("quick_gelu", False))
        if config["quick_gelu"] and not own.get("quick_gelu"):
            switched_on.add(model.name)
        inputs = preprocessing(card, model.spec)
        assert inputs.geometry == model.geometry
        theirs = merge_preprocess_dict(asdict(PreprocessCfg()), published)
        theirs["size"] = own["vision_cfg"].get("image_size", 224)
        distinct[inputs, repr(theirs)] = theirs
    for (inputs, _), theirs in distinct.items():
        expected = image_transform_v2(PreprocessCfg(**theirs), is_train=False)(IMAGE)
        assert torch.equal(network_input(inputs), expected)
    assert {
        "ViT-B-32 openai",
        "ViT-B-32 laion400m_e32",
        "RN50 yfcc15m",
        "RN50 cc12m",
    } <= switched_on
    assert "ViT-B-32 laion2b_s34b_b79k" not in switched_on


def test_a_tag_is_never_fetched_from_another_tags_repository(project):
    origins = {model.name: model.origin for model in project.models(c={"open_clip": "*"})}
    e31, e32 = (origins.pop(f"c:ViT-B-16-plus-240:laion400m_e{epoch}") for epoch in (31, 32))
    assert e31.repo.endswith("e31")
    assert "laion400m_e32" in (e32.repo or e32.url)
    assert all(origin.repo for origin in origins.values())


@pytest.mark.parametrize("resolution", ["train", "test"])
def test_every_timm_classifier_gets_its_preprocessing(project, resolution):
    distinct = {}
    for model in project.models(all={"timm": "*", "resolution": resolution}):
        config = vars(timm.get_pretrained_cfg(model.spec.timm))
        inputs = preprocessing(timm_card(config), model.spec)
        assert inputs.geometry == model.geometry
        assert model.label_space == infer_imagenet_subset(config)
        theirs = resolve_data_config(pretrained_cfg=config, use_test_size=resolution == "test")
        distinct[inputs, repr(theirs)] = theirs
    assert len(distinct) > 50
    for (inputs, _), theirs in distinct.items():
        assert torch.equal(network_input(inputs), create_transform(**theirs)(IMAGE))


def test_wide_heads_have_timms_order(project):
    for space in {model.label_space for model in project.models(all={"timm": "*"})}:
        assert [one.name for one in resolve_classes(space)] == ImageNetInfo(space).label_names()
