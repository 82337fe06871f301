"""Pairing, matching and clustering of rows, without loops over frames."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from ...arrays import Bools, Floats, Ints

PAIR_CHUNK = 4096  # pairs measured at once: small enough to stay in the processor's cache


def pairs_within(low: Floats, high: Floats, sorted_values: Floats) -> tuple[Ints, Ints]:
    """Every (i, j) with low[i] <= sorted_values[j] <= high[i]."""
    first = np.searchsorted(sorted_values, low)
    counts = (np.searchsorted(sorted_values, high, "right") - first).clip(min=0)
    i = np.repeat(np.arange(len(low)), counts)
    return i, np.arange(len(i)) + np.repeat(first - counts.cumsum() + counts, counts)


def measure(function: Callable[[Ints, Ints], Floats], i: Ints, j: Ints) -> Floats:
    """`function(i, j)`, a chunk at a time."""
    starts = range(0, len(i), PAIR_CHUNK)
    return np.concatenate(
        [np.zeros(0), *(function(i[s : s + PAIR_CHUNK], j[s : s + PAIR_CHUNK]) for s in starts)]
    )


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each label that is not negative, with its rows in order."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return (
        (v, rows) for v, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=False) if v >= 0
    )


def components(count: int, i: Ints, j: Ints) -> Ints:
    """A label for each of `count` nodes, shared by those that the edges connect."""
    return connected_components(coo_array((np.ones(len(i), bool), (i, j)), (count, count)), directed=False)[1]


def best_matching(i: Ints, j: Ints, gain: Floats) -> Bools:
    """The Hungarian assignment: which distinct pairs to take, using no i or j twice, for the most gain."""
    chosen, edges = np.zeros(len(i), bool), np.flatnonzero(gain > 0)
    if not len(edges):
        return chosen
    rows, columns = (np.unique(ends[edges], return_inverse=True)[1] for ends in (i, j))
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    # The solver's time grows with the square of its problem, so it is given a few tangles at a time.
    for _, part in groups(components(height + width, rows, height + columns)[rows] // 512):
        r, c = (np.unique(ends[part], return_inverse=True)[1] for ends in (rows, columns))
        alone = np.arange(r.max() + 1)  # every row may also take a column of its own, for no gain
        weights = np.append(1 + gain[edges[part]], np.ones(len(alone)))
        places = np.append(r, alone).astype(np.int32), np.append(c, c.max() + 1 + alone).astype(np.int32)
        taken = min_weight_full_bipartite_matching(coo_array((weights, places)).tocsr(), maximize=True)[1]
        chosen[edges[part]] = taken[r] == c
    return chosen


def cluster(count: int, i: Ints, j: Ints, affinity: Floats, least: float) -> Ints:
    """Labels from joining the two clusters whose edges have the largest sum, while that is over `least`."""
    edges = coo_array((np.tile(affinity, 2), (np.append(i, j), np.append(j, i))), (count, count)).tolil()
    near = [dict(zip(*row, strict=True)) for row in zip(edges.rows, edges.data, strict=True)]
    queue = [(-sum_, a, b) for a, row in enumerate(near) for b, sum_ in row.items() if a < b and sum_ > least]
    heapq.heapify(queue)
    joins = []
    while queue:
        loss, a, b = heapq.heappop(queue)
        if a == b or near[a].get(b) != -loss:
            continue
        keep, drop = (a, b) if len(near[a]) >= len(near[b]) else (b, a)
        joins.append((keep, drop))
        del near[keep][drop], near[drop][keep]
        for other, sum_ in near[drop].items():
            near[other].pop(drop)
            near[keep][other] = near[other][keep] = total = near[keep].get(other, 0.0) + sum_
            if total > least:
                heapq.heappush(queue, (-total, keep, other))
        near[drop] = {}
    return components(count, *np.array(joins, int).reshape(-1, 2).T)
