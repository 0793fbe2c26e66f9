"""A probe on real photos, against timm with scikit-learn."""

from pathlib import Path

import pytest

from effrob.data.examples import read_examples
from effrob.jobs.prepare import fetch_weights
from effrob.spec import paths
from effrob.store.shards import read_shard
from support.models import seed_catalogues
from support.training import accuracy, listed, planned, run_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch_loaded")]
BACKBONE = "resnet18.a1_in1k"


def test_a_probe_predicts_as_scikit_learn_does_on_timms_features(zoo, shared_data):
    import timm
    import torch
    from PIL import Image
    from sklearn.linear_model import LogisticRegression

    try:
        network = timm.create_model(BACKBONE, pretrained=True, num_classes=0).eval()
    except OSError as error:
        pytest.skip(f"{BACKBONE} cannot be downloaded: {error}")
    train = {"sets": ["webcam"], "method": "probe"}
    classes = sorted(folder.name for folder in (shared_data / "office/dslr").iterdir())
    webcam, dslr = (
        {"path": str(shared_data / "office" / name), "classes": classes}
        for name in ("webcam", "dslr")
    )
    zoo.config = {
        "trainsets": {"webcam": webcam | {"holdout": 0.3}},
        "testsets": {"dslr": dslr},
        "models": {"zoo": {"timm": BACKBONE, "image_size": 96, "train": train}},
    }
    seed_catalogues(paths.MODELS, ["timm"])
    fetch_weights(plan := planned(zoo), *plan.to_fetch)
    plan, errors = run_jobs(zoo)
    assert not errors
    (model,) = plan.models.values()
    assert accuracy(plan, model.name, "webcam") > 85

    config = timm.data.resolve_data_config({"img_size": 96}, model=network)
    transform = timm.data.create_transform(**config)

    @torch.inference_mode()
    def features(files):
        return network(torch.stack([transform(Image.open(f).convert("RGB")) for f in files]))

    rows = listed(model)
    oracle = LogisticRegression(tol=1e-7, max_iter=5000)
    oracle.fit(features(row["path"] for row in rows).double(), [row["label"] for row in rows])
    expected = oracle.predict(features(e.path for e in read_examples(plan.testsets["dslr"])))
    shard = read_shard(Path(plan.by_names[model.name, "dslr"].shard))
    assert sum(shard.info.classes[c] != e for c, e in zip(shard.top1, expected, strict=True)) <= 1
