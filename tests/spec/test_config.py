import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from effrob.planning.planner import make_plan
from effrob.spec import bundle, paths
from effrob.spec.config import Config, load_config
from effrob.spec.errors import EffrobError, Problems
from effrob.spec.plan import Plan
from support.project import tiny_study


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_study(tmp_path)


def refusal():
    problems = Problems()
    with pytest.raises(EffrobError) as refused:
        make_plan(load_config(problems=problems), problems)
    return str(refused.value)


def test_every_mistake_is_named_at_once_with_the_nearest_spelling(project):
    config = project.config
    config["resource"] = {}
    config["inference"] = {"pak": 2, "precision": "bf61"}
    config["testsets"]["clean"]["path"] = "claen.npz"
    config["models"]["m0"]["grup"] = "base"
    config["models"]["m1"]["checkpoint"] = "weights1.safetensor"
    config["models"]["m2"]["resources"] = {"mem": 1}
    config["studies"]["main"] |= {"ood": ["shiftd"], "baseline": ["bsae"]}
    project.save()
    lines = refusal().splitlines()
    for place, suggestion in [
        ("resource:", "resources"),
        ("inference.pak:", "pack"),
        ("inference.precision:", "bf16"),
        ("testsets.clean.path:", "clean.npz"),
        ("models.m0.grup:", "group"),
        ("models.m1", "weights1.safetensors"),
        ("models.m2.resources.mem:", "mem_mb"),
        ("studies.main.ood:", "shifted"),
        ("studies.main.baseline:", "base"),
    ]:
        (line,) = [line for line in lines if line.startswith(place)]
        assert f"Did you mean '{suggestion}'?" in line
    assert len(lines) == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models:\n  a: {timm: x}\n  a: {timm: y}", "line 3: duplicate key 'a', first on line 2"),
        ("models:\n  a: {timm: x}\nmodels:\n  b: {timm: y}", "Move its entries under the first"),
        ("models:\n\ta: 1", "line 2: not valid YAML"),
        ("models:\n\xa0 a: {timm: x}", "line 2 is indented with no-break spaces"),
        ("", "must have the sections"),
        ("models: [a, b]", "models: expected indented"),
        ("testsets:\n  a: data/a", "testsets.a: expected keys and values"),
        ("testsets:\n  a: {classes: [x, y]}", "testsets.a.path: this key is required"),
        ("studies:\n  s: {id: a, ood: b, baseline: c, tables: [{pth: x}]}", "mean 'path'"),
        ("inference: {pack: 0}", "inference.pack: Input should be greater than 0"),
        ("resources: {partition: 'a; rm b'}", "resources.partition"),
        ("models: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_broken_file_is_explained(project, text, message):
    paths.CONFIG.write_text(text)
    assert message in refusal()


def test_a_small_baseline_is_refused_before_any_job(project):
    project.config["models"]["m0"]["group"] = project.config["models"]["m1"]["group"] = "other"
    project.save()
    assert "the baseline has 3 models" in refusal()


def test_a_group_in_two_spellings_is_refused(project):
    project.config["models"]["m4"]["group"] = "Base"
    project.save()
    assert "models.m4: its group 'Base' is also spelt 'base'" in refusal()


def test_check_lists_counts_and_warns_of_what_would_silently_stay_out(project):
    project.add_model("typo", seed=5, group="bases")
    project.add_model("loose", seed=6, group=None)
    project.add_testset("spare", seed=3, noise=1)
    output = project.effrob("check")
    assert "clean: 120 images in 4 of 4 classes, 30 per class" in output
    assert "typo is held out of the fit, alone in the group 'bases'. Did you mean 'base'?" in output
    assert "for lack of a `group`: loose." in output
    assert "no study uses them: spare." in output


def test_names_stay_as_typed_and_anchors_merge(project):
    paths.CONFIG.write_bytes(
        b"\xef\xbb\xbftestsets:\r\n  10.10: &a {path: p, classes: [no, 007, 1, on]}\r\n"
        b"  2024: {<<: *a, path: q}\r\n"
    )
    testsets = load_config().testsets
    assert list(testsets) == ["10.10", "2024"]
    assert testsets["2024"].classes == ["no", "007", "1", "on"]
    assert testsets["2024"].path == Path("q")


def test_decimals_are_numbers_only_where_numbers_belong(project):
    paths.CONFIG.write_text(
        "models:\n  a: {group: 1.10, crop_pct: 0.90, args: {eps: 1e-5, at: [0.5, '0.5']}}"
    )
    spec = load_config().models["a"]
    assert (spec.group, spec.crop_pct) == ("1.10", 0.9)
    assert spec.args == {"eps": 1e-5, "at": [0.5, "0.5"]}


def test_a_saved_plan_is_the_plan(project):
    plan = make_plan(load_config())
    plan.save()
    assert Plan.load(plan.file).model_dump() == plan.model_dump()


def test_the_command_line_shows_a_refusal_without_a_traceback(project):
    project.config["models"]["m0"]["grup"] = "base"
    for command in ("run", "check", "status"):
        output = project.effrob(command, succeeds=False)
        assert "Did you mean 'group'?" in output
        assert "Traceback" not in output


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_is_one_safe_part_of_a_path(name, other):
    slug = paths.slug(name)
    assert Path(slug).name == slug
    assert slug[0] not in ".-"
    assert not set(slug) & set("{}'\"$`;* \n")
    assert (slug == paths.slug(other)) == (name == other)


def test_the_committed_schema_is_current():
    committed = json.loads((bundle.ROOT / "config/schema.json").read_text())
    assert committed == Config.model_json_schema(), "run `make schema`"
