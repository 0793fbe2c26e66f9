"""Planning and aggregation for many models, on fabricated shards.

python benchmarks/scale.py --models 100 1000
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from effrob.data.images import read_labels
from effrob.planning.planner import make_plan
from effrob.spec.config import load_config
from effrob.spec.plan import PLAN_VARIABLE, Plan
from effrob.spec.preprocessing import Preprocessing
from effrob.spec.provenance import PairProvenance, Weights
from effrob.store.rankings import Rankings
from effrob.store.shards import write_shard

TESTSETS = [f"set{i}" for i in range(10)]
CLASSES = 1000
EFFROB = [sys.executable, "-m", "effrob"]
BARE = """
rule all:
    input: expand("bare/{{m}}/{{t}}.txt", m=range({models}), t=range(10))
rule pair:
    output: "bare/{{m}}/{{t}}.txt"
    shell: "touch {{output}}"
"""


def measure(*command: str, **env: str) -> tuple[float, float]:
    """Seconds, and the peak MB of the command's largest process."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | env)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(output.read().decode()[-3000:])
    return seconds, usage.ru_maxrss / 1024


def write_project(models: int, rows: int) -> Plan:
    Path("config").mkdir(exist_ok=True)
    Path("weights").mkdir(exist_ok=True)
    for number, name in enumerate(TESTSETS):
        if not Path(f"{name}.npz").exists():
            images = np.random.default_rng(number).integers(0, 255, (rows, 2, 2, 3), np.uint8)
            np.savez(name, images=images, labels=np.arange(rows) % CLASSES)
    entries = {}
    for number in range(models):
        checkpoint = Path(f"weights/{number}.safetensors")
        if not checkpoint.exists():
            checkpoint.write_text(str(number))
        entries[f"model{number}"] = {
            "timm": "resnet18",
            "checkpoint": str(checkpoint),
            "classes": "imagenet-1k",
            "group": f"group{number % 4}",
        }
    study = {"id": TESTSETS[:2], "ood": TESTSETS[2:], "baseline": ["group0", "group1", "group2"]}
    config = {
        "testsets": {name: {"path": f"{name}.npz", "classes": "imagenet-1k"} for name in TESTSETS},
        "models": entries,
        "studies": {"large": study},
        "inference": {"pack": 1},  # a job per pair, as on a cluster and in the bare Snakefile
    }
    Path("config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return make_plan(load_config())


def fabricate_missing_shards(plan: Plan) -> None:
    rows = {name: read_labels(testset) for name, testset in plan.testsets.items()}
    for pair in plan.pairs:
        if pair.done:
            continue
        model, testset = plan.models[pair.model], plan.testsets[pair.testset]
        ids, labels = rows[pair.testset]
        skills = np.random.default_rng(int(model.digest[:8], 16)).uniform(0.3, 0.8, 2)
        share = TESTSETS.index(pair.testset) % 2 if pair.testset in TESTSETS[:2] else 0.4
        rng = np.random.default_rng(int(pair.fingerprint, 16))
        lengths = rng.geometric(share * skills[0] + (1 - share) * skills[1], len(labels))
        offsets = np.append(0, lengths.cumsum())
        places_above = np.repeat(offsets[1:], lengths) - 1 - np.arange(offsets[-1])
        ranked = (np.repeat(labels, lengths) + places_above) % CLASSES
        rankings = Rankings(ids, labels, Path(pair.shard).parent)
        rankings.add_ranked(range(len(ids)), ranked, lengths)
        write_shard(
            Path(pair.shard),
            rankings,
            model=pair.model,
            testset=pair.testset,
            classes=tuple(image_class.name for image_class in testset.classes),
            provenance=PairProvenance(
                weights=Weights(source="fabricated", digest=model.digest),
                preprocessing=Preprocessing(geometry=model.geometry, mean=(0,), std=(1,)),
                precision="fp32",
                device="cpu",
                data_digest=testset.digest,
                libraries={},
            ),
        )


def job_start_up(plan: Plan) -> float:
    """What a cluster job does before inference: two parses, then effrob reading its plan.

    The job finds its shard finished, and so stops there.
    """
    plan = plan.model_copy(update={"to_cache": {}})
    plan.save()
    pair = plan.pairs[0].shard.removeprefix("results/shards/").removesuffix(".parquet")
    job = [*EFFROB, "run", "--mode", "remote", "--cores", "1", "--force", "--no-hooks", "--nolock"]
    job += ["--target-jobs", f"infer:pair={pair}", "--allowed-rules", "infer"]
    env = {PLAN_VARIABLE: str(plan.file)}
    return min(measure(*job, "-n", **env)[0] + measure(*job, **env)[0] for _ in range(3))


def show(what: str, seconds: float, megabytes: float) -> None:
    print(f"  {what:<44}{seconds:7.1f} s {megabytes:6.0f} MB", flush=True)


def benchmark(models: int, rows: int) -> None:
    print(f"{models} models × {len(TESTSETS)} test sets × {rows} rows")
    Path("Bare").write_text(BARE.format(models=models))
    bare = [sys.executable, "-m", "snakemake", "-s", "Bare", "-n"]
    plan = write_project(models, rows)
    show("bare Snakefile: dry run, nothing done", *measure(*bare))
    show("effrob: dry run, nothing done", *measure(*EFFROB, "run", "-n"))
    fabricate_missing_shards(plan)
    for model in range(models):
        Path(f"bare/{model}").mkdir(parents=True)
        for testset in range(10):
            Path(f"bare/{model}/{testset}.txt").touch()
    show("bare Snakefile: dry run, all done", *measure(*bare))
    show("effrob: dry run that first verifies shards", *measure(*EFFROB, "run", "-n"))
    show("effrob: first tables and report", *measure(*EFFROB, "run", "--cores", "2"))
    show("effrob: dry run, all done", *measure(*EFFROB, "run", "-n"))
    fabricate_missing_shards(write_project(models + 1, rows))
    show("effrob: tables and report, one model more", *measure(*EFFROB, "run", "--cores", "2"))
    first = plan.pairs[0].model
    alone = plan.model_copy(
        update={"models": {first: plan.models[first]}, "pairs": plan.pairs[:10], "studies": {}}
    )
    print(f"  a job's start-up: {job_start_up(alone):.1f} s with 1 model, ", end="")
    print(f"{job_start_up(plan):.1f} s with {models}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    for models in options.models:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            benchmark(models, options.rows)


if __name__ == "__main__":
    main()
