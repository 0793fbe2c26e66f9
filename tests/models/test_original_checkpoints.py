"""Checkpoints with the names that ConvNeXt's, Swin's and DeiT III's own code gives the weights."""

import re

import pytest
import torch

from effrob.inference.load import load_backbone
from effrob.spec.errors import EffrobError
from support.models import COLOURS, same_weights, timm_network

pytestmark = pytest.mark.slow
SIZES = {
    "convnext_tiny": {"depths": [1, 1, 1, 1], "dims": [8, 8, 8, 8]},
    "swin_tiny_patch4_window7_224": {"embed_dim": 4, "depths": [2, 1], "num_heads": [1, 1]}
    | {"window_size": 4, "img_size": 32},
    "deit3_small_patch16_224": {"embed_dim": 12, "depth": 1, "img_size": 32},
}
CONVNEXT, SWIN, DEIT = SIZES
RENAMED = {
    CONVNEXT: {
        r"^stem\.": "downsample_layers.0.",
        r"stages\.(\d)\.downsample": r"downsample_layers.\1",
        r"\.blocks": "",
        "conv_dw": "dwconv",
        r"mlp\.fc": "pwconv",
        r"head\.norm": "norm",
        r"head\.fc": "head",
    },
    SWIN: {r"layers\.1\.downsample": "layers.0.downsample", r"head\.fc": "head"},
    DEIT: {r"ls(\d)\.gamma": r"gamma_\1"},
}


def saved_as_originally(name, **extra):
    """The timm network, and an entry for its weights as the original code saves them."""
    network, state = timm_network(architecture=name, **SIZES[name]), {}
    for key, value in network.state_dict().items():
        for pattern, original in RENAMED[name].items():
            key = re.sub(pattern, original, key)
        state[key] = value
    if name == SWIN:
        state["layers.0.blocks.1.attn_mask"] = torch.zeros(4, 16, 16)
        state["layers.0.blocks.0.attn.relative_position_index"] = torch.zeros(16, 16).long()
    torch.save({"model": state | extra}, "own.pt")
    return network, {"timm": name, "checkpoint": "own.pt", "args": SIZES[name], "image_size": 32}


@pytest.mark.parametrize("name", SIZES)
def test_timm_converts_them_for_classifiers_and_backbones(project, name):
    network, entry = saved_as_originally(name)
    assert same_weights(project.load(entry | {"classes": COLOURS}).network, network.state_dict())
    with pytest.raises(EffrobError, match=r"head.*weight is \[3, \d+\] for \[2, \d+\]"):
        project.load(entry | {"classes": COLOURS[:2]})
    probe = project.model(entry | {"train": {"sets": ["a"], "method": "probe"}})
    network.reset_classifier(0)
    assert same_weights(load_backbone(probe, None, pretrained=True).network, network.state_dict())


@pytest.mark.parametrize(
    ("name", "extra", "words"),
    [
        (DEIT, {"pos_embed": torch.zeros(1, 9, 12)}, "would resize or drop"),
        (DEIT, {"pre_logits.fc.weight": torch.zeros(12, 12)}, "would resize or drop"),
        (SWIN, {"absolute_pos_embed": torch.zeros(1, 64, 4)}, "no place for absolute_pos_embed"),
    ],
)
def test_a_conversion_that_would_change_the_network_is_refused(project, name, extra, words):
    _, entry = saved_as_originally(name, **extra)
    with pytest.raises(EffrobError, match=words):
        project.load(entry | {"classes": COLOURS})


def test_one_output_for_two_classes_is_refused_with_the_way_to_go_on(project):
    torch.save(timm_network(1).state_dict(), "own.pt")
    with pytest.raises(EffrobError, match=r"one sigmoid output.*`factory`"):
        project.load({"timm": "test_resnet", "checkpoint": "own.pt", "classes": COLOURS[:2]})
