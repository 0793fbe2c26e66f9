import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from effrob.store.rankings import ClassScores, rank

N_OUTPUTS = 6
OUTPUTS = st.lists(
    st.sampled_from([-2.0, -0.0, 0.0, 1.5, 3.0]), min_size=N_OUTPUTS, max_size=N_OUTPUTS
)
CLASSES = st.lists(
    st.lists(st.integers(0, N_OUTPUTS - 1), max_size=3, unique=True), min_size=1, max_size=40
)


@given(st.lists(OUTPUTS, min_size=1, max_size=6), CLASSES, st.data())
def test_rankings_equal_a_plain_sort(outputs, classes, data):
    labels = [data.draw(st.integers(0, len(classes) - 1)) for _ in outputs]
    expected = []
    for row, label in zip(outputs, labels, strict=True):
        best = [max((row[output] for output in members), default=-math.inf) for members in classes]
        order = sorted(range(len(classes)), key=lambda index: (-best[index], index))
        expected.append(order[: order.index(label) + 1])

    ranked, lengths = rank(ClassScores(classes)(np.array(outputs)), np.array(labels))
    assert [part.tolist() for part in np.split(ranked, lengths.cumsum()[:-1])] == expected
