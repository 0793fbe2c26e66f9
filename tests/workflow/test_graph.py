"""effrob as Snakemake's users meet it: the graph, the linter, and a module of their own."""

import re
import sys

import pytest

from effrob.spec import bundle
from support.project import Project, jobs_in

SNAKEMAKE = (sys.executable, "-m", "snakemake")
THEIRS = f"""
configfile: "config/config.yaml"

module robustness:
    snakefile: "{bundle.SNAKEFILE}"
    config: config

use rule * from robustness

onsuccess:
    print("their own hook")

rule mine:
    input: robustness.shard("m0", "no"), "results/per_class.csv"
    output: config["extra"]["copy"]
    shell: "cp {{input[0]}} {{output}}"

rule my_figure:
    output: "results/studies/{{study}}/figures/mine.pdf"
    shell: "touch {{output}}"
"""


def test_the_summary_and_the_graph_show_every_finished_pair(project):
    rows = [line.split("\t") for line in project.effrob("run", "--summary").splitlines()]
    shards = {row[0].removeprefix("results/shards/") for row in rows if "infer" in row}
    assert shards == project.shards().keys()
    assert project.effrob("run", "--dag").count('label = "infer') == 10


def test_looking_changes_nothing_but_the_cache(project):
    def files():
        found = (project.folder / "results").rglob("*")
        return {f: f.stat().st_mtime_ns for f in found if f.is_file() and "cache" not in f.parts}

    project.effrob("status")  # indexes the copy's test sets
    next(project.folder.glob("results/shards/m0/*")).write_bytes(b"damaged")
    project.config["models"]["m1"]["group"] = "other"
    before = files()
    assert jobs_in(project.run("-n"))["infer_pack"] == 1
    assert "1 missing" in project.effrob("status")
    assert files() == before


def test_every_output_can_be_a_target_and_the_users_rules_come_first(project):
    (project.folder / "Snakefile").write_text(THEIRS.replace('"no"', '"clean"'))
    project.config["extra"] = {"copy": "mine.parquet"}
    project.config["models"]["m0"]["group"] = "other"
    results = project.folder / "results"
    files = [*results.glob("[!.]*"), *results.glob("studies/**/[!.]*")]
    targets = [file.relative_to(project.folder) for file in files if file.is_file()]
    assert len(targets) > 20
    mine = "results/studies/main/figures/mine.pdf"
    jobs = jobs_in(project.effrob("-n", mine, *targets, program=SNAKEMAKE))
    assert (jobs["tables"], jobs["study"], jobs["my_figure"]) == (1, 1, 1)


def test_the_linter_asks_for_environments_alone(project):
    lints = set(re.findall(r"^ +\* (.*)", project.run("--lint", succeeds=False), re.MULTILINE))
    assert lints == {"Specify a conda environment or container for each rule.:"}


@pytest.mark.parametrize(
    ("pack", "evaluation"),
    [pytest.param(1, {"infer": 2}, marks=pytest.mark.long), (5, {"infer_pack": 1, "unpack": 1})],
)
def test_as_a_module_each_pair_is_evaluated_once(tmp_path, pack, evaluation):
    project = Project(tmp_path)
    project.add_testset("clean", seed=1, noise=2.5)
    project.add_testset("no", seed=2, noise=4)
    project.add_model("m0", seed=0)
    project.config |= {"inference": {"pack": pack}, "extra": {"copy": "mine.parquet"}}
    (tmp_path / "Snakefile").write_text(THEIRS)

    output = project.effrob("mine", "--cores", 2, program=SNAKEMAKE)
    assert jobs_in(output) == {
        **evaluation,
        "list_inputs": 1,
        "tables": 1,
        "other_output": 1,
        "mine": 1,
    }
    assert "their own hook" in output
    shard = next(tmp_path.glob("results/shards/m0/no.*"))
    assert (tmp_path / "mine.parquet").read_bytes() == shard.read_bytes()
    assert list(project.table("accuracy.csv").correct) == [
        project.expected_correct("m0", testset) for testset in ("clean", "no")
    ]
    assert not jobs_in(project.effrob("mine", "-n", program=SNAKEMAKE))
    project.config["models"]["m0"]["group"] = "other"
    again = jobs_in(project.effrob("mine", "-n", program=SNAKEMAKE))
    assert again.keys() == {"list_inputs", "tables", "other_output", "mine"}


def test_by_default_a_run_is_quiet_and_packs_a_job_onto_each_card(finished, project):
    del project.config["inference"]
    project.forget("m[01]/*")
    project.env = {"CUDA_VISIBLE_DEVICES": "2,3"}
    output = project.effrob("run", "--cores", 2, "tables")
    assert not jobs_in(output)
    assert "Device: cpu" in output
    assert "Accuracies of 10 pairs" in output
    assert "Report:" not in output  # the study was not asked for, and waits for its own job
    log = (project.folder / "results/logs/run.log").read_text()
    assert jobs_in(log)["infer_pack"] == 2
    assert {file.read_text() for file in project.folder.glob("card-*")} == {"2", "3"}
    assert project.tables()["accuracy.csv"] == finished.tables()["accuracy.csv"]
