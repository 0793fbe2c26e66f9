"""Outputs are whole and match the config, or else they are marked and made again."""

import os
import random
import shutil
from itertools import pairwise

import pytest

from effrob.data.indexfile import read_index
from effrob.jobs import publish
from effrob.planning import prune
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError
from support.plans import outdated_in


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


DAMAGES = {"empty": lambda _: b"", "cut": lambda content: content[: len(content) // 2], "bit": flip}


def own_files(results):
    files = (file for file in sorted(results.rglob("*")) if file.is_file() and file.stat().st_size)
    return [file for file in files if "logs" not in file.relative_to(results).parts]


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_no_damaged_file_of_effrobs_own_is_trusted(plan, damage):
    sound = plan()
    for file in own_files(paths.RESULTS):
        content = file.read_bytes()
        file.write_bytes(damage(content))
        found = plan()
        assert [pair[:4] for pair in found.pairs] == [pair[:4] for pair in sound.pairs], file
        assert found.testsets == sound.testsets, file
        kind = file.parts[1]
        outdated = outdated_in(found)
        if kind == "shards":
            assert outdated == {"tables", "studies/main"}, file
        elif kind == "studies":
            assert outdated == {"studies/main"}, file
        elif file.parent == paths.RESULTS:
            assert outdated == {"tables"}, file
        elif kind != ".state":
            assert not outdated, file
        file.write_bytes(content)


def test_a_job_that_outlived_its_run_leaves_newer_tables_alone(project, plan, monkeypatch):
    old = plan()
    del project.config["models"]["m4"]
    new, write = plan(), publish._write

    def overtaken(*arguments):
        staged = write(*arguments)
        monkeypatch.setattr(publish, "_write", write)
        publish.mark_outdated(new, new.outputs[0])
        publish.publish(new, new.outputs[0])
        return staged

    monkeypatch.setattr(publish, "_write", overtaken)
    for _while_writing_then_before in range(2):
        with pytest.raises(EffrobError, match="A later run has taken over"):
            publish.publish(old, old.outputs[0])
        assert "m4" not in set(project.table("accuracy.csv").model)
    assert plan().outputs[0].is_current


def test_a_removed_study_is_marked_and_pruned_but_for_the_users_files(project, outdated):
    study, folder = project.config.pop("studies"), paths.study_folder("main")
    (folder / "figures/mine.pdf").write_text("mine")
    assert "results/studies/main is outdated" in project.effrob("run")
    assert "no longer has this study" in (folder / "OUTDATED.txt").read_text()

    project.config["studies"] = study
    assert "studies/main" in outdated()
    saved = {"id": "clean", "ood": "shifted", "fit": str(folder / "fit.json")}
    project.config["studies"] = {"later": saved}
    project.save()
    assert prune.unused_files(load_config()) == []
    del project.config["studies"]
    project.save()
    prune.delete(prune.unused_files(load_config()))
    assert [file for file in folder.rglob("*") if file.is_file()] == [folder / "figures/mine.pdf"]


def meddle(project, rng):
    """One edit, deletion or piece of damage."""
    models, results = project.config["models"], project.folder / "results"
    # Without its manifest, the figures of an earlier run count as the user's, and stay.
    files = [file for file in own_files(results) if file.name != paths.MANIFEST]
    files = [file for file in files if "holdouts" not in file.parts]  # they cannot be rebuilt
    name, file = rng.choice(sorted(models)), rng.choice(files)
    actions = [
        lambda: project.add_model(name, seed=rng.randrange(8), group=models[name]["group"]),
        lambda: project.add_model(f"extra{rng.randrange(2)}", rng.randrange(8), group="other"),
        lambda: models.pop("extra0", None),
        lambda: models.update({f"{name}x": models.pop(name)}),
        lambda: project.add_testset("shifted", seed=rng.randrange(2, 4), noise=4),
        lambda: project.edit_images(rng.choice(["clean", "shifted"]), rng, add=rng.choice([0, 9])),
        lambda: project.config["studies"]["main"].update(seed=rng.randrange(2)),
        lambda: project.config["inference"].update(pack=rng.choice([20, 100])),
        lambda: shutil.rmtree(file.parent) if file.parent != results else file.unlink(),
        lambda: os.utime(file, (4e9, 4e9)),
        file.unlink,
        *(lambda d=d: file.write_bytes(d(file.read_bytes())) for d in DAMAGES.values()),
    ]
    rng.choice(actions)()


@pytest.mark.parametrize("seed", range(int(os.environ.get("EFFROB_HISTORIES", "1"))))
def test_any_history_ends_with_the_tables_of_a_run_from_nothing(project, plan, tmp_path, seed):
    rng = random.Random(seed)
    project.config["trainsets"] = {"clean": project.config["testsets"].pop("clean")}
    project.config["trainsets"]["clean"]["holdout"] = 0.7
    sides = []
    for targets, added in ((["tables"], 0), (rng.choice([[], ["-n"]]), 12), ([], 0)):
        project.edit_images("clean", rng, add=added)
        for _ in range(10):
            meddle(project, rng)
        project.run(*targets)
        found = plan()
        indexes = (read_index(sets["clean"].index) for sets in (found.testsets, found.trainsets))
        sides.append([set(index.digests) for index in indexes])
    for before, after in pairwise(sides):
        assert all(map(set.issubset, before, after))
    fresh = project.copy_to(tmp_path / "fresh")
    shutil.rmtree(fresh.folder / "results")
    shutil.copytree(project.folder / paths.HOLDOUTS, fresh.folder / paths.HOLDOUTS)
    fresh.run()
    assert project.tables() == fresh.tables()

    def names(folder):
        return {file.relative_to(folder) for file in own_files(folder / "results/studies")}

    assert names(project.folder) == names(fresh.folder)
