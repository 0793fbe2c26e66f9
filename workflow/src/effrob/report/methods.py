"""A methods paragraph to paste into a paper, true of this study, and its references."""

import effrob
from effrob.analysis.results import StudyResult
from effrob.report.wording import counted, listed, metric_name
from effrob.spec.provenance import StudyProvenance

REFERENCES = (
    "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics, 6(2), 65–70.",
    "Shi, Carlini, Balashankar, Schmidt, Hsieh, Beutel and Qin (2023). Effective Robustness "
    "against Natural Distribution Shifts for Models with Different Training Data. NeurIPS. "
    "arXiv:2302.01381.",
    "Taori et al. (2020). Measuring Robustness to Natural Distribution Shifts in Image "
    "Classification. NeurIPS. arXiv:2007.00644.",
)


def references(provenance: StudyProvenance) -> list[str]:
    testsets = provenance.testsets.items()
    return [
        *REFERENCES,
        *(f"{name}: {found.citation}" for name, found in testsets if found.citation),
    ]


def methods_paragraph(result: StudyResult) -> str:
    spec = result.spec
    fitted = result.robustness[result.robustness["in_baseline"]]
    fewest, most = result.fits["n_models"].min(), result.fits["n_models"].max()
    size = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    groups = sorted(set(fitted["group"]))
    alone = ", from each alone and from all together" if len(spec.id) > 1 else ""
    held_out = result.robustness.loc[~result.robustness["in_baseline"], "model"].nunique()
    floors = [f"{floor:g}% on {name}" for name, floor in spec.floors().items() if floor]
    sentences = [
        f"We measured effective robustness (Taori et al., 2020; Shi et al., 2023) with effrob "
        f"{effrob.__version__}.",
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
        _sources(result),
        "Effective robustness ρ is actual minus predicted accuracy, in percentage points.",
        f"Its 95% interval comes from {spec.resamples:,} bootstrap resamples (seed {spec.seed}) of "
        f"the baseline models{_image_noise(result)}.",
        "We call a gain or loss significant if a prediction t-test on the fit's scale, externally "
        "studentised for fitted models, rejects at 5% after adjusting over the fit's models "
        "(Holm, 1979).",
        _contrasts(result),
        "A gain or loss stands only if it survives adding the squared prediction as a regressor, "
        "where the fit is extrapolated, and removing any fitted model whose Cook's distance is "
        "above 1.",
        "We judge fits by their leave-one-model-out mean absolute error.",
    ]
    return " ".join(filter(None, sentences))


def _all(names: list[str]) -> str:
    return listed(names, most=len(names))


def _contrasts(result: StudyResult) -> str:
    if result.contrasts["p_value"].isna().all():
        return ""
    models = result.robustness.drop_duplicates("model")
    families = models["family"].nunique()
    units = "Each model counts as an independent family"
    if families < len(models):
        units = (
            f"The {len(models):,} models form {families:,} families of models that are not "
            "independent, and each family of a group has the same weight"
        )
    images = "" if result.accuracy["n"].isna().all() else ", plus that from the sampling of images"
    return (
        "We compare two baseline groups by their intercepts in a fit with common slopes, and a "
        f"held-out group by its mean residual from the pooled fit. {units}. The variance is the "
        f"sum of squared changes when one family is deleted at a time{images}; the t-test has one "
        "degree of freedom fewer than the smaller side has families, and is Holm-adjusted over "
        "the fit's contrasts. Two groups with no significant gap count as the same if its 95% "
        f"interval lies within ±{result.spec.margin:g} points."
    )


def _sources(result: StudyResult) -> str:
    tables = sorted(set(result.accuracy["source"]) - {"evaluated", "saved fit"})
    share = "Accuracies" if set(result.accuracy["source"]) == set(tables) else "Some accuracies"
    taken = f"{share} were taken from {_all(tables)}. " if tables else ""
    classes = set(result.accuracy["classes"])
    if classes == {"common"}:
        return f"{taken}Each comparison was scored on the classes that its test sets share."
    if "other" in classes:
        return f"{taken}Not all were measured on the classes that a comparison's test sets share."
    return f"{taken}We did not verify that the accuracies of a comparison cover the same classes."


def _image_noise(result: StudyResult) -> str:
    accuracy = result.accuracy
    if (accuracy["source"] == "evaluated").all():
        within = " within each class" if result.metric == "mean_per_class" else ""
        return f" and the test images{within}, with the same images for all models"
    if accuracy["n"].isna().all():
        return "; it leaves out the sampling of test images, whose number was not given"
    images = "the test images or, for accuracies measured elsewhere, "
    noise = f"{images if (accuracy['source'] == 'evaluated').any() else ''}binomial noise"
    known = " where the number of images was given" if accuracy["n"].isna().any() else ""
    return f", with {noise} for the sampling of images{known}"
