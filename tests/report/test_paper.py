"""What goes into a paper: the methods, the first table, and all of it in two columns."""

import re
import shutil
from dataclasses import replace
from typing import get_args
from xml.etree import ElementTree

import pytest

from effrob.data.presets import presets
from effrob.report.latex_table import as_latex
from effrob.report.main_table import main_table
from effrob.report.methods import methods
from effrob.report.references import parsed
from effrob.report.table import Column, Table
from effrob.report.wording import interval, metric_name, number
from effrob.spec.provenance import StudyProvenance
from effrob.spec.studies import Metric
from support.report import accuracies, run, study

NASTY = ["[x]", "*y", r"\input{z}", "a--b", "#1^2~{}|"]
LONG_NAME = "convnext_xxlarge.clip_laion2b_soup_ft_in12k_in1k/" * 3


def hard_tables():
    """One of more floats than LaTeX lets wait by default, and one that is too wide."""
    rows = [[name, LONG_NAME, "−1.00 ± 2.00"] for name in ["(average)", *NASTY * 36]]
    columns = [Column("Set", "text"), Column("Model", "name"), Column("ρ", band="τ")]
    sets = [Column(f"ImageNet-Shift{index}", band=f"Band {index // 3}") for index in range(24)]
    values = [f"+{index}.25 [−10.00, 11.00]" for index in range(24)]
    return [
        Table("long", "100% long", columns, [rows, rows]),
        Table("wide", "Wide", [Column("Group", "text"), *sets], [[["W" * 60, *values]]]),
    ]


@pytest.mark.slow
def test_a_two_column_paper_takes_the_methods_and_every_table_and_figure(written, tmp_path):
    for folder in ("tables", "figures"):
        shutil.copytree(written / folder, tmp_path / folder)
    for table in hard_tables():
        (tmp_path / f"tables/{table.name}.tex").write_text(as_latex(table), "utf-8")
    with (tmp_path / "tables/references.bib").open("a") as bib:
        cited = {parsed(preset.citation, name) for name, preset in presets().items()}
        bib.writelines(reference.bibtex for reference in cited)
    inputs = [rf"\input{{tables/{path.name}}}" for path in sorted(tmp_path.glob("tables/*.tex"))]
    assert len(inputs) == 11
    figures = [
        rf"\begin{{figure*}}\includegraphics{{figures/{path.name}}}\end{{figure*}}"
        for path in sorted(tmp_path.glob("figures/*.pdf"))
    ]
    lines = [
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}",
        r"\setlength{\textwidth}{6.75in}\begin{document}",
        *(*inputs, *figures),
        r"\nocite{*}\bibliographystyle{plain}\bibliography{tables/references}\end{document}",
    ]
    (tmp_path / "paper.tex").write_text("\n".join(lines), "utf-8")
    pdflatex = ("pdflatex", "-halt-on-error", "-no-shell-escape")
    run(*pdflatex, "-draftmode", "paper", cwd=tmp_path)
    assert "Warning" not in run("bibtex", "paper", cwd=tmp_path)
    run(*pdflatex, "-draftmode", "paper", cwd=tmp_path)
    log = run(*pdflatex, "paper", cwd=tmp_path)
    assert not re.search("Overfull|too large|undefined", log)

    run("pdftohtml", "-xml", "-i", "-q", "-zoom", "3", "paper.pdf", cwd=tmp_path)
    document = ElementTree.parse(tmp_path / "paper.xml")
    points = {font.get("id"): int(font.get("size")) / 3 for font in document.iter("fontspec")}
    pieces = [
        ("".join(text.itertext()), points[text.get("font")]) for text in document.iter("text")
    ]
    # A lone character may be a superscript.
    assert min(size for piece, size in pieces if len(piece) > 1) >= 7
    text = re.sub(r"\s", "", "".join(piece for piece, _ in pieces))
    for name in ["<script>x</script>", "b&c%", "$x$", "[U+6A21][U+578B]", *NASTY[:4]]:
        assert name in text
    for words in ["95% interval comes", "following caveats", "Sture Holm", "Recht et al"]:
        assert words.replace(" ", "") in text
    assert text.count("1.00±2.00") == 2 * 181
    assert all(f"+{index}.25" in text for index in range(24))


def test_the_methods_carry_the_reports_caveats():
    result = replace(
        study(id=["A"]), warnings=("Set `min_accuracy` to 5%.",), notes=("A note. Add images.",)
    )
    found = methods(result, StudyProvenance())
    assert found.as_text()[-1].endswith("Set `min_accuracy` to 5%. A note.")
    assert "With one ID set, a gain may only" in found.as_latex()
    assert r"Set \texttt{min\_\allowbreak{}accuracy} to 5\%. A note." in found.as_latex()


def test_the_methods_and_the_first_table_name_the_metric_and_the_planned_contrast():
    result = study(id=["A"], ood=["shift", "other"], primary=["mix", "b"])
    names = {metric: metric_name(metric) for metric in get_args(Metric)}
    assert len(set(names.values())) == len(names)
    for metric, name in names.items():
        scored = replace(result, spec=result.spec.model_copy(update={"metric": metric}))
        text, table = methods(scored, StudyProvenance()).as_latex(), main_table(scored)
        assert f"we predicted {name}" in text
        assert table.caption.lower().startswith(name)
    assert "primary contrast of mix against b" in text
    assert "gaps on the 2 OOD sets" in text
    [gap] = result.contrasts.query("ood == '(average)' and primary").itertuples()
    assert f"mix against b: {number(gap.difference, signed=True)}" in table.caption


def test_every_presets_citation_has_its_authors_title_and_year():
    for name, preset in presets().items():
        reference = parsed(preset.citation, name)
        assert reference.year == preset.citation[-4:], name
        assert preset.citation.startswith(reference.in_text.split(",")[0])
    assert parsed(presets()["imagenet-v2"].citation, "v2").key == "recht2019imagenet"


def by_title(table):
    titles = [column.title for column in table.columns]
    return {row[0]: dict(zip(titles, row, strict=True)) for row in table.rows}


def test_the_first_table_has_each_groups_means_and_its_tested_gap():
    frame = accuracies()
    result = study(frame, baseline=["a", "b"])
    rows, means = by_title(main_table(result)), frame.groupby("group").mean(numeric_only=True)
    assert list(rows) == ["a", "b", "mix (held out)", "new (held out)"]
    for label, row in rows.items():
        for name in ("A", "B", "shift"):
            assert float(row[name]) == pytest.approx(means.loc[label.split()[0], name], abs=0.0501)
    gaps = result.contrasts.query("id == 'A+B'").set_index("group")
    for group, label in [("b", "b"), ("mix", "mix (held out)")]:
        gap, cell = gaps.loc[group], rows[label]["Gap [95% interval]"]
        assert cell.startswith(number(gap.difference, signed=True))
        assert cell.endswith(interval(gap.low, gap.high))
    assert rows["new (held out)"]["Gap [95% interval]"] == "no test"


def test_a_study_of_few_models_has_a_row_for_each():
    frame = accuracies(per_group=3)
    both = study(frame, id=["A"], ood=["shift", "other"])
    rows = by_title(main_table(both))
    for score in both.tables["rho_average"].itertuples():
        assert float(rows[score.model]["Average"]) == pytest.approx(score.accuracy, abs=0.0501)
        span = interval(score.rho_low, score.rho_high)
        assert rows[score.model]["ρ [95% interval]"] == f"{number(score.rho, signed=True)} {span}"
    result = study(frame, id=["A"])
    rows = by_title(main_table(result))
    assert len(rows) == 11
    for score in result.robustness.itertuples():
        cell = rows[score.model]["ρ [95% interval]"]
        assert cell.startswith(number(score.rho, signed=True))
        assert cell.endswith(interval(score.rho_low, score.rho_high))
        assert ("*" in cell, "†" in cell) == (score.verdict != "none", score.extrapolated)


def test_the_first_table_averages_only_over_the_same_models_and_all_the_sets():
    frame = accuracies()
    frame.loc[(frame["group"] == "new") | (frame["model"] == "a-7"), "other"] = None
    table = main_table(study(frame, ood=["shift", "other"]))
    rows, whole = by_title(table), frame.query("group == 'a'").dropna()[["shift", "other"]]
    assert rows["a"]["Models"] == "7"
    assert float(rows["a"]["shift"]) == pytest.approx(whole["shift"].mean(), abs=0.0501)
    assert float(rows["a"]["Average"]) == pytest.approx(whole.mean(axis=None), abs=0.0501)
    assert [rows["new (held out)"][title] for title in ("other", "Average", "Mean ρ")] == ["–"] * 3
    assert "1 of the models" in table.caption
