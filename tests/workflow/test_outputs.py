"""Outputs are whole and match the config, or else they are marked and made again."""

import pytest

from effrob.jobs import publish
from effrob.planning import prune
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import EffrobError
from support.damage import DAMAGES, own_files
from support.plans import outdated_in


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
