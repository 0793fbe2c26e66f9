"""The methods to paste into a paper: true of this study, with its caveats and its references."""

import re
from dataclasses import dataclass

import effrob
from effrob.analysis.results import AVERAGE, StudyResult
from effrob.report import origins
from effrob.report.answer import find_answer
from effrob.report.latex import latex_prose, stand_ins
from effrob.report.references import HOLM, SHI, TAORI, Reference, parsed
from effrob.report.verdict_words import primary_pair
from effrob.report.wording import counted, listed, metric_name
from effrob.spec.provenance import StudyProvenance

ADVICE = re.compile(
    r"(Add|Check|Evaluate|Give|Keep|Raise|Remove|Set|Use|If a column|If they are fractions,) "
)
Paragraph = list[str | tuple[Reference, ...]]
"""Text, and the citations in it."""


@dataclass(frozen=True)
class Methods:
    paragraphs: list[Paragraph]

    @property
    def references(self) -> list[Reference]:
        parts = (part for paragraph in self.paragraphs for part in paragraph)
        cited = {each.key: each for part in parts if not isinstance(part, str) for each in part}
        return [cited[key] for key in sorted(cited)]

    def as_text(self) -> list[str]:
        def text(part: str | tuple[Reference, ...]) -> str:
            return part if isinstance(part, str) else f" ({'; '.join(r.in_text for r in part)})"

        return ["".join(map(text, paragraph)) for paragraph in self.paragraphs]

    def as_latex(self) -> str:
        def latex(part: str | tuple[Reference, ...]) -> str:
            if isinstance(part, str):
                return latex_prose(part)
            return rf"~\citep{{{','.join(reference.key for reference in part)}}}"

        body = "\n\n".join("".join(map(latex, paragraph)) for paragraph in self.paragraphs)
        lines = [
            "% Its references are in references.bib. It works with and without natbib.",
            *(r"\begin{sloppypar}", r"\providecommand{\citep}{\cite}", *stand_ins(body)),
            *(body, r"\end{sloppypar}"),
        ]
        return "\n".join(lines) + "\n"

    def as_bibtex(self) -> str:
        return "\n".join(reference.bibtex for reference in self.references)


def methods(result: StudyResult, provenance: StudyProvenance) -> Methods:
    """`result` has its display names."""
    caveats = [find_answer(result).caution, *origins.warnings(result, provenance), *result.notes]
    return Methods(
        [
            [
                "We measured effective robustness",
                (TAORI, SHI),
                f" with effrob {effrob.__version__}. ",
                *_testsets(result, provenance),
                _fits(result),
            ],
            _tests(result),
            [" ".join(["These results have the following caveats.", *map(_facts, caveats)])],
        ]
    )


def _facts(caveat: str) -> str:
    """Without the sentences that tell the author what to do, which a paper's reader cannot use."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z])", caveat)
    return " ".join([first, *(sentence for sentence in rest if not ADVICE.match(sentence))])


def _testsets(result: StudyResult, provenance: StudyProvenance) -> Paragraph:
    parts: Paragraph = []
    cited = {name: found.citation for name, found in provenance.testsets.items() if found.citation}
    for place, (name, citation) in enumerate(cited.items(), 1):
        shown = result.display.testset_names.get(name, name)
        joint = "The test sets include " if place == 1 else ", " if place < len(cited) else " and "
        parts += [joint + shown, (parsed(citation, shown),)]
    return [*parts, ". "] if parts else []


def _fits(result: StudyResult) -> str:
    spec = result.spec
    fitted = result.robustness[result.robustness["in_baseline"]]
    fewest, most = result.fits["n_models"].min(), result.fits["n_models"].max()
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    groups = sorted(set(fitted["group"]))
    alone = ", from each alone and from all together" if len(spec.id) > 1 else ""
    held_out = result.robustness.loc[~result.robustness["in_baseline"], "model"].nunique()
    floors = [f"{floor:g}% on {name}" for name, floor in spec.floors().items() if floor]
    sentences = [
        f"For {'each of ' * (len(spec.ood) > 1)}{_all(spec.ood)}, we predicted "
        f"{metric_name(result.metric)} from that on {_all(spec.id)}{alone}, by ordinary least "
        f"squares on the {result.scale.name} scale.",
        f"The {'saved ' * bool(spec.fit)}baseline was fitted to {size} models from the "
        f"group{'s' * (len(groups) > 1)} {_all(groups)}"
        + (
            f", and we scored {counted(held_out, 'held-out model')} against it."
            if held_out
            else "."
        ),
        f"Models below {' or '.join(floors)} were left out." if floors else "",
        *_suites(result),
        _sources(result),
        "Effective robustness ρ is actual minus predicted accuracy, in percentage points.",
        f"A model's 95% interval comes from {spec.resamples:,} bootstrap resamples "
        f"(seed {spec.seed}) of the baseline models{_image_noise(result)}.",
        "We judge fits by their leave-one-model-out mean absolute error.",
    ]
    return " ".join(filter(None, sentences))


def _tests(result: StudyResult) -> Paragraph:
    checks = (
        ". It must stay significant with the squared prediction as a further regressor, where the "
        "fit is extrapolated, and without any one fitted model whose Cook's distance is above 1."
    )
    return [
        _contrasts(result),
        "We call a single model's gain or loss significant if a prediction t-test on the fit's "
        "scale, externally studentised for fitted models, rejects at 5% after adjusting over the "
        "fit's models by Holm's method",
        (HOLM,),
        checks,
    ]


def _all(names: list[str]) -> str:
    return listed(names, most=len(names))


def _contrasts(result: StudyResult) -> str:
    contrasts, models = result.contrasts, result.robustness.drop_duplicates("model")
    if contrasts["p_value"].isna().all():
        return ""
    runs = models["family"].nunique()
    units = f"the {len(models):,} models come from {runs:,} independent runs"
    has_sizes = result.accuracy["n"].notna().any()
    corrected = "slopes corrected for sampling noise in the ID accuracies and " * bool(has_sizes)
    primary = primary_pair(contrasts)
    sentences = [
        "We compared groups at equal ID accuracy, counting each training run once: "
        f"{units if runs < len(models) else 'we took each model for a run of its own'}.",
        "Each gap was estimated by least squares, and again by bias-corrected matching on "
        f"predicted accuracy, with {corrected}a quadratic term. We report the first estimate.",
        "Its 95% confidence interval covers the intervals of both, which use leverage-corrected "
        f"standard errors clustered by run{', the image noise that runs share,' * bool(has_sizes)} "
        "and Satterthwaite's degrees of freedom.",
        "The p-value is the larger of the two, Holm-adjusted over the contrasts of one fit"
        + (f", except for the planned primary contrast of {primary}." if primary else "."),
        f"The average is the mean of a pair's gaps on the {len(result.spec.ood)} OOD sets, for the "
        "models that have them all, with each run's errors summed over the sets."
        * (AVERAGE in set(contrasts["ood"])),
        "Two groups with no significant gap count as the same if its interval lies within "
        f"±{result.spec.margin:g} points.",
    ]
    return "".join(f"{sentence} " for sentence in sentences if sentence)


def _suites(result: StudyResult) -> list[str]:
    return [
        f"Accuracy on {suite} is the mean over "
        f"{counted(rows['corruption'].nunique(), 'corruption')} at "
        f"{counted(rows['severity'].nunique(), 'severity', 'severities')}."
        for suite, rows in result.corruptions.groupby("suite", sort=False)
    ]


def _sources(result: StudyResult) -> str:
    tables = sorted(set(result.accuracy["source"]) - {"evaluated", "saved fit"})
    share = "Accuracies" if set(result.accuracy["source"]) == set(tables) else "Some accuracies"
    taken = f"{share} were taken from {_all(tables)}. " if tables else ""
    classes = set(result.accuracy["classes"])
    if classes == {"common"}:
        return f"{taken}Each comparison was scored on the classes that its test sets share."
    if "other" in classes:
        return f"{taken}Not all were measured on the classes that a comparison's test sets share."
    if narrow := [ood for ood in result.spec.ood if ood in result.spec.id_columns]:
        taken += f"For {_all(narrow)}, we used ID accuracies on the shared classes alone. "
    verify = "otherwise verify" if narrow else "verify"
    return f"{taken}We did not {verify} that the accuracies of a comparison cover the same classes."


def _image_noise(result: StudyResult) -> str:
    accuracy = result.accuracy
    if (accuracy["source"] == "evaluated").all():
        strata = {"mean_per_class": " within each class", "worst_slice": " within each slice"}
        within = strata.get(result.metric, "")
        return f" and the test images{within}, with the same images for all models"
    if accuracy["n"].isna().all():
        return "; it leaves out the sampling of test images, whose number was not given"
    images = "the test images or, for accuracies measured elsewhere, "
    noise = f"{images if (accuracy['source'] == 'evaluated').any() else ''}binomial noise"
    known = " where the number of images was given" if accuracy["n"].isna().any() else ""
    return f", with {noise} for the sampling of images{known}"
