"""Plans with nothing on disk behind them."""

from effrob.spec import paths
from effrob.spec.models import Model, ModelSpec
from effrob.spec.plan import Pair, Plan
from support.shards import geometry, made_up_testset


def made_up_model(name, side=32, download=None, **settings):
    spec = ModelSpec(timm="resnet18.a1_in1k", **settings)
    return Model(
        name=name, group="g", spec=spec, digest=name, download=download, geometry=geometry(side)
    )


def made_up_plan(models, testsets, images=1000, **fields):
    """Every pair is pending. A model is a name or a `Model`."""
    models = [made_up_model(m) if isinstance(m, str) else m for m in models]
    names = [(model.name, testset) for model in models for testset in testsets]
    pairs = [(*pair, f"{number:020}") for number, pair in enumerate(names)]
    return Plan(
        **{"inference": {}, "resources": {}} | fields,
        run="run",
        testsets=dict.fromkeys(testsets, made_up_testset({"a": images // 2, "b": images // 2})),
        models={model.name: model for model in models},
        studies={},
        pairs=[Pair(*pair, str(paths.shard(*pair)), False) for pair in pairs],
    )


def outdated_in(plan):
    outdated = (outputs.study for outputs in plan.outputs if not outputs.is_current)
    return {"tables" if study is None else f"studies/{study}" for study in outdated}
