import shutil
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from open_clip import CLIP, CustomTextCLIP

from effrob.inference.open_clip_prompts import encode
from effrob.inference.zero_shot import ZeroShot
from support.models import classes_only, clip_config, clip_folder

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
END = 9
TOWERS = {
    "clip": (CLIP, {}),
    "custom": (CustomTextCLIP, {"proj_bias": True, "qk_norm": True}),
    "eos": (CustomTextCLIP, {"pool_type": "eos", "eos_id": 2, "proj_type": "none"}),
    "cosine": (CLIP, {"scaled_cosine_attn": True}),
    "last": (CLIP, {"pool_type": "last"}),
    "bidirectional": (CustomTextCLIP, {"no_causal_mask": True}),
    "class token": (CustomTextCLIP, {"embed_cls": True}),
}


@cache
def tower(kind):
    build, text = TOWERS[kind]
    torch.manual_seed(0)
    return build(**clip_config(vocab_size=END + 1, **text)).eval().requires_grad_(False)


def padded(prompts):
    return torch.tensor([[1, *prompt, END] + [0] * (22 - len(prompt)) for prompt in prompts])


@given(
    st.sampled_from(sorted(TOWERS)),
    st.lists(st.lists(st.integers(0, 3), max_size=22), min_size=1, max_size=30),
)
def test_packed_prompts_equal_open_clips_encoding(kind, prompts):
    tokens = padded(prompts)
    torch.testing.assert_close(encode(tower(kind), tokens, CPU), tower(kind).encode_text(tokens))


def test_padding_and_shared_prefixes_cost_nothing():
    suffixes = torch.cartesian_prod(*[torch.arange(3, END)] * 4).flip(0).tolist()
    tokens, seen = padded([[2] * 6 + suffix for suffix in suffixes]), []
    hook = tower("clip").transformer.register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0].shape[:2].numel())
    )
    features = encode(tower("clip"), tokens, CPU)
    hook.remove()
    assert len(seen) > 1
    assert sum(seen) < 3 * len(tokens)
    torch.testing.assert_close(features, tower("clip").encode_text(tokens))


@pytest.fixture
def encoded(monkeypatch):
    """The words of each encoding."""
    calls, real = [], ZeroShot.class_features

    def recording(self, templates, words, device):
        calls.append(words)
        return real(self, templates, words, device)

    monkeypatch.setattr(ZeroShot, "class_features", recording)
    return calls


def features(project, entry, *arguments):
    return project.load(entry).head(classes_only(*arguments), CPU).text_features


def test_each_word_is_encoded_once_across_test_sets_and_loads(project, encoded):
    entry = clip_folder(Path("clip"))
    first = features(project, entry, ["red", "green", "blue"])
    assert torch.equal(features(project, entry, ["blue", "red"]), first[:, [2, 0]])
    assert torch.equal(features(project, entry, ["red", "pink"])[:, 0], first[:, 0])
    assert encoded == [["red", "green", "blue"], ["pink"]]


def test_other_templates_weights_or_activations_are_encoded_anew(project, encoded):
    entry = clip_folder(Path("clip"))
    features(project, entry, ["red"])
    features(project, entry, ["red"], ("{}?",))
    features(project, entry | {"args": {"force_quick_gelu": True}}, ["red"])
    features(project, clip_folder(Path("clip"), seed=1), ["red"])
    assert encoded == [["red"]] * 4


def test_a_damaged_deleted_or_unwritable_cache_changes_nothing(project, encoded):
    entry = clip_folder(Path("clip"))
    expected = features(project, entry)
    (stored,) = project.cache.rglob("*.safetensors")
    content = bytearray(stored.read_bytes())
    content[-40] ^= 0xFF
    stored.write_bytes(content)
    assert torch.equal(features(project, entry), expected)
    shutil.rmtree(project.cache)
    project.cache.write_text("not a folder")
    assert torch.equal(features(project, entry), expected)
    assert len(encoded) == 3
