"""The starter configs name real models, group them by training data, and plan offline."""

import json
import re
import runpy
import socket
from collections import Counter
from pathlib import Path

import pytest

from effrob.cli.run import init
from effrob.data.class_spaces import CIFAR_10, resolve_relabelling
from effrob.data.imagenet import clip_names, lemmas, wnids
from effrob.planning.design import review_design
from effrob.planning.planner import make_plan
from effrob.spec import paths
from effrob.spec.config import load_config
from support import testsets as ts
from support.captions import jpeg, rows_of, write_download, write_laion
from support.models import seed_catalogues

pytestmark = pytest.mark.slow

STARTERS = Path(__file__).parents[2] / "config/studies"
STUDIES = ["cifar-imagenet", "imagenet", "imagenet-laion", "imagenet-yfcc"]
# A goldfish, a hen, an ostrich and a tree frog: in ImageNet-R, and two classes of CIFAR-10.
IMAGENET = ts.make_samples(wnids(), [1, 8, 9, 31])
CIFAR = ts.make_samples(CIFAR_10, range(10))
# What the public checkpoints cannot give, as the starters' comments say.
KNOWN_LIMITS = {
    "imagenet-laion": ["and yfcc has 2. ", "No mixtures"],
    "imagenet-yfcc": ["and yfcc has 2, cc12m has 1. ", "No mixtures"],
}
TAGS_OF_GROUP = {
    "imagenet": r"((tv|a1|ra|ra2|lamb|pycls|fb|ms|augreg)_)?in1k",
    "imagenet-1k": r"(tv|ra|lamb|fb|augreg)_in1k",
    "imagenet-21k": r"(augreg_in21k|fb_in22k)_ft_in1k",
    "yfcc": "yfcc15m",
    "yfcc-ssl": "fb_ssl_yfcc100m_ft_in1k",
    "laion-400m": r"laion400m_\w+",
    "laion-2b": r"laion2b_[es]\d\w+",
    "laion-2b-ft": "laion2b_ft_in1k",
    "openai": "openai",
    "cc12m": "cc12m",
    "datacomp": r"datacomp_xl_\w+",
}


@pytest.mark.parametrize("study", STUDIES)
def test_every_model_exists_and_its_tag_agrees_with_its_group(study):
    import open_clip
    import timm

    in_timm, in_open_clip = set(timm.list_pretrained()), set(open_clip.list_pretrained())
    for model in load_config(STARTERS / f"{study}.yaml").models.values():
        if model.train:
            assert timm.is_model(model.timm)
            continue
        assert model.timm in in_timm or (model.open_clip, model.pretrained) in in_open_clip
        tag = model.pretrained or model.timm.partition(".")[2]
        assert re.fullmatch(TAGS_OF_GROUP[model.group], tag)


def test_what_the_starters_say_of_public_checkpoints_holds():
    import open_clip
    import timm

    pairs = [(name, tag) for name, tag in open_clip.list_pretrained() if "quickgelu" not in name]
    assert [name for name, tag in pairs if "yfcc" in tag] == ["RN50", "RN101"]
    assert not [name for name in [*timm.list_pretrained(), *map(str, pairs)] if "cifar" in name]


def write_objectnet(path):
    descriptions = [f"{', '.join(lemmas()[wnid])} ({wnid})" for wnid in wnids()]
    folders = {clip_names()[sample.name].replace(" ", "_"): sample for sample in IMAGENET}
    mappings = {
        "folder_to_objectnet_label.json": {folder: folder.title() for folder in folders},
        "objectnet_to_imagenet_1k.json": {
            folder.title(): descriptions[sample.label] for folder, sample in folders.items()
        },
        "pytorch_to_imagenet_2012_id.json": {index: index for index in range(1000)},
    }
    files = {f"mappings/{name}": json.dumps(value).encode() for name, value in mappings.items()}
    files["mappings/imagenet_to_label_2012_v2"] = "\n".join(descriptions).encode()
    files |= {f"images/{folder}/0.png": sample.content for folder, sample in folders.items()}
    ts.write_folder(path, files)


def write_miniatures(data, label):
    """Every starter's data, at the paths that the starters give."""
    ts.write_folder(data / "imagenet", ts.class_tree(IMAGENET, "val/"))
    coarse = resolve_relabelling("imagenet-to-cifar-10")
    trained = ts.make_samples([c.members[0] for c in coarse], range(len(coarse)), seed=1)
    ts.write_folder(data / "imagenet", ts.class_tree(trained, "train/"))
    v2 = ts.class_tree(IMAGENET, "imagenetv2-matched-frequency-format-val/", numbered=True)
    ts.write_folder(data / "imagenet-v2", v2)
    ts.write_folder(data / "imagenet-r", ts.class_tree(IMAGENET))
    ts.write_folder(data / "imagenet-sketch", ts.class_tree(IMAGENET, "sketch/"))
    write_objectnet(data / "objectnet-1.0")
    ts.write_folder(
        data / "cifar-10-batches-py",
        {"test_batch": ts.cifar_pickle(CIFAR), "data_batch_1": ts.cifar_pickle(CIFAR)},
    )
    ts.write_npy(data, CIFAR, "cifar10.1_v6")
    ts.write_npz(data / "cifar102_test.npz", CIFAR, label_names=CIFAR_10)
    ts.write_folder(data / "cinic-10", ts.class_tree(CIFAR, "test/"))
    captions = rows_of(clip_names()[sample.name] for sample in IMAGENET)
    metadata = write_laion(data / "metadata.parquet", captions)
    for name in ("laion", "yfcc"):
        rows = label(metadata, out=data / name / "manifest.parquet").rows
        samples = [(row["url"], None, jpeg(i)) for i, row in enumerate(rows)]
        write_download(data / name / "images", samples)


@pytest.mark.parametrize("study", STUDIES)
def test_plans_on_miniatures_without_a_download(study, tmp_path, monkeypatch, label):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("planning went online"))
    init(Path(), study)
    write_miniatures(Path("data"), label)
    seed_catalogues(paths.MODELS)
    overrides = {"trainsets": {}, "testsets": {}}
    for section, name, spec in load_config().image_sets():
        overrides[section][name] = {"subset": bool(spec.preset)}
    config = load_config(overrides=overrides)

    plan = make_plan(config)

    assert len(plan.pairs) == len(plan.models) * len(config.testsets)
    (spec,) = config.studies.values()
    fitted = Counter(model.group in spec.baseline for model in plan.models.values())
    assert fitted[True] >= 20
    assert fitted[False] >= 5
    assert spec.floors() == {"imagenet": 5}
    design = review_design(*plan.studies.values(), plan.models, plan.testsets)
    found = [line for line in design.warnings if not line.startswith("Small ID")]
    assert len(found) == len(KNOWN_LIMITS.get(study, []))
    assert all(words in "".join(found) for words in KNOWN_LIMITS.get(study, []))


def test_the_starter_for_ones_own_folders_needs_only_the_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init(Path(), "folders")
    for seed, name in enumerate(("first", "second", "shifted")):
        samples = ts.make_samples(["cat", "dog"], [0, 1] * 4, seed=seed)
        ts.write_folder(Path("data", name), ts.class_tree(samples))
    seed_catalogues(paths.MODELS)
    plan = make_plan(load_config())
    assert (len(plan.pairs), plan.testsets["first"].counts) == (180, (1, 1))


def test_the_small_starter_plans_on_what_its_script_lays_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init(Path(), "small")
    drawings = ts.make_samples(["bird", "cat"], [0, 1])
    ts.write_folder(Path("shapes"), ts.class_tree(drawings, "stimuli/edges/"))
    lists = b"bird_indices = [8, 9]\ncat_indices = [281]"
    ts.write_folder(Path("shapes"), {"code/helper/human_categories.py": lists})
    photos = {f"images/{i}.png": one.content for i, one in enumerate(IMAGENET)}
    labels = b"ImageId,TrueLabel\n0,9\n1,10\n2,282\n3,8\n"
    ts.write_folder(Path("nips/dataset"), photos | {"images.csv": labels})
    script = runpy.run_path(str(STARTERS.parents[1] / "benchmarks/small_study_data.py"))
    script["lay_out"](Path("nips"), Path("shapes"), Path("data"))
    seed_catalogues(paths.MODELS)
    plan = make_plan(load_config())
    assert (len(plan.pairs), plan.testsets["photos"].counts) == (24, (2, 1))
    assert [one.prompt_names for one in plan.testsets["edges"].classes] == [("bird",), ("cat",)]
