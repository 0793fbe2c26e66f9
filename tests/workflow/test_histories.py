"""Random edits, damage, runs and prunes end with the tables of a run from nothing.

Only the first history's last run goes through Snakemake. The others call its jobs in this process.
"""

import os
import random
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from effrob.data.indexfile import read_index
from effrob.jobs import publish
from effrob.planning import prune
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.training.command_files import WRITTEN
from support.damage import DAMAGES, own_files
from support.project import CLASSES
from support.training import LINEAR, QUICK, planned, run_jobs

NETWORK = """
import sys, torch
from safetensors.torch import load_file
sys.path.insert(0, "vendor")
import offsets

class Net(torch.nn.Sequential):
    def forward(self, images):
        from offsets import STEP
        return super().forward(images) + STEP * torch.arange(4) + {own} * images[:, 0, 0]

def build(start=None):
    network = Net(torch.nn.Flatten(), torch.nn.Linear(48, 4, bias=False))
    if start:
        network.load_state_dict(load_file(start))
    return network
"""
# It adds noise to given weights, seeded by all that it reads. It imports no numpy, to start fast.
TRAINER = """
import array, csv, glob, random, sys, helper
listing, output, settings, log = sys.argv[1:]
rows = [(r["id"], r["label"], r["caption"]) for r in csv.DictReader(open(listing))]
names = [settings.removeprefix("settings="), *sorted(glob.glob("conf/*"))]
texts = [open(name).read() for name in names]
rng = random.Random(repr((rows, texts, helper.VALUE, {own})))
start = open("start.safetensors", "rb").read()
for epoch in 1, 2:
    weights = array.array("f", (w + rng.gauss(0, 1) for w in array.array("f", start[-768:])))
    open(f"{{output}}/epoch{{epoch}}.safetensors", "wb").write(start[:-768] + weights.tobytes())
print("done", file=open(log, "a"))
"""
COMMAND = ["{python}", "-S", "-m", "trainer", "{list}", "{output}", "settings=a.cfg", "train.log"]
TEXTS = {
    "network.py": NETWORK,
    "vendor/offsets.py": "STEP = {own}",
    "trainer.py": TRAINER,
    "helper.py": "VALUE = {own}",
    "a.cfg": "{own}",
    "conf/a.txt": "{own}",
}


def write(name, version):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(TEXTS[name].format(own=version))


def write_weights(name, version):
    noise = np.random.default_rng(version).normal(0, 0.5, (4, 48))
    save_file(
        {"1.weight": (load_file("weights0.safetensors")["1.weight"] + noise).astype("float32")},
        name,
    )


def add_own_code(project):
    """A factory with a checkpoint, a zoo from scratch, and two epochs of a command's zoo."""
    for name in TEXTS:
        write(name, 0)
    for name in ("start.safetensors", "body.safetensors"):
        write_weights(name, 0)
    project.add_testset("more", seed=5, noise=2, n=40)
    sets = project.config["testsets"]
    project.config["trainsets"] = {
        "clean": sets.pop("clean") | {"holdout": 0.7},
        "more": sets.pop("more"),
    }
    entry = LINEAR | {"factory": "network:build", "args": {}, "group": "own"}
    scratch = QUICK | {"sets": ["more"], "steps": 3, "fractions": [0.5]}
    command = {"sets": ["clean", "more"], "mixtures": [0.5], "alone": False, "command": COMMAND}
    command["inputs"] = ["conf/", "start.safetensors"]
    project.config["models"] |= {
        "own": entry | {"checkpoint": "start.safetensors", "classes": list(CLASSES)},
        "scratch": entry | {"args": {"start": "body.safetensors"}, "train": scratch},
        "early": entry | {"train": command | {"checkpoint": "epoch1.*"}},
        "late": entry | {"train": command | {"checkpoint": "epoch2.*"}},
    }


def edit_own_code(project, rng):
    """Each thing has few versions, so that histories also return to earlier ones."""
    more, version = project.config["trainsets"]["more"], rng.randrange(3)
    train = rng.choice([m["train"] for m in project.config["models"].values() if "train" in m])
    actions = [
        *(lambda name=name: write(name, version) for name in TEXTS),
        lambda: write_weights("start.safetensors", version),
        lambda: write_weights("body.safetensors", version),
        lambda: Path("conf/b.txt").touch() if version else Path("conf/b.txt").unlink(True),
        lambda: project.edit_images("more", rng, add=version),
        lambda: more.update(limit=[None, 24, 32][version]),
        lambda: more.update(seed=version),
        lambda: more.update(class_names={"ant": ["ant", "insect", "worker"][version]}),
        lambda: more.update(border=version % 2),
        lambda: train.update(seeds=[version]),
        lambda: train.update(fractions=[[1], [0.5], [0.7]][version]),
    ]
    rng.choice(actions)()


def edit_one_file(number):
    """Alone, since another edit that trains the same model again would hide a missed one."""
    names = [*TEXTS, "start.safetensors", "body.safetensors"]
    name = names[number % len(names)]
    (write if name in TEXTS else write_weights)(name, 9)


def edit_study(project, rng):
    models = project.config["models"]
    name = rng.choice([name for name in sorted(models) if name[0] == "m"])
    renamed = rng.choice(sorted(models))
    actions = [
        lambda: project.add_model(name, seed=rng.randrange(1, 8), group=models[name]["group"]),
        lambda: project.add_model(f"extra{rng.randrange(2)}", rng.randrange(8), group="other"),
        lambda: models.pop("extra0", None),
        lambda: models.update({f"{renamed}x": models.pop(renamed)}),
        lambda: project.add_testset("shifted", seed=rng.randrange(2, 4), noise=4),
        lambda: project.edit_images(rng.choice(["clean", "shifted"]), rng, add=rng.choice([0, 9])),
        lambda: project.config["studies"]["main"].update(seed=rng.randrange(2)),
        lambda: project.config["inference"].update(pack=rng.choice([20, 100])),
    ]
    rng.choice(actions)()


def damage_results(project, rng):
    # Nothing can rebuild these: which images were held out, which files a command writes, and
    # which figures are effrob's.
    kept = (paths.HOLDOUTS, WRITTEN)
    files = [file for file in own_files(paths.RESULTS) if file.name != paths.MANIFEST]
    files = [file for file in files if not any(map(file.is_relative_to, kept))]
    trained = [file for file in files if file.is_relative_to(paths.TRAINED)]
    file = rng.choice(rng.choice([files, files, trained or files]))
    is_inner = not any(folder.is_relative_to(file.parent) for folder in kept)
    actions = [
        lambda: shutil.rmtree(file.parent) if is_inner else file.unlink(),
        lambda: os.utime(file, (4e9, 4e9)),
        file.unlink,
        *(lambda d=d: file.write_bytes(d(file.read_bytes())) for d in DAMAGES.values()),
    ]
    rng.choice(actions)()


def delete_unused(project):
    project.save()
    prune.delete(prune.unused_files(load_config()))


def run(project, study=True):
    plan, errors = run_jobs(project)
    assert not errors, [log.read_text() for log in paths.LOGS.rglob("*.log")]
    for outputs in plan.outputs[: None if study else 1]:
        if not outputs.is_current:
            publish.mark_outdated(plan, outputs)
            publish.publish(plan, outputs)
    return plan


@pytest.mark.usefixtures("torch_loaded")
@pytest.mark.parametrize("seed", range(int(os.environ.get("EFFROB_HISTORIES", "1"))))
def test_any_history_ends_with_the_tables_of_a_run_from_nothing(project, monkeypatch, seed):
    monkeypatch.chdir(project.folder)
    rng, sides = random.Random(seed), []
    add_own_code(project)
    for is_last in (False, False, False, True):
        if is_last and seed % 2:
            edit_one_file(seed // 2)
        elif sides:
            for step in rng.choices([edit_study, edit_own_code, damage_results], k=8):
                step(project, rng)
        if rng.random() < 0.3:
            delete_unused(project)
        if is_last and seed == 0:
            project.run()
            plan = planned(project)
        else:
            plan = run(project, study=is_last or rng.random() < 0.1)
        indexes = (read_index(sets["clean"].index) for sets in (plan.testsets, plan.trainsets))
        sides.append([set(index.digests) for index in indexes])
    for before, after in pairwise(sides):  # no image has crossed the holdout
        assert all(map(set.issubset, before, after))
    delete_unused(project)
    plan = planned(project)
    assert (plan.train_packs, plan.packs) == ((), ())
    assert all(outputs.is_current for outputs in plan.outputs)

    tables, files = project.tables(), own_files(paths.RESULTS / "studies")
    old = shutil.move(paths.RESULTS, "old")
    shutil.copytree(Path(old, paths.HOLDOUTS.relative_to(paths.RESULTS)), paths.HOLDOUTS)
    Path("train.log").unlink()
    run(project)
    assert project.tables() == tables
    assert own_files(paths.RESULTS / "studies") == files
