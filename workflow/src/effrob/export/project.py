"""Writing an export: a config whose sets and models are records of this project's."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from contextlib import chdir
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from effrob import __version__
from effrob.data.exported import LABELS, Section
from effrob.export.models import write_model
from effrob.export.private_paths import refuse_folders
from effrob.export.sets import write_other_labels, write_set
from effrob.planning.image_sets import ImageSets
from effrob.planning.planner import make_plan, resolve_entries
from effrob.planning.searches import read_found
from effrob.planning.trained_leaks import trained_leaks
from effrob.spec import paths
from effrob.spec.config import Config, load_config
from effrob.spec.corruptions import suites_among
from effrob.spec.duplicates import EXPORTED
from effrob.spec.errors import EffrobError, Problems, some
from effrob.spec.files import FileMemo, write_record, write_text
from effrob.spec.models import Model
from effrob.spec.plan import Pair, Plan
from effrob.spec.testsets import TestSet

RECORDS = Path("exported")
_README = f"""# Results exported by effrob {__version__}

`{RECORDS}/` holds each model's predictions and each set's labels. It has no images and no weights.

- `effrob run` writes the tables and reports into `results/`. It needs no GPU.
- To fit other baselines, edit `studies` or the models' `group` in `{paths.CONFIG}`.
- To add a model, give each test set your own copy of its images as `path`, beside `exported`.
  A copy that differs is refused.
"""


def export(config: Config, problems: Problems, folder: Path) -> Plan:
    """Write the export whole, or not at all. Returns the plan that it holds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EffrobError(f"{folder} exists and is not an empty folder. Name a new one.")
    plan = make_plan(config, problems)
    if pending := [f"{pair.model} on {pair.testset}" for pair in plan.pairs if not pair.done]:
        raise EffrobError(
            f"{len(pending):,} of {len(plan.pairs):,} pairs are not evaluated yet "
            f"({some(pending, 3)}). Finish `effrob run` first."
        )
    if not plan.searches.is_done:
        raise EffrobError("The search for near-duplicates has not run. Finish `effrob run` first.")
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
        staged = Path(scratch, "project")
        _write(config, plan, staged)
        with chdir(staged):  # what cannot be planned is found now, and not by its recipient
            make_plan(load_config())
            shutil.rmtree(paths.RESULTS, ignore_errors=True)
        staged.replace(target)
    return plan


def _write(config: Config, plan: Plan, root: Path) -> None:
    memo = FileMemo(paths.FILE_DIGESTS)
    sections = {
        **_write_sets(config, plan, root, ImageSets(config, memo)),
        "models": _write_models(plan, root),
        "studies": _write_studies(config, root),
        "display": _display(config, plan, resolve_entries(config, memo, Problems())[0]),
        "inference": config.inference.model_dump(include={"precision"}, exclude_defaults=True),
    }
    given = {name: entries for name, entries in sections.items() if entries}
    given |= config.model_dump(include={"near_duplicates"}, exclude_defaults=True)
    text = yaml.safe_dump(
        given, sort_keys=False, allow_unicode=True, default_flow_style=None, width=999
    )
    write_text(root / paths.CONFIG, text)
    write_text(root / "README.md", _README)
    write_text(root / ".gitignore", f"/{paths.RESULTS}/\n/.snakemake/\n")


def _write_sets(config: Config, plan: Plan, root: Path, sets: ImageSets) -> dict[str, Any]:
    entries: dict[str, dict[str, Any]] = {"trainsets": {}, "testsets": {}}
    found = read_found(plan.searches, plan.testsets)
    # Some members alone would make a smaller suite under the same name.
    suites = (members for members in plan.suites.values() if plan.testsets.keys() & set(members))
    tested = {*plan.testsets, *chain.from_iterable(suites)}
    for section, name, spec in config.image_sets():
        parts: dict[Section, TestSet] = {}
        if section == "trainsets":
            parts["trainsets"] = plan.trainsets[name]
        holdout = getattr(spec, "holdout", None)
        if holdout or (section == "testsets" and name in tested):
            parts["testsets"] = sets.testset(name)
        folder = RECORDS / section / paths.slug(name)
        if parts and spec.from_ and spec.has_other_labels:
            write_other_labels(root / folder / LABELS, parts["testsets"], sets.testset(spec.from_))
            entries[section][name] = {"from": spec.from_, "labels": str(folder / LABELS)}
        elif parts:
            write_set(root / folder, spec, parts, sets)
            keys = [each.key for each in plan.searches.each if each.testset == name]
            if own := {key: found[key] for key in keys if key in found}:
                write_record(root / folder / EXPORTED, own)
            entry = {"exported": str(folder), "holdout": holdout}
            entries[section][name] = {key: value for key, value in entry.items() if value}
    return entries


def _write_models(plan: Plan, root: Path) -> dict[str, Any]:
    pairs: dict[str, dict[Pair, list[str]]] = defaultdict(dict)
    for pair in plan.pairs:
        pairs[pair.model][pair] = []
    tested = ((plan.models[pair.model], pair.testset) for pair in plan.pairs)
    for name, testset, leak in trained_leaks(tested, plan.trainsets, plan.testsets):
        pairs[name][plan.by_names[name, testset]].append(leak)
    entries = {}
    for name, model in plan.models.items():
        folder = RECORDS / "models" / paths.slug(name)
        write_model(root / folder, model, pairs[name], plan)
        entries[name] = {"exported": str(folder), "group": model.group}
    return entries


def _write_studies(config: Config, root: Path) -> dict[str, Any]:
    """Write the studies, with copies of the tables and saved fits, under their own names."""
    files = dict.fromkeys(file for spec in config.studies.values() for file in spec.input_files())
    sources = (spec.path.expanduser() for *_, spec in config.image_sets())
    refuse_folders(files, [Path.home(), Path(), *(path.parent for path in sources)])
    copies = {}
    for number, file in enumerate(files, 1):
        copies[file] = RECORDS / "tables" / str(number) / file.name
        (root / copies[file]).parent.mkdir(parents=True)
        shutil.copyfile(file, root / copies[file])
    studies = {}
    for name, spec in config.studies.items():
        tables = [table.model_copy(update={"path": copies[table.path]}) for table in spec.tables]
        moved = {"tables": tables, "fit": spec.fit and copies.get(spec.fit, spec.fit)}
        studies[name] = spec.model_copy(update=moved).model_dump(mode="json", exclude_defaults=True)
    return studies


def _display(config: Config, plan: Plan, models: Mapping[str, Model]) -> dict[str, Any]:
    """The `display` section, without its settings for models and sets that are not exported."""
    display = config.display.model_dump(mode="json", exclude_defaults=True)
    left_out = models.keys() - plan.models.keys()
    groups = {models[name].group for name in left_out} - {m.group for m in plan.models.values()}
    studied = {name for spec in config.studies.values() for name in (*spec.id, *spec.ood)}
    gone = dict.fromkeys(("group_names", "colours", "shapes"), groups)
    gone |= {
        "model_names": left_out,
        "testset_names": {*config.testset_names()}
        - {*plan.testsets, *suites_among(plan.testsets), *studied},
    }
    for key in gone.keys() & display.keys():
        display[key] = {name: one for name, one in display[key].items() if name not in gone[key]}
    for pattern in config.display.labels:
        matching = config.display.model_copy(update={"labels": [pattern]}).labelled
        if matching(left_out) and not matching(plan.models):
            display["labels"].remove(pattern)
    return display
