"""The study's answer in plain words: groups first, then the fits, then single models."""

from dataclasses import dataclass
from html import escape

from effrob.analysis.results import StudyResult
from effrob.report.fit_findings import prediction, prediction_on
from effrob.report.group_findings import GroupFindings
from effrob.report.model_findings import HELD_OUT, ModelFindings, Statements
from effrob.report.wording import counted, one_line

MAX_GAPS = 6
"""In a summary, which must fit a screen. Each OOD set gets its share, and at least one."""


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
    """Empty with one ID set."""
    models: str
    """Empty where the study has one group, and this is its headline."""
    caution: str


def find_answer(result: StudyResult) -> Answer:
    groups, models = GroupFindings(result), ModelFindings(result)
    findings = [
        Finding(
            ood,
            groups.gaps(ood),
            {"Prediction": prediction_on(result, ood)} | models.statements(ood),
        )
        for ood in result.spec.ood
    ]
    caution = "No verdict is not proof of no gain."
    if len(result.spec.id) == 1:
        caution += " One ID set cannot tell robustness from a difference in training data."
    on_groups, on_models = groups.headline(), models.headline()
    return Answer(
        headline=on_groups or on_models,
        findings=findings,
        advice=groups.advice(),
        prediction=prediction(result),
        models=on_models if on_groups else "",
        caution=caution,
    )


def summary(result: StudyResult) -> str:
    """The answer on one screen, for the terminal."""
    lines = _outline(result)
    if result.warnings:
        lines.append((1, f"See {counted(len(result.warnings), 'warning')} in the report."))
    return _as_text(lines)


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


def _outline(result: StudyResult) -> list[tuple[int, str]]:
    """Lines, each with its depth."""
    answer = find_answer(result)
    share, unsaid = max(MAX_GAPS // len(answer.findings), 1), 0
    lines = [(0, f"{result.name}: {answer.headline}")]
    for finding in answer.findings:
        said = [] if result.contrasts.empty else finding.gaps[:share]
        unsaid += len(finding.gaps[share:])
        if not answer.prediction:
            said.append(finding.statements["Prediction"][0])
        if HELD_OUT in finding.statements:
            said.append(" ".join([f"{HELD_OUT}:", *finding.statements[HELD_OUT]]))
        if said:
            lines += [(1, f"On {finding.ood}:"), *((2, text) for text in said)]
    more = f"The report has {counted(unsaid, 'more finding')} on groups. " if unsaid else ""
    closing = [*answer.advice, answer.prediction, answer.models, more + answer.caution]
    return lines + [(1, text) for text in closing if text]


def _remarks(result: StudyResult) -> list[tuple[int, str]]:
    warnings = [(1, f"Warning: {text}") for text in result.warnings]
    return warnings + [(1, f"Note: {text}") for text in result.notes]


def _as_text(lines: list[tuple[int, str]]) -> str:
    return "\n".join("  " * depth + one_line(text) for depth, text in lines)
