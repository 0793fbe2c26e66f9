"""The study's answer in plain words: the user's question, other groups, fits and models."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import shorten

from effrob.analysis.results import StudyResult
from effrob.report.fit_findings import prediction, prediction_on
from effrob.report.group_findings import GroupFindings
from effrob.report.model_findings import ModelFindings, Statements
from effrob.report.wording import counted, one_line

SCREEN_ROWS, SCREEN_COLUMNS = 25, 100
MAX_WARNING = 390
MAX_ADVICE = 2

Line = tuple[int, str]
"""With its depth."""


@dataclass(frozen=True)
class Finding:
    ood: str
    gaps: list[str]
    """On groups, the most telling first."""
    statements: Statements
    """On the fits and on single models."""


@dataclass(frozen=True)
class Answer:
    headline: str
    """One sentence on the primary contrast or the held-out group, if the study has either."""
    opening: list[str]
    """More on the same question."""
    others: list[str]
    """On the other pairs of groups, over all the OOD sets."""
    findings: list[Finding]
    advice: list[str]
    prediction: str
    models: str
    """Empty where the headline is on single models."""
    held_out: list[str]
    """On each held-out model, if there are only a few and their groups are too small to test."""
    caution: str


def find_answer(result: StudyResult) -> Answer:
    groups, models, spec = GroupFindings(result), ModelFindings(result), result.spec
    findings = [
        Finding(
            ood, groups.on(ood), {"Prediction": prediction_on(result, ood)} | models.statements(ood)
        )
        for ood in spec.ood
    ]
    caution = "Where a result is not significant, a gain is still possible: see its interval."
    if len(spec.ood) > 1:
        caution += " The p-values are not adjusted for the number of OOD sets."
    if len(spec.id) == 1:
        caution += " With one ID set, a gain may only reflect different training data."
    by_set = (text for ood in spec.ood for text in models.few_held_out(ood))
    held_out = [] if groups.tests_held_out_models else [*models.few_averages(), *by_set]
    on_models = models.headline()
    headline, *opening = groups.opening() or held_out or [on_models]
    return Answer(
        headline=headline,
        opening=opening,
        others=groups.others(),
        findings=findings,
        advice=groups.advice(),
        prediction=prediction(result),
        models="" if headline in (on_models, *held_out) else on_models,
        held_out=[] if headline in held_out else held_out,
        caution=caution,
    )


def summary(result: StudyResult, printed: Collection[str] = ()) -> str:
    """The answer on one screen, with the first warning that the terminal has not `printed`."""
    ending = []
    if count := len(result.warnings):
        text = f"See {counted(count, 'warning')} in the report"
        first = next((warning for warning in result.warnings if warning not in printed), None)
        text += f"{', such as' * (count > 1)}: {first}" if first else "."
        ending = [(1, shorten(text, MAX_WARNING, placeholder=" …"))]
    return _as_text(_outline(result, ending))


def as_text(result: StudyResult) -> str:
    """The answer with its warnings and notes, for a prompt."""
    return _as_text(_outline(result) + _remarks(result))


def as_html(result: StudyResult) -> str:
    """The same for a notebook. The class stops MathJax from reading a name's $ as a formula."""
    (_, headline), *lines = _outline(result) + _remarks(result)
    body = "".join(
        f'<div style="margin: 0.3em 0 0 {1.5 * (depth - 1)}em">{escape(one_line(text))}</div>'
        for depth, text in lines
    )
    title = f"<strong>{escape(one_line(headline))}</strong>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{title}{body}</div>'


def _outline(result: StudyResult, ending: Sequence[Line] = ()) -> list[Line]:
    """With as many details as fit the screen."""
    answer = find_answer(result)
    details = [*answer.held_out, *answer.others]

    def with_details(count: int, remedies: int = MAX_ADVICE) -> list[Line]:
        unsaid = len(details[count:])
        more = f"The report has {counted(unsaid, 'more finding')}. " if unsaid else ""
        texts = [
            *answer.opening,
            *details[:count],
            *answer.advice[:remedies],
            answer.prediction,
            answer.models,
            more + answer.caution,
        ]
        headline = (0, f"{result.name}: {answer.headline}")
        return [headline, *((1, text) for text in texts if text), *ending]

    count = 1
    if _rows(with_details(count)) > SCREEN_ROWS:
        return with_details(count, remedies=1)
    while count < len(details) and _rows(with_details(count + 1)) <= SCREEN_ROWS:
        count += 1
    return with_details(count)


def _rows(lines: list[Line]) -> int:
    return sum(math.ceil(len(row) / SCREEN_COLUMNS) for row in _as_text(lines).splitlines())


def _remarks(result: StudyResult) -> list[Line]:
    warnings = [(1, f"Warning: {text}") for text in result.warnings]
    return warnings + [(1, f"Note: {text}") for text in result.notes]


def _as_text(lines: list[Line]) -> str:
    return "\n".join("  " * depth + one_line(text) for depth, text in lines)
