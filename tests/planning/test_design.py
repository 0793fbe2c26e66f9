"""What `effrob check` says of a study's design. Nothing is trained or evaluated."""

from copy import deepcopy

import pytest

from effrob import api
from effrob.cli.project import check
from effrob.planning.check import check_config
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import Problems
from support.analysis import accuracies, fit
from support.training import LINEAR, QUICK, tiny_zoo

pytestmark = pytest.mark.slow
COMMAND = ["train", "{list}", "{output}"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    recipe = {"fractions": [0.1, 0.9], "mixtures": [0.2, 0.8], "seeds": 2}
    project = tiny_zoo(tmp_path_factory.mktemp("design"), **recipe)
    for seed, name in enumerate("ab"):
        project.add_testset(name, seed, noise=2, n=1000)
        project.config["trainsets"][name] = project.config["testsets"].pop(name) | {"holdout": 0.6}
    project.config["models"]["ours"] = ours(**QUICK, seeds=3)
    study = {"id": ["a", "b"], "ood": ["shifted"], "baseline": ["a", "b", "a+b"]}
    project.config["studies"] = {"s": study}
    return project


@pytest.fixture
def config(sound, monkeypatch):
    monkeypatch.chdir(sound.folder)
    return deepcopy(sound.config)


def ours(network=LINEAR, **train):
    return network | {"group": "ours", "train": {"sets": ["a"], **train}}


def design(config):
    problems = Problems()
    designs = check_config(load_config([], config), problems).designs
    assert problems.messages == []
    return designs["s"]


def only_warning(config):
    (warning,) = design(config).warnings
    return warning


def test_check_says_whether_the_design_can_answer(sound, config, capsys):
    sound.save()
    check(quick=True)
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Study s: the design can answer. Independent runs: 4 a, 4 b, 8 a+b in the baseline; "
        "3 ours held out.",
        "57 pairs. No problem found.",
    ]
    paths.CONFIG.write_text(paths.CONFIG.read_text().replace("seeds: 3", "seeds: 2"))
    check(quick=True)
    *_, study, warning, last = capsys.readouterr().out.splitlines()
    assert "may not be able to answer" in study
    assert "ours has 2. Set `seeds: 3`" in warning
    assert last.endswith("see the warnings above.")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (ours(**QUICK, seeds=3) | {"family": "x"}, "ours has 1 (3 models). The models of one `fa"),
        (ours({"timm": "resnet18.a1_in1k"}, method="probe", seeds=5), "`fractions` below 1"),
        (ours(command=COMMAND, seeds=3), "Pass it '{seed}'"),
    ],
)
def test_each_lack_of_runs_has_its_remedy(config, entry, words):
    config["models"]["ours"] = entry
    assert words in only_warning(config)


def test_family_rules_count(config):
    config["studies"]["s"]["family_rules"] = [{"family": "one", "match": "ours:*"}]
    assert "ours has 1 (3 models)" in only_warning(config)


@pytest.mark.parametrize(
    ("train", "baseline", "words"),
    [
        ({"mixtures": []}, ["a", "b"], "set `mixtures: [0.1, 0.5, 0.9]`"),
        ({}, ["a", "b"], "Add a+b to `baseline`"),
        ({"mixtures": [0.5]}, ["a", "b", "a+b"], "in one proportion"),
        ({"fractions": [0.5, 0.9]}, ["a", "b", "a+b"], "one recipe on 50% to 90% of the data"),
    ],
)
def test_a_baseline_that_fixes_no_slopes(config, train, baseline, words):
    config["models"]["zoo"]["train"] |= train
    config["studies"]["s"]["baseline"] = baseline
    assert words in only_warning(config)


def test_a_line_needs_no_mixtures_and_shorter_training_spreads_it(config):
    zoo = config["models"]["zoo"]
    zoo["train"] |= {"sets": ["a"], "mixtures": [], "fractions": [1]}
    config["models"]["short"] = zoo | {"train": zoo["train"] | {"steps": 2}}
    config["studies"]["s"] |= {"id": ["a"], "baseline": ["a"]}
    assert design(config).warnings == []


def test_a_small_id_set(config):
    config["trainsets"]["small"] = config["testsets"]["shifted"] | {"holdout": 0.5}
    config["studies"]["s"]["id"] = ["a", "small"]
    warning = only_warning(config)
    assert "sets: small has 100 images." in warning
    assert "`holdout`" not in warning  # all of its 200 images would be too few

    config["trainsets"]["a"]["holdout"] = 0.3
    assert "a larger `holdout`" in only_warning(config)


def test_runs_on_one_backbone_are_a_note(config):
    first, second = (
        ours({"timm": f"resnet18.{tag}_in1k"}, method="finetune", seeds=3) for tag in ("a1", "tv")
    )
    config["models"]["ours"] = first
    found = design(config)
    assert found.warnings == []
    assert "all runs of ours start from timm resnet18.a1_in1k." in found.notes[0]
    config["models"]["more"] = second
    assert design(config).notes == []


def test_a_factorys_arguments_may_name_other_backbones(config):
    for tag in "xy":
        config["models"][f"ours-{tag}"] = ours(LINEAR | {"args": {"name": tag}}, method="finetune")
    del config["models"]["ours"]
    assert design(config).notes == []


def test_a_saved_fit_on_other_images_is_found_before_any_compute(config, tmp_path):
    table = accuracies()[:-2].rename(columns={"shift": "shifted"})
    sizes = {"a": 600, "b": 600, "shifted": 5000}
    api.save_fit(fit(table, ood="shifted", sizes=sizes), tmp_path / "fit.json")
    del config["models"]["zoo"]
    config["studies"]["s"] |= {"baseline": [], "fit": str(tmp_path / "fit.json")}
    assert design(config).runs == "6 one, 6 two in the baseline; 3 ours held out"
    assert "sets: shifted has 200 images here and 5,000 in the fit." in only_warning(config)
