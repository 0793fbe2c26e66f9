import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from effrob.store.rankings import Rankings
from support.shards import as_lists

N_OUTPUTS = 6
VALUES = st.sampled_from([-math.inf, -2.0, -1e-40, -0.0, 0.0, 1e-40, 1.5, 1.5 + 1e-12, 3.0])
OUTPUTS = st.lists(VALUES, min_size=N_OUTPUTS, max_size=N_OUTPUTS)
CLASSES = st.lists(
    st.lists(st.integers(0, N_OUTPUTS - 1), max_size=3, unique=True), min_size=1, max_size=20
)


@given(st.lists(OUTPUTS, min_size=1, max_size=6), CLASSES, st.sampled_from("efd"), st.data())
def test_rankings_equal_a_plain_sort(tmp_path_factory, outputs, classes, dtype, data):
    outputs = np.array(outputs, dtype)
    labels = [data.draw(st.integers(0, len(classes) - 1)) for _ in outputs]
    expected = []
    for row, label in zip(outputs.tolist(), labels, strict=True):
        best = [max((row[output] for output in members), default=0) for members in classes]
        order = sorted(range(len(classes)), key=lambda c: (not classes[c], -best[c], c))
        expected.append(order[: order.index(label) + 1])

    arrival = data.draw(st.permutations(range(len(outputs))))
    ids = [str(row) for row in range(len(outputs))]
    with Rankings(ids, labels, tmp_path_factory.getbasetemp(), classes) as rankings:
        for rows in (arrival[:2], arrival[2:]):
            rankings.add(rows, outputs[rows])
        assert as_lists(rankings) == expected
