import html
from dataclasses import replace

import pandas as pd
import pytest

from effrob import api
from effrob.report.index_page import write_index
from effrob.report.methods import methods
from effrob.report.study_report import write_report
from effrob.spec import testsets
from effrob.spec.classes import ImageClass
from effrob.spec.preprocessing import Geometry, Preprocessing
from effrob.spec.provenance import PairProvenance, StudyProvenance, Weights
from support.browser import load
from support.report import accuracies, study

pytestmark = pytest.mark.usefixtures("undrawn")
PROMPTS = tuple(f"a photo of a {{}}, take {index}" for index in range(80))


def methods_paragraph(result):
    return " ".join(methods(result, StudyProvenance()).as_text())


def provenance(models, sets):
    geometry = Geometry(
        library="timm", mode="shortest", resize=(256, 256), size=(224, 224), interpolation="bicubic"
    )
    pair = PairProvenance(
        weights=Weights(source="timm resnet18", digest="ab" * 32, revision="cafe"),
        preprocessing=Preprocessing(geometry=geometry, mean=(0.5,), std=(0.25,)),
        prompts=PROMPTS,
        precision="bf16",
        device="cpu",
        data_digest="d",
        libraries={"torch": "9.9"},
    )
    sample = testsets.TestSet(
        spec=testsets.TestSetSpec(path="data"),
        index="index.parquet",
        images={"content": "feed"},
        digest="feed",
        classes=(ImageClass(name="n01", prompt_names=("tench",)),),
        counts=(1234,),
        prompts=PROMPTS,
        citation="Somebody (2020).",
        notes=("A sample of 1,234 images.",),
    )
    pairs = {f"m{index}": dict.fromkeys(sets, pair) for index in range(models)}
    return StudyProvenance(testsets={"A": sample}, pairs=pairs)


@pytest.mark.slow
def test_the_page_says_where_the_numbers_came_from(desktop, tmp_path):
    result = replace(study(id=["A"]), classes={"shift": ("n01",)}, warnings=("m9 is missing.",))
    write_report(result, tmp_path, provenance(2, ["A", "shift"]))
    page = load(desktop, tmp_path / "report.html")
    beside = page.inner_text("#answer #caveats")
    assert "A: A sample of 1,234 images." in beside
    assert "m9 is missing." in beside
    text = page.text_content("#provenance")
    for fact in ["n01 (tench)", "5,000", "ab" * 32, "cafe", "224×224", PROMPTS[-1], "bf16"]:
        assert fact in text
    assert "torch 9.9" in text
    assert "Somebody (2020)." in page.inner_text("#methods")


def test_a_thousand_models_on_ten_sets_add_little(tmp_path):
    result = study(id=["A"])
    write_report(result, tmp_path / "bare")
    write_report(result, tmp_path / "full", provenance(1000, "ABCDEFGHIJ"))
    bare, full = ((tmp_path / name / "report.html").read_text("utf-8") for name in ("bare", "full"))
    assert full.count(PROMPTS[-1]) == 1
    assert len(full) - len(bare) < 400_000


def test_models_left_out_are_named(tmp_path):
    frame = accuracies()
    frame.loc[frame["model"] == "robust", "other"] = None
    write_report(study(frame, ood=["shift", "other"]), tmp_path)
    assert "other: robust" in html.unescape((tmp_path / "report.html").read_text("utf-8"))


def test_a_saved_fit_marks_a_new_model_of_a_fitted_group_as_held_out(tmp_path):
    api.save_fit(study(), tmp_path / "fit.json")
    new = accuracies().tail(1).assign(model="late", group="a")
    result = api.fit(new, saved=tmp_path / "fit.json", unit="percent", resamples=100)
    write_report(result, tmp_path)
    assert "| a (held out) | 1 |" in (tmp_path / "tables/rho_by_group.md").read_text("utf-8")
    assert "The saved baseline was fitted to 24 models" in methods_paragraph(result)


def test_the_methods_paragraph_describes_this_study():
    text = methods_paragraph(study(scale="probit", seed=7, min_accuracy=5))
    for fact in ["probit scale", "24 models", "2 held-out", "(seed 7)", "5% on A", "binomial"]:
        assert fact in text
    assert "leaves out the sampling of test images" in methods_paragraph(study(sizes={}))


def test_the_index_of_an_empty_run(tmp_path):
    write_index(tmp_path, pd.DataFrame(), {})
    assert "No model has been evaluated." in (tmp_path / "index.html").read_text("utf-8")
