"""Class spaces, relabelling and prompts."""

import importlib.util
import runpy
from pathlib import Path

import pytest

from effrob.data.class_spaces import CIFAR_10, match_outputs, resolve_classes, resolve_relabelling
from effrob.data.imagenet import clip_names, lemmas, wnids
from effrob.data.prompts import fill, resolve_prompts, with_class_names
from effrob.spec.errors import EffrobError
from support import testsets as ts

TABBY, TIGER_CAT, CHIHUAHUA, TENCH = "n02123045", "n02123159", "n02085620", "n01440764"
MERGED = {"cat": [TABBY, TIGER_CAT], "dog": [CHIHUAHUA]}


def test_names_and_prompts_are_open_clips_own():
    folder = Path(importlib.util.find_spec("open_clip").origin).parent
    theirs = runpy.run_path(str(folder / "zero_shot_metadata.py"))
    assert tuple(clip_names().values()) == theirs["IMAGENET_CLASSNAMES"]
    for setting, constant in [(None, "OPENAI"), ("simple-imagenet", "SIMPLE")]:
        filled = [fill(template, "{x}") for template in resolve_prompts(setting)]
        assert filled == [make("{x}") for make in theirs[f"{constant}_IMAGENET_TEMPLATES"]]


@pytest.mark.parametrize(
    ("name", "size", "lacking"),
    [
        ("imagenet-1k", 1000, [0]),
        ("imagenet-r", 200, [800]),
        ("imagenet-a", 200, [800]),
        ("imagenet-12k", 11821, range(1, 8)),
        ("imagenet-22k", 21841, range(1, 8)),
    ],
)
def test_built_in_spaces_meet_imagenet_by_wnid(name, size, lacking):
    outputs = resolve_classes(name)
    matched = match_outputs(outputs, resolve_classes("imagenet-1k"))
    assert len(outputs) == size
    assert matched.count([]) in lacking
    assert all(outputs[i].name == wnids()[n] for n, found in enumerate(matched) for i in found)


def test_classes_that_share_an_english_name_stay_apart():
    classes = resolve_classes("imagenet-1k")
    assert classes[657].prompt_names == classes[744].prompt_names == ("missile",)
    assert match_outputs(classes, classes) == [[i] for i in range(1000)]
    assert lemmas()[TENCH] == ("tench", "Tinca tinca")


def test_outputs_match_by_name_by_member_or_by_all_their_members():
    outputs = {"dog": [], TABBY: [], "stripy": [TIGER_CAT], "mixed": [CHIHUAHUA, TENCH], "fox": []}
    assert match_outputs(resolve_classes(outputs), resolve_classes(MERGED)) == [[1, 2], [0]]


@pytest.mark.parametrize(
    ("name", "text", "inline"),
    [
        ("a.txt", "\ufeffno\r\n 007 \r\n\r\n", ["no", "007"]),
        ("a.yaml", "[no, 007, 8]", ["no", "007", "8"]),
        ("a.JSON", f'{{"cat": ["{TABBY}", "{TIGER_CAT}"], "dog": ["{CHIHUAHUA}"]}}', MERGED),
        ("a.json", '{\n\t"cat": [\n\t\t"tom"\n\t]\n}', {"cat": ["tom"]}),
    ],
)
def test_a_file_is_the_same_as_inline_classes(tmp_path, name, text, inline):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert resolve_classes(str(tmp_path / name)) == resolve_classes(inline)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("imagenet1k", "Did you mean 'imagenet-1k'"),
        ("missing.json", "does not exist"),
        ([], "no classes"),
        (["cat", "cat"], "listed twice: cat"),
        ({"cat": [TABBY], "pet": [TABBY]}, "in two classes, 'cat' and 'pet'"),
        ({"cat": [], "pet": ["cat"]}, "in two classes"),
        (["n99999999"], "Not wnids"),
        ({"cat": [TABBY[:-1]]}, "Not wnids"),
    ],
)
def test_bad_classes_are_refused(setting, message):
    with pytest.raises(EffrobError, match=message):
        resolve_classes(setting)


def test_a_class_twice_in_a_json_file_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"cat": ["tom"], "cat": ["tabby"]}')
    with pytest.raises(EffrobError, match="duplicate key cat"):
        resolve_classes(str(tmp_path / "a.json"))


def test_the_shipped_map_has_cifars_classes_but_deer():
    coarse = resolve_relabelling("imagenet-to-cifar-10")
    assert [c.name for c in coarse] == [name for name in CIFAR_10 if name != "deer"]
    assert all(c.prompt_names == (c.name,) and set(c.members) <= set(wnids()) for c in coarse)
    members = {c.name: [wnids().index(wnid) for wnid in c.members] for c in coarse}
    assert members["dog"] == list(range(151, 269))
    assert members["horse"] == [339]
    assert 656 in members["automobile"]  # the minivan, which CINIC's list has in two classes


def test_imagenet_and_cifar_meet_on_the_same_classes(tmp_path):
    sources = {
        "imagenet-1k": ts.make_samples(wnids(), [0, 281, 282, 151]),
        "cifar-10": ts.make_samples(CIFAR_10, [4, 3, 3, 5]),
    }
    spaces = []
    for classes, samples in sources.items():
        path = ts.write_folder(tmp_path / classes, ts.class_tree(samples, numbered=True))
        testset = ts.index(tmp_path, path=path, classes=classes, relabel="imagenet-to-cifar-10")
        renamed = zip(samples[1:], ["cat", "cat", "dog"], strict=True)
        assert ts.read_back(testset) == ts.expected(s._replace(name=name) for s, name in renamed)
        assert "Left out: 1 images outside the 9 classes." in testset.notes
        assert "model-labelled" in testset.notes[-1]
        spaces.append(testset.classes)
    assert spaces[0] == spaces[1]
    assert match_outputs(resolve_classes("cifar-10"), spaces[0])[3:5] == [[3], [5]]
    assert match_outputs(resolve_classes("imagenet-1k"), spaces[0])[3] == [281, 282, 283, 284, 285]


def test_a_users_own_map(tmp_path):
    path = ts.write_npz(tmp_path / "set.npz", ts.make_samples(CIFAR_10, range(10)))
    settings = {"path": path, "classes": "cifar-10", "relabel": str(tmp_path / "map.yaml")}
    (tmp_path / "map.yaml").write_text("pet: [cat, dog]\nvehicle: [ship, truck, airplane]")
    assert ts.index(tmp_path, **settings).counts == (2, 3)
    (tmp_path / "map.yaml").write_text("pet: [cat, dgo]")
    with pytest.raises(EffrobError, match=r"no class 'dgo'\. Did you mean 'dog'"):
        ts.index(tmp_path, **settings)


def test_merged_classes_take_folders_of_members(tmp_path):
    samples = ts.make_samples([TABBY, TIGER_CAT, "dog", TENCH], range(4))
    path = ts.write_folder(tmp_path / "set", ts.class_tree(samples))
    testset = ts.index(tmp_path, path=path, classes=MERGED)
    assert testset.counts == (2, 1)
    assert testset.classes[0].prompt_names == ("tabby cat", "tiger cat")


def test_prompts_from_a_file_keep_other_braces(tmp_path):
    (tmp_path / "prompts.txt").write_text("a {c}.\n\n{0.__class__} of {}\n")
    templates = resolve_prompts(str(tmp_path / "prompts.txt"))
    assert [fill(template, "cat") for template in templates] == ["a cat.", "{0.__class__} of cat"]
    for bad, message in [(["a {name}"], "needs {}"), ([], "no prompts"), ("openai", "Known|mean")]:
        with pytest.raises(EffrobError, match=message):
            resolve_prompts(bad)


def test_class_names_reword_classes_and_members(tmp_path):
    classes = resolve_classes(MERGED)
    reworded = with_class_names(classes, {TABBY: "tom", "dog": "hound", "fox": "vixen"})
    assert [c.prompt_names for c in reworded] == [("tom", "tiger cat"), ("hound",)]
    with pytest.raises(EffrobError, match="no class is 'dgo'"):
        with_class_names(classes, {"dgo": "hound"}, strict=True)
    names = tmp_path / "names.txt"
    names.write_text("\n".join(f"name {i}" for i in range(1000)))
    assert with_class_names(classes, str(names))[0].prompt_names == ("name 281", "name 282")
    names.write_text("one\ntwo\nthree")
    with pytest.raises(EffrobError, match="3 names for 2 classes"):
        with_class_names(classes, str(names))
