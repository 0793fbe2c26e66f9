"""Suites, shared photos, other labels and slices, from a config to the tables, in this process."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from effrob import api
from effrob.export.project import export
from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.jobs.import_files import import_pack
from effrob.jobs.scores import hits_under
from effrob.jobs.suite_tables import corruptions_table
from effrob.planning import steps
from effrob.planning.check import check_config
from effrob.planning.planner import make_plan
from effrob.report.main_table import main_table
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError, Problems
from effrob.store.shards import read_parts
from support import testsets as ts
from support.shards import shard_from_scores

N, CLASSES = 90, list("abcdefgh")
IDS = [f"{row:08}" for row in range(N)]
LABELS = np.arange(N) % len(CLASSES)
PLACES = np.where(np.arange(N) < 30, "land", "water")
MEMBERS = [f"c:{name}:{severity}" for name in ("fog", "snow") for severity in (1, 3)]
MODELS = [f"m{number}" for number in range(5)]


def logits(model, testset):
    rng = np.random.default_rng([*f"{model}{testset}".encode()])
    skill = 0.6 + 0.4 * int(model[1:]) - 0.3 * (testset != "val")
    return rng.normal(size=(N, len(CLASSES))) + skill * np.eye(len(CLASSES))[LABELS]


def right(model, testset):
    return logits(model, testset).argmax(axis=1) == LABELS


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Labels alone, and a file of logits for each model on val and on each member of a suite."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": IDS, "label": LABELS, "place": PLACES}).to_csv("val.csv", index=False)
    alone = {"path": "val.csv", "images": False}
    testsets = {"val": alone | {"classes": CLASSES, "slices": "place"}}
    testsets |= {name: alone | {"from": "val"} for name in MEMBERS}
    models = {model: {"group": "base", "classes": CLASSES, "predictions": {}} for model in MODELS}
    for model in MODELS:
        for number, name in enumerate(testsets):
            np.savez(file := f"{model}-{number}.npz", id=IDS, logits=logits(model, name))
            models[model]["predictions"][name] = file
    study = {"id": "val", "ood": "c", "baseline": "base", "resamples": 100}
    return {"testsets": testsets, "models": models, "studies": {"main": study}}


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_: None)


def run(config):
    plan = make_plan(load_config([], config) if config else load_config())
    for number in range(len(steps.import_packs(plan))):
        import_pack(plan, number)
    write_accuracy(plan, paths.RESULTS)
    for name in plan.studies:
        write_study(plan, name, paths.RESULTS)
    return plan


def table(name, *keys):
    return pd.read_csv(paths.RESULTS / name).set_index(list(keys)).sort_index()


def test_a_suite_is_one_comparison_and_its_members_mean(config):
    run(config)
    accuracy = table("accuracy.csv", "model", "testset")
    means = {name: 100 * right("m2", name).mean() for name in MEMBERS}
    mean = np.mean([*means.values()])
    assert accuracy.loc["m2", "top1"][[*MEMBERS, "c"]].tolist() == pytest.approx(
        [*means.values(), mean], abs=1e-3
    )
    assert accuracy.loc[("m2", "c"), "n"] == N
    errors = table("corruptions.csv", "model", "suite", "corruption").loc["m2", "c"]
    fog = (means["c:fog:1"] + means["c:fog:3"]) / 2
    assert errors["error"][["fog", "(mean)"]].tolist() == pytest.approx(
        [100 - fog, 100 - mean], abs=1e-3
    )
    assert errors["ce"].isna().all()

    result = api.open_study("main")
    assert result.robustness["ood"].unique().tolist() == ["c"]
    assert result.robustness.set_index("model")["accuracy"]["m2"] == pytest.approx(mean)
    figures = {file.stem for file in Path("results/studies/main/figures").iterdir()}
    assert "corruptions-c" in figures
    assert all(stem.endswith("-c") for stem in figures)
    drawn = result.figure("corruptions").axes
    assert [
        axes.get_title(loc) for axes in drawn for loc in ("left", "center") if axes.get_title(loc)
    ] == ["Severity 1", "Severity 3"]


@pytest.mark.parametrize("ood", ["c:snow:3", "plain"])
def test_a_study_need_not_take_a_whole_suite(config, no_report, ood):
    config["testsets"]["plain"] = config["testsets"]["val"]
    for model in config["models"].values():
        model["predictions"]["plain"] = model["predictions"]["c:snow:3"]
    config["studies"]["part"] = config["studies"]["main"] | {"ood": ood}
    run(config)
    found = table("studies/part/robustness.csv", "model")["accuracy"]["m1"]
    assert found == pytest.approx(100 * right("m1", "c:snow:3").mean(), abs=1e-3)


def test_the_first_table_names_the_sets_that_have_no_slices(config, no_report):
    config["testsets"]["plain"] = config["testsets"]["val"] | {"slices": []}
    for model in config["models"].values():
        model["predictions"]["plain"] = model["predictions"]["val"]
    config["studies"]["main"] |= {"id": "plain", "metric": "worst_slice"}
    run(config)
    result = api.open_study("main")
    assert "The accuracies on plain are top-1" in main_table(result).caption
    assert any(text.startswith("plain: scored by top-1") for text in result.warnings)


def test_a_correction_never_goes_to_a_file_of_that_name_in_another_folder(config):
    ids = [f"{CLASSES[label]}/{row}.png" for row, label in enumerate(LABELS)]
    pd.DataFrame({"id": ids, "label": LABELS, "place": PLACES}).to_csv("val.csv", index=False)
    config["testsets"]["fixed"] = {"from": "val", "labels": "fixes.csv"}
    config["studies"]["main"]["id"] = "fixed"
    Path("fixes.csv").write_text("id,label\n/data/a/0.png,c\n2.png,a\na/1.png,c\n")
    with pytest.raises(EffrobError, match=r"line 4: val has no a/1\.png, and b/1\.png may be"):
        make_plan(load_config([], config))


def with_saved_fit(config):
    """The same study, but scored against its own earlier fit."""
    run(config)
    shutil.copy(paths.study_folder("main") / "fit.json", "saved.json")
    del config["studies"]["main"]["baseline"]
    config["studies"]["main"]["fit"] = "saved.json"
    config["models"] = {"new": config["models"]["m2"] | {"group": "new"}}
    return config["models"]["new"]["predictions"]


def test_a_saved_fit_knows_its_suites_members_in_any_order(config, no_report):
    files = with_saved_fit(config)
    config["testsets"] = dict(reversed(config["testsets"].items()))
    run(config)
    assert not any("other test sets" in text for text in api.open_study("main").warnings)
    for name in ("c:fog:3", "c:snow:3"):
        del config["testsets"][name], files[name]
    with pytest.raises(EffrobError, match=r"2 corruptions × 2 severities \(saved fit\), 2 .* × 1"):
        run(config)


@pytest.mark.parametrize("severities", [(1, 3), (1, 2)])
def test_a_tables_suite_must_have_the_members_that_were_evaluated(config, no_report, severities):
    cells = {f"{name}/{severity}": [20] for name in ("fog", "snow") for severity in severities}
    pd.DataFrame({"model": ["theirs"], "val": [30], **cells}).to_csv("theirs.csv", index=False)
    theirs = {"path": "theirs.csv", "suites": {"c": "{corruption}/{severity}"}}
    config["studies"]["main"]["tables"] = [theirs]
    if severities == (1, 2):
        with pytest.raises(EffrobError, match="means over different corruptions or severities"):
            run(config)
    else:
        run(config)
        assert table("studies/main/robustness.csv", "model")["accuracy"]["theirs"] == 20


def test_a_saved_fit_of_worst_slices_knows_its_slices(config, no_report):
    config["studies"]["main"]["metric"] = "worst_slice"
    with_saved_fit(config)
    config["testsets"]["val"]["slices"] = ["place", "label"]
    run(config)
    assert any("made on other test sets" in text for text in api.open_study("main").warnings)


def test_top1_in_the_accuracy_table_is_never_taken_for_top5(config, no_report):
    run(config)
    options = {"id": "val", "ood": "c", "baseline": "base", "metric": "top5", "resamples": 100}
    with pytest.raises(EffrobError, match="--column top1=top5"):
        api.fit(paths.RESULTS / "accuracy.csv", **options)
    result = api.fit(paths.RESULTS / "accuracy.csv", columns={"top1": "top5"}, **options)
    expected = table("accuracy.csv", "testset", "model").loc["c", "top5"]
    assert result.robustness["accuracy"].tolist() == pytest.approx(expected.tolist())


def test_an_export_of_some_members_makes_no_smaller_suite(config, no_report, monkeypatch):
    config["studies"]["main"]["ood"] = ["c:fog:1", "c:snow:1"]
    run(config)
    before = Path("results/accuracy.csv").read_text()
    export(load_config([], config), Problems(), Path("shared"))
    monkeypatch.chdir("shared")
    run(None)
    assert Path("results/accuracy.csv").read_text() == before


def test_check_warns_that_other_labels_may_not_serve_fewer_classes(config):
    Path("fixes.csv").write_text("id,label\n0,b\n")
    pd.DataFrame({"id": IDS, "label": LABELS % 4}).to_csv("few.csv", index=False)
    config["testsets"]["fixed"] = {"from": "val", "labels": "fixes.csv"}
    config["testsets"]["few"] = {"path": "few.csv", "images": False, "classes": CLASSES[:4]}
    for model in config["models"].values():
        model["predictions"]["few"] = model["predictions"]["val"]
    config["studies"]["main"] |= {"id": "fixed", "ood": "few"}
    warnings = check_config(load_config([], config), Problems()).warnings
    assert any("drops classes of fixed" in text for text in warnings)


def test_metrics_and_slices(config, no_report):
    study = config["studies"]["main"]
    config["studies"] = {metric: study | {"metric": metric} for metric in ("top5", "worst_slice")}
    plan = run(config)
    slices = table("slices.csv", "model", "testset", "slice").loc["m1", "c:fog:3"]
    hits = right("m1", "c:fog:3")
    assert slices["correct"].to_dict() == {
        "place=land": hits[:30].sum(),
        "place=water": hits[30:].sum(),
    }
    worst = [min(right("m1", name)[:30].mean(), right("m1", name)[30:].mean()) for name in MEMBERS]
    top5 = [(logits("m1", name).argsort()[:, -5:] == LABELS[:, None]).sum() / N for name in MEMBERS]
    for metric, expected in (("worst_slice", worst), ("top5", top5)):
        found = table(f"studies/{metric}/robustness.csv", "model")["accuracy"]["m1"]
        assert found == pytest.approx(100 * np.mean(expected), abs=1e-3)

    del config["testsets"]["val"]["slices"]
    with pytest.raises(EffrobError, match="needs slices, and c has none"):
        run(config)
    del config["studies"]["worst_slice"]
    assert [p.fingerprint for p in run(config).pairs] == [p.fingerprint for p in plan.pairs]
    config["testsets"]["val"]["slices"] = ["plaec"]
    with pytest.raises(EffrobError, match=r"no column 'plaec'\. Did you mean 'place'"):
        run(config)


def test_other_labels_need_no_shard_and_survive_an_export(config, no_report, monkeypatch):
    Path("fixes.csv").write_text("id,label\n0,b\n1,b\n1,c\n2,(none)\n")
    config["testsets"]["fixed"] = {"from": "val", "labels": "fixes.csv"}
    config["studies"]["main"] |= {"id": "fixed", "metric": "worst_slice"}
    plan = run(config)
    assert "fixed" not in {pair.testset for pair in plan.pairs}
    accuracy = table("accuracy.csv", "testset", "model").loc["fixed"]
    for model in MODELS:
        first = logits(model, "val").argmax(axis=1)
        correct = (first[0] == 1) + int(first[1] in (1, 2)) + right(model, "val")[3:].sum()
        assert accuracy.loc[model, ["n", "correct"]].tolist() == [N - 1, correct]
    assert accuracy["top5"].isna().any()
    assert "fixed: top5 is empty for" in Path("results/warnings.txt").read_text()

    names = ["accuracy.csv", "slices.csv", "corruptions.csv", "studies/main/robustness.csv"]
    before = [(paths.RESULTS / name).read_text() for name in names]
    export(load_config([], config), Problems(), Path("shared"))
    monkeypatch.chdir("shared")
    run(None)
    assert [(paths.RESULTS / name).read_text() for name in names] == before


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("f.csv", "id,label\n900,b\n", "names 1 images that val does not have"),
        ("f.csv", "id,label\n0,z\n", "Not among the 8 declared classes: z"),
        ("f.csv", "id,label\n0,\n", "line 2: the label is empty"),
        ("f.json", "[[1]]", "has 1 lists, and none for 90 images"),
        ("f.json", "{}", "must hold a list of class numbers"),
        ("f.json", json.dumps([[0]] * N), "keeps the label of only 12 of 90"),
    ],
)
def test_bad_labels_are_refused(config, name, content, complaint):
    Path(name).write_text(content)
    config["testsets"]["fixed"] = {"from": "val", "labels": name}
    with pytest.raises(EffrobError, match=complaint):
        make_plan(load_config([], config))


@pytest.mark.long
def test_real_on_published_predictions(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = {"resnet50": 38_855, "resnet18": 36_198, "alexnet": 29_536}
    with np.load(shared_data / "predictions/imagenet-val.npz") as data:
        np.savez("val.npz", id=data["ids"], label=data["labels"])
        for model in expected:
            top1 = data["top1"][list(data["models"]).index(model)]
            np.savez(f"{model}.npz", id=data["ids"], prediction=top1)
    testsets = {
        "val": {"labels": "val.npz", "preset": "imagenet-val"},
        "real": {"from": "val", "labels": shared_data / "real/real.json"},
    }
    models = {m: {"classes": "imagenet-1k", "predictions": {"val": f"{m}.npz"}} for m in expected}
    run({"testsets": testsets, "models": models})
    real = table("accuracy.csv", "testset", "model").loc["real"]
    assert real["correct"].to_dict() == expected
    assert set(real["n"]) == {46_837}


@pytest.mark.parametrize("seed", range(3))
def test_top5_under_dropped_and_merged_classes_is_that_of_the_scores(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.normal(size=(200, 20)), rng.integers(20, size=200)
    view = np.append(np.arange(9), rng.integers(-1, 9, size=11))
    merged = np.stack([scores[:, view == common].max(axis=1) for common in range(9)], axis=1)
    expected = (merged.argsort()[:, -5:] == view[labels][:, None]).any(axis=1)
    parts = read_parts(shard_from_scores(tmp_path, scores, labels))
    found = np.concatenate([hits_under(part, tuple(view), 5) for part in parts])
    assert found.tolist() == expected[view[labels] != -1].tolist()


@pytest.mark.parametrize(
    ("settings", "ce"),
    [({}, 100 * 40 / 81.9324), ({"cropped": False}, -1), ({"classes": "imagenet-r"}, -1)],
)
def test_ce_needs_imagenet_c_as_it_was_published(tmp_path, monkeypatch, settings, ce):
    monkeypatch.chdir(tmp_path)
    (goldfish,) = ts.make_samples(["n01443537"], [0])
    ts.write_folder(Path("C"), {f"fog/{n}/n01443537/1.png": goldfish.content for n in range(1, 6)})
    entry = {"preset": "imagenet-c", "path": "C", "subset": True, "corrupt": "fog", **settings}
    sets, members = ts.image_sets(testsets={"c": entry}), [f"c:fog:{n}" for n in range(1, 6)]
    plan = SimpleNamespace(suites={"c": members}, testsets={m: sets.testset(m) for m in members})
    rows = pd.DataFrame({"model": "m", "testset": members, "n": 1, "top1": [80, 70, 60, 50, 40]})
    errors, warnings = corruptions_table(plan, rows)
    assert errors["ce"].fillna(-1).tolist() == pytest.approx([ce, -1])
    assert len(warnings) == (ce > 0)
