import os
from functools import partial

import pytest
import timm
import torch
from open_clip.transformer import VisionTransformer

from effrob.cli.project import check
from effrob.flow.card_check import refuse_unusable_card
from effrob.inference import device_check, evaluate, memory, unusable_cards
from effrob.inference.device import choose_device, describe
from effrob.spec import pool
from effrob.spec.errors import EffrobError, NeedsNewProcessError
from effrob.spec.models import ModelSpec
from support.plans import made_up_plan
from support.project import jobs_in, tiny_study

pytestmark = pytest.mark.slow

PATH = os.environ["PATH"]
TINY = {
    "resnet": partial(timm.create_model, "test_resnet"),
    "clip": partial(VisionTransformer, 32, 16, 32, 1, 2, 2.0, output_dim=16),
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Puts in an nvidia-smi that gives this answer, beside a PyTorch that finds no card."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(answer, cuda="13.0", listed="GPU 0: a card"):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        tool = tmp_path / "nvidia-smi"
        tool.write_text(f'#!/bin/sh\n[ "$1" = -L ] && echo "{listed}" || echo "{answer}"\n')
        tool.chmod(0o755)

    return install


def test_a_job_that_asked_for_a_gpu_needs_one(machine):
    with pytest.raises(EffrobError, match="allow_cpu"):
        choose_device(gpu_requested=True, allow_cpu=False)
    assert choose_device(gpu_requested=True, allow_cpu=True).type == "cpu"
    assert describe(choose_device(gpu_requested=False, allow_cpu=False)).startswith("cpu")


@pytest.mark.parametrize(
    ("card", "cuda", "message"),
    [
        ("NVIDIA A100, 535.104.05, 8.0", "13.0", r"A100.*that driver.*\n  pip install.*/cu126\n"),
        (
            "Tesla V100, 580.65, 7.0",
            "13.0",
            r"V100.*that architecture.*\n.*\+cu126 .*/cu126\n",
        ),
        ("NVIDIA B200, 580.65, 10.0", "12.6", r"that architecture.*\n.*/cu130\n"),
        ("NVIDIA A100, 580.65, 8.0", None, r"built without CUDA.*\n.*/cu130\n"),
        ("NVIDIA B200, 570.1, 10.0", "13.0", "driver to 580"),
        ("Tesla T4, 515.1, 7.5", "13.0", "driver to 525"),
        ("Tesla K80, 530.1, 3.7", "13.0", "no build"),
        ("NVIDIA A100, 580.65, 8.0", "13.0", "/dev/nvidia"),
        ("Field compute_cap is not a valid field to query.", "13.0", "525 or later"),
    ],
)
def test_a_card_that_torch_cannot_use_stops_a_local_run(machine, capsys, card, cuda, message):
    machine(card, cuda)
    with pytest.raises(EffrobError, match=message):
        choose_device(gpu_requested=False, allow_cpu=False)
    assert choose_device(gpu_requested=False, allow_cpu=True).type == "cpu"
    assert "Running on the CPU" in capsys.readouterr().err


def test_a_driver_that_awaits_a_restart_stops_it_too(machine):
    machine("Failed to initialize NVML: Driver/library version mismatch", listed="")
    with pytest.raises(EffrobError, match="Restart the machine"):
        choose_device(gpu_requested=False, allow_cpu=False)


def test_a_hidden_card_or_a_driver_without_one_is_no_fault(machine, monkeypatch):
    machine("No devices were found", listed="")
    assert choose_device(gpu_requested=False, allow_cpu=False).type == "cpu"
    machine("Tesla V100, 580.65, 7.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device(gpu_requested=False, allow_cpu=False).type == "cpu"


def test_a_run_that_only_imports_predictions_needs_no_card(machine):
    machine("Tesla V100, 580.65, 7.0")
    plan = made_up_plan(["theirs"], "12")
    spec = ModelSpec(predictions={"1": "1.npz", "2": "2.npz"})
    plan.models["theirs"] = plan.models["theirs"].model_copy(update={"spec": spec})
    refuse_unusable_card(plan)


def test_the_builds_on_offer_are_those_that_pytorch_lists():
    for build in unusable_cards._BUILDS:
        listed = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build.tag[2:4]}.{build.tag[4:]}"]["x86_64"]
        oldest, newest = build.capabilities
        assert (10 * oldest, int(newest)) == (min(listed), max(listed) // 10)


@pytest.mark.parametrize(
    ("fault", "raised", "message"),
    [
        ("no kernel image is available for execution on the device", EffrobError, "cu126"),
        ("out of memory", NeedsNewProcessError, "another program"),
    ],
)
def test_an_available_card_must_also_compute(machine, monkeypatch, fault, raised, message):
    def ones(*_, device):
        raise torch.AcceleratorError(f"CUDA error: {fault}")

    machine("Tesla V100, 580.65, 7.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(raised, match=message):
        choose_device(gpu_requested=True, allow_cpu=False)
    monkeypatch.setattr(torch, "ones", lambda *_, device: torch.zeros(1))
    assert choose_device(gpu_requested=True, allow_cpu=False).type == "cuda"


def test_a_gpu_that_no_longer_answers_asks_for_a_new_process(monkeypatch):
    def synchronize(_):
        raise torch.AcceleratorError("CUDA error: unspecified launch failure")

    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    with pytest.raises(NeedsNewProcessError, match="launch failure"):
        memory.reclaim(torch.device("cuda"))


def test_the_device_check_passes_a_sound_path_and_refuses_mixed_up_images(
    machine, monkeypatch, capsys
):
    threads = torch.get_num_threads()
    device_check.check_device(threads, TINY, side=32, seconds=0.01)
    rows = [
        line.split()
        for line in capsys.readouterr().out.splitlines()
        if line.startswith(tuple(TINY))
    ]
    assert [row[:2] for row in rows] == [[n, p] for n in TINY for p in ("fp32", "bf16", "fp16")]
    assert rows[0][-1] in ("decoding", "device")
    assert float(rows[0][2]) < float(rows[2][2]) < float(rows[1][2])

    def mixed_up(batches, device, upload=evaluate.upload):
        return ((rows, pixels.flip(0)) for rows, pixels in upload(batches, device))

    monkeypatch.setattr(evaluate, "upload", mixed_up)
    with pytest.raises(EffrobError, match="clip in fp32, clip in bf16, clip in fp16"):
        device_check.check_device(threads, {"clip": TINY["clip"]}, side=32, seconds=0.01)


@pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch can use this machine's card")
def test_a_run_stops_once_and_before_any_job(machine, tmp_path):
    machine("Tesla V100, 580.65, 7.0")
    project = tiny_study(tmp_path / "project")
    project.env = {"PATH": f"{tmp_path}:{PATH}"}
    output = project.run(succeeds=False)
    assert output.count("cannot use the Tesla V100") == 1
    assert "pip install" in output
    assert "Traceback" not in output
    assert not jobs_in(output)


def test_the_command_checks_with_one_cards_share_of_the_cores(machine, monkeypatch):
    calls = []
    monkeypatch.setattr(device_check, "check_device", lambda *a, **k: calls.append((*a, k)))
    monkeypatch.setattr(pool, "usable_cores", lambda: 32)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    check(device=True)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    check(device=True)
    assert calls == [(8, {"gpu_requested": False}), (8, {"gpu_requested": True})]


@pytest.mark.parametrize(
    ("resources", "flags"),
    [
        ("{}", "--gpus=1 --ntasks=1 --cpus-per-task=4 --mem=16000 --time=15"),
        (
            "{account: lab, partition: p, gpu_model: a100}",
            "--account=lab --partition=p --gpus=a100:1",
        ),
        ("{gres: 'gpu:1', threads: 8}", "--gres=gpu:1 --ntasks=1 --cpus-per-task=8"),
    ],
)
def test_the_check_is_submitted_with_the_configs_resources(
    machine, tmp_path, monkeypatch, resources, flags
):
    (config := tmp_path / "config.yaml").write_text(f"resources: {resources}")
    with pytest.raises(EffrobError, match="no `srun`"):
        check(config, device=True, slurm=True)
    (tmp_path / "srun").touch(0o755)
    commands = []
    monkeypatch.setattr(os, "execv", lambda _, words: commands.append(" ".join(words)))
    check(config, device=True, slurm=True)
    assert f"--job-name=effrob-check {flags} " in commands[0]
    assert commands[0].endswith("-m effrob check --device")
