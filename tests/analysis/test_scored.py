import numpy as np
import pandas as pd
import pytest

from effrob.analysis.scored import Photos, pooled
from support.analysis import scored

HITS = np.random.default_rng(0).random((3, 600)) < [[0.5], [0.7], [0.9]]


def showing(rows, hits=HITS, **fields):
    photos = Photos("val", hits.shape[1], np.asarray(rows))
    return scored(dict(zip("abc", hits[:, rows], strict=True)), photos=photos, **fields)


def drawn(one):
    return one.resample(1000, np.random.default_rng(1))


def test_copies_of_the_same_photos_count_once():
    once = showing(np.arange(600))
    shuffled = showing(np.random.default_rng(0).permutation(600))
    for copies in (showing(np.tile(np.arange(600), 5)), pooled([once, shuffled] * 2 + [once], "")):
        assert (copies.n, copies.n_photos, copies.effective_n) == (3000, 600, 600)
        assert list(copies.correct) == list(5 * HITS.sum(axis=1))
        assert drawn(copies) == pytest.approx(drawn(once))


@pytest.mark.parametrize("labels", [None, np.arange(300, dtype=np.int32) % 3])
def test_a_part_of_a_set_moves_with_the_whole(labels):
    whole, half = drawn(showing(np.arange(600))), drawn(showing(np.arange(300), labels=labels))
    assert np.corrcoef(whole[:, 0], half[:, 0])[0, 1] == pytest.approx(0.5**0.5, abs=0.06)
    assert half[:, 0].std() == pytest.approx(100 * (0.25 / 300) ** 0.5, rel=0.08)


def test_the_worst_slice_is_each_models_own():
    slices = np.repeat(np.int32([0, 2, 5]), [400, 150, 50])
    hits = HITS.copy()
    hits[1, 400:500] = False
    one = showing(np.arange(600), hits, labels=slices, worst=True)
    expected = 100 * pd.DataFrame(hits.T).groupby(slices).mean().min()
    assert list(one.accuracy) == pytest.approx(list(expected))
    assert one.effective_n == 50
    share = expected[1] / 100
    assert drawn(one)[:, 1].std() == pytest.approx(
        100 * (share * (1 - share) / 149) ** 0.5, rel=0.08
    )
