"""Laying a result that has a world of its own on the truth's, with one transform for the whole take."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, norm
from ..errors import InputError
from ..geometry.rotations import fit_similarity
from ..geometry.timing import lerp
from .matching import Offset, compare, shared_points
from .positions import Positions, known_mean

PROBES = 200  # of the truth's poses
MAX_PAIRS = 64  # of a person and a track: those that share most probes are tried
MISS_M = 0.5
ROUNDS = 2


def aligned_world(
    result: Positions,
    truth: Positions,
    scale: bool,
    point_set: str | None = None,
    offset_s: Offset = None,
) -> Positions:
    """The result after the rigid motion, or with `scale` the similarity, that fits all matched points best.

    Nobody is matched yet, so each pair of a person and a track proposes a transform. The one that brings
    most of the truth near some track is refined. The result's floor is dropped, as it may no longer be level.
    """
    point_set, found, true = shared_points(result, truth, point_set)
    rows = np.unique(np.linspace(0, len(true) - 1, min(PROBES, len(true))).astype(int))
    stated_s = 0.0 if offset_s is None or offset_s == "auto" else offset_s
    time, probes, person = truth.time[rows] + stated_s, true[rows], truth.person[rows]
    places = [result.place(who, time) for who in result.people]
    tracks = [np.where(place[3][:, None, None], lerp(found, *place[:3]), np.nan) for place in places]
    pairs = [
        (own, (person == who) & ~np.isnan(own + probes).all((1, 2))) for own in tracks for who in set(person)
    ]
    pairs = sorted((pair for pair in pairs if pair[1].any()), key=lambda pair: -pair[1].sum())[:MAX_PAIRS]
    if not pairs:
        raise InputError(truth.name, f"shares no time with {result.name}", "Give --offset or --fps")

    def fit(source: Floats, target: Floats) -> Floats:
        return fit_similarity(source.reshape(1, -1, 3), target.reshape(1, -1, 3), scale)[0]

    def misfit(T_true_found: Floats) -> float:
        misses = known_mean(norm(_moved(T_true_found, np.array(tracks)) - probes), -1)
        return float(np.fmin.reduce(misses, 0, initial=MISS_M).sum())

    T_true_found = min((fit(own[shared], probes[shared]) for own, shared in pairs), key=misfit)
    for _ in range(ROUNDS):
        comparison = compare(_in_world(result, T_true_found), truth, point_set, stated_s)
        T_true_found = fit(comparison.found, comparison.true) @ T_true_found
    factor = np.cbrt(np.linalg.det(T_true_found))
    angle = np.degrees(np.arccos(np.clip((np.trace(T_true_found[:3, :3]) / factor - 1) / 2, -1, 1)))
    note = f"The result was shifted, turned by {angle:.1f}°{f' and scaled by {factor:.3f}' * scale} to fit."
    return replace(_in_world(result, T_true_found), notes=(*result.notes, note))


def _moved(T_new_old: Floats, points: Floats) -> Floats:
    return points @ T_new_old[:3, :3].T + T_new_old[:3, 3]


def _in_world(positions: Positions, T_new_old: Floats) -> Positions:
    joints, keypoints, head = (
        None if points is None else _moved(T_new_old, points)
        for points in (positions.joints, positions.keypoints, positions.head)
    )
    return replace(
        positions, joints=joints, keypoints=keypoints, head=head, floor_height=None, lowest_sole=None
    )
