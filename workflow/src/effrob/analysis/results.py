"""Everything that a study finds. Accuracies are in percent, and differences in points."""

from dataclasses import dataclass, field

import pandas as pd

from effrob.analysis.baseline import Fit
from effrob.analysis.scales import Scale
from effrob.spec.display import DisplaySpec
from effrob.spec.studies import Metric, StudySpec

AVERAGE = "(average)"
"""In the `ood` column of `contrasts` and the paper's tables: the mean over the OOD sets."""
CORRUPTIONS = ["model", "suite", "corruption", "severity", "accuracy"]


@dataclass(frozen=True)
class StudyResult:
    """Rows follow the spec's order of OOD sets, then of fits, then the models' names.

    A fit's `id` is its ID sets joined by `+`: each set alone, then all together if there are
    several. All the fits of one OOD set have the same models. What is unknown is NaN.
    """

    name: str
    spec: StudySpec
    scale: Scale
    """`forward(percent, n)` and `inverse(scaled)` place accuracies on the fits' axes."""

    accuracy: pd.DataFrame
    """A row per OOD set, model scored on it, and test set (the ID sets, then the OOD set).

    `ood, model, testset, n_classes, n, correct, top1, group, in_baseline, top1_low, top1_high,
    scaled, source, classes, family, order, metric, testset_digest`

    `top1` is the study's `metric`. `family` is the model's own name if it has no other.
    `top1_low` and `top1_high` are the 95% Clopper-Pearson interval, NaN where `n` is.
    `scaled` is `top1` on the fit's scale, always finite. `source` is `evaluated`, `saved fit` or
    a table's file name. `classes` is `common` where the accuracy was measured on the comparison's
    classes, `other` where it was not, and `unknown` where its table does not say.
    `testset_digest` identifies the test set's images and labels, and is empty where unknown.
    """

    fits: pd.DataFrame
    """A row per OOD set and fit.

    `ood, id, n_models, intercept, w_<ID set>..., r2, mae, loo_mae, logo_mae, scale,
    intercept_low, intercept_high, w_<ID set>_low, w_<ID set>_high..., sigma`

    A weight is NaN where the fit lacks that ID set. `loo_mae` leaves one model out at a time and
    `logo_mae` one group; each is NaN where the rest cannot be fitted, as with one group.
    """

    robustness: pd.DataFrame
    """A row per OOD set, fit and model.

    `ood, id, model, group, in_baseline, accuracy, predicted, rho, rho_low, rho_high, p_value,
    verdict, extrapolated, id_classes, family, order, reason`

    `verdict` is `gain`, `loss` or `none`, and `p_value` is Holm-adjusted. `id_classes` is the
    worst `classes` of the model's ID accuracies. `reason` says why a gain or loss became `none`.
    """

    baselines: dict[tuple[str, str], Fit]
    """By `ood` and `id`. A `Fit` has `predict(percent)` and its confidence `band(percent)`."""

    group_lines: dict[tuple[str, str, str], Fit]
    """By `ood`, one ID set and `group`: that group's own line, if it has four models or more."""

    tables: dict[str, pd.DataFrame]
    """The paper's tables, by file name. Each may be empty.

    - `fit_quality`: `ood, id, n_models, r2, mae, loo_mae, logo_mae`
    - `fit_average`: `ood, id, r2, mae, loo_mae, logo_mae`, the means over several OOD sets
    - `rho_by_group`: `ood, id, group, in_baseline, n_models, rho_mean, rho_std, gains, losses,
      gains_extrapolated, losses_extrapolated`
    - `rho_average`: `ood, id, model, group, in_baseline, accuracy, rho, rho_low, rho_high`, each
      model's means over several OOD sets
    - `held_out`: `ood, id, model, group, accuracy, rho, rho_low, rho_high, verdict`
    - `kendall_tau`: `ood, id, group, n_models, tau`, between the ranking by rho under the
      single-ID fit `id` and under the multi-ID fit
    - `corruptions`, if a table's columns make a suite: `model, suite, corruption, error, ce`
    - `group_out`: `ood, id, group, n_models, mae`, the error on each baseline group when it is
      left out of the fit

    With several OOD sets, `rho_by_group` and `held_out` end with rows whose `ood` is `AVERAGE`,
    over the models that every comparison has. They have no verdict or count of verdicts.

    A study of evaluated models has these too, where there is something to list:

    - `near_duplicates`: `testset, other_set, in_training, n_copied, n`
    - `without_near_duplicates`: the rows of `contrasts` that change without the test images that
      have a copy in a training set, as they are then
    - `gap_by_class`: `ood, group, label, n, accuracy, baseline_accuracy, points`, for a held-out
      group beside the baseline models that are nearest to it in ID accuracy
    - `examples`: the images that the report shows. `kind` is `near-duplicate`, `gained` or `lost`
    """

    classes: dict[str, tuple[str, ...]]
    """By OOD set, the names of the comparison's classes. Empty where unknown."""

    warnings: tuple[str, ...]
    """What may make the answer wrong or incomplete, in plain sentences.

    The workflow's come first, and those that a sound study may have come last.
    """

    notes: tuple[str, ...]
    """How the numbers were made, where that varies from study to study."""

    restricted: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By OOD set, the test sets that are known to lose or merge classes in that comparison."""

    left_out: tuple[tuple[str, str, str], ...] = ()
    """The OOD set, model and reason of each omission. Warnings name only the first few."""

    contrasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row per OOD set, fit and pair of groups. The fits of one OOD set have the same pairs.

    `ood, id, group, against, n_models, n_families, difference, low, high, offset, offset_se,
    p_value, verdict, reason, fate, extrapolated, in_baseline, against_families, limited_by,
    n_held_out, n_extrapolated, adjusted_difference, primary`

    With several OOD sets, rows whose `ood` is `AVERAGE` follow the others.

    `difference` and its 95% interval are in points, and `offset` is on the fit's scale. The
    interval also covers that of `adjusted_difference`, which allows for noise in the ID accuracies
    and for a curved baseline. `verdict` is `gain`, `loss`, `same` or `none`. `p_value` is
    Holm-adjusted, but for the `primary` contrast. `reason` says why there is no test, or why a
    significant `difference` got no verdict. `fate` is what the plane makes of a line's gain or
    loss: `remains`, `vanishes`, `shrinks` or `undecided`. `extrapolated` holds if it does for any
    model of the pair, and `n_extrapolated` for how many of its `n_held_out`. `limited_by` is what
    widens the interval most: uncertain slopes (`tilt`), or too few `runs` or `images`. `n_models`,
    `n_families` and `in_baseline` are those of `group`.
    """

    display: DisplaySpec = field(default_factory=DisplaySpec)
    """How its report and figures name and draw things."""

    thumbnails: dict[str, str] = field(default_factory=dict)
    """JPEG files in base 64, by `thumbnail` or `other_thumbnail` in the table `examples`."""

    corruptions: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CORRUPTIONS))
    """A row per model and member of a suite: `model, suite, corruption, severity, accuracy`."""

    unsliced: tuple[str, ...] = ()
    """Under the metric `worst_slice`, the sets that have no slices and are scored by top-1."""

    @property
    def metric(self) -> Metric:
        return self.spec.metric or "top1"


def leaked_sets(result: StudyResult) -> list[str]:
    """The test sets of which a training set has copies."""
    counts = result.tables.get("near_duplicates")
    return [] if counts is None else sorted(set(counts.loc[counts["in_training"], "testset"]))
