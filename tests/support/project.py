"""A tiny project for the real workflow: noisy patterns, and linear models that know them."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from safetensors.numpy import load_file, save_file

from support.cluster import wait_for

CLASSES = ["ant", "bee", "cat", "dog"]
PATTERNS = np.random.default_rng(0).choice([-1.0, 1.0], (len(CLASSES), 4, 4, 3))
EFFROB = (sys.executable, "-m", "effrob")


class Project:
    def __init__(self, folder, config=None):
        self.folder = Path(folder)
        (self.folder / "config").mkdir(parents=True, exist_ok=True)
        file = self.folder / "config/config.yaml"
        self.config = config or (yaml.safe_load(file.read_text()) if file.exists() else {})
        self.prefix = []
        self.env = {}

    def save(self):
        text = yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
        (self.folder / "config/config.yaml").write_text(text)

    def copy_to(self, folder):
        return Project(shutil.copytree(self.folder, folder))

    def add_testset(self, name, seed, noise, n=120):
        labels = np.arange(n) % len(CLASSES)
        grain = np.random.default_rng(seed).normal(0, noise, (n, 4, 4, 3))
        images = np.clip(128 + 16 * (PATTERNS[labels] + grain), 0, 255).astype(np.uint8)
        np.savez(self.folder / f"{name}.npz", images=images, labels=labels)
        entry = {"path": f"{name}.npz", "classes": list(CLASSES)}
        self.config.setdefault("testsets", {})[name] = entry

    def edit_images(self, name, rng, *, add=0):
        """Correct a few labels, add images and shuffle the rows, as moving files would."""
        rng, file = np.random.default_rng(rng.randrange(2**32)), self.folder / f"{name}.npz"
        with np.load(file) as arrays:
            new = rng.integers(0, 256, (add, 4, 4, 3), np.uint8)
            images = np.concatenate([arrays["images"], new])
            labels = np.append(arrays["labels"], rng.integers(len(CLASSES), size=add))
        labels[rng.choice(len(labels), 5)] = rng.integers(len(CLASSES), size=5)
        order = rng.permutation(len(labels))
        np.savez(file, images=images[order], labels=labels[order])

    def add_model(self, name, seed, group="base"):
        weights = PATTERNS + np.random.default_rng(seed).normal(0, 0.4 + 0.3 * seed, PATTERNS.shape)
        flat = weights.transpose(0, 3, 1, 2).reshape(len(CLASSES), -1).astype(np.float32)
        save_file({"1.weight": flat}, self.folder / f"weights{seed}.safetensors")
        shutil.copy(Path(__file__).with_name("nets.py"), self.folder)
        self.config.setdefault("models", {})[name] = {
            "factory": "nets:linear",
            "args": {"name": f"m{seed}"},
            "checkpoint": f"weights{seed}.safetensors",
            "classes": list(CLASSES),
            "image_size": 4,
            "crop_pct": 1.0,
            "mean": [0.5],
            "std": [0.5],
            "group": group,
        }

    def expected_correct(self, model, testset):
        """The same classifier, in numpy."""
        weights = load_file(self.folder / self.config["models"][model]["checkpoint"])["1.weight"]
        data = np.load(self.folder / self.config["testsets"][testset]["path"])
        pixels = data["images"].transpose(0, 3, 1, 2).reshape(len(data["labels"]), -1) / 127.5 - 1
        return int(((pixels @ weights.T).argmax(1) == data["labels"]).sum())

    def start(self, *arguments, program=EFFROB, **options):
        if self.config:
            self.save()
        return subprocess.Popen(
            [*self.prefix, *program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.env,
            text=True,
            **({"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options),
        )

    def effrob(self, *arguments, succeeds=True, **options):
        """Run a command, and return all that it printed."""
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=900)[0]
        logs = [log.read_text()[-2000:] for log in (self.folder / "results/logs").rglob("*.log")]
        errors = [log for log in logs if "rror" in log]
        assert (process.returncode == 0) == succeeds, "\n".join([output, *errors])
        return output

    def run(self, *arguments, succeeds=True):
        return self.effrob("run", "--full-log", "--cores", 2, *arguments, succeeds=succeeds)

    def held_job(self, model):
        """Wait until the model's job is held, and return its SLURM id, or else its pid."""
        file = self.folder / f"holding-{model}"
        return wait_for(lambda: file.exists() and file.read_text(), f"{model}'s job")

    def forget(self, pattern):
        """Delete the shards that match, and return the rest."""
        for shard in self.folder.glob(f"results/shards/{pattern}"):
            shard.unlink()
        return self.shards()

    def shards(self):
        """Each shard, with what tells a rewritten file from an untouched one."""
        root = self.folder / "results/shards"
        return {str(f.relative_to(root)): f.stat().st_ino for f in root.rglob("*.parquet")}

    def evaluated_since(self, before):
        """The (model, test set) of each shard that is new or was written again."""
        changed = [name for name, inode in self.shards().items() if before.get(name) != inode]
        return {(Path(name).parent.name, Path(name).name.split(".")[0]) for name in changed}

    def tables(self):
        root = self.folder / "results"
        files = [root / "accuracy.csv", *root.glob("studies/**/*.csv")]
        return {str(file.relative_to(root)): file.read_text() for file in files}

    def table(self, name):
        return pd.read_csv(self.folder / "results" / name)


def released_project(version, folder):
    """A project that an earlier release ran to its end, less its pages, figures and logs."""
    with tarfile.open(Path(__file__).parents[1] / f"workflow/project-{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Project(folder)


def jobs_in(output):
    """How many jobs of each rule Snakemake started or, in a dry run, would start."""
    return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def tiny_study(folder, models=5):
    project = Project(folder)
    project.add_testset("clean", seed=1, noise=2.5)
    project.add_testset("shifted", seed=2, noise=4)
    for seed in range(models):
        project.add_model(f"m{seed}", seed)
    project.config["studies"] = {
        "main": {"id": ["clean"], "ood": ["shifted"], "baseline": ["base"]}
    }
    project.config["inference"] = {"pack": 100}
    project.save()
    return project
