import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from effrob.predictions.batches import BATCH_ROWS
from effrob.spec.errors import EffrobError
from support.predictions import rankings, save

FORMATS = ["npz", "parquet", "csv"]
CLASSES = ["ant", "bee", "cat"]
IDS = ["a/1.jpg", "b/2.jpg", "c/3.jpg", "c/4.jpg"]
LABELS = [0, 1, 2, 2]
LOGITS = np.array([[2.5, 1, -1], [3, -0.5, 0.25], [0, 1.5, 9], [1, 4, 2]], np.float32)
RANKED = [[0], [0, 2, 1], [2], [1, 2]]
TOP1 = [[0], [0, 1], [2], [1, 2]]


def ranked(path, outputs=CLASSES, ids=IDS, **changes):
    return rankings(path, ids, LABELS, CLASSES, outputs, **changes)[0]


@pytest.mark.parametrize("suffix", FORMATS)
def test_shuffled_rows_and_merged_outputs_rank_as_a_plain_sort(tmp_path, suffix):
    rng = np.random.default_rng(0)
    n, outputs = 2 * BATCH_ROWS + 3, list("uvwxyz")
    classes = {"late": ["z", "u"], "x": [], "v": []}
    logits, labels = rng.integers(-3, 3, (n, 6)).astype(np.float32), rng.integers(0, 3, n)
    ids, order = np.array([f"{i}.png" for i in range(n)]), rng.permutation(n)
    path = save(tmp_path / f"p.{suffix}", id=ids[order], logits=np.asfortranarray(logits[order]))
    expected = []
    for (u, v, _, x, _, z), label in zip(logits, labels, strict=True):
        best = [c for _, c in sorted([(-max(u, z), 0), (-x, 1), (-v, 2)])]
        expected.append(best[: best.index(label) + 1])
    assert rankings(path, ids.tolist(), labels, classes, outputs)[0] == expected


@pytest.mark.parametrize(
    "logits",
    [
        np.asfortranarray(LOGITS),
        LOGITS.astype(">f8"),
        LOGITS.astype(np.float16),
        (4 * LOGITS + 4).astype(np.uint8),
        np.exp(LOGITS.astype(float) - 200),  # 0 in fp32
    ],
)
def test_any_numeric_array_gives_the_same_rankings(tmp_path, logits):
    np.savez_compressed(tmp_path / "p.npz", ids=np.array(IDS, dtype="S"), logits=logits)
    assert ranked(tmp_path / "p.npz") == RANKED


@pytest.mark.parametrize(
    "columns",
    [
        {"logits": pa.FixedSizeListArray.from_arrays(LOGITS.ravel(), 3)},
        {"logits": pa.FixedShapeTensorArray.from_numpy_ndarray(LOGITS)},
        {"Cat": LOGITS[:, 2], "ant": LOGITS[:, 0], "bee": LOGITS[:, 1]},
        {"logits": list(LOGITS), "prediction": [0, 0, 2, 1]},
    ],
)
def test_parquet_layouts(tmp_path, columns):
    pq.write_table(
        pa.table({"ID": pa.array(IDS).dictionary_encode(), **columns}), tmp_path / "p.parquet"
    )
    assert ranked(tmp_path / "p.parquet") == RANKED


@pytest.mark.parametrize(
    ("titles", "columns"),
    [
        (["0", "1", "2"], [0, 1, 2]),
        (["logit_1", "logit_2", "logit_3"], [0, 1, 2]),
        (["logits[2]", "logits[0]", "logits[1]"], [2, 0, 1]),
        (["logit_bee", "logit_cat", "logit_ant"], [1, 2, 0]),
        (["cat", "bee", "ant"], [2, 1, 0]),
    ],
)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_a_column_for_each_class_goes_by_its_title(tmp_path, titles, columns, style):
    frame = pd.DataFrame(LOGITS[:, columns], columns=titles).assign(id=IDS)
    frame.to_csv(tmp_path / "p.csv", **style)
    assert ranked(tmp_path / "p.csv") == RANKED


@pytest.mark.parametrize("cells", [LOGITS.tolist(), list(LOGITS)])
def test_a_list_in_one_cell(tmp_path, cells):
    pd.DataFrame({"id": IDS, "logits": cells}).to_csv(tmp_path / "p.csv")
    assert ranked(tmp_path / "p.csv") == RANKED


def test_a_column_of_notes_beside_the_classes_is_named(tmp_path):
    pd.DataFrame(LOGITS, columns=CLASSES).assign(id=IDS, note="ok").to_csv(tmp_path / "p.csv")
    with pytest.raises(EffrobError, match="Line 2: `note` was taken for scores, but 'ok'"):
        ranked(tmp_path / "p.csv")


def test_a_class_name_may_have_decomposed_accents(tmp_path):
    path = save(tmp_path / "p.csv", id=["x"], prediction=["cafe\u0301"])
    assert rankings(path, ["x"], [1], ["tea", "caf\u00e9"])[0] == [[1]]


def test_the_models_class_order_decides_unless_the_file_names_its_columns(tmp_path):
    backwards = CLASSES[::-1]
    assert ranked(save(tmp_path / "a.npz", id=IDS, logits=LOGITS[:, ::-1]), backwards) == RANKED
    named = save(tmp_path / "b.npz", id=IDS, logits=LOGITS[:, ::-1], classes=backwards)
    assert ranked(named) == ranked(named, None) == RANKED
    assert (
        ranked(save(tmp_path / "c.npz", id=IDS, prediction=[2, 2, 0, 1], classes=backwards)) == TOP1
    )


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("values", "outputs"),
    [
        ([0, 0, 2, 1], CLASSES),
        ([f"{number:.18e}" for number in (0, 0, 2, 1)], CLASSES),
        ([3.0, 3.0, 0.0, 1.0], ["cat", "bee", "dog", "ant"]),
        (["ant", "Ant", "cat", "bee"], CLASSES[::-1]),
        (["ant", "ant", "cat", "bee"], None),
    ],
)
def test_top1_as_numbers_or_names(tmp_path, suffix, values, outputs):
    path = save(tmp_path / f"p.{suffix}", id=IDS[::-1], prediction=values[::-1])
    found, outcome = rankings(path, IDS, LABELS, CLASSES, outputs)
    assert found == TOP1
    assert outcome.imported.top1_only


def test_top1_falls_in_its_merged_class(tmp_path):
    path = save(tmp_path / "p.npz", id=IDS, prediction=["bee", "ant", "cat", "bee"])
    merged = {"insect": ["ant", "bee"], "cat": []}
    for outputs in (CLASSES, None):
        assert rankings(path, IDS, [0, 0, 1, 1], merged, outputs)[0] == [[0], [0], [1], [0, 1]]


def test_a_class_that_the_model_lacks_is_recorded(tmp_path):
    classes = [f"c{i}" for i in range(20)]
    for columns in ({"logits": np.eye(19)[:2]}, {"prediction": [0, 1]}):
        path = save(tmp_path / "p.npz", id=["x", "y"], **columns)
        found, outcome = rankings(path, ["x", "y"], [1, 0], classes, classes[1:])
        assert (found[0], found[1][0], found[1][-1]) == ([1], 2, 0)
        assert outcome.missing_classes == (0,)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["00000000", "00000001", "00000002", "00000010"], [0, 1, 2, 10]),
        (["00000000", "00000001", "00000002", "00000010"], [0.0, 1.0, 2.0, 10.0]),
        (["007", "07", "7", "NA"], ["007", "07", "7", "NA"]),
        (["a/1", "b/2", "\u00e9/3", "c/4"], ["a\\1", "./b/2", "e\u0301/3", "c/4"]),
    ],
)
def test_ids_survive_being_saved(tmp_path, suffix, ours, theirs):
    assert ranked(save(tmp_path / f"p.{suffix}", id=theirs, logits=LOGITS), ids=ours) == RANKED


def test_images_that_the_test_set_leaves_out_are_no_surplus(tmp_path):
    path = save(tmp_path / "p.npz", id=["x.jpg", *IDS], prediction=[99, 0, 0, 2, 1])
    assert ranked(path, source_ids=["x.jpg"]) == TOP1
    with pytest.raises(EffrobError, match=r"1 surplus \('x.jpg'\)"):
        ranked(path, source_ids=["y.jpg"])


def test_minus_infinity_is_a_score_and_ties_at_either_end_are_counted(tmp_path):
    logits = [[1, 1, 0], [0, -np.inf, -np.inf], [0, 0, 1], [1, 0, 0]]
    found, outcome = rankings(
        save(tmp_path / "p.npz", id=IDS, logits=logits), IDS, LABELS, CLASSES, CLASSES
    )
    assert found == [[0], [0, 1], [2], [0, 1, 2]]
    assert outcome.imported.tied == 3


def with_row(values):
    return np.vstack([LOGITS[:2], [values], LOGITS[3:]])


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"id": [IDS[0], IDS[0], "q", "r"], "logits": LOGITS},
            r"3 missing \('b/2.jpg', .*2 surplus \('q', 'r'\); 1 repeated \('a/1.jpg'\)",
        ),
        ({"id": list("1234"), "logits": LOGITS}, "as the test set does: 'a/1.jpg', not '1'"),
        ({"id": [], "prediction": []}, "4 missing"),
        ({"logits": np.hstack([LOGITS[:, :1], LOGITS])}, "4 logits a row.*3 classes.*background"),
        ({"logits": LOGITS[:, :2]}, "2 logits a row"),
        ({"logits": LOGITS[:, :1]}, "one sigmoid output.*two columns"),
        ({"logits": LOGITS[:, 0]}, "one sigmoid output.*two columns"),
        ({"logits": with_row([0, np.nan, 1])}, "'c/3.jpg' are not finite|Line 4"),
        ({"logits": with_row([0, np.inf, 1])}, "'c/3.jpg' are not finite"),
        ({"logits": with_row([-np.inf] * 3)}, "'c/3.jpg' are not finite"),
        ({"prediction": [1, 1, 3, 2]}, "count from 1"),
        ({"prediction": [0, -1, 2, 2]}, "from -1 to 2"),
        ({"prediction": [0, np.nan, 2, 2]}, "1 images have no prediction: b/2.jpg"),
        ({"prediction": [0.9, 0.1, 0.5, 0.5]}, "Not among the model's `classes`: '0.9'"),
        ({"prediction": ["ant", "bees", "cat", "cat"]}, "'bees'"),
        ({"logits": LOGITS, "label": [2, 1, 0, 0]}, "`label` differs .* 3 of 4 images"),
        ({"label": LABELS}, "needs `id`, and either `logits` or `prediction`"),
        ({"prediction": LABELS, "Prediction": LABELS}, "both `prediction` and `Prediction`"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(tmp_path, suffix, columns, message):
    path = save(tmp_path / f"p.{suffix}", **{"id": IDS} | columns)
    with pytest.raises(EffrobError, match=message) as refusal:
        ranked(path)
    assert str(refusal.value).startswith(str(path))


@pytest.mark.parametrize(
    "label", [LABELS, [2, 1, 0, 0], list("pqrr"), ["ant", "bee", "cat", "cat"]]
)
def test_a_files_own_labels_may_be_in_either_numbering(tmp_path, label):
    path = save(tmp_path / "p.npz", id=IDS, logits=LOGITS[:, ::-1], label=label)
    assert ranked(path, CLASSES[::-1]) == RANKED


@pytest.mark.parametrize("odd", ["", "NA", "-1", "99", "unsure"])
@pytest.mark.parametrize("terms", [CLASSES, "012", "123", "pqr"])
@pytest.mark.parametrize("outputs", [CLASSES, None])
def test_one_odd_label_leaves_the_check_on(tmp_path, terms, odd, outputs):
    ids, labels = [f"i{i}" for i in range(30)], np.arange(30) % 3
    columns = {"label": [odd, *(terms[k] for k in labels[1:])], "prediction": CLASSES * 10}
    found, _ = rankings(save(tmp_path / "p.csv", id=ids, **columns), ids, labels, CLASSES, outputs)
    assert found == [[label] for label in labels]
    path = save(tmp_path / "p.csv", id=[*ids[:-2], ids[-1], ids[-2]], **columns)
    with pytest.raises(EffrobError, match=r"`label` differs .* for 2 of 30 images: 'i28'"):
        rankings(path, ids, labels, CLASSES, outputs)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_classes_titled_by_numbers_and_by_a_word(tmp_path, suffix):
    classes, columns = ["0", "1", "other"], {"other": LOGITS[:, 2], "file": IDS}
    columns |= {"1": LOGITS[:, 1], "0": LOGITS[:, 0]}
    path = save(tmp_path / f"p.{suffix}", id=IDS, **columns)
    assert rankings(path, IDS, LABELS, classes, classes)[0] == RANKED


@pytest.mark.parametrize("columns", [{"logits": LOGITS}, {"prediction": LABELS}])
def test_a_class_order_is_never_guessed(tmp_path, columns):
    with pytest.raises(EffrobError, match="Set the model's `classes`"):
        ranked(save(tmp_path / "p.npz", id=IDS, **columns), None)


def test_top1_outside_the_test_sets_classes_cannot_be_masked(tmp_path):
    path = save(tmp_path / "p.npz", id=IDS, prediction=[0, 3, 2, 2])
    with pytest.raises(EffrobError, match=r"such as 3 for 'b/2\.jpg'.*cannot be restricted"):
        ranked(path, [*CLASSES, "dog"])


def test_numbers_from_one_are_refused_though_they_stay_in_range(tmp_path):
    ids, labels = [str(i) for i in range(30)], np.arange(30) % 3
    path = save(tmp_path / "p.npz", id=ids, prediction=[0, *labels[1:] + 1])
    with pytest.raises(EffrobError, match="1 are right as they are, and 29 when lowered"):
        rankings(path, ids, labels, list("abcd"), list("abcd"))


def test_numbers_that_could_be_names_or_positions(tmp_path):
    sorted_as_text = sorted(map(str, range(11)))
    path = save(tmp_path / "p.npz", id=["x", "y"], prediction=[2, 10])
    with pytest.raises(EffrobError, match="could be a name or a position"):
        rankings(path, ["x", "y"], [3, 2], sorted_as_text, sorted_as_text)
    assert rankings(path, ["x", "y"], [3, 2], sorted_as_text)[0] == [[3], [2]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"logits": LOGITS.T}, r"shape \(3, 4\)"),
        ({"logits": LOGITS[:, 0]}, r"shape \(4,\)"),
        ({"prediction": LOGITS}, "Only `logits` has a column"),
        ({"prediction": LABELS[:3]}, "one value for each id"),
        ({"logits": np.zeros((4, 3), "V2")}, "bfloat16"),
        ({"logits": LOGITS, "classes": CLASSES[:2]}, "names 2 classes"),
        ({"logits": LOGITS, "classes": ["ant", "ant", "cat"]}, "twice: ant"),
    ],
)
def test_arrays_of_the_wrong_shape_are_refused(tmp_path, columns, message):
    with pytest.raises(EffrobError, match=message):
        ranked(save(tmp_path / "p.npz", id=IDS, **columns))


def test_rows_of_unequal_length_are_refused(tmp_path):
    frame = pd.DataFrame({"id": IDS, "logits": [[1, 2, 3], [1, 2], [1, 2, 3], [1, 2, 3]]})
    frame.to_csv(tmp_path / "p.csv")
    frame.to_parquet(tmp_path / "p.parquet")
    for name in ("p.csv", "p.parquet"):
        with pytest.raises(EffrobError, match=r"has 3 logits, and .* has 2"):
            ranked(tmp_path / name)


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_a_pickle_is_never_loaded(tmp_path):
    trap = Trap(tmp_path / "ran")
    path = save(tmp_path / "p.npz", id=np.array([trap] * 4), logits=LOGITS)
    with pytest.raises(EffrobError, match=r"pickle.*np.asarray\(id, dtype=str\)"):
        ranked(path)
    path.write_bytes(pickle.dumps(trap))
    with pytest.raises(EffrobError, match="not an npz"):
        ranked(path)
    assert not trap.file.exists()


@pytest.mark.parametrize("suffix", ["npz", "parquet"])
def test_a_damaged_file_is_refused_or_reads_as_before(tmp_path, suffix):
    path = tmp_path / f"p.{suffix}"
    if suffix == "npz":
        save(path, id=IDS, logits=LOGITS)
    else:
        pq.write_table(
            pa.table({"id": IDS, "logits": list(LOGITS)}), path, write_page_checksum=True
        )
    whole = path.read_bytes()
    for at in range(0, len(whole), 11):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with suppress(EffrobError):
                assert ranked(path) == RANKED
