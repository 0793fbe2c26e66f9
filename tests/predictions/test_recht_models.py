"""Recht et al.'s top-1 predictions of 67 models, from the folder that EFFROB_TEST_DATA names."""

import numpy as np
import pytest

from support.project import Project, jobs_in


@pytest.mark.slow
@pytest.mark.long
def test_67_models_run_with_no_images(tmp_path, shared_data):
    project = Project(tmp_path)
    project.config = {"testsets": {}, "models": {}}
    data = {
        name: dict(np.load(shared_data / f"predictions/imagenet-{name}.npz"))
        for name in ("val", "v2")
    }
    for name, arrays in data.items():
        np.savez(tmp_path / name, ids=arrays["ids"], labels=arrays["labels"])
        project.config["testsets"][name] = {"labels": f"{name}.npz", "classes": "imagenet-1k"}
        for model, top1 in zip(arrays["models"].tolist(), arrays["top1"], strict=True):
            np.savez(
                tmp_path / f"{model}-{name}.npz", id=arrays["ids"].astype("S"), prediction=top1
            )
            files = {name: f"{model}-{name}.npz" for name in data}
            project.config["models"][model] = {
                "predictions": files,
                "classes": "imagenet-1k",
                "group": "standard",
            }
    project.config["studies"] = {"v2": {"id": "val", "ood": "v2", "baseline": "standard"}}
    assert jobs_in(project.run())["import_pack"] == 2
    assert (tmp_path / "results/warnings.txt").read_text() == ""
    verdicts = project.table("studies/v2/robustness.csv").set_index("model")["verdict"]
    assert verdicts["fv_4k"] == "none"
    assert "fv_16k" in (tmp_path / "results/studies/v2/warnings.txt").read_text()

    accuracy = project.table("accuracy.csv").set_index(["testset", "model"])
    assert accuracy.xs("resnet50", level="model")["top1"].round(2).tolist() == [76.13, 63.33]
    for name, arrays in data.items():
        correct = (arrays["top1"] == arrays["labels"]).sum(axis=1)
        assert accuracy.loc[name].loc[arrays["models"], "correct"].tolist() == correct.tolist()
