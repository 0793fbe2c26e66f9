"""Text in the paper's figures stays distinct and uncovered, and so do small groups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from effrob.report.gallery import charts
from effrob.report.short_names import short_names
from effrob.report.views import comparisons
from support.report import accuracies, study

PARTS = st.sampled_from(["zoo:", "amazon+caltech:", "frac=0.2:", "frac=0.25:", "x" * 30, " ", "1"])


def zoo():
    frame = accuracies()
    frame["model"] = [
        f"resnet18_zoo:amazon+caltech:frac=0.{row // 6}:mix=0.{row // 2 % 3}5:lr=0.001:"
        f"seed={row % 2}"
        for row in frame.index
    ]
    return frame


@given(st.lists(st.lists(PARTS, min_size=1, max_size=8).map("".join)), st.integers(8, 44))
def test_different_names_get_different_short_labels(names, most):
    labels = short_names(names, most)
    assert len(set(labels)) == len(set(names)) == len(set(zip(names, labels, strict=True)))
    assert all(len(label) <= most + len(" (99)") for label in labels)


def test_a_long_name_keeps_what_tells_it_from_the_others():
    [view] = comparisons(study(zoo(), id=["A"]))
    labels = charts(view)["models"].panels[0].y.labels
    assert len(set(labels)) == 26
    assert sum("frac=0.3:mix=0.15:" in label and label.endswith("seed=1") for label in labels) == 1


def test_a_small_group_is_drawn_above_a_large_one():
    frame = accuracies().drop(range(4))
    frame.loc[frame["group"] == "mix", "group"] = "z"
    found = charts(comparisons(study(frame, baseline=["a", "b"]))[0])
    kinds = ("lines", "edge-on", "models")
    for layers in [found["plane"].clouds, *(found[kind].panels[0].points for kind in kinds)]:
        assert [len(layer.x) for layer in layers] == [8, 8, 4, 2]
    assert [style.group for style in found["lines"].legend] == ["a", "b", "new", "z"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "labels", "numbered"),
    [("plane", "*0.3:*seed=0", False), ("plane", "*", True), ("lines", "*", True)],
)
def test_labels_cover_neither_ticks_nor_each_other(kind, labels, numbered):
    figure = study(zoo(), display={"labels": labels}).figure(kind)
    figure.draw_without_rendering()
    legend, boxes = figure.legends[0], []
    for axes in figure.axes:
        assert not legend.get_window_extent().overlaps(axes.xaxis.label.get_window_extent())
        assert all(label.get_text().isdigit() == numbered for label in axes.texts)
        boxes += [label.get_bbox_patch().get_window_extent() for label in axes.texts]
        for axis in axes._axis_map.values():
            ticks = [tick.label1 for tick in axis.get_major_ticks() if tick.label1.get_visible()]
            boxes += [tick.get_window_extent() for tick in ticks]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert legend.get_title().get_text().count("seed=") == 26 * numbered
