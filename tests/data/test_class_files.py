"""Class files, in the forms that datasets and libraries ship them."""

import json

import pytest

from effrob.data.class_spaces import resolve_classes
from effrob.data.prompts import with_class_names
from effrob.spec.errors import EffrobError
from support import testsets as ts

WNIDS = ["n03126707", "n01484850", "n02012849"]
WORDS = ["crane", "great white shark", "crane"]
NAMES = ["sea lion", "ant", "Boeing 747"]
_ROWS = list(enumerate(zip(WNIDS, WORDS, strict=True)))


def with_wnids(form, rows=_ROWS):
    return "".join(form.format(i=i, wnid=wnid, words=words) + "\n" for i, (wnid, words) in rows)


def numbered(form, start=0):
    return "".join(form.format(i, name) + "\n" for i, name in enumerate(NAMES, start))


def write(tmp_path, name, content):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return str(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classnames.txt", with_wnids("{wnid} {words}")),
        ("LOC_synset_mapping.txt", with_wnids("{wnid} {words}, another name")),
        ("words.txt", with_wnids("{wnid}\t{words}")),
        ("map_clsloc.txt", with_wnids("{wnid} 9{i} {words}")),
        ("a.txt", with_wnids("{i}: {wnid} {words}", _ROWS[::-1])),
        ("a.txt", with_wnids("{words},{wnid}")),
        ("a.csv", "Name;WNID;Index\n" + with_wnids("{words};{wnid};{i}", _ROWS[::-1])),
        ("imagenet_class_index.json", {i: [w, n.replace(" ", "_")] for i, (w, n) in _ROWS[::-1]}),
        ("a.json", [pair for _, pair in _ROWS]),
        ("a.json", dict(zip(WNIDS, WORDS, strict=True))),
    ],
)
def test_wnids_key_the_classes_and_the_words_go_to_prompts(tmp_path, name, content):
    file = write(tmp_path, name, content)
    assert resolve_classes(file) == resolve_classes(WNIDS)
    reworded = with_class_names(resolve_classes(WNIDS[1:]), file, strict=True)
    assert [c.prompt_names for c in reworded] == [("great white shark",), ("crane",)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", numbered("{} {}")),
        ("a.txt", numbered("{}\t{}", start=1)),
        ("a.txt", numbered("{1} {0}")),
        ("a.txt", "{" + numbered(" {}: '{}',").rstrip(",\n") + "}"),
        ("a.csv", "id,name\n" + numbered("{},{}")),
        ("a.csv", "id,name\n" + numbered("{}.0,{}")),
        ("a.yaml", numbered("{}: {}")),
        ("id2label.json", dict(reversed(list(enumerate(NAMES))))),
        ("config.json", {"id2label": dict(enumerate(NAMES)), "model_type": "vit"}),
    ],
)
def test_numbers_give_the_order(tmp_path, name, content):
    file = write(tmp_path, name, content)
    assert resolve_classes(file) == resolve_classes(NAMES)
    reworded = with_class_names(resolve_classes(["x", "y", "z"]), file, strict=True)
    assert [c.prompt_names[0] for c in reworded] == NAMES


def test_what_only_looks_numbered_is_read_as_it_stands(tmp_path):
    for names in (["grade 0", "grade 1"], ["1 star", "2 stars", "3 stars"], ["0", "1"]):
        assert resolve_classes(write(tmp_path, "a.txt", "\n".join(names))) == resolve_classes(names)
    merged = {"0": WNIDS[:2], "1": WNIDS[2:]}
    assert resolve_classes(write(tmp_path, "a.json", merged)) == resolve_classes(merged)
    digits = write(tmp_path, "a.json", {"one": 1, "zero": 0})
    classes = resolve_classes(digits)
    assert [c.name for c in classes] == ["zero", "one"]
    assert [c.prompt_names for c in with_class_names(classes, digits)] == [("0",), ("1",)]
    words = write(tmp_path, "a.txt", "1 one\n0 zero")
    reworded = with_class_names(resolve_classes(["1", "0"]), words)
    assert [c.prompt_names for c in reworded] == [("one",), ("zero",)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "wnid name\n" + with_wnids("{wnid} {words}"), "but not 'wnid name'"),
        ("a.json", {"cat": 0, "dog": 2}, "must count up from 0 or 1"),
        ("a.json", {"0": "cat", "2": "dog"}, "must count up from 0 or 1"),
        ("a.csv", "id,name\n0,cat\n1,\n", "needs a name or a wnid in every row"),
        ("a.csv", "index,name\n1,cat\n,dog\n", "if it numbers them a whole number"),
        ("a.csv", "index,wnid\n1,n03126707\n,n01484850\n", "if it numbers them a whole number"),
        ("a.txt", "no. animal\n" + numbered("{} {}"), "with a number but 'no. animal'"),
        ("a.csv", "cat,dog\n", "needs a header row"),
        ("a.txt", "Class name\ncat\ndog", "'Class name', looks like a heading"),
        ("a.txt", "# my classes\ncat\ndog", "looks like a heading"),
    ],
)
def test_a_doubtful_file_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(EffrobError, match=f"{name}.*{message}"):
        resolve_classes(write(tmp_path, name, content))


def test_a_shards_own_list_of_wnids_and_names_decides_its_numbers(tmp_path):
    samples = ts.make_samples(WNIDS, [0, 1, 2])
    names = with_wnids("{wnid} {words}").splitlines()
    path = ts.write_clip_benchmark(tmp_path / "set", samples, names)
    assert ts.read_back(ts.index(tmp_path, path=path, classes=sorted(WNIDS))) == ts.expected(
        samples
    )
