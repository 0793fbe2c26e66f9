"""docs/tutorial.md, block by block, on a few of the images that it names."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from huggingface_hub.constants import HF_HOME

from effrob.spec import bundle
from effrob.spec.config import merged
from support.project import Project

TUTORIAL = (bundle.ROOT / "docs/tutorial.md").read_text()
SHIFTS = ("webcam", "dslr")
SMALL = {"models": {name: {"image_size": 64} for name in ("zoo", "larger")}}


@pytest.mark.long
def test_the_tutorial_leads_from_folders_to_the_average_and_the_first_table(shared_data, tmp_path):
    for folder in shared_data.glob("office/*/*/"):
        copy = tmp_path / folder.relative_to(shared_data)
        copy.mkdir(parents=True)
        for image in sorted(folder.iterdir())[: 5 if folder.parent.name in SHIFTS else 20]:
            shutil.copy(image, copy)
    project = Project(tmp_path / "work")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    project.env = {"HOME": str(tmp_path), "HF_HOME": HF_HOME, "PATH": path}

    outputs, shards = [], []
    for language, block in re.findall(r"```(sh|yaml|python)\n(.*?)```", TUTORIAL, re.DOTALL):
        if language == "yaml":
            file = project.folder / "config/config.yaml"
            config = merged(yaml.safe_load(file.read_text()), yaml.safe_load(block), SMALL)
            file.write_text(yaml.safe_dump(config, sort_keys=False))
            continue
        program = ("bash", "-ec") if language == "sh" else (sys.executable, "-c")
        outputs.append(project.effrob(block, program=program))
        project.folder = tmp_path / "work/office"
        shards.append(project.shards())

    _, check, first_run, _, notebook = outputs
    # Only this test's few images keep the design from being one that can answer.
    assert re.findall(r"^  \w+: ([\w ]+):", check, re.M) == ["Small ID test sets", "One backbone"]
    assert re.search(r"^mine: .*resnet50.* average over the 2 OOD sets", first_run, re.M)
    assert len(shards[2]) == (60 + 12) * 4
    assert shards[3] == shards[2]
    assert "ResNet-50" in (project.folder / "results/studies/mine/tables/main.tex").read_text()
    contrasts = project.table("studies/mine/contrasts.csv").query("ood == '(average)'")
    contrasts = contrasts.set_index(["group", "id"])
    printed = float(notebook.splitlines()[1].split()[1])
    assert round(printed, 2) == round(contrasts.difference["resnet50", "first+second"], 2)
    assert (project.folder / "plane.pdf").read_bytes().startswith(b"%PDF")
