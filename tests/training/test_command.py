"""The user's own trainer."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from effrob.planning.status import failures
from support.training import LINEAR, accuracy, listed, planned, run_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch_loaded")]

# Each class's mean image is its weights. It reads the folders in sorted order, as timm does.
TRAINER = """
import json, pathlib, sys
import numpy as np
from PIL import Image
from safetensors.numpy import save_file

pathlib.Path("arguments.json").write_text(json.dumps(sys.argv[1:]))
images, output, class_map = map(pathlib.Path, sys.argv[1:4])
folders = sorted(images.iterdir())
assert [folder.name for folder in folders] == class_map.read_text().split()
means = [np.mean([Image.open(file) for file in folder.iterdir()], 0) for folder in folders]
weights = (np.stack(means).transpose(0, 3, 1, 2).reshape(4, -1) - 128).astype("float32", order="C")
for name in sys.argv[5:]:
    save_file({"1.weight": weights}, output / name)
"""
ORPHAN = """
import os, time
is_first = not os.path.exists("turns")
print("start", end=" ", file=open("turns", "a"), flush=True)
if is_first:
    os.kill(os.getppid(), 9)
    time.sleep(1.5)
    print("end", end=" ", file=open("turns", "a"), flush=True)
    raise SystemExit
"""
SHELL_TEXT = "$(touch pwned); `touch pwned` > pwned"


def command(*files):
    words = ["{python}", "trainer.py", "{images}", "{output}", "{class_map}", SHELL_TEXT, *files]
    return LINEAR | {"train": {"sets": ["a"], "command": words}}


def test_a_command_gets_arguments_and_one_without_a_checkpoint_fails_alone(zoo):
    Path("trainer.py").write_text(TRAINER)
    zoo.config["models"] = {
        "none": command(),
        "two": command("1.safetensors", "2.safetensors"),
        "one": command("last.safetensors"),
    }
    plan, _ = run_jobs(zoo)
    assert accuracy(plan, "one:a:frac=1:seed=0", "a") > 80
    assert json.loads(Path("arguments.json").read_text())[3] == SHELL_TEXT
    assert not Path("pwned").exists()
    reasons = {failure.what[:3]: failure.reason for failure in failures(planned(zoo), ())}
    assert "ended without a checkpoint" in reasons["non"]
    assert "Name one with `checkpoint`" in reasons["two"]

    del zoo.config["models"]["none"]
    zoo.config["models"]["two"]["train"]["checkpoint"] = "2.*"
    plan, errors = run_jobs(zoo)
    assert (plan.to_train, errors) == ((), [])
    Path("trainer.py").write_text(TRAINER + "# edited")
    assert len(planned(zoo).to_train) == 2


def test_a_trainer_that_outlives_its_job_is_waited_for(zoo):
    Path("trainer.py").write_text(ORPHAN + TRAINER)
    zoo.config["models"] = {"one": command("last.safetensors")}
    assert "1 of 1 models failed" in run_jobs(zoo)[1][0]
    assert not run_jobs(zoo)[1]
    assert Path("turns").read_text() == "start end start "


def test_open_clips_trainer_as_the_manual_calls_it(zoo):
    import open_clip
    import torch
    from PIL import Image

    from support.models import clip_network

    colours = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
    labels = np.arange(96) % 3
    noise = np.random.default_rng(0).integers(-40, 40, (96, 16, 16, 3))
    images = (np.array(list(colours.values()))[labels, None, None] + noise).astype(np.uint8)
    np.savez("colours.npz", images=images, labels=labels)
    clip_network(Path("tiny"))

    manual = (Path(__file__).parents[2] / "docs/training.md").read_text()
    block = next(b for b in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL) if "_train" in b)
    (entry,) = yaml.safe_load(block.replace("ViT-B-32", '"local-dir:tiny"'))["models"].values()
    small = "--device cpu --precision fp32 --workers 0 --batch-size 12 --warmup 4 --lr 0.01"
    train = {"sets": ["colours"], "command": entry["train"]["command"] + small.split()}
    zoo.config = {
        "trainsets": {"colours": {"path": "colours.npz", "classes": [*colours], "holdout": 0.25}},
        "models": {"clip": entry | {"train": train | {"checkpoint": entry["train"]["checkpoint"]}}},
    }
    plan, errors = run_jobs(zoo)
    assert not errors, [log.read_text()[-3000:] for log in Path("results/logs").rglob("*.log")]

    (model,) = plan.models.values()
    assert {row["caption"] for row in listed(model)} == {f"a photo of a {c}" for c in colours}
    clip, _, transform = open_clip.create_model_and_transforms("local-dir:tiny")
    (file,) = model.training.folder.rglob(entry["train"]["checkpoint"])
    open_clip.load_checkpoint(clip.eval(), str(file))
    texts = open_clip.get_tokenizer("local-dir:tiny")([f"a photo of a {c}" for c in colours])
    tested = np.setdiff1d(range(96), [int(row["id"]) for row in listed(model)])
    pixels = torch.stack([transform(Image.fromarray(image)) for image in images[tested]])
    scores = clip.encode_image(pixels) @ clip.encode_text(texts, normalize=True).T
    expected = 100 * (scores.argmax(1).numpy() == labels[tested]).mean()
    assert accuracy(plan, model.name, "colours") == pytest.approx(expected)
    assert expected > 60


def shell(zoo, script, *more, **train):
    """A trainer that runs `script`, with {list} as $0 and {output} as $1, and copies weights."""
    zoo.add_model("given", seed=0)
    words = ["sh", "-c", f"{script}\ncp weights0.safetensors $1", "{list}", "{output}", *more]
    zoo.config["models"] = {"m": LINEAR | {"train": {"sets": ["a"], "command": words, **train}}}


def logs():
    return "".join(log.read_text() for log in Path("results/logs/train").iterdir())


def test_a_commands_own_log_is_no_input(zoo):
    shell(zoo, "echo $4 >> $3", "--log", "train.log", "{batch_size}", seeds=2, batch_size=500)
    assert not run_jobs(zoo)[1]
    assert not planned(zoo).to_train
    assert Path("train.log").read_text() == "120\n120\n"  # no more than its images

    shutil.rmtree("results")  # so nothing tells that the command created it
    run_jobs(zoo)
    assert 'add "!train.log" to `inputs`' in logs()
    zoo.config["models"]["m"]["train"]["inputs"] = ["!train.log"]
    assert not run_jobs(zoo)[1]
    assert not planned(zoo).to_train


@pytest.mark.parametrize("changed", ["$0", "$2/0-ant/$(ls $2/0-ant | head -1)", "src/new.txt"])
def test_weights_are_not_used_if_an_input_changed_during_the_training(zoo, changed):
    Path("src").mkdir()
    Path("src/old.txt").touch()
    shell(zoo, f"echo >> {changed}", "{images}", inputs=["src"])
    plan, errors = run_jobs(zoo)
    assert "1 of 1 models failed" in errors[0]
    assert "changed during the training" in logs()
    (model,) = plan.models.values()
    assert not model.training.folder.exists()
    assert list(Path("results/damaged").rglob("weights0.safetensors"))


def test_a_trainer_gets_only_files_that_timm_reads_and_text_as_it_is(zoo):
    from PIL import Image
    from timm.data.readers.reader_image_folder import find_images_and_targets

    pixels = np.random.default_rng(0).integers(0, 256, (4, 4), dtype=np.uint8)
    for name in ("-1/a.webp", "-1/b.bmp", "-1/c.PNG", "+1/d.tif", "+1/e.jpg", "+1/f.png"):
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        stored = pixels.astype(np.uint16) * 257 if name.endswith(".png") else pixels
        Image.fromarray(stored).save(Path("own", name), lossless=True)
    zoo.config["trainsets"] = {"a": {"path": "own", "classes": "folders"}}
    zoo.config["testsets"] = {"t": {"path": "own", "classes": "folders"}}
    shell(zoo, "cp -rL $2 handed", "{images}", caption="@me: {}")
    (model,) = run_jobs(zoo)[0].models.values()
    found = [file for file, _ in find_images_and_targets("handed")[0]]
    exact = [np.array_equal(Image.open(file).convert("L"), pixels) for file in found]
    assert (len(found), sum(exact)) == (6, 5)  # all but the JPEG
    assert {(row["label"], row["caption"][0]) for row in listed(model)} == {
        ("-1", "@"),
        ("+1", "@"),
    }

    shutil.rmtree("results")
    shell(zoo, "echo >> own/+1/e.jpg")
    run_jobs(zoo)
    assert "e.jpg changed during the training" in logs()


def test_a_deleted_epoch_is_trained_again_for_all_entries_that_share_the_run(zoo):
    shell(zoo, "cp weights0.safetensors $1/early.safetensors")
    entry = zoo.config["models"]["m"]
    zoo.config["models"] = {
        name: entry | {"train": entry["train"] | {"checkpoint": f"{name}*"}}
        for name in ("early", "weights")
    }
    assert not run_jobs(zoo)[1]
    next(Path("results/trained").rglob("early.safetensors")).unlink()
    zoo.add_testset("new", seed=9, noise=3)
    assert not run_jobs(zoo)[1]
    assert all(pair.done for pair in planned(zoo).pairs)


def test_a_full_disk_is_named_though_the_command_succeeds(zoo, monkeypatch):
    shell(zoo, "")
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    run_jobs(zoo)
    assert "is full" in logs()
