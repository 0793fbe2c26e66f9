from urllib.parse import unquote_plus

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effrob.captions import matching
from effrob.captions.matching import NO_CLASS, SEVERAL_CLASSES
from effrob.data.imagenet import clip_names, lemmas, wnids
from support.captions import SlowMatcher, fold, slow_words

NAMES = (
    ("cat",),
    ("tiger",),
    ("tiger shark",),
    ("shark fin",),
    ("St. Bernard",),
    ("rosé", "Straße"),
    ("rose", "crane"),
    ("crane", "jack-o'-lantern"),
)
CAT, TIGER, TIGER_SHARK, SHARK_FIN, BERNARD, ROSE_WINE, ROSE, LANTERN = range(8)


def match(texts, names, are_tags):
    return matching.match(pa.array(texts, pa.string()), names, are_tags).tolist()


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A CAT.", CAT),
        ("cat, cat and the cat's bowl", CAT),
        ("catalog", NO_CLASS),
        ("bobcat cats cat5 écat caté", NO_CLASS),
        ("my_cat-2.jpg", CAT),
        ("❤️cat😺", CAT),
        ("\uff23\uff21\uff34", CAT),
        ("a tiger shark", TIGER_SHARK),
        ("Tiger-Shark", TIGER_SHARK),
        ("tiger\u00a0\n shark", TIGER_SHARK),
        ("tiger, shark", TIGER),
        ("a tiger and a tiger shark", SEVERAL_CLASSES),
        ("tiger shark fin", SEVERAL_CLASSES),
        ("cat tiger", SEVERAL_CLASSES),
        ("St. Bernard or st bernard", BERNARD),
        ("ROSÉ", ROSE_WINE),
        ("rose\u0301", ROSE_WINE),
        ("STRASSE", ROSE_WINE),
        ("rose", ROSE),
        ("crane", SEVERAL_CLASSES),
        ("Jack O\u2019Lantern", LANTERN),
        ("", NO_CLASS),
    ],
)
def test_captions(caption, expected):
    assert match([caption], NAMES, are_tags=False) == [expected]


def test_a_phrase_does_not_run_into_the_next_row():
    assert match(["tiger", "shark", "fin"], NAMES, False) == [TIGER, NO_CLASS, NO_CLASS]


def test_a_tag_matches_as_a_whole():
    tags = ["pet,Cat", "cat food", "tiger shark,sea", "tiger,shark", "cat,tiger", "st bernard, x"]
    expected = [CAT, NO_CLASS, TIGER_SHARK, TIGER, SEVERAL_CLASSES, BERNARD]
    assert match(tags, NAMES, are_tags=True) == expected


def verdict(found):
    return SEVERAL_CLASSES if len(found) > 1 else min(found, default=NO_CLASS)


WORDS = ["cat", "CAT", "tiger", "shark", "log", "café", "CAFE\u0301", "cafe", "ß", "ss", "İ", "猫"]
SIGNS = [" ", " ", " ", "", "-", "_", "'", "\u2019", ", ", ".", "|", "\n", "\0", "—", "«", "\u00a0"]


def phrases(most):
    word = st.sampled_from(WORDS)
    sign = st.sampled_from(SIGNS)
    return st.lists(st.tuples(word, sign).map("".join), min_size=1, max_size=most).map("".join)


@settings(max_examples=200)
@pytest.mark.slow
@given(
    names=st.lists(st.lists(phrases(2), min_size=1, max_size=2).map(tuple), min_size=1, max_size=6),
    texts=st.lists(
        st.lists(
            phrases(4) | st.text(st.characters(codec="utf-8", max_codepoint=0xFFFF)), max_size=3
        )
    ),
)
def test_agrees_with_the_slow_matcher(names, texts):
    names, texts = tuple(names), ["".join(parts) for parts in texts]
    slow = SlowMatcher(dict(enumerate(names)))
    assert match(texts, names, False) == [verdict(slow.in_caption(t)) for t in texts]
    tags = [fold(text).split(",") for text in texts]
    assert match(texts, names, True) == [verdict(slow.in_tags(t)) for t in tags]


def slow_imagenet(names):
    return SlowMatcher(
        {wnid: lemmas()[wnid] if names == "wordnet" else [clip_names()[wnid]] for wnid in wnids()}
    )


@pytest.mark.parametrize("names", ["open_clip", "wordnet"])
@pytest.mark.slow
def test_real_captions_get_the_slow_matchers_labels(label, shared_data, names):
    source = shared_data / "captions/cc3m-val.parquet"
    slow = slow_imagenet(names)
    rows = pq.read_table(source).to_pylist()
    found = {str(row["SAMPLE_ID"]): slow.in_caption(row["TEXT"]) for row in rows}
    expected = {row_id: min(labels) for row_id, labels in found.items() if len(labels) == 1}
    assert len(expected) > 1000
    assert label(source, names=names, per_class=10**6).labels == expected


@pytest.mark.parametrize("names", ["open_clip", "wordnet"])
@pytest.mark.slow
def test_real_tags_get_the_slow_matchers_labels(label, shared_data, names):
    source = shared_data / "captions/yfcc100m.tsv"
    slow = slow_imagenet(names)
    expected = {}
    for cells in (line.split("\t") for line in source.read_text().splitlines()):
        labels = slow.in_tags(unquote_plus(tag) for tag in cells[10].split(","))
        if len(labels) == 1 and cells[24] == "0":
            expected[cells[1]] = min(labels)
    assert len(expected) > 10
    assert label(source, names=names, per_class=10**6).labels == expected


def test_every_name_of_its_own_labels_its_class():
    names = tuple((name,) for name in clip_names().values())
    words = [slow_words(name) for (name,) in names]
    expected = [i if words.count(each) == 1 else SEVERAL_CLASSES for i, each in enumerate(words)]
    assert match([f"a {name}!" for (name,) in names], names, False) == expected
