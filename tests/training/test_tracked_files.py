"""Which edits train or evaluate a model again. Only planning runs here."""

import os
import sys
import tarfile
from pathlib import Path

import pytest

from effrob.planning.prune import unused_files
from effrob.planning.tracked_files import describe_tracked_files
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError
from effrob.store.trained import read_list, read_trained
from support.project import CLASSES, Project
from support.training import LINEAR, QUICK, planned

HANDED = ["{list}", "{output}"]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(name):
    Path(name).write_text(Path(name).read_text() + "\n# edited")


def only_model(project):
    (model,) = planned(project).models.values()
    return model


def with_command(project, command, **train):
    project.config["models"] = {
        "m": LINEAR | {"train": {"sets": ["a"], "command": command, **train}}
    }


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (["{python}", "train.py", "config=a.cfg"], "a.cfg"),
        (["{python}", "train.py", "@a.cfg"], "a.cfg"),
        (["{python}", "train.py", "--configs", "b.cfg,a.cfg"], "a.cfg"),
        (["{python}", "train.py", "--config", "seed{seed}.cfg"], "seed0.cfg"),
        (["{python}", "train.py"], "helper.py"),
        (["{python}", "-m", "train"], "helper.py"),
        (["{python}", "-m", "tool"], "tool/__main__.py"),
        (["env", "PYTHONPATH=repo", "{python}", "-m", "inner"], "repo/inner.py"),
        (["HERE/train.py"], "train.py"),
        (["sh", "-c", "{python} train.py>out.log"], "helper.py"),
        (["sh", "-c", "cd repo && {python} inner.py"], "repo/inner.py"),
        (["bash", "run.sh"], "a.cfg"),
    ],
)
def test_a_file_that_a_command_reads_trains_again_on_the_same_images(zoo, command, file):
    write({"train.py": "import helper", "run.sh": "python train.py \\\n --c 'a.cfg'; sh run.sh"})
    write(dict.fromkeys(["helper.py", "tool/__main__.py", "repo/inner.py", "out.log"], ""))
    write(dict.fromkeys(["a.cfg", "b.cfg", "seed0.cfg"], ""))
    with_command(zoo, [word.replace("HERE", str(Path.cwd())) for word in command] + HANDED)
    before = only_model(zoo).training
    edit("out.log")
    assert only_model(zoo).training == before
    edit(file)
    after = only_model(zoo).training
    assert after.fingerprint != before.fingerprint
    assert after.draw_key("a") == before.draw_key("a")


def test_inputs_add_and_leave_out_files_and_check_shows_them(zoo):
    write(dict.fromkeys(["train.py", "x.log", "src/a.txt", "src/b.log", "src/.git/x"], ""))
    write(dict.fromkeys(["src/__pycache__/a.pyc", "conf/a.yaml", "data/a", "words.txt"], ""))
    command = [sys.executable, "train.py", "x.log", "data", *HANDED]
    with_command(zoo, command, inputs=["src/", "conf/*.yaml", "!*.log"])
    zoo.config["models"]["m"] |= {"inputs": ["words.txt"], "args": {"name": "x.log"}}
    first = only_model(zoo)
    assert list(describe_tracked_files([first]))[:-1] == [
        "Files of m:",
        "  tracked for the factory: nets.py, words.txt",
        "  named by the factory, but not tracked: x.log",
        "  tracked for the training: conf/a.yaml, src/a.txt, train.py",
        "  named by the command, but not tracked: data/, x.log",
    ]
    edit("words.txt")
    second = only_model(zoo)
    assert (second.digest != first.digest, second.training.folder) == (True, first.training.folder)
    write({"conf/b.yaml": ""})
    assert only_model(zoo).training.fingerprint != first.training.fingerprint

    for pattern, words in ("conf/*.yml", "matches no file"), ("scr", "Did you mean 'src'"):
        with_command(zoo, command, inputs=[pattern])
        with pytest.raises(EffrobError, match=words):
            planned(zoo)


def test_the_words_of_the_captions_count_for_a_command_that_gets_them(zoo):
    def fingerprints():
        for handed in ("{list}", "{images}"):
            with_command(zoo, ["train", handed, "{output}"])
            yield only_model(zoo).training.fingerprint

    before = list(fingerprints())
    zoo.config["trainsets"]["a"]["class_names"] = {"ant": "small insect"}
    assert [a == b for a, b in zip(before, fingerprints(), strict=True)] == [False, True]


@pytest.mark.parametrize(
    ("factory", "source", "file"),
    [
        ("own_zoo.nets:build", "", "src/own_zoo/layers.py"),
        ("net:build", "import own_zoo.nets", "src/own_zoo/layers.py"),
        (
            "net:build",
            "import sys; sys.path += ['vendor' / 'repo']; import model",
            "vendor/repo/model.py",
        ),
        (
            "net:build",
            "import importlib; importlib.import_module('vendor.repo.model')",
            "vendor/repo/model.py",
        ),
    ],
)
def test_a_module_that_a_factory_imports_evaluates_it_again(
    zoo, monkeypatch, factory, source, file
):
    write({"net.py": source, "src/own_zoo/nets.py": "from own_zoo.layers import Net"})
    write(dict.fromkeys(["src/own_zoo/__init__.py", "src/own_zoo/layers.py", file], ""))
    monkeypatch.syspath_prepend("src")
    zoo.config["models"] = {"m": LINEAR | {"factory": factory, "classes": CLASSES}}
    before = only_model(zoo).digest
    edit(file)
    assert only_model(zoo).digest != before


def test_weights_that_a_scratch_factory_loads_train_it_again(zoo):
    write({"body.pt": "old"})
    train = QUICK | {"sets": ["a"]}
    zoo.config["models"] = {"m": LINEAR | {"args": {"name": "body.pt"}, "train": train}}
    before = only_model(zoo).training.fingerprint
    write({"body.pt": "new"})
    assert only_model(zoo).training.fingerprint != before


def test_alone_false_trains_only_the_mixtures_and_the_same_ones(zoo):
    train = zoo.config["models"]["zoo"]["train"]
    train["mixtures"] = [0.5]
    every = planned(zoo).models
    train["alone"] = False
    mixed = only_model(zoo)
    assert (len(every), mixed.group, mixed.digest) == (3, "a+b", every[mixed.name].digest)
    del train["mixtures"]
    with pytest.raises(EffrobError, match="nothing to train"):
        planned(zoo)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """What release 0.2.0 trained and evaluated, with files that it did not track."""
    with tarfile.open(Path(__file__).with_name("project-0.2.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def work_in(project):
    """The entries to train, and those to evaluate."""
    plan = planned(project)
    pending = [pair.model for pair in plan.pairs if not pair.done]
    return tuple({name.split(":")[0] for name in names} for names in (plan.to_train, pending))


def test_released_results_are_kept_until_an_overlooked_file_changes(released):
    assert work_in(released) == (set(), set())
    assert not planned(released).train_packs
    Path("vendor/layers.py").touch()
    edit("train.log")
    assert work_in(released) == (set(), set())

    original = Path("vendor/layers.py").read_text()
    edit("vendor/layers.py")
    os.utime("vendor/layers.py", (0, 0))
    assert work_in(released) == ({"scratch"}, {"scratch", "module", "plain"})
    write({"vendor/layers.py": original})
    assert work_in(released) == (set(), set())

    folder = planned(released).models["module:tr:frac=1:seed=0"].training.folder
    assert read_trained(folder).format == 1
    assert "'-1" in (folder / "train.csv").read_text()
    assert {row["label"] for row in read_list(folder)} == {"-1", "0", "+1"}


@pytest.mark.parametrize(
    ("file", "entries"), [("mine.py", {"module"}), ("body.safetensors", {"scratch"})]
)
def test_released_results_that_were_stale_are_made_again(released, file, entries):
    Path(file).touch()
    assert work_in(released) == (entries, entries)
    assert "trained" not in {unused.parts[1] for unused in unused_files(load_config())}

    # The manual's remedy for a copy that has new file times.
    os.utime(file, (0, 0))
    Path("results/.state/former-fingerprints.json").unlink()
    assert work_in(released) == (set(), set())


def test_a_released_training_with_other_captions_is_made_again(released):
    released.config["trainsets"]["tr"]["class_names"]["0"] = "nought"
    assert work_in(released)[0] == {"module"}
