"""The study's answer in plain words. It rests on verdicts and held-out errors, never on R²."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effrob.analysis.results import StudyResult
from effrob.report.views import Comparison, Scores, comparisons, group_label
from effrob.report.wording import counted, listed, number, one_line

CLEARLY_LOWER = 0.9
"""The plane predicts better when its error is under this share of the best line's."""
SHRUNK = 0.5
"""A gain vanishes when it loses its verdict and keeps under this share of its size."""
MAX_NAMED = 3

Statements = dict[str, list[str]]
"""By heading, a sentence and then its details."""


@dataclass(frozen=True)
class Finding:
    ood: str
    statements: Statements


@dataclass(frozen=True)
class Answer:
    headline: str
    findings: list[Finding]
    caution: str


def summary(result: StudyResult) -> str:
    """The answer in a few lines, for the terminal."""
    answer = find_answer(comparisons(result))
    lines = [f"{result.name}: {answer.headline}"]
    for finding in answer.findings:
        lines.append(f"  {finding.ood}")
        for heading, (first, *details) in finding.statements.items():
            if heading == "Prediction":
                lines += [f"    {sentence}" for sentence in (first, *details)]
            elif heading != "Groups" or "Gains" in finding.statements:
                lines.append(" ".join([f"    {heading}:", first, *details]))
    lines.append(f"  {answer.caution}")
    if result.warnings:
        lines.append(f"  See {counted(len(result.warnings), 'warning')} in the report.")
    return "\n".join(map(one_line, lines))


def find_answer(views: list[Comparison]) -> Answer:
    caution = "No verdict is not proof of no gain: a gain can hide in the baseline's own scatter."
    if not views[0].has_plane:
        caution += " One ID set cannot tell robustness from a difference in training data."
        findings = [Finding(view.ood, _line_statements(view)) for view in views]
        return Answer(_line_headline(views), findings, caution)
    fates = [_fates(view) for view in views]
    findings = [
        Finding(view.ood, _plane_statements(view, fate))
        for view, fate in zip(views, fates, strict=True)
    ]
    return Answer(f"{_plane_headline(views)} {_gains_headline(fates)}", findings, caution)


def _fates(view: Comparison) -> pd.DataFrame:
    """The plane's rows, with each model's largest gain over a line and what becomes of it."""
    gains = np.array(
        [line.models["rho"].where(line.models["verdict"] == "gain", -np.inf) for line in view.lines]
    )
    plane, apparent = view.full.models, gains.max(axis=0)
    had, has = np.isfinite(apparent), (plane["verdict"] == "gain").to_numpy()
    shrunk = (plane["rho"] < SHRUNK * apparent).to_numpy()
    fate = np.select(
        [had & has, had & shrunk, had, has], ["remain", "vanish", "undecided", "new"], ""
    )
    line = [view.lines[index].phrase for index in gains.argmax(axis=0)]
    return plane.assign(fate=fate, apparent=apparent, line=line)


def _best_line(view: Comparison) -> Scores:
    return min(view.lines, key=lambda line: np.nan_to_num(line.quality["loo_mae"], nan=np.inf))


def _plane_is_better(view: Comparison) -> bool:
    return view.full.quality["loo_mae"] < CLEARLY_LOWER * _best_line(view).quality["loo_mae"]


def _fails_on_groups(view: Comparison) -> bool:
    return any(line.quality["logo_mae"] <= view.full.quality["logo_mae"] for line in view.lines)


def _plane_headline(views: list[Comparison]) -> str:
    better = [view.ood for view in views if _plane_is_better(view)]
    rest = [view.ood for view in views if view.ood not in better]
    if not better:
        return f"On {listed(rest)}, the plane predicts little or no better than a line."
    text = f"On {listed(better)}, the plane predicts a new model better than any line"
    if limited := [view.ood for view in views if view.ood in better and _fails_on_groups(view)]:
        text += ", but not a new group" + ("" if limited == better else f" on {listed(limited)}")
    return f"{text}. On {listed(rest)}, it does little or no better." if rest else f"{text}."


def _gains_headline(fates: list[pd.DataFrame]) -> str:
    count = pd.concat(fates)["fate"].value_counts().to_dict()
    vanish, remain, undecided, new = (
        count.get(fate, 0) for fate in ("vanish", "remain", "undecided", "new")
    )
    if not (apparent := vanish + remain + undecided):
        if new:
            return f"No line shows a significant gain, but the plane shows {new:,}."
        return "No model shows a significant gain, over a line or over the plane."
    parts = [
        _so_many(vanish, "vanishes", "vanish"),
        _so_many(remain, "remains", "remain"),
        *([_so_many(undecided, "is undecided", "are undecided")] if undecided else []),
    ]
    unit = ", counted per model and OOD set" if len(fates) > 1 else ""
    more = f" The plane alone shows {new:,} more." if new else ""
    return f"Of {counted(apparent, 'apparent gain')} over a line{unit}, {listed(parts)}.{more}"


def _so_many(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {plural}" if count > 1 else f"{count or 'none'} {singular}"


def _line_headline(views: list[Comparison]) -> str:
    models = pd.concat([view.full.models for view in views])
    gaining = models.loc[models["verdict"] == "gain", "model"].nunique()
    where = f"on {views[0].ood}" if len(views) == 1 else "on at least one OOD set"
    line = views[0].full.phrase
    if not gaining:
        return f"No model shows a significant gain over {line}."
    total = counted(models["model"].nunique(), "model")
    verb = "shows" if gaining == 1 else "show"
    return f"{gaining:,} of {total} {verb} a significant gain over {line} {where}."


def _line_statements(view: Comparison) -> Statements:
    models = view.full.models
    statements = {
        "Prediction": _errors(view),
        "Gains": _models(models[models["verdict"] == "gain"]) or ["None is significant."],
        "Losses": _models(models[models["verdict"] == "loss"]),
        "Held out": _few_held_out(view),
        "Groups": _groups(view),
    }
    return {heading: lines for heading, lines in statements.items() if lines}


def _plane_statements(view: Comparison, fates: pd.DataFrame) -> Statements:
    def having(fate: str, meaning: str) -> list[str]:
        return _models(fates[fates["fate"] == fate], meaning)

    statements = {"Prediction": [_plane_against_lines(view), *_errors(view)]}
    if np.isfinite(fates["apparent"]).any():
        statements["Vanish"] = having("vanish", ", above a line but not the plane") or ["None."]
        statements["Remain"] = having("remain", ", above the plane too") or ["None."]
    else:
        statements["Gains"] = ["No model is significantly above a line."]
    statements |= {
        "Undecided": having("undecided", ", with no verdict but at least half of the gain left"),
        "Plane only": having("new", ", significantly above the plane but no line"),
        "Losses": _models(fates[fates["verdict"] == "loss"], ", below the plane"),
        "Held out": _few_held_out(view),
        "Groups": _groups(view),
    }
    return {heading: lines for heading, lines in statements.items() if lines}


def _errors(view: Comparison) -> list[str]:
    lines = []
    for column, opening in [
        ("loo_mae", "On a model left out of the fit, the mean error in points is"),
        ("logo_mae", "With a whole group left out, it is"),
    ]:
        known = [score for score in view.scores if math.isfinite(score.quality[column])]
        if errors := [f"{number(score.quality[column])} for {score.phrase}" for score in known]:
            lines.append(f"{opening} {listed(errors, most=len(errors))}.")
    return lines or ["The held-out error is unknown, because the fit hangs on a single model."]


def _plane_against_lines(view: Comparison) -> str:
    best = _best_line(view)
    plane, line = view.full.quality, best.quality
    if not math.isfinite(plane["loo_mae"]):
        return "Nothing shows that the plane predicts better than a line."
    if plane["loo_mae"] >= line["loo_mae"]:
        return f"The plane predicts no better than {best.phrase}."
    if not _plane_is_better(view):
        return f"The plane predicts only slightly better than {best.phrase}."
    if _fails_on_groups(view):
        return "The plane predicts a new model better than any line, but not a new group."
    return "The plane predicts better than any line."


def _models(rows: pd.DataFrame, meaning: str = "") -> list[str]:
    """How many models there are and their groups, then the largest cases."""
    if rows.empty:
        return []
    text = f"{counted(len(rows), 'model')}{meaning}."
    if len(rows) > MAX_NAMED:
        sizes = rows["group"].value_counts()
        shares = [f"{count:,} in {group}" for group, count in sizes.iloc[:MAX_NAMED].items()]
        if rest := sizes.iloc[MAX_NAMED:].sum():
            shares.append(f"{rest:,} in other groups")
        text = f"{text[:-1]}: {listed(shares)}."
    if beyond := int(rows["extrapolated"].sum()):
        who = "it" if len(rows) == 1 else f"{beyond:,} of them"
        text += f" The fit is extrapolated for {who}."
    size = rows["rho"].abs()
    if "fate" in rows:
        size = size.mask(rows["fate"] == "vanish", rows["apparent"])
    lines = [f"{text} The largest:" if len(rows) > MAX_NAMED else text]
    for row in rows.loc[size.nlargest(MAX_NAMED).index].to_dict("records"):
        rho = number(row["rho"], signed=True)
        if math.isfinite(row.get("apparent", math.nan)):
            before = number(row["apparent"], signed=True)
            rho = f"{before} over {row['line']}, {rho} over the plane"
        lines.append(f"{row['model']}: {rho}.")
    return lines


def _few_held_out(view: Comparison) -> list[str]:
    """Someone who places a model or two among many wants their numbers, whatever the verdict."""
    rows = view.full.models[~view.full.models["in_baseline"]].to_dict("records")
    if not 0 < len(rows) <= MAX_NAMED:
        return []
    cases = []
    for row in rows:
        rho, low, high = (number(row[key], signed=True) for key in ("rho", "rho_low", "rho_high"))
        cases.append(f"{row['model']}: {rho} ({low} to {high}), verdict {row['verdict']}.")
    return [f"ρ over {view.full.phrase}, with its 95% interval:", *cases]


def _groups(view: Comparison) -> list[str]:
    """The groups that look most robust on average. Pooled lines seldom single out one model."""
    if len(view.full.groups) == 1:
        return []
    means = pd.concat([line.groups["rho_mean"] for line in view.lines], axis=1, ignore_index=True)
    cases = []
    for key in means.max(axis=1).nlargest(MAX_NAMED).index:
        line = view.lines[int(np.argmax(means.loc[key]))]
        if round(line.groups["rho_mean"][key], 2) > 0:
            values = [
                f"{number(score.groups['rho_mean'][key], signed=True)} over {score.phrase}"
                for score in ([line, view.full] if view.has_plane else [line])
            ]
            cases.append(f"{group_label(*key)}: {', '.join(values)}.")
    return ["The highest mean ρ, with no test of significance:", *cases] if cases else []
