import shutil
from pathlib import Path

import open_clip
import pytest
import timm

from support.models import COLOURS, resolve

pytestmark = pytest.mark.slow
FIXTURES = Path(__file__).with_name("fixtures")
SHEET = """name,timm,group,image_size,crop_pct,mean
small,resnet18.a1_in1k,imagenet,160,0.9,"[0.5, 0.4, 0.3]"
007,resnet34.tv_in1k,,,,
"""


def test_a_timm_pattern_gives_timms_own_matches(project):
    models = project.models(r={"timm": "resnet*.a1_in1k", "exclude": ["resnet1??*"], "group": "g"})
    expected = timm.list_models("resnet*.a1_in1k", pretrained=True, exclude_filters="resnet1*")
    assert expected
    assert {model.name for model in models} == {f"r:{name}" for name in expected}
    assert {model.group for model in models} == {"g"}
    assert models[0].digest == project.model({"timm": models[0].spec.timm}).digest


def test_patterns_pass_over_models_that_cannot_classify(project):
    names = {model.spec.timm for model in project.models(all={"timm": "*"})}
    assert {"resnet50.a1_in1k", "convnext_tiny.fb_in22k"} <= names
    assert not any(name.endswith((".fb_dino", ".lvd142m", "_224.openai")) for name in names)
    assert "none is an image classifier" in project.problem({"timm": "*.lvd142m"})
    assert "none is an image classifier" in project.problem({"open_clip": "CLAP*"})
    assert "No timm model matches" in project.problem({"timm": "resnot*"})


def test_an_open_clip_pattern_has_each_set_of_weights_once(project):
    models = project.models(c={"open_clip": "*"})
    assert len({(model.origin, model.geometry) for model in models}) == len(models)
    assert {model.name for model in models} == {
        f"c:{name.replace('-quickgelu', '')}:{tag}"
        for name, tag in open_clip.list_pretrained()
        if "clap" not in name.lower()
    }
    laion = project.models(c={"open_clip": "ViT-B-*", "pretrained": "laion*"})
    assert "c:ViT-B-32:laion2b_s34b_b79k" in {model.name for model in laion}
    assert all(model.spec.pretrained.startswith("laion") for model in laion)


def test_a_pattern_keeps_its_recorded_list(project):
    entry = {"timm": "resnet*.tv_in1k"}
    assert len(project.models(r=entry)) > 1
    (record,) = Path("models/patterns").iterdir()
    shutil.copy(FIXTURES / "pattern-v1.json", record)
    assert [model.name for model in project.models(r=entry)] == ["r:resnet34.tv_in1k"]
    record.write_text("{")
    assert "Delete it" in project.problem(entry)


def test_a_pattern_may_not_repeat_another_entry(project):
    entries = {"all": {"timm": "resnet*.tv_in1k"}, "held": {"timm": "resnet50.tv_in1k"}}
    _, (problem,) = resolve(entries, project.folder)
    assert "same model as 'all:resnet50.tv_in1k'" in problem
    entries["all"]["exclude"] = ["resnet50"]
    assert resolve(entries, project.folder)[1] == []


def test_a_glob_names_models_by_path_and_alphas_multiply_them(project):
    for name in ("a/best.pth.tar", "b/best.pth.tar", "b/._best.pth.tar", "c/best.pth.tar", "base"):
        Path("runs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("runs", name).write_text(name)
    entry = {"timm": "resnet18", "classes": COLOURS, "checkpoint": "runs/*/*", "exclude": ["c/*"]}
    assert [model.name for model in project.models(r=entry)] == ["r:a:best", "r:b:best"]
    mixed = project.models(r=entry | {"wise_ft": {"base": "runs/base", "alphas": [0, 0.5]}})
    assert [model.name for model in mixed[:2]] == ["r:a:best:alpha=0", "r:a:best:alpha=0.5"]
    assert len({model.digest for model in mixed}) == 4
    alone = project.models(r=entry | {"wise_ft": {"base": "runs/base", "alphas": [0.5]}})
    assert alone[0].digest == mixed[1].digest
    assert "No file matches" in project.problem(entry | {"checkpoint": "runs/*.pt"})


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "My models,,\n\n" + SHEET.replace("\n007", "\n,,,\n007"),
        SHEET.replace(",,,,", ",N/A,#N/A,NA,nan"),
        SHEET.replace("name,", ",lr,seed,time,epochs,name,")
        .replace("\nsmall", "\n0,1e-3,1,2 h,90,small")
        .replace("\n007", "\n1,,,,,007"),
        SHEET.replace("name,timm,group,image_size", "Name, TIMM, Group, Image size"),
        "name;timm;group;image_size;crop_pct;mean;notes;\n"
        "small;resnet18.a1_in1k;imagenet;160;0,9;[0.5, 0.4, 0.3];mine;\n007;resnet34.tv_in1k\n",
    ],
)
def test_a_sheet_equals_its_entries_however_it_is_saved(project, text):
    Path("models.csv").write_text(text, newline="")
    small = {"image_size": 160, "crop_pct": 0.9, "mean": [0.5, 0.4, 0.3], "group": "imagenet"}
    expected = project.models(
        small={"timm": "resnet18.a1_in1k", **small},
        **{"007": {"timm": "resnet34.tv_in1k", "group": "rest"}},
    )
    assert project.models(s={"sheet": "models.csv", "group": "rest"}) == expected


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("group", "gruop", "Did you mean 'group'"),
        ("image_size", "img size", "Did you mean 'image_size'"),
        ("crop_pct", "Crop", "Did you mean 'crop_pct'"),
        ("007,resnet34.tv_in1k,,", "Total,,,160", "line 3: 'Total' does not look like a model"),
        ("name,", "title,", "needs a header row"),
        ("160", "big", "line 2: image_size is 'big'"),
        ("007", "", "line 3: The name is empty"),
        ("007", "small", "line 3: Two models are named 'small'"),
        ("resnet34", "resnet43", "line 3: timm has no model"),
        ('"[0.5, 0.4, 0.3]"', "[0.5", "line 2: mean"),
    ],
)
def test_a_bad_sheet_names_its_line(project, old, new, words):
    Path("models.csv").write_text(SHEET.replace(old, new))
    _, (problem,) = resolve({"s": {"sheet": "models.csv"}}, project.folder)
    assert words in problem
