"""A study with planted copies, from the config to the page."""

import base64
import io
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from effrob import api
from effrob.analysis.near_duplicates import NOT_REPEATED, confirmed
from effrob.data.images import read_labels
from effrob.duplicates import stored
from effrob.export.project import export
from effrob.jobs import examples
from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.jobs.import_files import import_pack
from effrob.jobs.partial import write_partial
from effrob.jobs.search import search_sets
from effrob.planning import steps
from effrob.planning.image_sets import ImageSets
from effrob.planning.prune import unused_files
from effrob.report.main_table import main_table
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.duplicates import hashes_path, matches_path
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.files import FileMemo
from support.duplicates import COPIED, N, hits, image_id, picture, planted_study, write_set
from support.project import Project, jobs_in
from support.report import study
from support.training import planned


def run(project):
    plan = planned(project)
    for number in range(len(steps.import_packs(plan))):
        import_pack(plan, number)
    if not plan.searches.is_done:
        search_sets(plan, 1)
    write_accuracy(plan, paths.RESULTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("effrob.report.study_report.write_report", lambda *_: None)
        write_study(plan, "main", paths.RESULTS)
    return api.open_study("main")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("planted"))
        project = planted_study()
        return project, run(project)


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    copy = finished[0].copy_to(tmp_path / "copy")
    monkeypatch.chdir(copy.folder)
    return copy


@pytest.fixture
def hashed(monkeypatch):
    """Grows by one for each image that is hashed."""
    seen, miniature = [], stored.miniature
    monkeypatch.setattr(stored, "miniature", lambda image: seen.append(1) or miniature(image))
    return seen


def test_a_gain_from_copies_gets_no_verdict_and_the_answer_names_them(finished):
    project, result = finished
    found = project.table("near_duplicates.csv")
    assert list(found)[:5] == ["testset", "id", "other_set", "other_id", "score"]
    assert (
        found["id"].tolist() == found["other_id"].tolist() == sorted(map(image_id, range(COPIED)))
    )
    (row,) = result.contrasts.to_dict("records")
    assert (row["verdict"], row["reason"]) == ("none", "fails without near-duplicates")
    assert row["low"] > 10
    assert "gain" not in {*result.robustness["verdict"], *result.tables["held_out"]["verdict"]}
    first, second = repr(result).splitlines()[:2]
    assert "no verdict, because the result changes without the test images that have" in first
    assert "140 of the 210 images of shifted in crawl" in second


def test_the_gap_without_copies_is_that_of_a_fit_to_the_other_images(finished):
    rows = [
        (model, model.split("-")[0], name, len(right), 100 * right.mean())
        for model in finished[0].config["models"]
        for name, start in (("clean", 0), ("shifted", COPIED))
        for right in [hits(model, name, memorised=True)[start:]]
    ]
    frame = pd.DataFrame(rows, columns=["model", "group", "testset", "n", "top1"])
    expected = api.fit(frame, id="clean", ood="shifted", baseline="base", resamples=100).contrasts
    again = finished[1].tables["without_near_duplicates"]
    assert again["difference"].tolist() == pytest.approx(expected["difference"].tolist())


def test_a_gain_on_all_images_stands_and_its_class_and_images_are_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(planted_study(memorised=False))
    assert result.contrasts["verdict"].tolist() == ["gain"]
    assert result.tables["gap_by_class"].iloc[0][["label", "n", "accuracy"]].tolist() == [
        *("ant", 70, 100)
    ]
    gained = result.tables["examples"].query("kind == 'gained'")
    for name, right, key in gained[["id", "right", "thumbnail"]].itertuples(index=False):
        own = [hits(f"web-{n}", "shifted", memorised=False)[int(name[4:7])] for n in range(2, 8)]
        assert right == pytest.approx(100 * np.mean(own))
        shown = Image.open(io.BytesIO(base64.b64decode(result.thumbnails[key])))
        assert np.abs(np.asarray(shown, float) - Image.open(Path("shifted", name))).mean() < 10
    html = result.images()._repr_html_()
    assert html.count("<img") == 16 + len(
        result.tables["examples"].query("kind != 'near-duplicate'")
    )
    assert len(gained) == 6
    assert "from 1 of the 3 classes: ant." in html


def test_thumbnails_keep_to_their_budget_and_can_be_turned_off(project, monkeypatch):
    monkeypatch.setattr(examples, "MOST_THUMBNAIL_BYTES", 10_000)
    assert 5000 < len("".join(re.findall('base64,([^"]+)', run(project).images()))) <= 10_000
    project.config["display"] = {"thumbnails": False}
    result = run(project)
    assert not result.thumbnails
    assert "<img" not in result.images()


def test_an_export_gives_the_same_tables_with_no_thumbnail(project, finished):
    expected = project.tables(), Path("results/near_duplicates.csv").read_text()
    export(load_config(), Problems(), folder := project.folder.parent / "export")
    os.chdir(folder)
    result = run(copy := Project(folder))
    assert (copy.tables(), Path("results/near_duplicates.csv").read_text()) == expected
    assert (result.warnings, result.notes) == (finished[1].warnings, finished[1].notes)
    assert not result.thumbnails
    assert not planned(copy).searches.own


def test_only_new_images_are_hashed_and_damage_is_mended(project, hashed):
    before = planned(project)
    assert before.searches.is_done
    shutil.rmtree(paths.STATE)
    assert not unused_files(load_config())
    project.config["testsets"]["new"] = write_set("new", [picture(2, n) for n in range(6)])
    project.config["trainsets"]["crawl"]["without"] = ["new"]
    project.config["studies"]["main"]["ood"] = ["shifted", "new"]
    for model in project.config["models"].values():
        model["predictions"]["new"] = model["predictions"]["clean"]
    Path("new/ant/broken.jpg").write_bytes(Path("new/ant/000.jpg").read_bytes()[:-300])
    picture(3).save("new/ant/other.jpg")
    search_sets(plan := planned(project), 1)
    assert len(hashed) == 1
    assert before.searches.file in unused_files(load_config())

    expected = plan.searches.file.read_text()
    for file in (hashes_path(plan.testsets["shifted"].images), plan.searches.file):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    for search in plan.searches.own:
        matches_path(search.key).unlink()
    assert str(plan.searches.file) in steps.files_to_remake(planned(project))
    search_sets(plan, 1)
    assert (plan.searches.file.read_text(), len(hashed)) == (expected, 1 + N)


@pytest.mark.parametrize(("setting", "why"), [(False, "is off"), (100, "`near_duplicates: 171`")])
def test_without_the_search_the_warning_says_what_was_looked_for(project, setting, why):
    shutil.copy("shifted/ant/201.jpg", "crawl/ant/same.jpg")
    project.config["near_duplicates"] = setting
    result = run(project)
    (warning,) = [text for text in result.warnings if "1 of its 210 images is also in" in text]
    assert "Only identical files were looked for" in warning
    assert why in warning
    assert result.contrasts["verdict"].tolist() == ["gain"]


def test_a_saved_fit_cannot_clear_a_gain_from_copies(project):
    shutil.copy("results/studies/main/fit.json", "saved.json")
    project.config["studies"]["main"] |= {"baseline": [], "fit": "saved.json", "groups": ["web"]}
    result = run(project)
    assert result.contrasts["reason"].tolist() == [NOT_REPEATED]
    assert "without_near_duplicates" not in result.tables
    assert any(text.startswith("When the saved fit was made") for text in result.warnings)
    table = main_table(result)
    assert table.blocks[-1][0][-1].endswith("(no verdict)")
    assert "near-duplicates in the training data" in table.caption


def test_a_gap_that_copies_hide_is_named_and_not_called_an_artefact():
    result = study()
    is_pair = (result.contrasts["group"] == "b") & (result.contrasts["against"] == "a")
    assert result.contrasts.loc[is_pair, "fate"].tolist() == ["vanishes", "vanishes", ""]
    again = result.contrasts.copy()
    again.loc[is_pair, ["verdict", "fate"]] = [
        ["gain", "remains"],
        ["loss", "undecided"],
        ["gain", ""],
    ]
    rows = confirmed(result, replace(result, contrasts=again)).contrasts[is_pair]
    assert rows["fate"].tolist() == ["undecided", "undecided", ""]
    assert rows["reason"].tolist() == ["", "", "fails without near-duplicates"]


def test_a_partial_report_says_that_the_search_has_not_run(project, monkeypatch):
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_: None)
    shutil.rmtree(paths.SEARCHES)
    write_partial(planned(project))
    assert "has not run" in Path("results/partial/studies/main/warnings.txt").read_text()


def test_a_test_set_that_is_all_copies_has_no_verdict(project):
    project.config["trainsets"]["crawl"]["path"] = "shifted"
    reasons = run(project).contrasts["reason"]
    assert reasons.tolist() == [NOT_REPEATED]


def test_copies_can_be_left_out_of_either_side(project, hashed):
    crawl, shifted = project.config["trainsets"]["crawl"], project.config["testsets"]["shifted"]
    crawl["without_near_duplicates"] = ["shifted"]
    assert read_labels(planned(project).trainsets["crawl"])[0] == sorted(
        map(image_id, range(COPIED, COPIED + 30))
    )
    shifted["without_near_duplicates"] = ["crawl"]
    left = read_labels(planned(project).testsets["shifted"])[0]
    assert (left, hashed) == (sorted(map(image_id, range(COPIED, N))), [])
    shifted["without_near_duplicates"] = ["crawls"]
    with pytest.raises(EffrobError, match=r"no other valid set is 'crawls'\. Did you mean"):
        planned(project)


def test_a_training_set_can_leave_out_the_copies_of_its_own_holdout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    twice = [picture(row % 15, side=48 + row // 15) for row in range(30)]
    own = write_set("own", twice) | {"holdout": 0.3, "without_near_duplicates": ["own"]}
    sets = ImageSets(load_config([], {"trainsets": {"own": own}}), FileMemo(paths.FILE_DIGESTS))
    trained, tested = (
        [int(name[4:7]) % 15 for name in read_labels(side("own"))[0]]
        for side in (sets.trainset, sets.testset)
    )
    assert len(tested) == 9
    assert sorted(trained) == sorted(2 * [*set(range(15)) - set(tested)])


def test_sets_with_the_same_photos_take_what_is_found_for_them(project):
    members = ["c:fog:1", "c:fog:2"]
    for name in members:
        project.config["testsets"][name] = {"from": "shifted", "path": "shifted"}
        for model in project.config["models"].values():
            model["predictions"][name] = model["predictions"]["shifted"]
    project.config["studies"]["main"]["ood"] = "c"
    result = run(project)
    assert {search.testset for search in planned(project).searches.each} == {"clean", "shifted"}
    assert result.contrasts["reason"].tolist() == ["fails without near-duplicates"]

    export(load_config(), Problems(), folder := project.folder.parent / "export")
    os.chdir(folder)
    again = run(Project(folder))
    pd.testing.assert_frame_equal(again.contrasts, result.contrasts)
    assert (again.warnings, again.notes) == (result.warnings, result.notes)


def test_identical_files_are_found_in_every_member_of_a_suite(project):
    for severity in (1, 2):
        name = f"c:fog:{severity}"
        entry = write_set(f"fog{severity}", (picture(7, severity, row) for row in range(N)))
        project.config["testsets"][name] = entry
        for model in project.config["models"].values():
            model["predictions"][name] = model["predictions"]["shifted"]
    shutil.copy(Path("fog2", image_id(0)), "crawl/ant/leaked.jpg")
    project.config["studies"]["main"]["ood"] = "c"
    leak = "c:fog:2: 1 of its 210 images is also in the training set crawl"
    assert any(warning.startswith(leak) for warning in run(project).warnings)


@pytest.mark.parametrize("setting", ["maybe", -1, {"limit": 5}])
def test_an_unknown_setting_is_refused(setting):
    with pytest.raises(EffrobError, match="near_duplicates: expected true, false"):
        load_config([], {"near_duplicates": setting})


@pytest.mark.slow
def test_the_workflow_searches_once_and_shows_the_pairs(project):
    shutil.rmtree(paths.SEARCHES)
    assert jobs_in(project.run())["find_near_duplicates"] == 1
    assert Path("results/studies/main/report.html").read_text().count("data:image/jpeg") > 16
    plan = planned(project)
    assert not steps.files_to_remake(plan)
