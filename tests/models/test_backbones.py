from pathlib import Path

import pytest
import torch

from effrob.inference.fetch import fetch
from effrob.inference.load import load_backbone
from effrob.models.pairing import prompt_digest
from support.models import (
    TINY_TIMM,
    classes_only,
    clip_network,
    publish_timm,
    save_clip,
    timm_network,
)

pytestmark = pytest.mark.slow
PROBE, SCRATCH = ({"train": {"sets": ["a"], "method": how}} for how in ("probe", "scratch"))


def load(project, entry, pretrained=True):
    model = project.model(entry)
    if model.download:
        fetch(model, project.record(model))
    return load_backbone(model, project.record(model), pretrained=pretrained)


def test_a_timm_backbone_gives_timms_features_from_any_head(project, hub):
    network, images = timm_network(1000), torch.rand(2, 3, 32, 32)
    expected = network.forward_head(network.forward_features(images), pre_logits=True)
    published = publish_timm(hub, "test_resnet.r160_in1k", network)
    network.reset_classifier(7)
    torch.save(network.state_dict(), "own.pt")
    for entry in (published, {"timm": TINY_TIMM, "checkpoint": "own.pt"}):
        backbone = load(project, entry | PROBE)
        assert torch.equal(backbone.network(images), expected)
        timm_network(5).load_state_dict(backbone.with_head(5).state_dict())


def test_a_clip_backbone_is_its_image_tower_and_has_no_prompts(project):
    network, images = clip_network(Path("clip")), torch.rand(2, 3, 16, 16)
    entry = save_clip(network, Path("clip")) | PROBE
    backbone = load(project, entry)
    assert torch.equal(backbone.network(images), network.encode_image(images))
    trainable = backbone.with_head(5)
    assert trainable(images).shape == (2, 5)
    random = load(project, entry, pretrained=False).with_head(5)
    assert random.state_dict().keys() == trainable.state_dict().keys()
    assert prompt_digest(project.model(entry), classes_only()) == ""


def test_a_start_from_scratch_is_the_librarys_own(project):
    assert project.model({"timm": TINY_TIMM} | SCRATCH).download is None
    torch.manual_seed(3)
    backbone = load(project, {"timm": TINY_TIMM} | SCRATCH, pretrained=False)
    assert backbone.weights is None
    assert torch.equal(backbone.network.conv1[0].weight, timm_network(1000, 3).conv1[0].weight)


def test_backbones_need_no_head_and_keep_the_digest_of_their_weights(project):
    entry = {"timm": "resnet18.a1_in1k"}
    assert project.model(entry | PROBE).digest == project.model(entry).digest
    assert len(project.models(d={"timm": "vit_small*.lvd142m"} | PROBE)) > 1
    assert "none is an image classifier" in project.problem({"timm": "vit_small*.lvd142m"})
    assert "give the classes" in project.problem(entry | PROBE | {"classes": ["a", "b"]})
    assert "finetune" in project.problem(entry | SCRATCH | {"checkpoint": "own.pt"})
