"""An export gives its author's numbers with no images or weights, and takes no other images."""

import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

from effrob.captions import label_step
from effrob.data.images import read_labels
from effrob.export.private_paths import without_folders
from effrob.export.project import export
from effrob.export.sets import write_set
from effrob.jobs.aggregate import write_accuracy, write_study
from effrob.jobs.import_files import import_pair
from effrob.planning.check import check_config, check_weights
from effrob.planning.prune import unused_files
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.testsets import TestSetSpec as SetSpec
from effrob.store.shards import copy_shard, read_shard
from support import testsets as ts
from support.captions import jpeg, url, write_download
from support.project import Project, jobs_in, released_project
from support.training import planned, run_jobs, tiny_zoo

CLASSES = ["cat", "dog"]
SAMPLES = ts.make_samples(CLASSES, [0] * 6 + [1] * 4)


@pytest.fixture
def author(tmp_path, monkeypatch):
    project = released_project("0.2.0", tmp_path / "author's folder")
    monkeypatch.chdir(project.folder)
    return project


def exported(project, name="export"):
    """Leaves the current folder in the export."""
    project.save()
    folder = project.folder.parent / name
    export(load_config(), Problems(), folder)
    os.chdir(folder)
    return Project(folder)


def tables(project, monkeypatch):
    monkeypatch.setattr("effrob.report.study_report.write_report", lambda *_: None)
    plan = planned(project)
    write_accuracy(plan, paths.RESULTS)
    write_study(plan, "main", paths.RESULTS)
    return project.tables() | {"warnings": Path("results/warnings.txt").read_text()}


def all_text(folder):
    for file in filter(Path.is_file, folder.rglob("*")):
        if file.suffix == ".parquet":
            table = pq.read_table(file)
            yield f"{table.schema.metadata} {table.to_pylist()}"
        else:
            yield file.read_text()


@pytest.mark.slow
def test_an_export_and_its_own_export_give_the_same_tables_and_warnings(author, monkeypatch):
    Path("published.csv").write_text("model,group,a,b,shifted\nx,a,40,30,30\ny,a,70,55,50\n")
    author.config["studies"]["main"]["tables"] = [str(author.folder / "published.csv")]
    author.config["trainsets"]["leaky"] = {**author.config["trainsets"]["a"], "path": "shifted.npz"}
    del author.config["trainsets"]["leaky"]["holdout"]
    expected = tables(author, monkeypatch)
    assert "also in the training set leaky" in expected["warnings"]
    copy = exported(author)
    shutil.rmtree(author.folder)
    assert tables(copy, monkeypatch) == expected
    again = exported(copy, "again")
    assert tables(again, monkeypatch) == expected

    assert not unused_files(load_config())
    assert not check_weights(check_config(load_config(), problems := Problems()), problems)
    assert not problems.messages
    again.config["studies"]["main"]["baseline"].append("given")
    assert tables(again, monkeypatch)["studies/main/fits.csv"] != expected["studies/main/fits.csv"]


@pytest.mark.slow
def test_even_a_forced_run_of_an_export_evaluates_nothing(author):
    assert "Exported 6 models on 3 test sets" in author.effrob("export", "../export")
    jobs = jobs_in(Project(author.folder.parent / "export").run("-n", "--forceall"))
    assert {"tables", "study"} <= jobs.keys()
    assert not [rule for rule in jobs if rule.startswith(("infer", "train", "import", "cache"))]


@pytest.mark.slow
def test_a_model_added_on_a_copy_of_the_images_gets_the_authors_shards(author):
    """The author's checkpoint, under a setting that gives it another fingerprint."""
    entry = author.config["models"]["given"] | {"args": {"name": "again"}}
    copy = exported(author)
    for name in ("nets.py", "weights1.safetensors"):
        shutil.copy(author.folder / name, name)
    copy.config["models"]["mine"] = entry
    with pytest.raises(EffrobError, match=r"mine cannot be evaluated on it\. Give its images as"):
        planned(copy)
    for name, own in (copy.config["trainsets"] | copy.config["testsets"]).items():
        with np.load(author.folder / f"{name}.npz") as arrays:
            np.savez(name, **{key: values[::-1] for key, values in arrays.items()})
        own["path"] = f"{name}.npz"
    plan, errors = run_jobs(copy)
    assert ([pair.model for pair in plan.pairs if not pair.done], errors) == (["mine"] * 3, [])
    for name in plan.testsets:
        mine, given = (read_shard(Path(plan.by_names[m, name].shard)) for m in ("mine", "given"))
        assert mine.ids.to_pylist() == given.ids.to_pylist()
        assert mine.top1.tolist() == given.top1.tolist()


def test_an_export_holds_no_image_weight_or_path(author, tmp_path):
    with np.load("shifted.npz") as arrays:
        names = [str(tmp_path / "my photos" / f"{row}.png") for row in range(60)]
        ts.write_folder(
            tmp_path,
            dict(
                zip(
                    names,
                    (ts.encode(Image.fromarray(one)) for one in arrays["images"]),
                    strict=True,
                )
            ),
        )
    rows = "".join(f"{name},ant\n" for name in names)
    Path("photos.csv").write_text(f"path,label\n{rows}")
    Path("said.csv").write_text(f"id,prediction\n{rows}")
    author.config["testsets"]["photos"] = {"path": "photos.csv", "classes": ["ant", "bee"]}
    said = {"predictions": {"photos": str(author.folder / "said.csv")}, "classes": ["ant", "bee"]}
    author.config["models"]["said"] = said | {"group": "said"}
    author.config["resources"] = {"partition": "secret"}
    del author.config["studies"]
    for name in ("zoo", "own", "given"):
        del author.config["models"][name]
    plan = planned(author)
    import_pair(plan, plan.pairs[0])
    copy = exported(author)
    text = "\n".join(all_text(copy.folder))
    assert "'7.png'" in text
    assert not [word for word in (str(tmp_path.parent), "my photos", "secret") if word in text]
    suffixes = {file.suffix for file in copy.folder.rglob("*") if file.is_file()}
    assert suffixes == {"", ".md", ".yaml", ".json", ".parquet"}


def test_trained_models_keep_their_family_and_need_none_of_their_inputs(tmp_path, monkeypatch):
    project = tiny_zoo(tmp_path / "author", sets=["a"], seeds=2, inputs=["notes.txt"])
    project.config["models"]["zoo"]["family"] = "one"
    monkeypatch.chdir(project.folder)
    Path("notes.txt").touch()
    run_jobs(project)
    assert [model.family for model in planned(exported(project)).models.values()] == ["one"] * 2


def test_a_checkpoint_is_named_without_its_folder(author):
    for file in paths.SHARDS.glob("given/*"):
        shard = read_shard(file)
        weights = shard.info.provenance.weights.model_copy(update={"source": "x from /me/best.pt"})
        provenance = shard.info.provenance.model_copy(update={"weights": weights})
        info = shard.info.model_copy(update={"provenance": provenance})
        copy_shard(file, file, info, shard.ids.to_pylist())
    plan = planned(exported(author))
    info = read_shard(Path(plan.by_names["given", "a"].shard)).info
    assert info.provenance.weights.source == "x from best.pt"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("timm resnet18 from /home/a b/runs/best.pt", "timm resnet18 from best.pt"),
        ("alpha 0.5 from ~/a/x.pt to ../../kim/y.pt", "alpha 0.5 from x.pt to y.pt"),
        (
            "transformers local-dir:/data/vit, probe on 5% of a/b",
            "transformers local-dir:vit, probe on 5% of a/b",
        ),
        ("--root=/scratch/me/data", "--root=data"),
        ("timm hf-hub:timm/vit, runs/a/best.pt, 1 / 2, https://a.org/b/c", None),
    ],
)
def test_paths_that_leave_the_project_are_cut_to_their_last_part(text, expected):
    assert without_folders({"key": [text]}) == {"key": [expected or text]}


def test_only_what_the_studies_take_is_exported_and_displayed(author):
    author.config["studies"]["main"] |= {"groups": ["a", "b"], "ood": ["b"]}
    author.config["display"] = {
        "model_names": {"given": "Given"},
        "group_names": {"own": "Own", "a": "A"},
        "testset_names": {"shifted": "Shifted"},
        "labels": ["giv*", "zoo*"],
    }
    copy = exported(author)
    plan = planned(copy)
    assert (len(plan.models), list(plan.testsets)) == (4, ["a", "b"])
    assert (plan.display.group_names, plan.display.labels) == ({"a": "A"}, ["zoo*"])


def test_an_export_that_cannot_be_whole_is_refused_and_leaves_nothing(author, tmp_path):
    with pytest.raises(EffrobError, match="config exists and is not an empty folder"):
        export(load_config(), Problems(), Path("config"))
    Path("t.csv").write_text(f"model,group,a,b,shifted\n{author.folder}/x.pt,a,40,30,30\n")
    author.config["studies"]["main"]["tables"] = ["t.csv"]
    with pytest.raises(EffrobError, match=r"t\.csv names the folder"):
        exported(author)
    author.forget("given/a.*")
    with pytest.raises(EffrobError, match=r"1 of 18 pairs are not evaluated yet \(given on a\)"):
        exported(author)
    assert list(tmp_path.iterdir()) == [author.folder]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("models/given/a.*", r"missing or damaged, and its model's weights are not here"),
        ("models/given/model.json", r"model\.json is damaged"),
        ("testsets/shifted/*.parquet", r"parquet is damaged"),
        ("trainsets/a/set.json", r"set\.json is damaged"),
    ],
)
def test_a_damaged_file_of_an_export_is_refused(author, pattern, message):
    copy = exported(author)
    (file,) = Path("exported").glob(pattern)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(EffrobError, match=f"{message}.* Restore it from the export"):
        planned(copy)


def test_settings_that_would_change_an_exported_set_are_refused(author):
    copy = exported(author)
    sound = yaml.safe_dump(copy.config)
    trained = author.config["models"]["zoo"]
    shutil.copy(author.folder / "nets.py", ".")
    other = {
        "path": str(author.folder / "b.npz"),
        "classes": author.config["trainsets"]["a"]["classes"],
    }
    for section, name, entry, message in [
        (
            "testsets",
            "shifted",
            {"exported": "exported/testsets/shifted", "limit": 5},
            "Remove limit",
        ),
        ("trainsets", "a", {"exported": "exported/trainsets/a", "holdout": 0.5}, "`holdout: 0.4`"),
        ("testsets", "shifted", other, "tested on other images"),
        ("models", "mine", trained, "To train on a, give it your copy's `path`"),
    ]:
        copy.config = yaml.safe_load(sound)
        copy.config[section][name] = entry
        with pytest.raises(EffrobError, match=message):
            planned(copy)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Exports one training set of photos, and gives its two sides as a copy of them has them."""
    monkeypatch.chdir(Project(tmp_path / "author").folder)

    def export_and_open(entry):
        Path("t.csv").write_text(
            "model,group,x,y\n" + "".join(f"m{i},g,{40 + i},{30 + i * i}\n" for i in range(5))
        )
        study = {"id": "x", "ood": "y", "baseline": "g", "tables": ["t.csv"]}
        project = Project(
            Path.cwd(), {"trainsets": {"a": {"holdout": 0.3, **entry}}, "studies": {"s": study}}
        )
        sets = ts.image_sets(trainsets=project.config["trainsets"])
        expected = [
            (each.digest, read_labels(each)[0], ts.read_back(each))
            for each in (sets.trainset("a"), sets.testset("a"))
        ]
        own = exported(project).config["trainsets"]["a"]

        def assert_same(path):
            sets = ts.image_sets(trainsets={"a": own | {"path": path}})
            assert expected == [
                (each.digest, read_labels(each)[0], ts.read_back(each))
                for each in (sets.trainset("a"), sets.testset("a"))
            ]

        return assert_same

    return export_and_open


def test_a_copy_is_found_by_content_in_any_container_and_refused_if_it_differs(photos, tmp_path):
    path = ts.write_format("folders", tmp_path / "photos", SAMPLES, CLASSES)
    assert_same = photos({"path": str(path), "classes": CLASSES, "border": 2})
    for kind in ("zip", "Hugging Face", "CSV manifest"):
        assert_same(ts.write_format(kind, tmp_path / kind, SAMPLES[::-1], CLASSES))
    (new,) = ts.make_samples(CLASSES, [0], seed=1)
    for message, samples in {
        "1 of . images are missing or changed": [new, *SAMPLES[1:]],
        "1 of . images have another label": [ts.Sample(1, "dog", SAMPLES[0].content), *SAMPLES[1:]],
        "it has 11 images, and the author's 10": [new, *SAMPLES],
    }.items():
        with pytest.raises(EffrobError, match=f"differs from the exported set: {message}"):
            assert_same(ts.write_format("folders", tmp_path / message, samples, CLASSES))


def test_the_authors_table_of_labels_and_coarser_classes_apply_to_a_copy(photos, tmp_path):
    files = {f"{row}.png": sample.content for row, sample in enumerate(SAMPLES)}
    ts.write_folder(tmp_path / "photos", files)
    fine = ["tabby", "lynx", "tabby", "lynx", "tabby", "lynx", "pug", "pug", "pug", "pug"]
    Path("labels.csv").write_text(
        "path,kind\n" + "\n".join(map(",".join, zip(files, fine, strict=True)))
    )
    Path("coarse.yaml").write_text("{cat: [tabby, lynx], dog: [pug]}")
    entry = {"path": "../photos", "labels": "labels.csv", "label_column": "kind"}
    assert_same = photos(entry | {"classes": ["tabby", "lynx", "pug"], "relabel": "coarse.yaml"})
    assert_same(ts.write_zip(tmp_path / "photos.zip", files))


def test_the_copy_of_a_set_from_captions_is_its_labelled_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = [(url(i), f"a {CLASSES[i % 2]}", jpeg(i, (30, 30))) for i in range(8)]
    captions = {"per_class": 3, "min_per_class": 3}
    entry = {"path": write_download(Path("web"), samples), "classes": CLASSES, "captions": captions}
    label_step.run(SetSpec(**entry), ts.image_sets(testsets={"web": entry}).testset("web"), 1)
    sets = ts.image_sets(testsets={"web": entry})
    web = sets.testset("web")
    write_set(Path("record"), SetSpec(**entry), {"testsets": web}, sets)
    own = {"exported": "record", "path": shutil.copy(web.spec.path, "sent.parquet")}
    copy = ts.image_sets(testsets={"web": own}).testset("web")
    assert (copy.digest, copy.notes, copy.counts) == (web.digest, web.notes, (3, 3))
    assert ts.read_back(copy) == ts.read_back(web)
