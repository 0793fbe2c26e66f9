"""A tiny zoo in the current folder, and its jobs with no Snakemake around them."""

import csv
import shutil
from pathlib import Path

from effrob.jobs.infer import infer_pack
from effrob.jobs.train import train_pack
from effrob.planning.packs import Machine
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError
from effrob.store.inventory import set_aside
from effrob.store.shards import read_shard
from support.project import Project

LINEAR = {"factory": "nets:linear", "args": {"name": "zoo"}, "image_size": 4, "crop_pct": 1.0}
LINEAR |= {"mean": 0.5, "std": 0.5}
QUICK = {"method": "scratch", "steps": 30, "learning_rate": 0.05, "augment": []}


def tiny_zoo(folder, **train):
    """Linear models on the training sets a and b, each with a holdout."""
    project = Project(folder)
    for seed, name in enumerate(("a", "b", "shifted")):
        project.add_testset(name, seed, noise=2.5 + seed, n=200)
    sets = project.config["testsets"]
    project.config["trainsets"] = {name: sets.pop(name) | {"holdout": 0.4} for name in "ab"}
    shutil.copy(Path(__file__).with_name("nets.py"), project.folder)
    project.config["models"] = {"zoo": LINEAR | {"train": {"sets": ["a", "b"], **QUICK, **train}}}
    return project


def planned(project, cores=1):
    project.save()
    return make_plan(load_config(), machine=Machine(cores, 0) if cores else None)


def run_jobs(project):
    """Returns the plan that was run, and the errors of its jobs."""
    plan, errors = planned(project), []
    for file in {*plan.damaged, *plan.superseded}:
        set_aside(file)
    for job, packs in ((train_pack, plan.train_packs), (infer_pack, plan.packs)):
        for number in range(len(packs)):
            try:
                job(plan, number, 1, False)
            except EffrobError as error:
                errors.append(str(error))
    return plan, errors


def accuracy(plan, model, testset):
    info = read_shard(Path(plan.by_names[model, testset].shard)).info
    return 100 * info.correct / info.n


def listed(model):
    with (model.training.folder / "train.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
