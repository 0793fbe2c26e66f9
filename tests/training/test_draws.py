import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from effrob.training.decoded_images import batches
from effrob.training.draws import draw, identity

COUNTS = st.lists(st.integers(0, 40), min_size=2, max_size=8).filter(any)
PORTIONS = st.floats(0.001, 1)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def shuffled(counts):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))


@quick
@given(COUNTS, PORTIONS)
def test_a_draw_is_stratified_and_keeps_an_image_of_each_class(counts, portion):
    labels, counts = shuffled(counts), np.array(counts)
    rows = draw(labels, portion, "key")
    assert rows.tolist() == sorted(set(rows)) == draw(labels, portion, "key").tolist()
    taken = np.bincount(labels[rows], minlength=len(counts))
    assert ((taken > 0) == (counts > 0)).all()
    assert (abs(taken - counts * portion) < 1).all()
    if (counts[counts > 0] * portion >= 1).all():
        assert abs(len(rows) - len(labels) * portion) <= 0.5 + 1e-6


@quick
@given(st.lists(st.integers(0, 3), min_size=2, max_size=3).filter(any), PORTIONS)
def test_two_draws_have_one_identity_exactly_when_they_take_the_same_images(counts, portion):
    labels = shuffled(counts)
    pairs = {(identity(counts, portion, k), draw(labels, portion, k).tobytes()) for k in "abcdef"}
    assert len(pairs) == len({name for name, _ in pairs}) == len({rows for _, rows in pairs})


def test_draws_with_other_keys_overlap_only_by_chance():
    labels = np.arange(10_000) % 10
    shared = np.intersect1d(draw(labels, 0.2, "a"), draw(labels, 0.5, "b"))
    assert abs(len(shared) - 10_000 * 0.2 * 0.5) < 4 * 20  # four hypergeometric deviations
    assert identity([1000] * 10, 0.2, "a") != identity([1000] * 10, 0.2, "b")


@quick
@given(st.integers(2, 30), st.integers(1, 30), st.integers(0, 20))
def test_batches_cover_each_epoch_and_resume_in_place(n, size, start):
    def first(count, start):
        return np.concatenate(
            [b for _, b in zip(range(count), batches(n, size, "k", start), strict=False)]
        )

    stream = first(start + 2 * n, 0)
    assert sorted(stream[:n]) == sorted(stream[n : 2 * n]) == list(range(n))
    assert first(2 * n, start).tolist() == stream[start * size :].tolist()
