"""After each kind of failure, running again gives the clean run's tables and repeats nothing."""

import os
import resource
import shutil
import signal
import subprocess

import pytest

from effrob.data.imagenet import wnids
from support.project import jobs_in


def assert_recovers(project, finished, evaluated):
    before = project.shards()
    project.run()
    assert project.evaluated_since(before) == evaluated
    assert project.tables() == finished.tables()


def test_a_failure_in_a_pack_loses_only_its_own_pairs(finished, project):
    before = project.forget("m[123]/clean.*")
    (project.folder / "crash-m1").touch()
    (project.folder / "raise-m2").touch()
    output = project.run(succeeds=False)
    assert project.evaluated_since(before) == {("m3", "clean")}
    closing = output[output.rindex("error: 2 failed") :]
    assert "m1 on clean: its process was killed by SIGKILL" in closing
    log = next(project.folder.glob("results/logs/infer/m2/clean.*.log"))
    assert str(log.relative_to(project.folder)) in closing
    assert "on fire" in log.read_text()

    status = project.effrob("status")
    assert ["m2", "failed", "done"] in [line.split() for line in status.splitlines()]
    assert "on fire" in status
    assert (project.folder / "results/studies/main/OUTDATED.txt").exists()
    assert "Study main has no report yet" in project.effrob("partial")

    (project.folder / "crash-m1").unlink()
    (project.folder / "raise-m2").unlink()
    assert_recovers(project, finished, {("m1", "clean"), ("m2", "clean")})
    assert "failed" not in project.effrob("status")
    assert not list(project.folder.glob("results/**/OUTDATED.txt"))


@pytest.mark.long
def test_one_bad_model_stops_no_other_and_a_partial_report_names_it(project):
    project.config["inference"]["pack"] = 1
    project.add_model("broken", seed=6)
    (project.folder / "weights6.safetensors").write_bytes(b"not weights")
    before = project.forget("m0/clean.*")
    output = project.run(succeeds=False)
    assert project.evaluated_since(before) == {("m0", "clean")}
    assert "broken on shifted" in output
    assert "log: results/logs/infer/broken/shifted." in output
    assert "Traceback" not in output

    project.effrob("partial")
    report = (project.folder / "results/partial/studies/main/report.html").read_text()
    assert "missing for these models: broken" in report
    assert list(project.table("partial/studies/main/fits.csv").n_models) == [5]


def test_cut_and_corrupted_shards_are_recomputed(finished, project):
    cut, flipped = sorted(project.folder.glob("results/shards/m2/*"))
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    content[100] ^= 1
    flipped.write_bytes(content)
    assert_recovers(project, finished, {("m2", "clean"), ("m2", "shifted")})
    assert len(list(project.folder.glob("results/damaged/m2/*"))) == 2


@pytest.mark.long
def test_a_failed_write_leaves_no_shard(finished, project):
    """The job's files may not grow once it is under way, as on a full disk."""
    project.forget("m1/clean.*")
    (project.folder / "hold-m1").touch()
    project.config["inference"]["pack"] = 1
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # or Python 3.11 would leave cut .pyc files
    running = project.start("run")
    resource.prlimit(int(project.held_job("m1")), resource.RLIMIT_FSIZE, (1500, 1500))
    (project.folder / "hold-m1").unlink()
    output = running.communicate()[0]
    assert running.returncode != 0
    assert "m1 on clean" in output
    assert "File too large" in output
    assert len(list(project.folder.glob("results/shards/m1/*"))) == 1
    assert_recovers(project, finished, {("m1", "clean")})


@pytest.mark.long
def test_a_killed_run_leaves_no_lock_and_keeps_what_was_done(finished, project):
    project.forget("m[01]/*")
    (project.folder / "hold-m1").touch()
    running = project.start("run", "--cores", 1, start_new_session=True, stdout=subprocess.DEVNULL)
    project.held_job("m1")
    assert "Another run is writing" in project.run(succeeds=False)
    assert "running" in project.effrob("status")
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert "stopped before it finished" in project.effrob("status")
    (project.folder / "hold-m1").unlink()
    assert_recovers(project, finished, {("m1", "clean"), ("m1", "shifted")})


@pytest.mark.long
def test_weights_replaced_during_a_run_are_not_filed_under_the_old_ones(finished, project):
    project.forget("m[01]/clean.*")
    (project.folder / "hold-m0").touch()
    running = project.start("run")
    project.held_job("m0")
    shutil.copy(project.folder / "weights4.safetensors", project.folder / "weights1.safetensors")
    (project.folder / "hold-m0").unlink()
    assert "m1 on clean" in running.communicate()[0]
    assert running.returncode != 0
    project.add_model("m1", seed=1)
    assert_recovers(project, finished, {("m1", "clean")})


def test_a_job_that_asked_for_a_gpu_does_not_settle_for_the_cpu(project):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a GPU")
    project.forget("m0/clean.*")
    output = project.run("--set-resources", "infer_pack:gpu=1", succeeds=False)
    assert "allow_cpu" in output


def test_a_failed_download_is_named_once_and_holds_back_no_other_model_of_a_pack(project):
    for testset in project.config["testsets"].values():
        testset["classes"] = list(wnids("imagenet-1k")[:4])
    project.config["models"]["m0"]["classes"] = testset["classes"]
    project.config["models"] = {
        "m0": project.config["models"]["m0"],
        "hub": {"timm": "hf-hub:nobody/nothing", "classes": "imagenet-1k"},
    }
    del project.config["studies"]
    project.env = {"HF_HUB_OFFLINE": "1"}
    before = project.shards()
    output = project.effrob("run", succeeds=False)
    assert project.evaluated_since(before) == {("m0", "clean"), ("m0", "shifted")}
    assert "error: 1 failed" in output
    assert output.count("results/logs/fetch/") == 1


def test_a_job_that_fails_just_after_writing_its_shard_keeps_it(project, pending):
    before = project.forget("m0/clean.*")
    project.config["inference"]["pack"] = 1
    (project.folder / "sitecustomize.py").write_text(
        "import atexit, os, sys\nif 'infer' in sys.orig_argv: atexit.register(os._exit, 1)\n"
    )
    project.env["PYTHONPATH"] = str(project.folder)
    project.run(succeeds=False)
    assert project.evaluated_since(before) == {("m0", "clean")}
    assert pending() == set()


def test_unused_shards_stay_until_they_are_pruned(project):
    del project.config["models"]["m4"]
    before = project.shards()
    theirs = project.folder / f"theirs/other.{'0' * 20}.parquet"
    theirs.parent.mkdir()
    theirs.touch()
    (project.folder / "results/shards/linked").symlink_to(theirs.parent)
    listing = project.effrob("prune")
    assert listing.count("results/shards/m4/") == 2
    assert project.shards() == before
    project.effrob("prune", "--delete")
    assert project.shards() == {name: i for name, i in before.items() if not name.startswith("m4")}
    assert theirs.exists()
    assert "infer_pack" not in jobs_in(project.run("-n"))
