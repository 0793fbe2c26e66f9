from pathlib import Path

import pytest
import torch

from effrob.spec.errors import EffrobError
from support.models import COLOURS, same_weights

pytestmark = pytest.mark.slow
SOURCE = """
import torch

def random(outputs=3):
    return torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, outputs)
    )

def partly(outputs=3):
    network = random(outputs)
    torch.nn.init.eye_(network[2].weight)
    return network

def by_colour(outputs=3):
    network = partly(outputs)
    torch.nn.init.zeros_(network[2].bias)
    return network

def nothing():
    pass
"""
ENTRY = {"factory": "nets:by_colour", "classes": COLOURS, "image_size": 8, "mean": 0, "std": 1}


@pytest.fixture(autouse=True)
def source(project):
    Path("nets.py").write_text(SOURCE)


@pytest.mark.parametrize("module", ["nets", "my_zoo.nets", "my_zoo/nets.py"])
def test_a_factory_classifies(project, module):
    Path("my_zoo").mkdir()
    Path("my_zoo/nets.py").write_text(SOURCE)
    classifier = project.load(ENTRY | {"factory": f"{module}:by_colour"})
    images = torch.eye(3)[:, :, None, None].expand(3, 3, 8, 8)
    assert classifier.network(images).argmax(1).tolist() == [0, 1, 2]
    assert not classifier.network.training
    assert not list(Path().rglob("__pycache__"))


def test_the_digest_covers_the_source_without_running_it(project):
    planned = project.model(ENTRY)
    Path("nets.py").write_text(SOURCE + "raise SystemExit")
    assert project.model(ENTRY).digest != planned.digest
    with pytest.raises(EffrobError, match=r"nets\.py changed"):
        project.load(planned)


BESIDE = """
from pathlib import Path
import torch
from nets import random

def trained():
    network = random()
    network.load_state_dict(torch.load({}))
    return network
"""


@pytest.mark.parametrize(
    "place",
    [
        'Path(__file__).parent / "w.pt"',
        'Path(__file__).with_suffix(".pt").with_stem("w")',
        'next(Path(__file__).parent.glob("*.pt"))',
    ],
)
def test_twin_files_that_load_weights_beside_them_are_two_models(project, place):
    def write(run):
        Path(run).mkdir(exist_ok=True)
        Path(run, "net.py").write_text(BESIDE.format(place))
        torch.save({"2.weight": torch.rand(3, 3), "2.bias": torch.rand(3)}, Path(run, "w.pt"))
        return project.model(ENTRY | {"factory": f"{run}/net.py:trained"})

    first, twin = write("a"), write("b")
    assert same_weights(project.load(twin).network, torch.load("b/w.pt"))
    assert len({first.digest, twin.digest, write("a").digest}) == 3


def test_weights_that_a_factory_or_its_args_name_count_unless_a_checkpoint_replaces_them(project):
    Path("named.py").write_text(BESIDE.format('Path("runs") / "w.pt"'))
    Path("runs").mkdir()
    Path("own.pt").write_text("weights")
    named = ENTRY | {"factory": "named:trained"}
    entries = {
        "named": named,
        "args": ENTRY | {"args": {"files": ["runs/w.pt"]}},
        "replaced": named | {"checkpoint": "own.pt"},
    }
    digests = []
    for content in ("before", "after"):
        Path("runs/w.pt").write_text(content)
        digests.append([model.digest for model in project.models(**entries)])
    assert [a == b for a, b in zip(*digests, strict=True)] == [False, False, True]


def test_twin_files_each_import_the_module_beside_them(project):
    models = []
    for sign in (1, -1):
        (folder := Path(f"run{sign}")).mkdir()
        (folder / "sign_of_run.py").write_text(f"SIGN = {sign}")
        (folder / "net.py").write_text(
            "from nets import by_colour\nfrom sign_of_run import SIGN\n"
            "def build():\n"
            "    network = by_colour()\n"
            "    network[2].weight.data *= SIGN\n"
            "    return network\n"
        )
        models.append(project.model(ENTRY | {"factory": f"{folder}/net.py:build"}))
    assert models[0].digest != models[1].digest
    assert [project.load(model).network[2].weight.trace() for model in models] == [3, -3]


def test_an_installed_factory_is_known_by_its_own_file(project):
    model = project.model(ENTRY | {"factory": "torchvision.models:resnet18"})
    assert [Path(name).name for name in model.files] == ["__init__.py"]


def test_a_checkpoint_fills_a_factorys_network(project):
    state = {"2.weight": torch.rand(3, 3), "2.bias": torch.rand(3)}
    torch.save(state, "own.pt")
    entry = ENTRY | {"factory": "nets:random", "checkpoint": "own.pt"}
    assert same_weights(project.load(entry).network, state)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"factory": "nets:random"}, "some are random"),
        ({"factory": "nets:partly"}, "some are random"),
        ({"factory": "nets:nothing"}, "returned a NoneType"),
        ({"factory": "nets:by_color"}, "Did you mean 'by_colour'"),
        ({"args": {"outputs": 4}}, r"returns \[2, 4\]"),
        ({"args": {"depth": 4}}, "failed: TypeError"),
    ],
)
def test_bad_factories_are_refused(project, change, words):
    with pytest.raises(EffrobError, match=words):
        project.load(ENTRY | change)


MIXER = """
import numpy as np
import torch

AT_IMPORT = {}

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.mix = {}
    def forward(self, images):
        return super().forward(images.mean((2, 3)) @ self.mix) + {}

"""


def mixer(project, at_import="0", mix="torch.eye(3)", noise="0"):
    Path("mixer.py").write_text(MIXER.format(at_import, mix, noise))
    torch.save({"weight": torch.eye(3), "bias": torch.zeros(3)}, "own.pt")
    return project.load(ENTRY | {"factory": "mixer:Net", "checkpoint": "own.pt"}).network


@pytest.mark.parametrize(
    ("at_import", "mix"),
    [
        ("0", "torch.rand(3, 3)"),
        ("0", "torch.tensor(np.random.rand(3, 3)).float()"),
        ("torch.rand(3, 3)", "AT_IMPORT"),
    ],
)
def test_a_random_tensor_that_the_checkpoint_lacks_is_refused(project, at_import, mix):
    with pytest.raises(EffrobError, match="random and is not saved"):
        mixer(project, at_import, mix)


def test_random_scores_do_not_depend_on_what_ran_before(project):
    network, images = mixer(project, noise="torch.randn(3)"), torch.rand(2, 3, 8, 8)
    first = network(images)
    torch.rand(5)
    assert torch.equal(network(images), first)
    assert not torch.equal(network(images.flip(3)), first)


def test_a_network_that_the_function_keeps_is_not_shared_between_checkpoints(project, monkeypatch):
    monkeypatch.setattr(torch, "kept", torch.nn.Conv2d(3, 3, 8, bias=False), raising=False)
    Path("keeper.py").write_text(
        "import torch\ndef build(): return torch.nn.Sequential(torch.kept, torch.nn.Flatten())"
    )
    networks = []
    for value in (1.0, 2.0):
        torch.save({"0.weight": torch.full((3, 3, 8, 8), value)}, "own.pt")
        networks.append(project.load(ENTRY | {"factory": "keeper:build", "checkpoint": "own.pt"}))
    assert [one.network[0].weight.mean() for one in networks] == [1, 2]
