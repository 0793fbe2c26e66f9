import pytest
from safetensors.torch import load_file

from effrob import api
from support.nets import linear


def test_a_module_gets_the_rho_that_the_workflow_gave_its_weights(project):
    entry, saved = project.config["models"]["m3"], project.folder / "results/studies/main/fit.json"
    inputs = {key: entry[key] for key in ("classes", "image_size", "crop_pct", "mean", "std")}
    (network := linear("mine")).load_state_dict(load_file(project.folder / entry["checkpoint"]))
    frame = api.evaluate(network, saved=saved, project=project.folder, name="mine", **inputs)
    result = api.fit(frame, saved=saved)
    rho = project.table("studies/main/robustness.csv").query("model == 'm3'").rho
    assert result.robustness.query("model == 'mine'").rho.tolist() == pytest.approx(list(rho), 1e-3)
    assert not [
        warning for warning in result.warnings if "classes" in warning or "other" in warning
    ]
