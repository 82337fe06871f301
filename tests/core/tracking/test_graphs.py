import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from lamp_mocap.core.tracking.association.graphs import best_matching, cluster, pairs_within

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(rngs)
def test_sparse_matching_gains_as_much_as_the_dense_hungarian_method(rng):
    gains = rng.normal(size=rng.integers(1, 12, 2))
    gains[rng.random(gains.shape) < 0.5] = 0
    i, j = np.nonzero(gains)
    chosen = best_matching(i, j, gains[i, j])
    assert len(set(i[chosen])) == len(set(j[chosen])) == chosen.sum()
    useful = gains.clip(min=0)
    assert gains[i, j][chosen].sum() == pytest.approx(useful[linear_sum_assignment(-useful)].sum())


@given(rngs)
def test_pairs_within_finds_what_a_double_loop_does(rng):
    values, low = np.sort(rng.integers(0, 9, 15)), rng.integers(0, 9, 10)
    high = low + rng.integers(-2, 4, 10)
    expected = [(i, j) for i in range(10) for j in range(15) if low[i] <= values[j] <= high[i]]
    assert list(zip(*pairs_within(low, high, values), strict=True)) == expected


def test_one_good_edge_does_not_join_clusters_that_conflict_elsewhere():
    i, j, affinity = np.array([[0, 1, 9], [2, 3, 9], [1, 2, 3], [0, 3, -5]]).T
    labels = cluster(5, i, j, affinity.astype(float), 0.5)
    assert labels[0] == labels[1] != labels[2] == labels[3] != labels[4]
