"""Shards and test sets made up from scores, with no model and no images."""

from pathlib import Path

import numpy as np

from effrob.jobs.scores import hits_under
from effrob.spec.classes import ImageClass
from effrob.spec.preprocessing import Geometry, Preprocessing
from effrob.spec.provenance import PairProvenance, Weights
from effrob.spec.testsets import TestSet, TestSetSpec
from effrob.store.rankings import Rankings
from effrob.store.shards import read_parts, write_shard

FINGERPRINT = "0123456789abcdef0123"


def geometry(side=4):
    size = (side, side)
    return Geometry(
        library="timm", mode="shortest", resize=size, size=size, interpolation="bicubic"
    )


def provenance(**changes):
    fields = {
        "weights": Weights(source="made up", digest="0" * 64),
        "preprocessing": Preprocessing(geometry=geometry(), mean=(0.5,) * 3, std=(0.5,) * 3),
        "precision": "fp32",
        "device": "cpu",
        "data_digest": "1" * 64,
        "libraries": {},
    }
    return PairProvenance(**fields | changes)


def shard_from_scores(folder, scores, labels, missing=()):
    scores = np.array(scores, dtype=float)
    classes = range(scores.shape[1])
    ids = [f"image{row}" for row in range(len(labels))]
    path = Path(folder) / f"set.{FINGERPRINT}.parquet"
    outputs = [[] if output in missing else [output] for output in classes]
    with Rankings(ids, labels, path.parent, outputs) as rankings:
        rankings.add(range(len(ids)), scores)
        write_shard(
            path,
            rankings,
            model="model",
            testset="set",
            classes=tuple(f"class{i}" for i in classes),
            provenance=provenance(missing_classes=tuple(missing)),
        )
    return path


def hits_in(shard, view):
    return np.concatenate([hits_under(part, tuple(view)) for part in read_parts(shard)])


def as_lists(rankings):
    ends = rankings.lengths.cumsum()[:-1]
    return [ranking.tolist() for ranking in np.split(rankings.read(slice(None)), ends)]


def made_up_testset(counts, members=None, digest="d"):
    """`counts` gives each class's images, and `members` the merged classes' parts."""
    return TestSet(
        spec=TestSetSpec(path="nowhere", classes=list(counts)),
        index="nowhere",
        images={"content": digest},
        digest=digest,
        classes=[ImageClass(name=name, members=(members or {}).get(name, ())) for name in counts],
        counts=list(counts.values()),
        prompts=["{}"],
    )
