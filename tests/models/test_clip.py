import base64
import json
from pathlib import Path

import open_clip
import pytest
import torch
from open_clip import factory, pretrained
from open_clip.transformer import QuickGELU
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy, normalize

from effrob.inference.write_catalogue import write_catalogue
from effrob.spec.errors import EffrobError
from support.models import (
    COLOURS,
    COMMIT,
    catalogue_path,
    classes_only,
    clip_config,
    clip_folder,
    clip_network,
    hub_repo,
    save_clip,
    seed_catalogues,
)

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
WEIGHTS = "open_clip_model.safetensors"
SIGLIP = {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}
BERT = {
    "model_type": "bert",
    "vocab_size": 16,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
TOKENIZER = {
    "vocab.txt": "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *COLOURS]).encode(),
    "tokenizer_config.json": b'{"tokenizer_class": "BertTokenizer"}',
    "config.json": json.dumps(BERT).encode(),
}


def our_scores(classifier, testset, images):
    head = classifier.head(testset, CPU)
    outputs = normalize(classifier.network(images), dim=-1) @ head.text_features
    return torch.stack([outputs[:, own].amax(1) for own in head.outputs_of_class], 1)


def their_scores(network, tokenizer, testset, images):
    names = [one.name for one in testset.classes]
    weights = open_clip.build_zero_shot_classifier(
        network.eval(), tokenizer, names, testset.prompts
    )
    return network.encode_image(images, normalize=True) @ weights


def assert_as_open_clip(classifier, network, tokenizer):
    testset, images = classes_only(), torch.randn(4, 3, *classifier.preprocessing.geometry.size)
    expected = their_scores(network, tokenizer, testset, images)
    torch.testing.assert_close(our_scores(classifier, testset, images), expected)


@pytest.fixture(scope="module")
def tokenizer():
    return open_clip.SimpleTokenizer(context_length=24)


@pytest.fixture
def registered(project, monkeypatch):
    """`Tiny`, whose tag `quick` needs QuickGELU and its own preprocessing, as OpenAI's do."""
    tag = {"hf_hub": "lab/tiny/", "quick_gelu": True, "mean": (0.5,) * 3, "resize_mode": "squash"}
    seed_catalogues(project.folder / "models")
    monkeypatch.setitem(factory._MODEL_CONFIGS, "Tiny", clip_config())
    monkeypatch.setitem(factory._MODEL_CONFIGS, "Untagged", clip_config())
    monkeypatch.setitem(pretrained._PRETRAINED, "Tiny", {"quick": tag})
    write_catalogue("open_clip", catalogue_path(project.folder / "models", "open_clip"))


def test_a_trained_model_predicts_as_open_clips_own_classifier(project, tokenizer):
    network = clip_network(Path("clip")).train()
    labels = torch.arange(60) % 3
    images = torch.eye(3)[labels, :, None, None] + torch.randn(60, 3, 16, 16)
    texts = tokenizer([f"a photo of a {name}." for name in COLOURS])
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(30):
        optimizer.zero_grad()
        cross_entropy(network.get_logits(images, texts)[0], labels).backward()
        optimizer.step()
    classifier = project.load(save_clip(network, Path("clip")))
    testset = classes_only(prompts=tuple(t("{}") for t in open_clip.OPENAI_IMAGENET_TEMPLATES))
    images = torch.eye(3)[labels, :, None, None] + torch.randn(60, 3, 16, 16)
    ours = our_scores(classifier, testset, images)
    theirs = their_scores(network, tokenizer, testset, images)
    torch.testing.assert_close(ours, theirs)
    assert torch.equal(ours.argmax(1), theirs.argmax(1))
    assert (ours.argmax(1) == labels).float().mean() > 0.6
    assert not any(module.training for module in classifier.network.modules())


RESNET = {"image_size": 32, "layers": [1, 1, 1, 1], "width": 4, "head_width": 8}
TIMM_VIT = {"image_size": 160, "timm_model_name": "test_vit", "timm_pool": "avg"}
DECODER = {"context_length": 24, "width": 16, "heads": 2, "layers": 1}
WITH_TOKENS = clip_config()["vision_cfg"] | {"output_tokens": True}


@pytest.mark.parametrize(
    "config",
    [
        clip_config() | {"vision_cfg": RESNET, "quick_gelu": True},
        clip_config() | {"vision_cfg": TIMM_VIT, "custom_text": True},
        clip_config(**SIGLIP) | {"custom_text": True, "init_logit_bias": -10},
        clip_config(embed_cls=True, output_tokens=True)
        | {"vision_cfg": WITH_TOKENS, "multimodal_cfg": DECODER, "custom_text": True},
        {"embed_dim": 16, "vision_cfg": WITH_TOKENS, "multimodal_cfg": DECODER},
    ],
    ids=["resnet", "timm", "siglip", "coca", "mammut"],
)
def test_each_kind_of_model_scores_as_in_open_clip(project, tokenizer, config):
    network = clip_network(Path("clip"), config)
    assert_as_open_clip(project.load(save_clip(network, Path("clip"))), network, tokenizer)


@pytest.mark.parametrize("change", [{}, {"vision_cfg": TIMM_VIT}])
def test_another_image_size_resizes_position_embeddings(project, tokenizer, change):
    entry = clip_folder(Path("clip"), clip_config() | change)
    expected = open_clip.create_model(entry["open_clip"])
    if change:
        expected.visual.set_input_size(32)
    else:
        expected = open_clip.create_model(entry["open_clip"], force_image_size=32)
    assert_as_open_clip(project.load(entry | {"image_size": 32}), expected, tokenizer)


def test_a_tag_brings_quick_gelu_and_preprocessing(project, hub, registered, tokenizer):
    network = clip_network(Path("clip"), clip_config() | {"quick_gelu": True})
    save_clip(network, Path("clip"))
    hub_repo(hub, "lab/tiny", {WEIGHTS: Path("clip", WEIGHTS).read_bytes()})
    entry = {"open_clip": "Tiny", "pretrained": "quick"}
    from_hub, by_path = project.load(entry), project.load(entry | {"checkpoint": f"clip/{WEIGHTS}"})
    for classifier in (from_hub, by_path):
        assert any(isinstance(module, QuickGELU) for module in classifier.network.modules())
        assert classifier.preprocessing.mean == (0.5, 0.5, 0.5)
        assert classifier.preprocessing.geometry.mode == "squash"
        assert_as_open_clip(classifier, network, tokenizer)
    assert from_hub.weights.revision == COMMIT


def test_wise_ft_starts_from_the_published_weights(project, tokenizer):
    entry, tuned = clip_folder(Path("clip")), clip_network(Path("other"), seed=1)
    torch.save(tuned.state_dict(), "tuned.pt")
    classifier = project.load(entry | {"checkpoint": "tuned.pt", "wise_ft": {"alphas": [0.3]}})
    base = load_file(Path("clip", WEIGHTS))
    tuned.load_state_dict({k: 0.7 * base[k] + 0.3 * v for k, v in tuned.state_dict().items()})
    assert_as_open_clip(classifier, tuned, tokenizer)


def test_checkpoints_from_open_clips_trainer(project, registered, tokenizer):
    config = clip_config() | {"quick_gelu": True, "init_logit_bias": -10}
    network, averaged = (clip_network(Path("clip"), config, seed) for seed in (0, 1))
    Path("run/checkpoints").mkdir(parents=True)
    state = {f"module.{key}": value for key, value in network.state_dict().items()}
    content = {"epoch": 1, "state_dict": state, "state_dict_ema": averaged.state_dict()}
    torch.save(content, "run/checkpoints/epoch_1.pt")
    Path("run/params.txt").write_text(
        "force_image_size: [16]\nforce_quick_gelu: True\nimage_mean: [0.5]\nimage_std: None\n"
    )
    entry = {"open_clip": "Untagged", "checkpoint": "run/checkpoints/epoch_1.pt"}
    assert project.load(entry).preprocessing.mean == (0.5, 0.5, 0.5)
    assert_as_open_clip(project.load(entry), averaged, tokenizer)
    assert_as_open_clip(project.load(entry | {"ema": False}), network, tokenizer)


def test_a_fine_tuned_tag_has_the_activation_of_its_training(project, registered, tokenizer):
    network = clip_network(Path("clip"))
    Path("run/checkpoints").mkdir(parents=True)
    state = {f"clip.{key}": value for key, value in network.state_dict().items()}
    torch.save({"state_dict": state}, "run/checkpoints/epoch_1.pt")
    Path("run/params.txt").write_text("force_quick_gelu: False\nmodel: Tiny\npretrained: quick\n")
    entry = {"open_clip": "Tiny", "pretrained": "quick", "checkpoint": "run/checkpoints/epoch_1.pt"}
    classifier = project.load(entry)
    assert classifier.preprocessing.geometry.mode == "squash"
    assert_as_open_clip(classifier, network, tokenizer)


def test_checkpoints_of_another_size_or_of_one_tower_are_refused(project, tokenizer):
    entry, config = clip_folder(Path("clip")) | {"checkpoint": "own.pt"}, clip_config()
    config["vision_cfg"]["image_size"] = 32
    network = clip_network(Path("large"), config)
    torch.save(network.state_dict(), "own.pt")
    with pytest.raises(EffrobError, match=r"positional_embedding.*`image_size`"):
        project.load(entry)
    assert_as_open_clip(project.load(entry | {"image_size": 32}), network, tokenizer)
    torch.save({k: v for k, v in network.state_dict().items() if "visual" in k}, "own.pt")
    with pytest.raises(EffrobError, match="only in part"):
        project.load(entry | {"image_size": 32})


@pytest.mark.parametrize(
    "tower", [SIGLIP, {"hf_model_name": "lab/words", "hf_proj_type": "linear"}]
)
def test_a_repository_with_a_separate_tokenizer(project, hub, tower):
    hub_repo(hub, "lab/words", TOKENIZER)
    config = clip_config(hf_tokenizer_name="lab/words", vocab_size=16, **tower)
    network = clip_network(
        Path("clip"), config | {"custom_text": True}, preprocess={"std": [1] * 3}
    )
    local = save_clip(network, Path("clip"))
    hub_repo(hub, "lab/clip", {path.name: path.read_bytes() for path in Path("clip").iterdir()})
    tokenizer = open_clip.get_tokenizer("hf-hub:lab/clip")
    assert len({tuple(row.tolist()) for row in tokenizer(COLOURS)}) == 3
    classifier = project.load({"open_clip": "hf-hub:lab/clip"})
    assert_as_open_clip(classifier, network, tokenizer)
    assert classifier.preprocessing.std == (1, 1, 1)
    assert "lacks the tokenizer" in project.problem(local)
    tokenizer.save_pretrained("clip")
    assert_as_open_clip(project.load(local), network, tokenizer)


def test_a_modern_tower_with_its_own_tiktoken_files(project):
    pytest.importorskip("tiktoken")
    files = {"tiktoken_bpe_path": "words/bpe", "tiktoken_config_path": "words/config.json"}
    text = {"text_arch": "modern", "tokenizer_type": "tiktoken", "pool_type": "eos"}
    config = clip_config(**text, **files, vocab_size=259, eos_id=256, pad_id=257)
    network = clip_network(Path("clip"), config)
    Path("clip/words").mkdir()
    ranks = (b"%s %d" % (base64.b64encode(bytes([rank])), rank) for rank in range(256))
    Path("clip/words/bpe").write_bytes(b"\n".join(ranks))
    Path("clip/words/config.json").write_text('{"pat_str": "."}')
    entry = save_clip(network, Path("clip"))
    assert_as_open_clip(project.load(entry), network, open_clip.get_tokenizer(entry["open_clip"]))
    downloading = {"open_clip": "moderntext-naflex_ViT-B-16", "checkpoint": f"clip/{WEIGHTS}"}
    assert "downloads its tokenizer" in project.problem(downloading)


def test_a_repository_whose_weights_cannot_be_fetched_is_refused(project, hub):
    config = json.dumps({"model_cfg": clip_config()}).encode()
    hub_repo(hub, "lab/clip", {"open_clip_config.json": config})
    with pytest.raises(EffrobError, match="Could not fetch hf-hub:lab/clip"):
        project.load({"open_clip": "hf-hub:lab/clip"})


def test_the_models_prompts_and_words_win_and_equal_words_tie(project, tokenizer):
    network = clip_network(Path("clip"))
    words = {"red": "missile", "blue": "missile"}
    entry = save_clip(network, Path("clip")) | {"prompts": ["{c} {c}"], "class_names": words}
    classifier, images = project.load(entry), torch.randn(4, 3, 16, 16)
    assert classifier.head(classes_only(), CPU).outputs_of_class == [[0], [1], [0]]
    asked = classes_only(["missile", "green"], prompts=("{0} {0}",))
    expected = their_scores(network, tokenizer, asked, images)[:, [0, 1, 0]]
    torch.testing.assert_close(our_scores(classifier, classes_only(), images), expected)


def test_the_head_does_not_depend_on_what_happens_to_the_network(project):
    entry = clip_folder(Path("clip"))
    moved = project.load(entry)
    moved.network.to("meta")
    features = moved.head(classes_only(), CPU).text_features
    assert features.dtype == torch.float32
    torch.testing.assert_close(features.norm(dim=0), torch.ones(3))
    assert not any("token_embedding" in name for name in moved.network.state_dict())
