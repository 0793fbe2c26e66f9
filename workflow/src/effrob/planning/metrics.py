"""A study's metric, and whether its test sets and models can give it."""

from collections.abc import Iterator, Mapping

from effrob.planning.common_classes import DROPPED, CommonClasses, common_classes
from effrob.planning.imported import top1_alone
from effrob.spec.errors import EffrobError, some
from effrob.spec.models import Model
from effrob.spec.plan import PlannedStudy
from effrob.spec.studies import Metric, StudySpec
from effrob.spec.testsets import TestSet


def metric_of(spec: StudySpec) -> Metric:
    if spec.metric or not spec.fit:
        return spec.metric or "top1"
    from effrob.analysis.saved import read_fit  # pandas is slow to import

    return read_fit(spec.fit).metric


def require_metric(
    study: PlannedStudy,
    models: Mapping[str, Model],
    testsets: Mapping[str, TestSet],
    common: CommonClasses,
) -> None:
    """For one comparison, whose sets are those of `common`."""
    metric, oods = metric_of(study.spec), study.members(*study.spec.ood)
    if metric == "worst_slice" and not any(t not in testsets or testsets[t].slices for t in oods):
        raise EffrobError(
            f"`metric: worst_slice` needs slices, and {some(study.spec.ood)} has none. "
            "Give the test set `slices`, with columns of its table of labels."
        )
    if metric != "top5":
        return
    if len(common.names) <= 5:
        raise EffrobError(
            f"{some(common.views, 3)} have {len(common.names)} classes in common, so every "
            "model's top-5 accuracy is 100%. Choose another `metric`."
        )
    for name in common.views:
        if name in study.scored_from:
            raise EffrobError(
                f"`metric: top5` cannot be known under the other labels of {name}, because the "
                "stored predictions rank classes only down to each image's original label. Choose "
                "another `metric`."
            )
        if lacking := top1_alone((models[model] for model in study.models), name):
            raise EffrobError(
                f"`metric: top5` needs `logits`, but there is only a top-1 `prediction` on {name} "
                f"from {some(lacking)}. Give them, or leave the model out with `groups`."
            )


def other_label_warnings(study: PlannedStudy, testsets: Mapping[str, TestSet]) -> Iterator[str]:
    """Only the shards can show whether their rankings are long enough, so this refuses nothing."""
    for ood in study.spec.ood if study.scored_from and study.models else ():
        views = common_classes({t: testsets[t] for t in study.members(*study.spec.id, ood)}).views
        if cut := [name for name in views if name in study.scored_from and DROPPED in views[name]]:
            yield (
                f"the comparison with {ood} drops classes of {some(cut, 3)}, which has other "
                "labels. The stored predictions may not tell its accuracy on the rest, and the "
                "study is then refused after inference. Use the original labels for it."
            )
