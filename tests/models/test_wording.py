"""The words that zero-shot models are given, and which earlier shards those replace."""

import json
from pathlib import Path

import numpy as np
import pytest

from effrob.models.downloads import Download
from effrob.models.pairing import prompt_digest
from effrob.models.wording import folder_like_words, prompt_text
from effrob.planning.earlier_wording import past_wrong_wording
from effrob.spec import paths
from effrob.store.pins import write_pin
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard
from support.models import classes_only
from support.shards import FINGERPRINT, provenance

pytestmark = pytest.mark.slow
CLIP = {"open_clip": "ViT-B-32", "pretrained": "openai"}
SIGLIP = {"open_clip": "ViT-B-16-SigLIP2", "pretrained": "webli"}
PLAIN, CAPITALS, UNDERSCORES = (classes_only([name, "cat"]) for name in ("a b", "A b", "a_b"))


def folder(kind, tokenizer, **config):
    (path := Path(f"{kind}-{tokenizer}")).mkdir()
    (path / "config.json").write_text(json.dumps({"model_type": kind} | config))
    (path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer}))
    (path / "model.safetensors").write_text("never loaded")
    return path


@pytest.mark.parametrize(
    ("entry", "lowered", "spaced"),
    [
        (CLIP, False, True),
        (SIGLIP, False, False),
        (("clip", "CLIPTokenizerFast"), False, True),
        (("siglip", "SiglipTokenizer"), False, True),
        (("siglip", "GemmaTokenizer"), True, True),
    ],
)
def test_a_fingerprint_changes_only_where_the_tokens_do(project, entry, lowered, spaced):
    is_folder = isinstance(entry, tuple)
    model = project.model({"transformers": str(folder(*entry))} if is_folder else entry)
    released = model.model_copy(update={"wording": type(model.wording)()})
    for testset, changes in ((PLAIN, False), (CAPITALS, lowered), (UNDERSCORES, spaced)):
        assert (prompt_digest(model, testset) != prompt_digest(released, testset)) == changes
        assert (prompt_digest(model, testset) == prompt_digest(model, PLAIN)) >= changes


def test_words_in_the_config_keep_their_underscores_and_a_files_do_not(project):
    Path("names.json").write_text('{"cat": "tabby_cat"}')
    for setting, expected in (
        ({"a_b": "a_b"}, [("a_b",), ("cat",)]),
        ("names.json", [("a b",), ("tabby cat",)]),
    ):
        model = project.model(CLIP | {"class_names": setting})
        assert prompt_text(model, UNDERSCORES, model.wording)[1] == expected
    hub = {"open_clip": "hf-hub:lab/clip"}
    plain, kept = (project.model(hub | more) for more in ({}, {"class_names": {"a_b": "a_b"}}))
    assert prompt_digest(plain, UNDERSCORES) != prompt_digest(kept, UNDERSCORES)


def test_names_of_folders_are_pointed_out(project):
    odd = ["001.Laysan Albatross", "n02085620-Chihuahua", "SeaLake", "class 3"]
    model = project.model(CLIP | {"class_names": {"YouTube": "YouTube"}})
    assert (
        folder_like_words(model, classes_only([*odd, "7", "a_b", "YouTube", "3-toed sloth"])) == odd
    )
    assert folder_like_words(model, classes_only("imagenet-1k")) == []


def shard_of(**changes):
    path = Path(f"set.{FINGERPRINT}.parquet")
    with Rankings(["x"], [0], Path(), [[0], [1]]) as rankings:
        rankings.add([0], np.array([[1.0, 0]]))
        made = provenance(**changes)
        write_shard(path, rankings, model="m", testset="t", classes=("a", "b"), provenance=made)
    return {FINGERPRINT: [path]}


@pytest.mark.parametrize(
    ("tokenizer", "testset", "shard", "is_replaced"),
    [
        ("GemmaTokenizer", CAPITALS, {"prompts": ["{}"]}, True),
        ("GemmaTokenizer", CAPITALS, {"prompts": ["{}"], "wording_checked": True}, False),
        ("GemmaTokenizer", PLAIN, {"prompts": ["{}"]}, False),
        ("SiglipTokenizer", CAPITALS, {"prompts": ["{}"]}, False),
        ("SiglipTokenizer", UNDERSCORES, {"prompts": ["{}"]}, True),
        (None, CAPITALS, {"prompts": ["{}"]}, True),
        (None, UNDERSCORES, {}, False),
    ],
)
def test_a_repositorys_shard_is_replaced_if_it_was_wrong(
    project, tokenizer, testset, shard, is_replaced
):
    model = project.model({"transformers": "lab/model"})
    if tokenizer:
        fetched = Download(folder=folder("siglip", tokenizer))
        write_pin(paths.download_record(model.download), fetched)
    assert past_wrong_wording(FINGERPRINT, model, testset, {}) == FINGERPRINT
    found = past_wrong_wording(FINGERPRINT, model, testset, shard_of(**shard))
    assert (found != FINGERPRINT) == is_replaced
    assert past_wrong_wording(FINGERPRINT, model, testset, {found: []}) == found
