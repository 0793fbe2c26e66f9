"""Lay out the images of the starter `small` from clones of the two repositories that hold them.

git clone --depth 1 https://github.com/ZhengyuZhao/Targeted-Transfer
git clone --depth 1 https://github.com/rgeirhos/texture-vs-shape
python benchmarks/small_study_data.py Targeted-Transfer texture-vs-shape PROJECT/data
"""

import argparse
import ast
import csv
import json
import shutil
from pathlib import Path

from effrob.data.imagenet import wnids


def categories(geirhos):
    """Each category's ImageNet classes, read from the lists such as `dog_indices`, not run."""
    source = (geirhos / "code/helper/human_categories.py").read_text(encoding="utf-8")
    found = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])).endswith(
            "_indices"
        ):
            found[name.removesuffix("_indices")] = ast.literal_eval(node.value)
    return dict(sorted(found.items()))


def lay_out(photos, geirhos, out):
    indices = categories(geirhos)
    shutil.copytree(geirhos / "stimuli/edges", out / "edges", dirs_exist_ok=True)
    category_of = {index: name for name, own in indices.items() for index in own}
    with (photos / "dataset/images.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if name := category_of.get(int(row["TrueLabel"]) - 1):  # it counts from 1
                (folder := out / "photos" / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(photos / "dataset/images" / f"{row['ImageId']}.png", folder)
    members = {name: [wnids()[index] for index in own] for name, own in indices.items()}
    (out / "classes.json").write_text(json.dumps(members))
    (out / "words.txt").write_text("\n".join(indices) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("photos", "geirhos", "out"):
        parser.add_argument(argument, type=Path)
    lay_out(**vars(parser.parse_args()))
