import pandas as pd
import pytest

from effrob.analysis.study import study_problems
from effrob.spec.errors import EffrobError
from effrob.spec.studies import StudySpec
from support.analysis import PLANE, accuracies, evaluate, fit, rows, study, warned

FRAME = accuracies()
CSV = FRAME.to_csv(index=False)
SETS = ["a", "b", "shift"]
LONG = FRAME.melt(["model", "group"], var_name="testset", value_name="top1")
FRACTIONS = FRAME.assign(**{name: (FRAME[name] / 100).round(4) for name in SETS})


@pytest.fixture(scope="module")
def clean():
    return fit(FRAME).robustness


@pytest.fixture
def saved_as(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def edited(row, column, text):
    frame = FRAME.astype(str)
    frame.loc[row, column] = text
    return frame.to_csv(index=False)


SAME = {
    "tsv": FRAME.to_csv(index=False, sep="\t"),
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted commas": FRAME.to_csv(index=False, decimal=","),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank rows": CSV.replace("\n", "\n,,,,\n\n"),
    "title": "Model,,,,\nOur results, 2025\n\n" + CSV,
    "capitals": FRAME.rename(columns=str.upper).to_csv(index=False),
    "index column": FRAME.to_csv(),
    "other columns": FRAME.assign(notes="fine, really").to_csv(index=False),
    "percent signs": FRAME.assign(**{n: FRAME[n].astype(str) + " %" for n in SETS}).to_csv(),
    "fractions": FRACTIONS.to_csv(index=False),
    "long": LONG.to_csv(index=False),
    "long accuracy": LONG.rename(columns={"top1": "Accuracy"}).to_csv(index=False),
}


@pytest.mark.parametrize("variant", SAME)
def test_saved_another_way(variant, saved_as, clean):
    pd.testing.assert_frame_equal(fit(saved_as(SAME[variant])).robustness, clean, check_exact=True)


def test_parquet_and_an_indexed_frame(tmp_path, clean):
    FRAME.to_parquet(tmp_path / "t.parquet")
    assert fit(tmp_path / "t.parquet").robustness.equals(clean)
    assert fit(FRAME.set_index("model")).robustness.equals(clean)


def test_other_column_names(clean):
    names = {"model": "Net", "group": "Data", "shift": "OOD (%)"}
    assert fit(FRAME.rename(columns=names), columns=names).robustness.equals(clean)
    names = {"testset": "dataset", "top1": "acc1"}
    assert fit(LONG.rename(columns=names), columns=names).robustness.equals(clean)


def test_tables_join_by_model(saved_as, clean):
    first = saved_as(FRAME.drop(columns="shift").to_csv(), "id.csv")
    second = saved_as(FRACTIONS[["model", "shift"]].to_csv(), "ood.csv")
    assert fit([first, second]).robustness.equals(clean)
    with pytest.raises(EffrobError, match=r"Duplicate model: 'm00'.*id\.csv and table\.csv"):
        fit([first, saved_as(CSV)])


def test_a_long_table_gives_sizes():
    assert set(fit(LONG.assign(n="10,000")).accuracy["n"]) == {10_000}
    with pytest.raises(EffrobError, match="row 1: 'many' is not a count"):
        fit(LONG.assign(n="many"))


def test_an_empty_cell_drops_a_model_only_where_it_is_needed():
    frame = FRAME.assign(other=FRAME["shift"].mask(FRAME["model"] == "m03"))
    result = fit(frame, ood=["shift", "other"])
    assert list(result.fits["n_models"]) == [12, 12, 12, 11, 11, 11]
    assert warned(result, "other: left out", "m03")


def test_an_empty_group_drops_the_model(saved_as):
    result = fit(saved_as(edited(2, "group", "")))
    assert "m02" not in rows(result).index
    assert warned(result, "empty group", "m02")


ROW_OF_FRACTIONS = pd.concat([FRAME[:5], FRACTIONS[5:6], FRAME[6:]])
REFUSED = {
    "row 4: duplicate model 'm00', first in row 2": edited(2, "model", "m00"),
    "row 4: the model has no name": edited(2, "model", ""),
    r"row 4 \('m02'\), column 'b': 761 is out of": edited(2, "b", "761"),
    "-1 is out of": edited(2, "b", "-1"),
    r"row 4 \('m02'\), column 'b': 'crashed' is not a number": edited(2, "b", "crashed"),
    "'inf' is not a number": edited(2, "b", "inf"),
    "'One' and 'one' are spelt almost alike": edited(2, "group", "One"),
    "'one' and 'one.' are spelt almost alike": edited(2, "group", "one."),
    "ambiguous. No value in column 'b'": FRAME.assign(b=FRACTIONS["b"]).to_csv(),
    r"ambiguous. No value in row 7 \('m05'\)": ROW_OF_FRACTIONS.to_csv(),
    "No test set 'shift'.*Did you mean 'shifts'": CSV.replace("shift", "shifts"),
    "2 columns named 'a'": FRAME.assign(A=50).to_csv(),
    "needs a header row with a column 'model'": CSV.replace("model", "net"),
    "No model is in the group 'one'.*--group": FRAME.drop(columns="group").to_csv(),
    "has no models": "model,group,a,b,shift\n",
    "has no column 'top1'": LONG.rename(columns={"top1": "score"}).to_csv(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message, saved_as):
    with pytest.raises(EffrobError, match=message):
        fit(saved_as(REFUSED[message]))


def test_refused_files_and_options(saved_as):
    with pytest.raises(EffrobError, match="not a parquet file"):
        fit(saved_as(CSV, "t.parquet"))
    with pytest.raises(EffrobError, match="Save it as CSV"):
        fit(saved_as(CSV, "t.xlsx"))
    with pytest.raises(EffrobError, match=r"`sizes` names 'shfit'.*'shift'"):
        fit(FRAME, sizes={"shfit": 10})
    with pytest.raises(EffrobError, match="name a twice"):
        fit(FRAME, ood="a")
    with pytest.raises(EffrobError, match="both a and shift mean the column 'a'"):
        fit(FRAME, columns={"shift": "a"})


def test_error_rates_are_told_by_their_numbers():
    def is_suspected(frame, **options):
        return warned(fit(frame, id="a", **options), "error rates")

    sound = FRAME.assign(shift=FRAME["a"] * 0.6 + FRAME["b"] * 0.1)
    errors = sound.assign(a=100 - sound["a"], shift=100 - sound["shift"])
    assert is_suspected(sound.assign(a=errors["a"]))
    assert is_suspected(sound.assign(shift=errors["shift"]))
    titles = {"a": "a_err", "shift": "shift_err"}
    assert is_suspected(errors.rename(columns=titles), columns=titles)
    assert not is_suspected(sound.rename(columns=titles), columns=titles)
    trade = 40 * (FRAME["group"] == "one")
    assert not is_suspected(
        sound.assign(a=sound["a"] / 4 + trade, shift=sound["shift"] / 4 + 40 - trade)
    )
    with pytest.raises(EffrobError, match=r"104\.4 is out of the range.*error rates"):
        fit(FRAME.assign(shift=104.4))


def test_a_named_unit_settles_it(saved_as):
    assert rows(fit(ROW_OF_FRACTIONS, unit="percent")).loc["m05", "accuracy"] < 1
    with pytest.raises(EffrobError, match="out of the range 0 to 1"):
        fit(FRAME, unit="fraction")
    assert warned(fit(saved_as(edited(2, "b", "0.76"))), "read as percent", "m02")


def test_the_first_matching_pattern_gives_the_group():
    rules = [("new", "M00"), ("one", ["m0*", "nothing*"])]
    result = fit(FRAME.drop(columns="group"), baseline="one", group_rules=rules)
    assert list(rows(result).loc[["m00", "m09", "m10"], "group"]) == ["new", "one", "other"]
    assert warned(result, "matches nothing*")


def test_id_accuracy_on_the_comparisons_classes():
    frame = FRAME.assign(a_on_shift=FRAME["a"] + 5)
    ignored = fit(frame, id="a")
    assert warned(ignored, "not measured on the classes")
    assert set(ignored.robustness["id_classes"]) == {"other"}
    named = fit(frame, id="a", id_columns={"shift": {"a": "a_on_shift"}})
    assert set(named.robustness["id_classes"]) == {"common"}
    assert named.robustness["rho"].equals(fit(frame, id="a_on_shift").robustness["rho"])


def test_an_evaluated_model_is_placed_among_published_ones(saved_as, clean):
    tables = [saved_as(FRAME[:-1].to_csv())]
    result = study(*evaluate(FRAME[-1:]), tables=tables)
    assert list(result.robustness["p_value"]) == pytest.approx(list(clean["p_value"]))
    assert result.warnings == ()
    restricted = study(*evaluate(FRAME[-1:], restricted=True), tables=tables)
    assert warned(restricted, "on a from table.csv were not measured", "cannot be compared")


def test_problems_show_at_planning(saved_as):
    def problems(frame, groups, **options):
        spec = StudySpec(**PLANE | options, tables=[saved_as(frame.to_csv())])
        return "\n".join(study_problems(spec, groups))

    assert problems(FRAME[:4], {"mine": "one"}) == ""
    assert "Too few baseline models" in problems(FRAME[:4], {"mine": "new"})
    assert "m01: named both" in problems(FRAME, {"m01": "new"})
    assert "Did you mean 'two'" in problems(FRAME, {}, baseline=["one", "twoo"])
    assert "does not exist" in study_problems(StudySpec(**PLANE, tables=["no.csv"]), {})[0]


def test_timm_and_open_clip_as_they_are(saved_as):
    def timm(name, column):
        table = pd.DataFrame({"model": "net.in1k", "img_size": range(100, 114), "top1": column})
        table = table.assign(top1_err=100 - column, param_count="1,013.01")
        return saved_as(table.to_csv(index=False), f"results-{name}.csv")

    tables = [
        timm("imagenet", FRAME["a"]),
        timm("imagenet-r", FRAME["shift"]),
        timm("imagenet-r-clean", FRAME["b"]),
        saved_as("name,pretrained,ImageNet 1k,ImageNet-R\nViT,laion2b,0.6656,0.7643\n"),
    ]
    options = {"id": "imagenet", "ood": "r", "baseline": "timm", "group_rules": [("timm", "*@*")]}
    result = fit(tables, **options)
    assert rows(result, "imagenet").loc["ViT/laion2b", "accuracy"] == 76.43
    assert set(result.accuracy["n"]) == {50_000, 30_000}
    assert warned(result, "r: the accuracies on imagenet", "not measured")

    result = fit(tables, **options, id_columns={"r": {"imagenet": "imagenet_on_r"}})
    assert list(rows(result, "imagenet").index) == [f"net.in1k@{s}" for s in range(100, 114)]
    assert set(result.robustness["id_classes"]) == {"common"}
