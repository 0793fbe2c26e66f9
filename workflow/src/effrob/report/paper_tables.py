"""The paper's tables, with the fits side by side."""

import math
from collections.abc import Callable

import pandas as pd

from effrob.analysis.output import fit_table
from effrob.analysis.results import StudyResult
from effrob.report.main_table import main_table
from effrob.report.table import Column, Table
from effrob.report.verdict_words import (
    EXTRAPOLATED,
    SIGNIFICANT,
    Row,
    marks,
    primary_pair,
    short_verdict,
    side_name,
)
from effrob.report.views import fit_title, group_label
from effrob.report.wording import MISSING, interval, number, p_value

OOD = Column("OOD set", "text")
MAX_ROWS = 1000
"""No paper prints more, and the CSV files have them all."""


def paper_tables(result: StudyResult) -> dict[str, Table]:
    """The tables that have rows, by file name."""
    titles = {"+".join(ids): fit_title(ids) for ids in result.spec.id_choices()}
    makers = (
        _contrasts,
        _fit_quality,
        _coefficients,
        _rho_by_group,
        _held_out,
        _kendall_tau,
        _group_out,
    )
    tables = (main_table(result), *(make(result, titles) for make in makers))
    return {table.name: table for table in tables if table.blocks}


def _blocks(
    frame: pd.DataFrame, keys: list[str], cells: Callable[[Row, dict[str, Row]], list[str]]
) -> list[list[list[str]]]:
    """A block per OOD set and a row per key. `cells` gets one such row, and all of them by fit."""
    blocks: dict[str, dict[tuple[object, ...], dict[str, Row]]] = {}
    for row in frame.to_dict("records"):
        key = tuple(row[name] for name in keys)
        blocks.setdefault(row["ood"], {}).setdefault(key, {})[row["id"]] = row
    return [
        [[ood, *cells(next(iter(fits.values())), fits)] for fits in block.values()]
        for ood, block in blocks.items()
    ]


def _count(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else MISSING


def _capped(frame: pd.DataFrame, key: str, size: str, fits: int) -> tuple[pd.DataFrame, str]:
    """The rows of those values of `key` that reach the largest sizes, and a caption's note."""
    if len(frame) <= MAX_ROWS * fits:
        return frame, ""
    sizes = frame[size].abs().groupby(frame[key]).max()
    kept = sizes.nlargest(max(len(sizes) * MAX_ROWS * fits // len(frame), 1)).index
    note = (
        f" Of {len(sizes):,} {key}s, these {len(kept):,} have the most extreme values; the CSV "
        "file has all."
    )
    return frame[frame[key].isin(kept)], note


def _contrasts(result: StudyResult, titles: dict[str, str]) -> Table:
    """A row per fit: side by side, the fits are too wide for a printed page."""

    def cells(row: Row, _: object) -> list[str]:
        return [
            f"{row['group']} ({row['n_families']:,})",
            f"{side_name(row['against'])} ({row['against_families']:,})",
            titles[row["id"]],
            f"{number(row['difference'], signed=True)} {interval(row['low'], row['high'])}".strip(),
            p_value(row["p_value"]),
            short_verdict(row) + (f" ({row['fate']})" if row["fate"] else ""),
        ]

    frame, note = _capped(result.contrasts, "group", "difference", 1)
    by_pair = frame.groupby(["ood", "group", "against"], sort=False).ngroup()
    primary = primary_pair(result.contrasts)
    planned = f" (not adjusted for {primary}, the planned contrast)" * bool(primary)
    of_lines = (
        " The word in brackets after a line's verdict says whether that gap remains under the "
        "plane."
    )
    return Table(
        "contrasts",
        "Gaps in OOD accuracy between groups of equal ID accuracy, in points, with 95% intervals "
        f"and Holm-adjusted p{planned}. The number of independent runs follows each group. Two "
        f"groups are the same if the interval lies within ±{result.spec.margin:g}. A verdict is "
        "withheld if sampling noise, a curved baseline or near-duplicates may explain the gap."
        f"{of_lines * (len(titles) > 1)} "
        f"{EXTRAPOLATED} marks a fit that is extrapolated for some of the models.{note}",
        [
            *(OOD, Column("Group", "text"), Column("Against", "text"), Column("Fit", "text")),
            *(Column("Gap"), Column("p"), Column("Verdict", "text")),
        ],
        _blocks(frame.iloc[by_pair.argsort(kind="stable")], ["group", "against", "id"], cells),
    )


def _fit_quality(result: StudyResult, titles: dict[str, str]) -> Table:
    def cells(row: Row, _: object) -> list[str]:
        errors = [number(row[name]) for name in ("mae", "loo_mae", "logo_mae")]
        return [titles[row["id"]], _count(row["n_models"]), number(row["r2"], 3), *errors]

    return Table(
        "fit_quality",
        f"Fit quality. R² is on the {result.scale.name} scale, and the mean absolute error (MAE) "
        "is in points. A further ID set never lowers R², so compare the errors on what was left "
        "out of the fit.",
        [
            *(OOD, Column("Fit", "text"), Column("Models")),
            *(Column(title, band="In sample") for title in ("R²", "MAE")),
            *(Column(title, band="MAE, leaving out") for title in ("a model", "a group")),
        ],
        _blocks(fit_table(result), ["id"], cells),
    )


def _coefficients(result: StudyResult, titles: dict[str, str]) -> Table:
    names = ["intercept", *(f"w_{name}" for name in result.spec.id)]

    def cells(row: Row, _: object) -> list[str]:
        spans = [interval(row[f"{name}_low"], row[f"{name}_high"]) for name in names]
        values = [f"{number(row[name])} {span}" for name, span in zip(names, spans, strict=True)]
        return [titles[row["id"]], *map(str.strip, values)]

    weights = [Column(name, band="Weight") for name in result.spec.id]
    return Table(
        "coefficients",
        f"Coefficients on the {result.scale.name} scale, with 95% intervals.",
        [OOD, Column("Fit", "text"), Column("Intercept"), *weights],
        _blocks(result.fits, ["id"], cells),
    )


def _rho_by_group(result: StudyResult, titles: dict[str, str]) -> Table:
    def of_fit(row: Row) -> tuple[str, str]:
        spread = f" ± {number(row['rho_std'])}" if math.isfinite(row["rho_std"]) else ""
        counts = " / ".join(
            _count(row[key])
            + (f" ({_count(beyond)})" if (beyond := row[f"{key}_extrapolated"]) else "")
            for key in ("gains", "losses")
        )
        verdicts = counts if math.isfinite(row["gains"]) else MISSING
        return number(row["rho_mean"], signed=True) + spread, verdicts

    def cells(row: Row, fits: dict[str, Row]) -> list[str]:
        values = [cell for name in titles for cell in of_fit(fits[name])]
        return [group_label(row["group"], row["in_baseline"]), _count(row["n_models"]), *values]

    by_fit = [
        Column(title, band=band) for band in titles.values() for title in ("ρ", "Gains / losses")
    ]
    return Table(
        "rho_by_group",
        "Effective robustness ρ by group, in points: mean ± standard deviation over the models. "
        "Gains and losses count single models with that verdict and, in brackets, those of them "
        "for which the fit is extrapolated. To compare groups, cite their gap and its interval.",
        [OOD, Column("Group", "text"), Column("Models"), *by_fit],
        _blocks(result.tables["rho_by_group"], ["group", "in_baseline"], cells),
    )


def _held_out(result: StudyResult, titles: dict[str, str]) -> Table:
    def cells(row: Row, fits: dict[str, Row]) -> list[str]:
        scores = [fits[name] for name in titles]
        rhos = [number(score["rho"], signed=True) + marks(score) for score in scores]
        span = interval(scores[-1]["rho_low"], scores[-1]["rho_high"]) or MISSING
        return [row["model"], number(row["accuracy"]), *rhos, span]

    by_fit = [Column(title, band="ρ") for title in (*titles.values(), "95% interval")]
    frame, note = _capped(result.tables["held_out"], "model", "rho", len(titles))
    beyond = result.robustness[["ood", "id", "model", "extrapolated"]]
    frame = frame.merge(beyond, how="left").fillna({"extrapolated": False})
    return Table(
        "held_out",
        "Held-out models: OOD accuracy in percent, and ρ in points. The interval belongs to the "
        f"last fit. {SIGNIFICANT} marks a significant gain or loss (Holm-adjusted, 5%), and "
        f"{EXTRAPOLATED} a model for which the fit is extrapolated.{note}",
        [OOD, Column("Model", "name"), Column("Accuracy"), *by_fit],
        _blocks(frame, ["model"], cells),
    )


def _by_group(frame: pd.DataFrame, column: str, fits: list[str]) -> list[list[list[str]]]:
    def cells(row: Row, found: dict[str, Row]) -> list[str]:
        values = [number(found[name][column]) if name in found else MISSING for name in fits]
        return [row["group"], _count(row["n_models"]), *values]

    return _blocks(frame, ["group"], cells)


def _kendall_tau(result: StudyResult, titles: dict[str, str]) -> Table:
    lines = [Column(titles[name]) for name in result.spec.id]
    return Table(
        "kendall_tau",
        "Kendall's τ between a group's ranking by ρ under each line and under the plane.",
        [OOD, Column("Group", "text"), Column("Models"), *lines],
        _by_group(result.tables["kendall_tau"], "tau", result.spec.id),
    )


def _group_out(result: StudyResult, titles: dict[str, str]) -> Table:
    frame = result.tables["group_out"]
    return Table(
        "group_out",
        "MAE in points on each baseline group, when that group is left out of the fit.",
        [OOD, Column("Group", "text"), Column("Models"), *map(Column, titles.values())],
        _by_group(frame, "mae", list(titles)) if frame["mae"].notna().any() else [],
    )
