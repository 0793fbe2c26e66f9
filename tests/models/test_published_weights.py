"""Published weights on real photos, against each library's own loop.

One CLIP runs on a few photos. All models on 300 photos take about 20 CPU-minutes and 6 GB of
downloads, so they run only with EFFROB_SLOW_TESTS=1. With `-s`, that prints docs/models.md's table.
"""

import numpy as np
import open_clip
import pytest
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from timm.data import ImageNetInfo

from effrob.store.shards import read_shard
from support.models import classes_only, network_inputs
from support.project import Project

pytestmark = pytest.mark.slow
hf = pytest.importorskip("transformers")
TEMPLATE = "a photo of a {}."
POSITIONS = {wnid: i for i, wnid in enumerate(ImageNetInfo().label_names())}
MODELS = {
    "b32-openai": {"open_clip": "ViT-B-32", "pretrained": "openai"},
    "b32-laion": {"open_clip": "ViT-B-32", "pretrained": "laion400m_e32"},
    "rn50-openai": {"open_clip": "RN50", "pretrained": "openai"},
    "siglip2-open-clip": {"open_clip": "hf-hub:timm/ViT-B-16-SigLIP2"},
    "siglip2": {"transformers": "google/siglip2-base-patch16-224"},
    "siglip": {"transformers": "google/siglip-base-patch16-224"},
    "swin": {"transformers": "microsoft/swin-tiny-patch4-window7-224"},
}


def in_batches(score, files):
    batches = (files[start : start + 20] for start in range(0, len(files), 20))
    return torch.cat([score([Image.open(file) for file in batch]) for batch in batches])


def open_clips_scores(entry, wnids, files):
    name, tag = entry["open_clip"], entry.get("pretrained")
    if tag:
        name += "-quickgelu"  # as all three tags were trained
    else:  # by name, its tokenizer asks for a config.json that it lacks, which fails on a mirror
        files_of = {"allow_patterns": ["*.json", "*.safetensors"]}
        name = f"local-dir:{snapshot_download(name.removeprefix('hf-hub:'), **files_of)}"
    clip, transform = open_clip.create_model_from_pretrained(name, tag)
    words = [open_clip.IMAGENET_CLASSNAMES[POSITIONS[wnid]] for wnid in wnids]
    tokenizer = open_clip.get_tokenizer(name)
    head = open_clip.build_zero_shot_classifier(clip.eval(), tokenizer, words, [TEMPLATE])

    def score(images):
        return clip.encode_image(torch.stack(list(map(transform, images))), normalize=True) @ head

    return in_batches(score, files)


def transformers_scores(entry, wnids, files):
    name, positions = entry["transformers"], [POSITIONS[wnid] for wnid in wnids]
    prepare = hf.AutoImageProcessor.from_pretrained(name, backend="pil")
    if "siglip" not in name:
        network = hf.AutoModelForImageClassification.from_pretrained(name)
        logits = in_batches(lambda x: network(**prepare(x, return_tensors="pt")).logits, files)
        return logits[:, positions]
    clip, tokenizer = hf.AutoModel.from_pretrained(name), hf.AutoTokenizer.from_pretrained(name)
    # The library's page on SigLIP 2 says to lower the case, and to pad to 64 tokens.
    texts = [TEMPLATE.format(open_clip.IMAGENET_CLASSNAMES[i]).lower() for i in positions]
    tokens = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")
    text = clip.get_text_features(**tokens).pooler_output
    images = in_batches(
        lambda x: clip.get_image_features(**prepare(x, return_tensors="pt")).pooler_output, files
    )
    return torch.nn.functional.normalize(images) @ torch.nn.functional.normalize(text).T


@torch.no_grad()
def test_openais_clip_gives_open_clips_scores(project, shared_data):
    files = sorted(shared_data.glob("photos/n*/*"))[::300]
    wnids, entry = [file.parent.name for file in files], MODELS["b32-openai"]
    loaded = project.load(entry)
    features = loaded.network(network_inputs(loaded, map(Image.open, files)))
    head = loaded.head(classes_only(wnids, (TEMPLATE,)), torch.device("cpu"))
    ours = torch.nn.functional.normalize(features) @ head.text_features
    torch.testing.assert_close(ours, open_clips_scores(entry, wnids, files))
    assert ours.argmax(1).tolist() == list(range(len(files)))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, shared_data):
    """Each model's shard from `effrob run`, on the 300 photos of the 60 largest classes."""
    config = {
        "testsets": {"photos": {"path": "photos", "classes": "folders", "prompts": [TEMPLATE]}},
        "models": MODELS,
    }
    project = Project(tmp_path_factory.mktemp("published"), config)
    (project.folder / "photos").mkdir()
    by_size = sorted(shared_data.glob("photos/n*"), key=lambda f: (-len([*f.iterdir()]), f))
    for folder in by_size[:60]:
        (project.folder / "photos" / folder.name).symlink_to(folder)
    assert project.start("run", "--cores", 1, stdout=None).wait() == 0
    shards = map(read_shard, project.folder.glob("results/shards/*/*.parquet"))
    return {shard.info.model: shard for shard in shards}


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
@pytest.mark.long
def test_every_prediction_is_the_librarys_but_for_ties(evaluated, shared_data, name):
    shard, entry = evaluated[name], MODELS[name]
    files = [shared_data / "photos" / image for image in shard.ids.to_pylist()]
    their_loop = open_clips_scores if "open_clip" in entry else transformers_scores
    scores = their_loop(entry, shard.info.classes, files).numpy()
    theirs = scores.argmax(1)
    print(
        f"\n{name}: {shard.info.correct} of {len(files)} right, {(theirs == shard.labels).sum()} "
        f"in the library's loop, {(theirs != shard.top1).sum()} other predictions"
    )
    assert len(files) == 300
    np.testing.assert_allclose(scores[range(300), shard.top1], scores.max(1), rtol=0, atol=1e-6)


@pytest.mark.long
def test_siglip_2_agrees_between_its_two_libraries(evaluated):
    one, other = (evaluated[name].info for name in ("siglip2", "siglip2-open-clip"))
    assert abs(one.correct - other.correct) <= 0.01 * one.n
