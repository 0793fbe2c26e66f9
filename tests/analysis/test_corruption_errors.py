import pandas as pd
import pytest

from effrob.analysis.corruption_errors import MEAN, corruption_errors
from effrob.spec.corruptions import CORRUPTIONS, SEVERITIES


def test_resnet50_has_its_published_mce(shared_data):
    table = pd.read_csv(shared_data / "published/robustness_top1s.csv", index_col="model")
    rows = [
        ("resnet50", name, level, table.loc["resnet50", f"imagenet-c.{name}.{level}_on-disk"])
        for name in CORRUPTIONS
        for level in SEVERITIES
    ]
    frame = pd.DataFrame(rows, columns=["model", "corruption", "severity", "accuracy"])
    mean = corruption_errors(frame, is_imagenet_c=True).iloc[-1]
    assert mean["corruption"] == MEAN
    assert (mean["error"], mean["ce"]) == pytest.approx((100 - 38.10, 78.20), abs=0.005)


def test_ce_is_empty_where_alexnets_errors_do_not_apply():
    rows = [("m", "fog", level, 100 - 81.9324 / 2) for level in SEVERITIES] + [("m", "snow", 1, 70)]
    frame = pd.DataFrame(rows, columns=["model", "corruption", "severity", "accuracy"])
    found = corruption_errors(frame, is_imagenet_c=True)
    assert found["error"].tolist() == pytest.approx([40.9662, 30, 35.4831])
    assert found["ce"].fillna(-1).tolist() == pytest.approx([50, -1, -1])
    assert corruption_errors(frame, is_imagenet_c=False)["ce"].isna().all()
