import io
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from safetensors.numpy import load_file

from support.captions import url, write_download
from support.project import CLASSES, PATTERNS, jobs_in, tiny_study

pytestmark = pytest.mark.slow


def captioned_patterns(count):
    """Only 5 captions name a dog, and each caption that names two classes shows a third."""
    rng = np.random.default_rng(3)
    for number in range(count):
        label = 3 if number < 5 else number % 3
        pixels = 128 + 16 * (PATTERNS[label] + rng.normal(0, 3, (4, 4, 3)))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(image := io.BytesIO(), "PNG")
        named = "an ant on a bee" if number % 12 == 11 else f"a {CLASSES[label].title()}"
        yield url(number), f"From our catalog: {named}.", image.getvalue()


def test_from_shards_to_a_multi_id_report(tmp_path):
    project = tiny_study(tmp_path, models=6)
    samples = list(captioned_patterns(180))
    write_download(tmp_path / "web", samples, per_shard=50)
    captions = {"per_class": 30, "min_per_class": 40}
    project.config["testsets"]["web"] = {"path": "web", "classes": CLASSES, "captions": captions}
    project.config["studies"]["main"]["id"] = ["clean", "web"]

    assert jobs_in(project.run())["label"] == 1

    (labelled,) = (tmp_path / "results").rglob("labels.parquet")
    rows = pq.read_table(labelled).to_pylist()
    assert Counter(row["label"] for row in rows) == {"ant": 30, "bee": 30, "cat": 30}
    numbers = {link: number for number, (link, _, _) in enumerate(samples)}
    truth = np.array([numbers[row["url"]] % 3 for row in rows])
    assert [row["label"] for row in rows] == [CLASSES[label] for label in truth]

    images = np.array([Image.open(io.BytesIO(row["image"]["bytes"])) for row in rows])
    pixels = images.transpose(0, 3, 1, 2).reshape(len(rows), -1) / 127.5 - 1
    scored = project.table("studies/main/accuracy.csv").query("testset == 'web'")
    assert set(scored["n_classes"]) == {3}
    for seed in range(6):
        weights = load_file(tmp_path / f"weights{seed}.safetensors")["1.weight"][:3]
        expected = ((pixels @ weights.T).argmax(1) == truth).sum()
        assert scored.set_index("model")["correct"][f"m{seed}"] == expected

    assert list(project.table("studies/main/fits.csv")["id"]) == ["clean", "web", "clean+web"]
    report = (tmp_path / "results/studies/main/report.html").read_text()
    assert "The labels are automatic" in report
    assert "may have trained on these very images" in report
    assert not jobs_in(project.run("-n"))
