import argparse
import gc
import re
import weakref
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from timm.data import ImageNetInfo
from timm.models import save_for_hf
from timm.utils import CheckpointSaver, ModelEmaV3

from effrob.inference.checkpoints import building
from effrob.inference.timm_adapter import AS_PUBLISHED
from effrob.spec.errors import EffrobError
from effrob.spec.files import file_digest
from support.models import (
    COLOURS,
    TINY_TIMM,
    classes_only,
    hub_repo,
    publish_timm,
    same_weights,
    timm_checkpoint,
    timm_network,
)

CPU = torch.device("cpu")
OWN = {"timm": TINY_TIMM, "checkpoint": "own.pt", "classes": COLOURS}


def prefixed(state, prefix):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": prefixed(state, "module."), "epoch": 3},
        lambda state: {"model": prefixed(state, "module._orig_mod."), "best": np.float64(0.5)},
        lambda state: {"model_state_dict": prefixed(state, "_orig_mod.module."), "model_ema": None},
    ],
)
def test_wrapped_checkpoints_load(project, wrap):
    expected = timm_network()
    torch.save(wrap(expected.state_dict()), "own.pt")
    classifier = project.load(OWN)
    images = torch.rand(2, 3, 32, 32)
    assert torch.equal(classifier.network(images), expected(images))
    assert not any(module.training for module in classifier.network.modules())
    assert classifier.weights.digest == file_digest(Path("own.pt"))


def test_timms_saver_with_averaged_weights(project):
    network, averaged = timm_network(), timm_network(seed=1)
    optimizer, args = torch.optim.SGD(network.parameters()), argparse.Namespace(model=TINY_TIMM)
    CheckpointSaver(network, optimizer, args, ModelEmaV3(averaged)).save_checkpoint(0, 1.0)
    entry = OWN | {"checkpoint": "model_best.pth.tar"}
    by_default = project.load(entry)
    assert same_weights(by_default.network, averaged.state_dict())
    assert by_default.weights.source.endswith("(EMA)")
    assert same_weights(project.load(entry | {"ema": False}).network, network.state_dict())
    with pytest.raises(EffrobError, match="no averaged weights"):
        project.load(timm_checkpoint(Path("plain.safetensors")) | {"ema": True})


def test_half_precision_weights_become_fp32(project):
    torch.save(timm_network().half().state_dict(), "own.pt")
    assert {weight.dtype for weight in project.load(OWN).network.parameters()} == {torch.float32}


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        ({"img_size": 48}, {"image_size": [48, 48]}),
        ({"input_size": [3, 32, 48]}, {"image_size": [32, 48]}),
        ({"mean": [0.1]}, {"mean": [0.1]}),
        ({"crop_pct": 0.5}, {"crop_pct": 0.5}),
        ({"interpolation": "nearest"}, {"interpolation": "nearest"}),
        ({"gp": "max"}, {"args": {"global_pool": "max"}}),
        (
            {"model_kwargs": {"act_layer": "gelu", "drop_rate": 0.1}},
            {"args": {"act_layer": "gelu"}},
        ),
        ({"model": "test_byobnet"}, None),
    ],
)
def test_the_trainers_settings_are_not_silently_ignored(project, args, remedy):
    stored = argparse.Namespace(**{"model": TINY_TIMM, "interpolation": "", "mean": None} | args)
    torch.save({"state_dict": timm_network().state_dict(), "args": stored}, "own.pt")
    with pytest.raises(EffrobError, match=f"{next(iter(remedy or ['timm']))}: "):
        project.load(OWN)
    if remedy:
        assert same_weights(project.load(OWN | remedy).network, timm_network().state_dict())


class Unpicklable:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda state: timm_network(outputs=5).state_dict(), r"fc.weight is \[5, "),
        (lambda state: {k: v for k, v in state.items() if "fc" not in k}, "lacks fc.weight"),
        (lambda state: state | {"extra": torch.ones(1)}, "no place for extra"),
        (lambda state: {"net": state, "epoch": 1}, "holds net, epoch, but no weights"),
        (lambda state: [1], "no state dict"),
        (lambda state: {"state_dict": state, "hook": Unpicklable()}, "never run"),
    ],
)
def test_checkpoints_that_would_not_load_fully_are_refused(project, content, words):
    torch.save(content(timm_network().state_dict()), "own.pt")
    with pytest.raises(EffrobError, match=words):
        project.load(OWN)
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["own.pt", "own.safetensors"])
def test_a_cut_checkpoint_is_refused(project, name):
    (torch.save if name == "own.pt" else save_file)(timm_network().state_dict(), name)
    Path(name).write_bytes(Path(name).read_bytes()[:-500])
    with pytest.raises(EffrobError, match="cannot be read as weights"):
        project.load(OWN | {"checkpoint": name})


def test_a_checkpoint_that_changed_since_planning_is_refused(project):
    model = project.model(timm_checkpoint(Path("own.safetensors")))
    timm_checkpoint(Path("own.safetensors"), seed=1)
    with pytest.raises(EffrobError, match="changed after this run was planned"):
        project.load(model)


def test_a_transformer_is_built_for_its_size_and_channels(project):
    expected = timm_network(architecture="test_vit", img_size=32, in_chans=1)
    torch.save(expected.state_dict(), "own.pt")
    entry = OWN | {"timm": "test_vit", "args": {"in_chans": 1}}
    classifier, images = project.load(entry | {"image_size": 32}), torch.rand(2, 1, 32, 32)
    assert torch.equal(classifier.network(images), expected(images))
    assert (classifier.preprocessing.geometry.channels, classifier.preprocessing.mean) == (
        1,
        (0.5,),
    )
    with pytest.raises(EffrobError, match="pos_embed"):
        project.load(entry)
    with pytest.raises(EffrobError, match=r"cannot be built.*depht"):
        project.load(entry | {"args": {"depht": 2}})


@pytest.mark.parametrize(
    ("name", "size"),
    [("test_vit.r160_in1k", 64), ("fbnetc_100.rmsp_in1k", None), ("crossvit_9_240.in1k", None)],
)
def test_published_weights_are_converted_as_timm_does(project, hub, name, size):
    entry = publish_timm(hub, name, timm_network(1000, architecture=name))
    classifier = project.load(entry | {"image_size": size})
    expected = timm.create_model(name, pretrained=True, img_size=size).eval()
    images = torch.rand(1, 3, *classifier.preprocessing.geometry.size)
    assert torch.equal(classifier.network(images), expected(images))


def test_published_weights_that_timm_would_load_in_part_are_refused(project, hub):
    network = timm_network(1000, architecture="dla46_c")
    del network.fc
    with pytest.raises(EffrobError, match=r"lacks fc\.bias, fc\.weight"):
        project.load(publish_timm(hub, "dla46_c.in1k", network))


def test_a_wide_head_is_mapped_by_wnid(project):
    entry = timm_checkpoint(Path("own.safetensors"), "imagenet-12k")
    head = project.load(entry).head(classes_only("imagenet-1k"), CPU)
    wide, narrow = (ImageNetInfo(name).label_names() for name in ("imagenet-12k", "imagenet-1k"))
    assert head.outputs_of_class == [[wide.index(w)] if w in wide else [] for w in narrow]
    assert 1 <= head.outputs_of_class.count([]) <= 7


def test_a_head_follows_names_and_refuses_other_classes(project):
    classifier = project.load(timm_checkpoint(Path("own.safetensors")))
    merged = classes_only({"cool": ["blue", "green"], "warm": ["red"]})
    assert classifier.head(merged, CPU).outputs_of_class == [[1, 2], [0]]
    with pytest.raises(EffrobError, match="no output for 10 of"):
        classifier.head(classes_only("cifar-10"), CPU)


def test_saved_folders_and_repositories_bring_their_labels(project, hub):
    expected = timm_network(architecture="test_vit", depth=1, img_size=32)
    save_for_hf(
        expected,
        "saved",
        {"label_names": COLOURS},
        data_config={"img_size": 32},
        safe_serialization=True,
    )
    hub_repo(hub, "me/tiny", {path.name: path.read_bytes() for path in Path("saved").iterdir()})
    for name in ("local-dir:saved", "hf-hub:me/tiny"):
        classifier = project.load({"timm": name})
        assert same_weights(classifier.network, expected.state_dict())
        assert classifier.preprocessing.geometry.size == (32, 32)
        assert classifier.head(classes_only(["blue", "red"]), CPU).outputs_of_class == [[2], [0]]
    save_for_hf(expected, "saved", safe_serialization=True)
    assert "unknown what the 3 outputs" in project.problem({"timm": "local-dir:saved"})


def test_wise_ft_interpolates_every_weight(project, hub):
    base, tuned = timm_network(1000), timm_network(1000, seed=1)
    tuned.train()(torch.rand(4, 3, 32, 32))
    torch.save(tuned.state_dict(), "own.pt")
    torch.save(base.state_dict(), "base.pt")
    published = publish_timm(hub, "test_resnet.r160_in1k", base) | {"checkpoint": "own.pt"}
    from_file = OWN | {"classes": "imagenet-1k"}
    for entry, start in ((published, None), (from_file, "base.pt")):
        models = project.models(w=entry | {"wise_ft": {"base": start, "alphas": [0, 0.25, 1]}})
        first, mixed, last = (project.load(model) for model in models)
        assert len({one.weights.digest for one in (first, mixed, last)}) == 3
        assert torch.equal(first.network.fc.weight, base.fc.weight)
        assert same_weights(last.network, tuned.state_dict())
        for key, value in mixed.network.state_dict().items():
            if value.is_floating_point():
                expected = 0.75 * base.state_dict()[key] + 0.25 * tuned.state_dict()[key]
                torch.testing.assert_close(value, expected)


def test_building_skips_only_the_random_fills_of_parameters():
    with building("a layer"):
        layer, noise = torch.nn.Linear(4, 4), torch.empty(4).normal_()
    assert not layer.weight.any()
    assert noise.all()


def test_we_know_each_network_that_timm_builds_otherwise_for_published_weights():
    sources = "".join(
        path.read_text() for path in Path(timm.models.__file__).parent.glob("[a-z]*.py")
    )
    functions = (
        text for text in sources.split("\ndef ") if re.search(r"if (not )?pretrained:", text)
    )
    assert {text.partition("(")[0] for text in functions} == set(AS_PUBLISHED)


def test_nothing_keeps_a_network_alive(project, hub):
    entry = publish_timm(hub, "test_resnet.r160_in1k", timm_network(1000))
    network = weakref.ref(project.load(entry).network)
    gc.collect()
    assert network() is None
