"""Every kind of table reads the same from every format."""

import numpy as np
import pandas as pd
import pytest

from effrob.captions.names import vocabulary
from effrob.data.class_spaces import resolve_classes
from effrob.data.images import read_labels
from effrob.models.sheet import sheet_rows
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.models import ModelSpec
from support import testsets as ts
from support.analysis import accuracies, fit
from support.predictions import rankings

CLASSES = ["ant", "sea lion", "bee"]


@pytest.fixture(params=["csv", "tsv.xz", "csv.gz", "jsonl", "jsonl.bz2", "parquet", "pq"])
def save(request, tmp_path):
    def saved(columns):
        frame, path = pd.DataFrame(columns), tmp_path / f"table.{request.param}"
        if path.suffix in (".parquet", ".pq"):
            frame.to_parquet(path)
        elif "jsonl" in request.param:
            frame.to_json(path, orient="records", lines=True)
        else:
            frame.to_csv(path, index=False, sep="\t" if "tsv" in request.param else ",")
        return path

    return saved


def test_accuracies(save):
    frame = accuracies()
    is_typed = save(frame).suffix == ".parquet"
    accuracy = fit(save(frame.astype({"shift": np.float32}) if is_typed else frame)).accuracy
    assert accuracy.query("testset == 'shift'")["top1"].tolist() == frame["shift"].tolist()


def test_classes_and_their_names(save):
    file = save({"Index": [2, 0, 1], "Class name": ["bee", "ant", "sea lion"]})
    assert resolve_classes(str(file)) == resolve_classes(CLASSES)
    file = save({"Label": ["ant", "bee", "ant"], "name": ["ant", "bee", "emmet"]})
    assert vocabulary(None, str(file)).names == (("ant", "emmet"), ("bee",))


def test_labels(save, tmp_path):
    file = save({"id": ["b", "a"], "Label": [2, 1]})
    ids, labels = read_labels(ts.index(tmp_path, labels=file, classes=CLASSES))
    assert (ids, labels.tolist()) == (["a", "b"], [1, 2])
    with pytest.raises(EffrobError, match=r"Columns found: id, y\. `label_column:`"):
        ts.index(tmp_path, labels=save({"id": ["b"], "y": [2]}), classes=CLASSES)


def test_models(save):
    settings = {"timm": "resnet18", "image_size": [64, None], "mean": [[0.1, 0.2, 0.3], None]}
    rows = sheet_rows(save({"name": ["a", "b"], **settings}), ModelSpec(), "", seen := Problems())
    assert [(name, spec.image_size, spec.mean) for _, name, spec in rows] == [
        ("a", 64, [0.1, 0.2, 0.3]),
        ("b", None, None),
    ]
    assert not seen.messages


def test_predictions(save):
    file = save({"id": ["b", "a"], "logits": [[0.5, 3, -1], [2, 1, 0]]})
    assert rankings(file, ["a", "b"], [0, 2], CLASSES, CLASSES)[0] == [[0], [1, 0, 2]]
