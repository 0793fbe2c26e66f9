"""Tiny models of the library, and two real ones, against its own processors and loops."""

import json
import random
import string
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

from effrob.data.imagenet import lemmas, wnids
from effrob.inference.load import load_backbone
from effrob.models.head_labels import class_names
from effrob.models.pairing import prompt_digest
from effrob.spec.errors import EffrobError
from support.models import COLOURS, COMMIT, classes_only, hub_repo, network_inputs

pytestmark = pytest.mark.slow
hf = pytest.importorskip("transformers")
CPU = torch.device("cpu")
NOISE = np.random.default_rng(1).integers(0, 256, (50, 75, 3), dtype=np.uint8)
IMAGES = [Image.fromarray(NOISE), Image.fromarray(NOISE[:, :33])]
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
SMALL |= {"num_hidden_layers": 1}
VISION = SMALL | {"image_size": 32, "patch_size": 16}
PROBE = {"train": {"sets": ["a"], "method": "probe"}}
ENGLISH = [", ".join(lemmas()[wnid]) for wnid in wnids()]


def vit(labels=COLOURS, seed=0, kind=hf.ViTForImageClassification):
    torch.manual_seed(seed)
    return kind(kind.config_class(id2label=dict(enumerate(labels)), **VISION)).eval()


def save(network, processor=None, folder="saved", **options):
    network.save_pretrained(folder, **options)
    (processor or hf.ViTImageProcessorPil(size=32)).save_pretrained(folder)
    return {"transformers": folder}


def assert_as_the_library(loaded, network, processor=None):
    processor = processor or hf.ViTImageProcessorPil(size=32)
    expected = network(**processor(IMAGES, return_tensors="pt")).logits
    torch.testing.assert_close(
        loaded.network(network_inputs(loaded, IMAGES)), expected, atol=1e-5, rtol=1e-4
    )


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ViT", {"size": 32}),
        ("DeiT", {"size": 37, "crop_size": 32}),
        ("Bit", {"size": {"shortest_edge": 37}, "crop_size": 32}),
        ("ConvNext", {"size": 32, "crop_pct": 0.9}),
        ("Levit", {"size": 32, "crop_size": 32}),
        ("PoolFormer", {"size": 32, "crop_size": 32}),
        ("EfficientNet", {"size": 32}),
        ("MobileViT", {"size": 36, "crop_size": 32}),
    ],
)
def test_each_processor_is_reproduced(project, name, options):
    processor, network = getattr(hf, f"{name}ImageProcessorPil")(**options), vit()
    assert_as_the_library(project.load(save(network, processor)), network, processor)


def test_a_processor_that_is_missing_or_unlike_ours_must_be_spelled_out(project):
    entry = save(network := vit(), hf.ViTImageProcessorPil(size=32, do_rescale=False))
    with pytest.raises(EffrobError, match=r"cannot reproduce.*`image_size`.*`crop_mode`"):
        project.load(entry)
    Path("saved/preprocessor_config.json").unlink()
    with pytest.raises(EffrobError, match=r"no preprocessor_config.*`mean`"):
        project.load(entry)
    given = {"image_size": 32, "crop_pct": 1, "crop_mode": "squash", "interpolation": "bilinear"}
    assert_as_the_library(project.load(entry | given | {"mean": 0.5, "std": 0.5}), network)


def test_a_repository_is_pinned_and_may_be_in_parts(project, hub):
    def publish(seed, commit):
        save(network := vit(seed=seed), folder=commit, max_shard_size="30KB")
        hub_repo(hub, "lab/vit", {p.name: p.read_bytes() for p in Path(commit).iterdir()}, commit)
        return network

    first, entry = publish(0, COMMIT), {"transformers": "lab/vit"}
    assert Path(COMMIT, "model.safetensors.index.json").exists()
    project.load(entry)
    second = publish(1, "b" * 40)
    assert_as_the_library(pinned := project.load(entry), first)
    assert pinned.weights.revision == COMMIT
    assert pinned.head(classes_only(["blue", "red"]), CPU).outputs_of_class == [[2], [0]]
    assert_as_the_library(project.load(entry | {"revision": "b" * 40}), second)
    assert_as_the_library(project.load({"transformers": COMMIT}), first)


def test_a_trainers_folders_are_a_family_with_no_prompts(project):
    for step in (500, 1000):
        save(vit(seed=step), folder=f"runs/lr0.1/checkpoint-{step}")
    models = project.models(r={"transformers": "runs/*/checkpoint-*"})
    assert [(m.name, m.family, m.order) for m in models] == [
        (f"r:lr0.1:checkpoint-{step}", "r:lr0.1", step) for step in (1000, 500)
    ]
    assert models[0].digest != models[1].digest
    assert prompt_digest(models[0], classes_only()) == ""


def test_checkpoints_wise_ft_and_other_sizes(project):
    entry, tuned = save(base := vit()), vit(seed=1)
    torch.save({"state_dict": {f"net.{k}": v for k, v in tuned.state_dict().items()}}, "own.pt")
    own = entry | {"checkpoint": "own.pt"}
    assert "Set `classes`" in project.problem(own)
    assert_as_the_library(project.load(own | {"classes": COLOURS}), tuned)
    with pytest.raises(EffrobError, match="does not fit"):
        project.load(own | {"classes": COLOURS[:2]})
    start = base.state_dict()
    tuned.load_state_dict({k: (start[k] + v) / 2 for k, v in tuned.state_dict().items()})
    assert_as_the_library(project.load(own | {"wise_ft": {"alphas": [0.5]}}), tuned)
    images = torch.rand(2, 3, 48, 48)
    expected = base(images, interpolate_pos_encoding=True).logits
    torch.testing.assert_close(project.load(entry | {"image_size": 48}).network(images), expected)


def test_the_saved_class_of_two_is_built(project):
    network = vit(kind=hf.DeiTForImageClassificationWithTeacher)
    assert_as_the_library(project.load(save(network)), network)


def clip_tokenizer():
    letters = [letter + end for letter in "abcdefghijklmnopqrstuvwxyz." for end in ("", "</w>")]
    words = [*letters, "<|startoftext|>", "<|endoftext|>"]
    return hf.CLIPTokenizer(vocab={word: i for i, word in enumerate(words)}, merges=[])


def siglip_tokenizer():
    from sentencepiece import SentencePieceTrainer

    texts = iter(["a photo of", *COLOURS])
    SentencePieceTrainer.train(sentence_iterator=texts, model_prefix="words", model_type="char")
    return hf.SiglipTokenizer("words.model", model_input_names=["input_ids"])


def gemma_tokenizer():
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_letters]
    vocab = {token: i for i, token in enumerate(tokens)}
    return hf.GemmaTokenizer(vocab=vocab, merges=[], model_input_names=["input_ids"])


@pytest.mark.parametrize(
    ("kind", "words"),
    [("CLIP", clip_tokenizer), ("Siglip", siglip_tokenizer), ("Siglip", gemma_tokenizer)],
)
def test_zero_shot_scores_are_the_librarys(project, kind, words):
    tokenizer = words()
    text = SMALL | {"vocab_size": len(tokenizer), "max_position_embeddings": 24}
    text |= {f"{k}_token_id": getattr(tokenizer, f"{k}_token_id") for k in ("pad", "bos", "eos")}
    config = getattr(hf, f"{kind}Config")(text_config=text, vision_config=VISION)
    clip = getattr(hf, f"{kind}Model")(config).eval()
    size = {"shortest_edge": 32} if kind == "CLIP" else {"height": 32, "width": 32}
    images = getattr(hf, f"{kind}ImageProcessorPil")(size=size, crop_size=32)
    entry, testset = save(clip, images), classes_only(["Red", "sea_oak", "blue"])
    with pytest.raises(EffrobError, match="lacks the tokenizer"):
        project.load(entry)
    Path("saved/preprocessor_config.json").unlink()
    save(clip, processor := getattr(hf, f"{kind}Processor")(images, tokenizer))
    total = 0
    for template in testset.prompts:
        texts = [template.format(name) for name in ("red", "sea oak", "blue")]
        inputs = processor(IMAGES, texts, padding="max_length", max_length=24, return_tensors="pt")
        theirs, pixels = clip(**inputs), inputs.pixel_values
        total = total + theirs.text_embeds
    loaded = project.load(entry)
    ours = (
        normalize(loaded.network(network_inputs(loaded, IMAGES)))
        @ loaded.head(testset, CPU).text_features
    )
    torch.testing.assert_close(ours, theirs.image_embeds @ normalize(total).T)
    assert prompt_digest(project.model(entry), testset)
    assert "`class_names`" in project.problem(entry | {"classes": COLOURS})
    features = load_backbone(project.model(entry | PROBE), None, pretrained=True).network(pixels)
    torch.testing.assert_close(normalize(features), theirs.image_embeds)


def test_a_backbone_gives_what_the_librarys_head_gets(project):
    network, images = vit(), torch.rand(2, 3, 32, 32)
    expected = network.vit(images).last_hidden_state[:, 0]
    for saved in (network, network.vit):
        backbone = load_backbone(project.model(save(saved) | PROBE), None, pretrained=True)
        torch.testing.assert_close(backbone.network(images), expected)
        assert backbone.with_head(5)(images).shape == (2, 5)
    assert "no classifier head" in project.problem({"transformers": "saved"})
    scratch = {"transformers": "saved", "train": {"sets": ["a"], "method": "scratch"}}
    assert load_backbone(project.model(scratch), None, pretrained=False).network(images).shape == (
        2,
        16,
    )


STAGES = {"depths": [1, 1], "num_encoder_blocks": 2, "hidden_sizes": [8, 16], "mlp_ratios": [1, 1]}
STAGES |= {"patch_sizes": [4, 2], "strides": [4, 2]}
ATTENDING = STAGES | {"num_attention_heads": [1, 1]}
PVT = ATTENDING | {"sequence_reduction_ratios": [2, 1], "image_size": 32}
LEVIT = {"hidden_sizes": [16] * 3, "depths": [1] * 3, "num_attention_heads": [1] * 3}
LEVIT |= {"image_size": 64}


def tiny(kind, **settings):
    torch.manual_seed(0)
    network = getattr(hf, kind)
    return network(network.config_class(**settings)).eval()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("PvtForImageClassification", PVT),
        ("SegformerForImageClassification", ATTENDING | {"sr_ratios": [2, 1]}),
        ("PoolFormerForImageClassification", STAGES | {"padding": [0, 0]}),
        ("SiglipForImageClassification", {"vision_config": VISION}),
        ("LevitForImageClassification", LEVIT),
    ],
)
def test_features_are_the_heads_input_and_never_its_output(project, kind, settings):
    network, side, given = tiny(kind, **settings), settings.get("image_size", 32), []
    network.classifier.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0]))
    network(images := torch.rand(2, 3, side, side))
    model = project.model(save(network, hf.ViTImageProcessorPil(size=side)) | PROBE)
    backbone = load_backbone(model, None, pretrained=True)
    torch.testing.assert_close(backbone.network(images), given[0])
    fresh = load_backbone(model, None, pretrained=False)
    fresh.with_head(3).load_state_dict(backbone.with_head(3).state_dict())


def test_a_backbone_may_lack_the_classifiers_last_norm_but_nothing_else(project):
    images = torch.rand(2, 3, 32, 32)
    for network in (
        tiny("BeitForMaskedImageModeling", **VISION, use_mask_token=True, vocab_size=4),
        tiny("PoolFormerModel", **STAGES, padding=[0, 0]),
    ):
        model = project.model(save(network) | PROBE)
        theirs = hf.AutoModelForImageClassification.from_pretrained("saved", num_labels=0)
        ours = load_backbone(model, None, pretrained=True).network
        torch.testing.assert_close(ours(images), theirs(images).logits)
    edit("saved/config.json", depths=[1, 2])
    with pytest.raises(EffrobError, match="only in part"):
        load_backbone(project.model({"transformers": "saved"} | PROBE), None, pretrained=True)


def test_what_the_library_cannot_run_is_refused_with_the_cause(project):
    mae = project.model(save(tiny("ViTMAEModel", **VISION)) | PROBE)
    with pytest.raises(EffrobError, match=r"no single feature vector.*timm"):
        load_backbone(mae, None, pretrained=True)
    for kind, settings in (("Pvt", PVT), ("Levit", LEVIT)):
        network = tiny(f"{kind}ForImageClassification", **settings, num_labels=3)
        entry = save(network, hf.ViTImageProcessorPil(size=settings["image_size"]))
        with pytest.raises(EffrobError, match=r"96×96 px.*remove `image_size`"):
            project.load(entry | {"classes": COLOURS, "image_size": 96})


def test_dinov3s_processor_is_followed_within_rounding(project):
    processor = hf.DINOv3ViTImageProcessor(size={"height": 32, "width": 32})
    entry = save(network := tiny("DINOv3ViTModel", **VISION), processor) | PROBE
    backbone = load_backbone(project.model(entry), None, pretrained=True)
    theirs = processor(IMAGES, return_tensors="pt").pixel_values
    torch.testing.assert_close(
        network_inputs(backbone, IMAGES), theirs, atol=1.5 / 255 / 0.224, rtol=0
    )
    torch.testing.assert_close(backbone.network(theirs), network(theirs).pooler_output)
    cropped = {"image_size": 32, "crop_pct": 1, "interpolation": "bilinear", "mean": 0, "std": 1}
    with pytest.raises(EffrobError, match="crop_mode: squash"):
        load_backbone(project.model(entry | cropped), None, pretrained=True)


def test_an_adapter_is_never_passed_over(project, hub):
    entry = save(vit())
    Path("saved/adapter_config.json").write_text("{}")
    files = {path.name: path.read_bytes() for path in Path("saved").iterdir()}
    hub_repo(hub, "lab/both", files)
    hub_repo(hub, "lab/alone", {"adapter_config.json": b"{}"})
    for repo in ("lab/both", "lab/alone"):
        with pytest.raises(EffrobError, match="merge_and_unload"):
            project.load({"transformers": repo})
    assert "merge_and_unload" in project.problem(entry)
    Path("saved/config.json").unlink()
    assert "merge_and_unload" in project.problem(entry)


def test_the_weights_that_a_config_names_are_loaded(project):
    save(named := vit(seed=1), folder="other")
    entry = save(vit())
    Path("other/model.safetensors").rename("saved/tuned.safetensors")
    edit("saved/config.json", transformers_weights="tuned.safetensors")
    assert_as_the_library(project.load(entry), named)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"num_hidden_layers": 2}, "only in part: it lacks"),
        ({"qkv_bias": False}, "no place for"),
        ({"id2label": {i: f"LABEL_{i}" for i in range(3)}}, "not know what the 3 outputs"),
        ({"model_type": "mine"}, "never run"),
    ],
)
def test_a_folder_that_would_give_a_wrong_number_is_refused(project, config, words):
    entry = save(vit())
    edit("saved/config.json", **config)
    with pytest.raises(EffrobError, match=words):
        project.load(entry)


def test_code_that_comes_with_a_model_is_not_run(project):
    entry = save(network := vit())
    Path("saved/own.py").write_text("open('ran', 'w')")
    names = ("AutoConfig", "AutoModelForImageClassification", "AutoImageProcessor")
    for file in ("config", "preprocessor_config"):
        edit(f"saved/{file}.json", auto_map=dict.fromkeys(names, "own.Thing"))
    edit("saved/config.json", attn_implementation="lab/kernel")
    assert_as_the_library(project.load(entry), network)
    assert not Path("ran").exists()


def test_what_planning_can_refuse(project, monkeypatch):
    entry = save(vit())
    assert "Remove `prompts`" in project.problem(entry | {"prompts": ["{}"]})
    assert "Did you mean 'saved'" in project.problem({"transformers": "./savde"})
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "effrob[transformers]" in project.problem(entry)


def test_imagenets_labels_are_recognised_and_no_others():
    short = [lemmas()[wnid][0].replace(" ", "_") for wnid in wnids()]
    renamed = [{134: "crane bird", 517: "crane2"}.get(i, name) for i, name in enumerate(ENGLISH)]
    for labels in (ENGLISH, short, renamed, wnids()):
        assert class_names(labels) == wnids()
    assert class_names(["background", *ENGLISH]) == ("background", *wnids())
    swapped = [short[1], short[0], *short[2:]]
    assert class_names(swapped) == tuple(swapped)
    chosen = random.Random(0).sample(range(100), 30)
    assert class_names([ENGLISH[i] for i in chosen]) == tuple(wnids()[i] for i in chosen)
    assert class_names(["hen", "stingray"]) == ("hen", "stingray")


def test_resnet_50_from_the_real_hub_agrees_with_the_librarys_loop(project, shared_data):
    name = "microsoft/resnet-50"
    images = [Image.open(path) for path in sorted(shared_data.glob("photos/n*/*"))[::250]]
    loaded = project.load({"transformers": name})
    assert [one.name for one in loaded.outputs] == list(wnids())
    folder = json.loads(project.record(project.model({"transformers": name})).read_text())["folder"]
    processor = hf.AutoImageProcessor.from_pretrained(folder)
    network = hf.AutoModelForImageClassification.from_pretrained(folder)
    with torch.no_grad():
        theirs = network(**processor(images, return_tensors="pt")).logits
        ours = loaded.network(network_inputs(loaded, images))
    assert torch.equal(ours.argmax(1), theirs.argmax(1))
    torch.testing.assert_close(ours, theirs, atol=0.5, rtol=0)
