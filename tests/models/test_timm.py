import gc
import re
import weakref
from pathlib import Path

import pytest
import timm
import torch
from timm.data import ImageNetInfo
from timm.models import save_for_hf

from effrob.inference.checkpoints import building
from effrob.inference.timm_adapter import AS_PUBLISHED
from effrob.spec.errors import EffrobError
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

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
OWN = {"timm": TINY_TIMM, "checkpoint": "own.pt", "classes": COLOURS}


def test_half_precision_weights_become_fp32(project):
    torch.save(timm_network().half().state_dict(), "own.pt")
    assert {weight.dtype for weight in project.load(OWN).network.parameters()} == {torch.float32}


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
    assert "not know what the 3 outputs" in project.problem({"timm": "local-dir:saved"})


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
