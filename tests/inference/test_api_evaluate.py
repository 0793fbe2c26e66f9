import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from effrob import api
from effrob.data import feed
from support.nets import linear
from support.project import CLASSES, tiny_study

pytestmark = pytest.mark.slow

INPUTS = {"classes": CLASSES, "image_size": 4, "crop_pct": 1.0, "mean": 0.5, "std": 0.5}


@pytest.fixture
def project(tmp_path):
    return tiny_study(tmp_path / "project")


@pytest.fixture
def network(project):
    (network := linear("mine")).load_state_dict(load_file(project.folder / "weights4.safetensors"))
    return network


def test_it_counts_as_numpy_does_and_decodes_only_once(project, network, monkeypatch):
    here = Path.cwd()
    frame = api.evaluate(network, project=project.folder, **INPUTS)
    expected = {name: project.expected_correct("m4", name) for name in ("clean", "shifted")}
    assert dict(zip(frame.testset, frame.correct, strict=True)) == expected
    assert frame.top1.tolist() == pytest.approx([100 * n / 120 for n in expected.values()])
    assert Path.cwd() == here
    monkeypatch.delattr(feed, "open_images")
    assert api.evaluate(network, "clean", project=project.folder, **INPUTS).equals(frame[:1])


@pytest.mark.parametrize("metric", ["top1", "mean_per_class"])
def test_a_saved_fits_comparisons_are_scored_on_their_classes(project, network, tmp_path, metric):
    data = dict(np.load(project.folder / "shifted.npz"))
    few = (data["labels"] == 1) | (data["labels"] == 2) | (np.arange(120) % 12 == 0)
    np.savez(project.folder / "few.npz", **{key: value[few] for key, value in data.items()})
    project.config["testsets"]["few"] = {"path": "few.npz", "classes": CLASSES[:3]}
    project.save()
    table = pd.DataFrame({"model": list("abcde"), "group": "base", "clean": [50, 60, 70, 80, 90]})
    table = table.assign(shifted=[30, 41, 48, 60, 75], few=[45, 50, 62, 70, 85], on_few=table.clean)
    shifts = {"ood": ["shifted", "few"], "id_columns": {"few": {"clean": "on_few"}}}
    saved = tmp_path / "fit.json"
    api.save_fit(api.fit(table, id="clean", baseline="base", metric=metric, **shifts), saved)

    def by_numpy(name, n_classes):
        data = np.load(project.folder / f"{name}.npz")
        kept = data["labels"] < n_classes
        pixels = data["images"][kept].transpose(0, 3, 1, 2).reshape(kept.sum(), -1) / 127.5 - 1
        scores = pixels @ network[1].weight.detach().numpy().T
        hits = pd.Series(scores[:, :n_classes].argmax(1) == data["labels"][kept])
        return (
            100 * (hits if metric == "top1" else hits.groupby(data["labels"][kept]).mean()).mean()
        )

    frame = api.evaluate(network, saved=saved, project=project.folder, name="mine", **INPUTS)
    scored = api.fit(frame, saved=saved).accuracy.query("model == 'mine'")
    assert scored.set_index(["ood", "testset"]).top1.to_dict() == pytest.approx(
        {
            (ood, name): by_numpy(name, n_classes)
            for ood, n_classes in (("shifted", 4), ("few", 3))
            for name in ("clean", ood)
        }
    )
    one = api.evaluate(network, "shifted", saved=saved, project=project.folder, **INPUTS)
    assert one.testset.tolist() == ["clean", "shifted"]


class Remembers(nn.Module):
    """Keeps a tensor from its first call, and draws random numbers, even in eval mode."""

    def forward(self, scores):
        self.scale = getattr(self, "scale", torch.ones(4) + 0 * torch.rand(4))
        return scores * self.scale


def settings():
    backends = torch.backends
    parts = (backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    return (
        [part.fp32_precision for part in parts],
        torch.get_num_threads(),
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("fails", [False, True])
def test_the_module_and_torch_are_left_as_they_were(project, request, fails):
    layers = [part for _ in range(3) for part in (nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3))]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(48, 4), Remembers())
    network[1].eval()
    original, seen = copy.deepcopy(network), set()
    network[7].register_forward_pre_hook(
        lambda dropout, _: seen.add((dropout.training, torch.backends.cudnn.conv.fp32_precision))
    )
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.backends.cudnn.allow_tf32 = True
    if fails:  # each of PyTorch's two interfaces gets a turn
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    else:
        torch.set_float32_matmul_precision("high")
    before = settings()
    if fails:
        with pytest.raises(api.EffrobError, match=r"returned shape \(120, 4\), where .*\(120, 5\)"):
            api.evaluate(network, project=project.folder, **INPUTS | {"classes": [*CLASSES, "eel"]})
    else:
        api.evaluate(network, project=project.folder, **INPUTS)
        assert torch.get_float32_matmul_precision() == "high"
    assert torch.backends.cudnn.allow_tf32
    assert settings() == before
    assert [(training, precision == "tf32") for training, precision in seen] == [(False, False)]
    assert [(type(m), m.training) for m in network] == [(type(m), m.training) for m in original]
    torch.testing.assert_close(network.state_dict(), original.state_dict(), check_stride=True)
    network(torch.ones(2, 3, 4, 4)).sum().backward()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"testsets": "shiftd"}, "no test set 'shiftd'. Did you mean 'shifted'"),
        ({"model": {}}, "is a dict. Give a torch module"),
        ({"model": nn.Flatten()}, r"returned shape \(120, 48\)"),
        ({"classes": ["ant", "bee", "cat", "eel"]}, "no output for 1 of"),
        ({"mean": 128}, "Divide by 255"),
        ({"std": None}, "Set `std`"),
        ({"crop_mode": "centre"}, "^crop_mode: .*Did you mean 'center'"),
        ({"project": "nowhere"}, "nowhere"),
    ],
)
def test_bad_input_is_refused(project, network, changes, message):
    with pytest.raises(api.EffrobError, match=message):
        api.evaluate(**{"model": network, "project": project.folder} | INPUTS | changes)
