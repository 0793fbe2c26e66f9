import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from effrob.models.pairing import pair_problems, prompt_digest
from effrob.models.resolve import resolve_models
from effrob.spec.errors import Problems
from effrob.spec.files import FileMemo
from effrob.spec.models import ModelSpec
from support.models import COLOURS, classes_only, clip_folder, resolve, seed_catalogues

pytestmark = pytest.mark.slow
RN18 = {"timm": "resnet18.a1_in1k"}
B32 = {"open_clip": "ViT-B-32", "pretrained": "openai"}
OWN = {"timm": "resnet18", "checkpoint": "own.pt", "classes": COLOURS}
NUMBERED = [f"class {i}" for i in range(1000)]
FACTORY = {"factory": "nets:build", "classes": COLOURS, "image_size": 8, "mean": 0, "std": 1}


@pytest.fixture(autouse=True)
def files(project):
    Path("own.pt").write_bytes(b"weights")
    Path("open_clip_model.safetensors").write_bytes(b"weights")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({}, "names no model"),
        (RN18 | B32, "both `timm` and `open_clip`"),
        ({"timm": "convnext_tiny"}, "in12k_ft_in1k"),
        ({"timm": "resnt18.a1_in1k"}, "Did you mean 'resnet18'"),
        ({"timm": "resnet18.a1_in1"}, "Did you mean 'a1_in1k'"),
        ({"timm": "timm/resnet18.a1_in1k"}, "hf-hub:"),
        ({"timm": "vit_small_patch14_dinov2.lvd142m"}, "no classifier head"),
        ({"timm": "vit_base_patch32_clip_224.openai"}, "not know what the 512 outputs"),
        ({"timm": "resmlp_12_224.fb_dino"}, "claims 1,000 classes"),
        ({"timm": "resmlp_12_224.fb_dino", "classes": "imagenet-1k"}, "claims 1,000 classes"),
        (RN18 | {"args": {"num_classes": 10}}, "random"),
        (RN18 | {"args": {"pretrained": False}}, "sets `pretrained` itself"),
        (RN18 | {"classes": "imagenet-r"}, "1,000 outputs, but `classes` lists 200"),
        (RN18 | {"prompts": ["{}"]}, "`prompts` does not apply"),
        (RN18 | {"ema": True}, "needs a `checkpoint`"),
        (RN18 | {"exclude": ["x"]}, "needs a pattern"),
        (RN18 | {"mean": [123.7, 116.3, 103.5]}, "Divide by 255"),
        (RN18 | {"image_size": 32, "args": {"img_size": 64}}, "differs from `img_size`"),
        (OWN | {"args": {"in_chans": 1}}, "takes 1 channel"),
        (OWN | {"classes": None}, "Set `classes`"),
        (OWN | {"checkpoint": "owm.pt"}, "Did you mean 'own.pt'"),
        (OWN | {"checkpoint": "."}, "is a folder"),
        (
            OWN | RN18 | {"classes": NUMBERED, "wise_ft": {"alphas": [0.5]}},
            "averages the two heads",
        ),
        ({"open_clip": "ViT-B-32"}, "random weights"),
        ({"open_clip": "ViT-B-33", "pretrained": "openai"}, "Did you mean 'ViT-B-32'"),
        ({"open_clip": "ViT-B-32:openai"}, "under `pretrained`"),
        (B32 | {"pretrained": "opneai"}, "Did you mean 'openai'"),
        (B32 | {"pretrained": "runs/last.pt"}, "with `checkpoint`"),
        (B32 | {"classes": COLOURS}, "`class_names`"),
        (B32 | {"prompts": ["a photo"]}, "needs {}"),
        ({"open_clip": "hf-hub:a/b", "pretrained": "openai"}, "Remove `pretrained`"),
        ({"open_clip": "CLAP-HTSAT-tiny-Roberta-base", "pretrained": "laion"}, "audio model"),
        ({"open_clip": "ViT-B-16-SigLIP", "checkpoint": "own.pt"}, "its tag (webli)"),
        ({"open_clip": "MobileCLIP-S1", "checkpoint": "own.pt"}, "not preprocessed as"),
        ({"open_clip": "ViT-B-32", "checkpoint": "open_clip_model.safetensors"}, "QuickGELU"),
        ({"open_clip": "local-dir:nowhere"}, "does not exist"),
        ({"factory": "nets:build"}, "`classes`, `image_size`, `mean`, `std`"),
        (FACTORY, "no module 'nets'"),
        (FACTORY | {"factory": "nets.build"}, "module:function"),
    ],
)
def test_refusals_name_the_cause(project, entry, words):
    assert words in project.problem(entry)


def test_all_problems_are_reported_and_good_models_kept(project):
    entries = {"a": {"timm": "resnet18"}, "b": RN18, "c": {"open_clip": "RN50"}}
    models, problems = resolve(entries, project.folder)
    assert [(model.name, model.group) for model in models] == [("b", "ungrouped")]
    assert [problem.split(":")[0] for problem in problems] == ["models.a", "models.c"]


def test_a_folder_without_weights_or_with_several_is_refused(project):
    entry = clip_folder(Path("clip"))
    Path("clip/open_clip_model.safetensors").rename("clip/a.safetensors")
    assert project.model(entry).download is None
    shutil.copy("clip/a.safetensors", "clip/b.safetensors")
    assert "several files of weights" in project.problem(entry)
    for name in "ab":
        Path(f"clip/{name}.safetensors").unlink()
    assert "no weights" in project.problem(entry)


def test_a_missing_transformers_is_named_before_any_job(project, monkeypatch):
    project.model(B32)
    monkeypatch.setitem(sys.modules, "transformers", None)
    entry = {"open_clip": "ViT-B-16-SigLIP", "pretrained": "webli"}
    assert "effrob[transformers]" in project.problem(entry)


def test_the_digest_follows_content_and_settings_alone(project):
    first = project.model(OWN).digest
    Path("own.pt").rename("moved.pt")
    Path("names.txt").write_text("\n".join(COLOURS))
    entry = OWN | {"checkpoint": "moved.pt", "classes": "names.txt"}
    neutral = {"group": "g", "batch_size": 2, "precision": "bf16", "resources": {"threads": 3}}
    assert project.model(entry | neutral | {"resolution": "train"}).digest == first
    changes = [{"image_size": 32}, {"ema": False}, {"classes": COLOURS[::-1]}, {"mean": 0.5}]
    digests = {first, *(project.model(entry | change).digest for change in changes)}
    Path("moved.pt").write_bytes(b"weighty")
    assert len({*digests, project.model(entry).digest}) == 6


def test_a_link_to_another_checkpoint_of_the_same_size_and_time_is_another_model(project):
    memo, digests = FileMemo(Path("memo")), set()
    for name in ("a.pt", "b.pt"):
        Path(name).write_text(name)
    subprocess.run(["touch", "a.pt", "b.pt"], check=True)
    for name in ("a.pt", "b.pt"):
        Path("own.pt").unlink()
        Path("own.pt").symlink_to(name)
        digests.add(memo.file_digest(Path("own.pt")))
    assert len(digests) == 2


def test_a_moved_folder_keeps_its_digest_and_an_edited_one_does_not(project):
    first = project.model(clip_folder(Path("a"))).digest
    Path("a").rename("b")
    assert project.model({"open_clip": "local-dir:b"}).digest == first
    assert project.model(clip_folder(Path("b"), preprocess={"mean": [0] * 3})).digest != first


def test_models_share_a_download_only_if_it_is_the_same(project):
    a, b, c, d = project.models(
        a=RN18, b=RN18 | {"resolution": "test"}, c=RN18 | {"revision": "../v2"}, d=OWN
    )
    assert a.download == b.download != c.download
    assert Path(c.download).name == c.download
    assert d.download is None


def test_planning_with_a_catalogue_imports_no_torch(project):
    seed_catalogues(project.folder)
    code = """
import sys
from pathlib import Path
from effrob.inference import fetch
from effrob.models import downloads, pairing, resolve
from effrob.spec import errors, files, models
specs = {"a": models.ModelSpec(timm="resnet*"), "b": models.ModelSpec(open_clip="RN*")}
found = resolve.resolve_models(specs, Path(), files.FileMemo(Path("memo")), errors.Problems())
assert len(found) > 100 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def plan_unseeded(**entries):
    problems, specs = Problems(), {name: ModelSpec(**entry) for name, entry in entries.items()}
    return resolve_models(specs, Path("fresh"), FileMemo(Path("memo")), problems), problems.messages


def test_a_subprocess_writes_the_catalogue_of_the_library_in_use(project):
    (model,), problems = plan_unseeded(a=RN18)
    assert (problems, model) == ([], project.models(a=RN18)[0])
    assert [path.name.split("-")[2] for path in Path("fresh").iterdir()] == ["timm"]


def test_without_a_catalogue_only_patterns_fail(project, monkeypatch):
    expected = project.model(RN18).digest
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    (model,), problems = plan_unseeded(a=RN18, b={"timm": "resnet*"}, c={"timm": "resnet18"})
    assert (model.digest, model.geometry) == (expected, None)
    assert "needs timm's list of models" in problems[0]
    assert "has no tag" in problems[1]


def test_a_head_may_lack_five_percent_of_the_classes_and_no_more(project):
    names = NUMBERED[:40]
    testset = classes_only(names)
    assert pair_problems(project.model(OWN | {"classes": names[2:]}), testset) == []
    (problem,) = pair_problems(project.model(OWN | {"classes": names[3:]}), testset)
    assert "3 of the test set's 40 classes (class 0, class 1, class 2)" in problem


def test_label_spaces_are_checked_before_any_job(project):
    wide = project.model({"timm": "convnext_tiny.fb_in22k"})
    assert pair_problems(wide, classes_only("imagenet-1k")) == []
    assert "relabel" in pair_problems(project.model(RN18), classes_only("cifar-10"))[0]
    assert pair_problems(project.model(B32), classes_only("cifar-10")) == []


def test_the_prompt_digest_covers_what_the_model_is_asked(project):
    usual, other = classes_only(), classes_only(prompts=("{}!",))

    def of(testset, **settings):
        return prompt_digest(project.model(B32 | settings), testset)

    assert prompt_digest(project.model(RN18), usual) == ""
    assert of(usual) != of(other) == of(usual, prompts=["{c}!"])
    assert of(usual, class_names={"pink": "rose"}) == of(usual)
    for word in ("crimson", "scarlet"):
        Path("words.yaml").write_text(f"red: {word}")
        in_file = of(usual, class_names="./words.yaml")
        assert in_file == of(usual, class_names={"red": word}) != of(usual)
