"""The study's answer in plain words: groups first, then the fits, then single models."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import shorten

from effrob.analysis.results import StudyResult
from effrob.report.fit_findings import prediction, prediction_on
from effrob.report.group_findings import Gap, GroupFindings
from effrob.report.model_findings import HELD_OUT, ModelFindings, Statements
from effrob.report.wording import counted, one_line

SCREEN_ROWS, SCREEN_COLUMNS = 25, 100
MAX_WARNING = 290
FEWEST_DETAILS = 2
"""A summary has this many sentences on single OOD sets, even if long names overflow the screen."""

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
    findings: list[Finding]
    advice: list[str]
    prediction: str
    models: str
    """Empty where no groups can be tested, since the headline then has it."""
    caution: str
    details: list[tuple[str, str]]
    """Sentences with their OOD sets, in the order in which a summary takes them."""


def find_answer(result: StudyResult) -> Answer:
    groups, models = GroupFindings(result), ModelFindings(result)
    gaps = {ood: groups.gaps(ood) for ood in result.spec.ood}
    findings = [
        Finding(
            ood,
            [*(gap.text for gap in gaps[ood]), *groups.untested(ood)],
            {"Prediction": prediction_on(result, ood)} | models.statements(ood),
        )
        for ood in result.spec.ood
    ]
    caution = "No verdict is not proof of no gain."
    if len(findings) > 1:
        caution += " Each OOD set is tested on its own."
    if len(result.spec.id) == 1:
        caution += " One ID set cannot tell robustness from a difference in training data."
    on_groups, on_models = groups.headline(), models.headline()
    return Answer(
        headline=on_groups if groups.any_tested else f"{on_groups} {on_models}".lstrip(),
        findings=findings,
        advice=groups.advice(),
        prediction=prediction(result),
        models=on_models if groups.any_tested else "",
        caution=caution,
        details=_details(list(gaps.values()), findings),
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


def _details(gaps: list[list[Gap]], findings: list[Finding]) -> list[tuple[str, str]]:
    """Each OOD set's first gap comes before any set's second."""
    ranked = [gap for _, gap in sorted(pair for own in gaps for pair in enumerate(own))]
    # What a line shows and the plane does not is the method's point, so one such gap leads too.
    leading = ranked[:1] + [gap for gap in ranked if gap.vanishes][:1]
    held_out = [
        (finding.ood, " ".join([f"{HELD_OUT}:", *finding.statements[HELD_OUT]]))
        for finding in findings
        if HELD_OUT in finding.statements
    ]
    first, rest = ([(gap.ood, gap.text) for gap in part] for part in (leading, ranked))
    return list(dict.fromkeys([*first, *held_out, *rest]))


def _outline(result: StudyResult, ending: Sequence[Line] = ()) -> list[Line]:
    """With as many details as fit the screen."""
    answer = find_answer(result)

    def with_details(count: int) -> list[Line]:
        lines = [(0, f"{result.name}: {answer.headline}")]
        for finding in answer.findings:
            if said := [(2, text) for ood, text in answer.details[:count] if ood == finding.ood]:
                lines += [(1, f"On {finding.ood}:"), *said]
        unsaid = len(answer.details[count:])
        more = f"The report has {counted(unsaid, 'more finding')}. " if unsaid else ""
        closing = [*answer.advice, answer.prediction, answer.models, more + answer.caution]
        return [*lines, *((1, text) for text in closing if text), *ending]

    count = FEWEST_DETAILS
    while count < len(answer.details) and _rows(with_details(count + 1)) <= SCREEN_ROWS:
        count += 1
    return with_details(count)


def _rows(lines: list[Line]) -> int:
    return sum(math.ceil(len(row) / SCREEN_COLUMNS) for row in _as_text(lines).splitlines())


def _remarks(result: StudyResult) -> list[Line]:
    warnings = [(1, f"Warning: {text}") for text in result.warnings]
    return warnings + [(1, f"Note: {text}") for text in result.notes]


def _as_text(lines: list[Line]) -> str:
    return "\n".join("  " * depth + one_line(text) for depth, text in lines)
