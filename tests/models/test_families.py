import pickle
import zipfile
from pathlib import Path

import pytest

from effrob.models.families import PERHAPS_ONE_RUN
from support.models import COLOURS

pytestmark = pytest.mark.slow
OWN = {"timm": "resnet18.a1_in1k", "classes": COLOURS}


def write(*names, epoch=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("x/data.pkl", pickle.dumps({"epoch": epoch, "name": name}))


def lineages(project, **entries):
    return {model.name: (model.family, model.order) for model in project.models(**entries)}


@pytest.mark.parametrize(
    "form",
    [
        "epoch_{}.pt",
        "checkpoint-{}.pth.tar",
        "epoch={0}-step={0}00-val_loss=0.{0}.ckpt",
        "epoch={0}-val_acc1=0.7{0}.ckpt",
        "epoch={0}-val_acc_top5={0}1.5-val_f1=0.{0}.ckpt",
        "ep{0}-ba{0}00-rank0.pt",
        "epoch_{0}_0.753{0}.pt",
        "resnet18_e{}.pt",
        "model_{}.pth",
        "checkpoint-{}/model.safetensors",
    ],
)
def test_a_runs_checkpoints_are_a_family_in_order(project, form):
    write(*(f"runs/seed{seed}/{form.format(epoch)}" for seed in (0, 1) for epoch in (2, 10)))
    found = lineages(project, r=OWN | {"checkpoint": "runs/**/*"}).values()
    assert set(found) == {(f"r:seed{seed}", epoch) for seed in (0, 1) for epoch in (2, 10)}


def test_recorded_epochs_order_files_without_a_number(project):
    for name, epoch in (("last.pth.tar", 9), ("model_best.pth.tar", 7), ("model_3.pt", 3)):
        write(f"out/{name}", epoch=epoch)
    found = lineages(project, r=OWN | {"checkpoint": "out/*"})
    assert found == {"r:last": ("r", 9), "r:model_3": ("r", 3), "r:model_best": ("r", 7)}


def test_a_folder_of_independent_models_is_no_run(project):
    names = ("seed1", "seed2", "model_1", "model_2", "augmix", "lr1e-3", "lr1e-4", "a_epoch9")
    write(*(f"zoo/{name}.pt" for name in (*names, "b_epoch9")), epoch=90)
    assert set(lineages(project, z=OWN | {"checkpoint": "zoo/*"}).values()) == {(None, None)}


@pytest.mark.parametrize(
    ("names", "is_doubtful"),
    [
        (["snap100", "snap200"], True),
        (["weights.01-0.53", "weights.02-0.61"], True),
        (["epoch1-kappa=0.4", "epoch2-kappa=0.5", "last"], True),
        (["seed1_epoch1_a3f", "seed1_epoch2_09c"], True),
        (["seed1", "seed2"], False),
        (["run1_epoch7", "run2_epoch9"], False),
        (["lr1e-3", "lr1e-4"], False),
        (["augmix", "cutmix"], False),
        (["a_epoch1", "a_epoch2", "b_epoch2"], False),
        (["epoch1", "epoch2"], False),
    ],
)
def test_files_that_may_be_one_run_are_warned_of_until_a_family_is_given(
    project, names, is_doubtful
):
    write(*(f"out/{name}.pt" for name in names))
    entry = OWN | {"checkpoint": "out/*"}
    assert {PERHAPS_ONE_RUN in m.assumptions for m in project.models(r=entry)} == {is_doubtful}
    declared = project.models(r=entry | {"family": "{name}"})
    assert all(m.family == m.name and PERHAPS_ONE_RUN not in m.assumptions for m in declared)


def test_a_wise_ft_path_is_a_family_ordered_by_alpha(project):
    write("tuned/a.pt", "tuned/b.pt")
    entry = {"timm": OWN["timm"], "checkpoint": "tuned/*", "wise_ft": {"alphas": [0.5, 1]}}
    assert lineages(project, w=entry) == {
        f"w:{run}:alpha={alpha}": (f"w:{run}", alpha) for run in "ab" for alpha in (0.5, 1)
    }


def test_one_network_at_two_sizes_is_a_family(project):
    write("own.pt")
    published, own = {"timm": OWN["timm"]}, OWN | {"checkpoint": "own.pt"}
    found = lineages(
        project,
        small=published,
        large=published | {"resolution": "test"},
        other={"timm": "resnet18.tv_in1k"},
        own=own,
        own_large=own | {"image_size": 288},
    )
    assert [family for family, _ in found.values()] == ["small", "small", None, "own", "own"]


def test_a_given_family_wins_and_changes_no_digest(project):
    write("run/epoch_1.pt", "run/epoch_2.pt")
    entry = OWN | {"checkpoint": "run/*"}
    Path("models.csv").write_text("name,checkpoint,Family\na,run/epoch_1.pt,x\nb,run/epoch_2.pt,y")
    entries = entry, entry | {"family": "mine"}, OWN | {"sheet": "models.csv"}
    inferred, given, listed = (project.models(r=one) for one in entries)
    assert [(model.family, model.order) for model in given] == [("mine", 1), ("mine", 2)]
    assert [model.family for model in listed] == ["x", "y"]
    assert len({tuple(m.digest for m in models) for models in (inferred, given, listed)}) == 1
