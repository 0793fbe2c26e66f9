"""The SLURM profile against a real controller. Its GPUs are pretend, so the CPU is allowed."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.cluster import NODES, running_cluster, wait_for, why_unavailable
from support.duplicates import COPIED, planted_study
from support.project import tiny_study
from support.training import LINEAR, QUICK

SUBMIT = (
    *("run", "--workflow-profile", "slurm", "--latency-wait", 5),
    *("--slurm-init-seconds-before-status-checks", 1, "--seconds-between-status-checks", 1),
)
PAUSING = """
import itertools, os, pathlib, sys, time, torch

def linear():
    "Waits at step 15 of training, and when it has scored one test set."
    def pause(network, inputs):
        stage = "train" if network.training else "infer"
        is_due = next(steps) == 15 if network.training else "pack" in sys.argv and sum(sizes) >= 120
        sizes.append(len(inputs[0]))
        while is_due and os.path.exists(f"hold-{stage}"):
            pathlib.Path(f"{stage}-on-{os.environ['SLURMD_NODENAME']}").touch()
            time.sleep(0.2)

    steps, sizes = itertools.count(), []
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 4, bias=False))
    network.register_forward_pre_hook(pause)
    return network
"""


def allow_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


@pytest.fixture(scope="module")
def cluster():
    if reason := why_unavailable():
        assert not os.environ.get("EFFROB_REQUIRE_SLURM"), reason
        pytest.skip(reason)
    with running_cluster() as running:
        yield running


@pytest.fixture(scope="module")
def local(cluster, tmp_path_factory):
    project = tiny_study(tmp_path_factory.mktemp("local"), models=4)
    project.run()
    return project


@pytest.fixture
def project(cluster, local, tmp_path):
    project = local.copy_to(tmp_path / "project")
    project.prefix, project.env = cluster.prefix, cluster.env
    project.config["inference"] = {"allow_cpu": True}
    project.config["resources"] = {
        "partition": "gpus",
        "gpu_model": "a100",
        "threads": 1,
        "mem_mb": 3000,
        "runtime": 10,
        "cpu": {"partition": "cpus", "threads": 1},
    }
    earlier = len(cluster.jobs())
    project.submitted = lambda rule="", state="": [
        job
        for job in cluster.jobs()[earlier:]
        if job["comment"].startswith(f"rule_{rule}") and job["state"].startswith(state)
    ]
    started, start = [], project.start
    project.start = lambda *args, **options: started.append(start(*args, **options)) or started[-1]
    yield project
    for process in started:
        process.kill()
    cluster.call("scancel", "--user=root")
    cluster.drain()


def test_a_study_gives_the_local_tables_and_only_inference_asks_for_a_gpu(local, project):
    subprocess.run(["rm", "-r", project.folder / "results"], check=True)
    project.config["inference"]["pack"] = 6
    project.config["models"]["m3"]["resources"] = {"gpu_model": "v100", "mem_mb": 5000}
    project.effrob(*SUBMIT)
    assert project.tables() == local.tables()

    inference = project.submitted("infer")
    assert sorted((job["gpus"], job["partition"], job["minutes"]) for job in inference) == [
        ("gres:gpu:a100:1", "gpus", "1:00:00"),
        ("gres:gpu:v100:1", "gpus", "20:00"),
    ]
    assert sum("mem=5000M" in job["request"] for job in inference) == 1
    others = [job for job in project.submitted() if job not in inference]
    assert len(others) >= 2
    assert {(job["gpus"], job["partition"]) for job in others} == {("N/A", "cpus")}


@pytest.mark.long
def test_a_zoo_trains_on_a_gpu_of_its_own_choice(project):
    project.add_testset("source", seed=3, noise=2.5)
    project.config["trainsets"] = {"source": project.config["testsets"].pop("source")}
    train = QUICK | {"sets": ["source"], "seeds": 2, "resources": {"gpu_model": "v100"}}
    project.config["models"]["zoo"] = LINEAR | {"train": train}
    project.config["inference"]["pack"] = 4
    del project.config["studies"]
    project.effrob(*SUBMIT)
    (job,) = project.submitted("train")
    assert (job["gpus"], job["partition"], job["minutes"]) == ("gres:gpu:v100:1", "gpus", "20:00")
    trained = project.table("accuracy.csv").query("group == 'source' and testset == 'clean'")
    assert len(trained) == 2
    assert trained.top1.min() > 60


@pytest.mark.long
def test_a_cancelled_job_is_retried_with_more_memory_and_time(cluster, local, project):
    before = project.forget("m1/clean.*")
    (project.folder / "hold-m1").touch()
    running = project.start(*SUBMIT)
    cluster.call("scancel", project.held_job("m1"))
    wait_for(lambda: cluster.jobs()[-1]["state"] != "RUNNING", "the cancellation")
    (project.folder / "hold-m1").unlink()
    output = running.communicate()[0]
    assert running.returncode == 0, output
    first, second = project.submitted("infer")
    assert (first["state"], first["minutes"], second["minutes"]) == ("CANCELLED", "10:00", "20:00")
    assert "mem=3000M" in first["request"]
    assert "mem=6000M" in second["request"]
    assert first["gpus"] == second["gpus"] == "gres:gpu:a100:1"
    assert project.evaluated_since(before) == {("m1", "clean")}
    assert project.tables() == local.tables()


@pytest.mark.long
def test_a_zoo_survives_a_lost_node_and_preemptions(cluster, project, tmp_path):
    folder, (east, west) = project.folder, NODES
    (folder / "pausing.py").write_text(PAUSING)
    project.add_testset("source", seed=3, noise=2.5)
    project.config["trainsets"] = {"source": project.config["testsets"].pop("source")}
    train = QUICK | {"sets": ["source"], "seeds": 2, "save_every": 0, "pack": 1}
    project.config["models"]["zoo"] = LINEAR | {"factory": "pausing:linear", "args": {}}
    project.config["models"]["zoo"]["train"] = train
    project.config["inference"]["pack"] = 2
    project.config["resources"]["mem_mb"] = 40_000  # with which a retry fits on a node
    project.config["resources"]["threads"] = 3  # and two jobs do not
    project.save()
    here = project.copy_to(tmp_path / "here")
    here.run()

    for stage in ("train", "infer"):
        (folder / f"hold-{stage}").touch()
    running = project.start(*SUBMIT)
    wait_for(lambda: len(list(folder.glob("train-on-*"))) == 2, "training on both nodes", 600)
    with cluster.without(east):
        cluster.preempt(west)
        wait_for(lambda: project.submitted("train", "PREEMPTED"), "the first preemption")
        (folder / "hold-train").unlink()
        wait_for((folder / f"infer-on-{west}").exists, "a pack's second test set", 900)
        wait_for(lambda: list(folder.glob("results/shards/zoo*/*.parquet")), "its first shard")
        finished = project.shards()
        cluster.preempt(west)
        wait_for(lambda: project.submitted("infer", "PREEMPTED"), "the second preemption")
        (folder / "hold-infer").unlink()
        output = running.communicate()[0]
    assert running.returncode == 0, output
    assert project.tables() == here.tables()
    assert finished.items() < project.shards().items()
    logs = folder.glob("results/logs/train/zoo*.log")
    assert ["Resuming at step" in log.read_text() for log in logs] == [True, True]
    assert all("mem=40000M" in job["request"] for job in project.submitted("infer"))
    assert len(project.submitted("infer")) == 3
    cluster.wait_until_idle()


@pytest.mark.long
def test_a_job_that_vanishes_from_the_queue_is_retried(cluster, local, project):
    project.forget("m1/clean.*")
    (project.folder / "hold-m1").touch()
    running = project.start(*SUBMIT, "results/accuracy.csv")
    project.held_job("m1")
    cluster.forget_jobs()
    log = project.folder / "results/logs/run.log"
    wait_for(lambda: "no longer lists" in log.read_text(), "the job to be given up")
    (project.folder / "hold-m1").unlink()
    output = running.communicate()[0]
    assert running.returncode == 0, output
    assert project.tables()["accuracy.csv"] == local.tables()["accuracy.csv"]


@pytest.mark.long
def test_a_user_other_than_root_sees_the_jobs_of_a_hidden_partition(cluster, local, project):
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env"]
    # The system's Python, since this one may lie in root's home.
    python = "/usr/bin/python{}.{}".format(*sys.version_info)
    packages = [path for path in sys.path if path.endswith(("site-packages", "src"))]
    with tempfile.TemporaryDirectory() as home:
        theirs = project.copy_to(Path(home) / "project")
        theirs.config, theirs.prefix = project.config, [*cluster.prefix, *nobody]
        theirs.env = cluster.env | {"PYTHONPATH": ":".join(packages), "HOME": home}
        theirs.env |= {"USER": "nobody", "LOGNAME": "nobody"}
        theirs.config["resources"] |= {"partition": "hidden", "cpu": {"threads": 1}}
        before = theirs.forget("m1/clean.*")
        subprocess.run(["chown", "-R", "nobody", home], check=True)
        if theirs.start("-c", "import effrob, yaml", program=[python]).wait():
            pytest.skip(f"the user nobody cannot run effrob with {python}")
        theirs.effrob(*SUBMIT, "results/accuracy.csv", program=[python, "-m", "effrob"])
        assert theirs.evaluated_since(before) == {("m1", "clean")}
        assert theirs.tables()["accuracy.csv"] == local.tables()["accuracy.csv"]
    assert [job["partition"] for job in project.submitted("infer")] == ["hidden"]


@pytest.mark.long
def test_queued_jobs_outlive_a_killed_run_and_an_edit_and_are_waited_for(cluster, local, project):
    before = project.forget("m[12]/clean.*")
    cluster.call("scontrol", "update", "PartitionName=gpus", "State=DOWN")
    running = project.start(*SUBMIT, stdout=subprocess.DEVNULL)
    wait_for(lambda: len(project.submitted("infer")) == 2, "both jobs to be queued")
    running.kill()
    running.wait()
    assert "SLURM still has jobs" in project.effrob("prune", "--delete", succeeds=False)

    (project.folder / "hold-m2").touch()
    again = project.start(*SUBMIT)
    assert again.stdout.readline().startswith("Waiting for an earlier run's SLURM jobs")
    project.config["models"]["m2"]["args"]["name"] = "unplanned"
    project.save()
    cluster.call("scontrol", "update", "PartitionName=gpus", "State=UP")
    project.held_job("m2")
    project.config["models"]["m2"]["args"]["name"] = "m2"
    project.save()
    (project.folder / "hold-m2").unlink()
    output = again.communicate()[0]
    assert again.returncode == 0, output
    assert project.evaluated_since(before) == {("m1", "clean"), ("m2", "clean")}
    assert len(project.submitted("infer")) == 2
    assert project.tables() == local.tables()


@pytest.mark.long
def test_ctrl_c_just_after_a_shard_is_written_keeps_it(project):
    before = project.forget("m1/clean.*")
    running = project.start(*SUBMIT[:3], start_new_session=True, preexec_fn=allow_ctrl_c)
    wait_for(lambda: project.evaluated_since(before), "the shard")
    os.killpg(running.pid, signal.SIGINT)
    output = running.communicate()[0]
    assert running.returncode != 0
    assert "Traceback" not in output
    assert project.evaluated_since(before) == {("m1", "clean")}


@pytest.mark.long
def test_the_search_for_near_duplicates_is_one_job_with_no_gpu(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project, earlier = planted_study(), len(cluster.jobs())
    project.prefix, project.env = cluster.prefix, cluster.env
    project.config["resources"] = {"cpu": {"partition": "cpus", "threads": 1}}
    assert "140 of the 210 images of shifted in crawl" in project.effrob(*SUBMIT)
    assert len(project.table("near_duplicates.csv")) == COPIED
    (job,) = (job for job in cluster.jobs()[earlier:] if "find_near_duplicates" in job["comment"])
    assert (job["gpus"], job["partition"]) == ("N/A", "cpus")
