"""Groups and families: where they come from, and their spellings."""

import numpy as np
import pandas as pd
import pytest

from effrob.analysis.readings import Lineage, Remarks
from effrob.analysis.sources import load_sources
from effrob.spec.errors import EffrobError
from effrob.spec.studies import StudySpec
from support.analysis import PLANE, accuracies, evaluate, fit, rows, study, warned

FRAME = accuracies()
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
RESPELT = ["Laion-2B", "laion_2b", "laion 2b", "laion\u20132b", "laion-2b\u200b", "laion\u00a02b"]


def sources(frame, evaluated=None, lineages=None, remarks=None, **options):
    spec = StudySpec(**PLANE | {"tables": ["table"]} | options)
    return load_sources(spec, evaluated or {}, remarks or Remarks(), frame, lineages or {})


def with_column(name, *first):
    return FRAME.assign(**{name: [*first, *[""] * (len(FRAME) - len(first))]})


def test_outputs_show_each_models_family_and_order():
    frame = with_column("family", "run", "run", "n/a", "-").assign(order=["0,5", 1, *[""] * 12])
    result = fit(frame)
    assert list(rows(result)["family"][:4]) == ["run", "run", "m02", "m03"]
    assert list(rows(result)["order"][:3]) == pytest.approx([0.5, 1, np.nan], nan_ok=True)
    pd.testing.assert_frame_equal(fit(result.accuracy).robustness, result.robustness)


def test_an_order_must_be_a_number_where_there_are_families():
    assert sources(FRAME.assign(order="first")).lineages["m00"] == Lineage()
    with pytest.raises(EffrobError, match="'m00': the order 'first' is not a number"):
        sources(FRAME.assign(order="first", family="run"))


def test_rules_win_over_columns_and_the_config():
    rules = [{"family": "x", "match": ["M00", "none*"]}, {"family": "{1}", "match": "*-epoch*"}]
    evaluated = dict.fromkeys(["Run1-epoch1", "Run1-epoch2", "run2-epoch1", "solo"], "one")
    lineages, remarks = {"Run1-epoch2": Lineage("old", 2), "solo": Lineage("own")}, Remarks()
    frame = with_column("family", "run", "run")
    found = sources(frame, evaluated, lineages, remarks, family_rules=rules).lineages
    names = ["m00", "m01", "m02", *evaluated]
    assert [found[name].family for name in names] == [
        "x",
        "run",
        None,
        "Run1",
        "Run1",
        "run2",
        "own",
    ]
    assert found["Run1-epoch2"].order == 2
    assert "No model's name matches none*" in remarks.warnings[0]


def test_one_network_at_two_image_sizes_is_one_family(tmp_path):
    for name in ("a", "b", "shift"):
        text = "model,img_size,top1,top1_err\nnet,224,70,30\nnet,288,72,28\nother,224,60,40\n"
        (tmp_path / f"results-{name}.csv").write_text(text)
    found = sources(None, tables=sorted(tmp_path.iterdir()), baseline=["other"]).lineages
    assert [one.family for one in found.values()] == ["net", "net", "other"]


def test_a_model_has_one_family():
    long = FRAME.melt(["model", "group"], var_name="testset", value_name="top1")
    with pytest.raises(EffrobError, match="'m00' has the family 'b', but above it has 'a'"):
        sources(long.assign(family=long["testset"]))


def test_composed_and_decomposed_accents_are_one_name():
    frame = with_column("family", COMPOSED, DECOMPOSED)
    frame["group"] = [COMPOSED, DECOMPOSED] * 6 + ["new", "x"]
    frame.loc[13, "model"] = f"{DECOMPOSED}-net"
    rules = [{"group": DECOMPOSED, "match": f"{COMPOSED}*"}]
    found = sources(
        frame, baseline=[DECOMPOSED], contrasts=[["new", DECOMPOSED]], group_rules=rules
    )
    assert sum(group in found.spec.baseline for group in found.groups.values()) == 13
    assert found.lineages["m00"] == found.lineages["m01"]


@pytest.mark.parametrize("other", RESPELT)
def test_other_respellings_are_refused(other):
    frame = FRAME.assign(group=["one", "two"] * 6 + ["laion-2b", "new"])
    for kind, arguments in [
        ("groups", {"frame": frame.replace({"new": other})}),
        ("groups", {"frame": frame, "evaluated": {"mine": other}}),
        ("groups", {"frame": frame, "group_rules": [{"group": other, "match": "robust"}]}),
        ("families", {"frame": with_column("family", "laion-2b", other)}),
        (
            "families",
            {
                "frame": with_column("family", "laion-2b"),
                "evaluated": {"mine": "new"},
                "lineages": {"mine": Lineage(other)},
            },
        ),
    ]:
        with pytest.raises(EffrobError, match=f"The {kind} .* are spelt almost alike"):
            sources(**arguments)


@pytest.mark.parametrize("other", ["laion2b", "laíon-2b", "laion.2b"])
def test_a_held_out_group_that_looks_like_a_fitted_one_warns(other):
    remarks = Remarks()
    sources(FRAME.replace({"one": "laion-2b", "two": other}), remarks=remarks, baseline="laion-2b")
    assert remarks.warnings == [
        f"The group '{other}' is held out of the fit. Did you mean 'laion-2b'?"
    ]


def test_a_partial_study_may_lack_a_group():
    result = study(*evaluate(FRAME[:-2]), contrasts=[("new", "one")])
    assert result.contrasts["reason"].iloc[-1].startswith("no test: new has no model")


def test_models_with_like_names_are_not_one_family():
    frame = FRAME.replace({"m00": "net-a", "m01": "net_a"})
    assert sources(frame.assign(family=frame["model"])).lineages["net_a"] == Lineage()


@pytest.mark.parametrize("name", ["ungrouped", "other"])
def test_a_table_without_groups_answers_to_both_names(name):
    assert set(sources(FRAME.drop(columns="group"), baseline=[name]).groups.values()) == {name}


def test_published_models_do_not_join_an_ungrouped_baseline_unasked():
    found = sources(FRAME.drop(columns="group"), {"mine": "ungrouped"}, baseline=["ungrouped"])
    assert [model for model, group in found.groups.items() if group == "ungrouped"] == ["mine"]


def test_a_row_that_summarises_the_others_warns():
    assert warned(fit(accuracies().replace("m11", "Average")), "Average is read as a model")


def test_n_a_is_an_empty_cell():
    frame = FRAME.astype(str)
    frame.loc[0, "a"], frame.loc[1, "group"], frame.loc[12, "group"] = "N/A", "n/a", "NA"
    result = fit(frame)
    assert sorted(model for _, model, _ in result.left_out) == ["m00", "m01"]
    assert rows(result).loc["plain", "group"] == "NA"
