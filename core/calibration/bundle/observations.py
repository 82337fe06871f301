"""The poses that an adjustment looks at, and what each camera saw of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...arrays import Floats, Ints, norm, spans_between
from ...body.skeleton import COCO, CONTACT_JOINTS, JOINT_NAMES, JOINTS, sole_level
from ...capture import View
from ...geometry.timing import nearest_sample
from ..bodies import Body

# A detector's error lasts about this long, so poses that are closer in time share their weight.
ERROR_LIFE_S = 0.8
MIN_INTERVAL_S = 0.13
# A detection stands for a pose if it was made this near to it.
MAX_SKEW_S = 0.06
MIN_SCORE = 0.3
# The feet of someone who lies or crawls are poorly placed, and may as well be on each other.
DOWN_WEIGHT = 0.15
GRAVITY_M_S2 = 9.81
# Balance is judged over about a step.
BALANCE_S = 0.3
# Each joint's share of the body's mass: that of a segment is split between its ends.
_MASSES = {
    **{"pelvis": 0.1, "spine1": 0.11, "spine2": 0.1, "spine3": 0.09, "neck": 0.03, "head": 0.07},
    **{"hip": 0.08, "knee": 0.08, "ankle": 0.028, "foot": 0.008},
    **{"collar": 0.01, "shoulder": 0.015, "elbow": 0.018, "wrist": 0.01, "hand": 0.001},
}
MASS = np.array([_MASSES[name.split("_")[-1]] for name in JOINT_NAMES])
MASS /= MASS.sum()


@dataclass(frozen=True)
class Observations:
    """S poses of P people, as C cameras saw them."""

    person: Ints  # [S]
    time: Floats  # [S]
    weight: Floats  # [S]
    keypoints: Floats  # [S, 17, 3] as fitted
    velocity: Floats  # [S, 17, 3]
    error_m: Floats  # [S, 17] that the fit expects of itself
    planted: Floats  # [S, 2] how surely each foot is on the ground
    ankle_height: Floats  # [S, 2] over its foot's lowest point
    upright: Floats  # [S, 3] from the support to the centre of mass, less the lean that accelerates it
    standing: Floats  # [S] how surely the feet carry the weight
    seen_at: Floats  # [C, S] the time of each camera's detection
    pixels: Floats  # [C, S, 17, 2]
    scores: Floats  # [C, S, 17] 0 where unseen


def observe(views: Sequence[View], bodies: Sequence[Body], max_poses: int, copies: int = 1) -> Observations:
    """Poses spread evenly over the bodies, among which each real person occurs `copies` times."""
    step_s = min(float(np.median(np.diff(body.time))) for body in bodies)
    total = sum(len(body.time) for body in bodies)
    stride = max(round(MIN_INTERVAL_S / step_s), -(-total // max_poses), 1)
    weight = min(1.0, stride * step_s / ERROR_LIFE_S / copies)
    parts: list[dict[str, Any]] = []
    for person, body in enumerate(bodies):
        rows = np.arange(min(stride, len(body.time)) // 2, len(body.time), stride)
        time = body.time[rows]
        part = {name: column[rows] for name, column in _dynamics(body, step_s).items()}
        part |= {"person": np.full(len(rows), person), "time": time, "weight": np.full(len(rows), weight)}
        seen = [_seen(view, own, time) for view, own in zip(views, body.rows, strict=True)]
        seen_at, found = (np.stack(column, 1) for column in zip(*seen, strict=True))
        parts.append(part | {"seen_at": seen_at, "pixels": found[..., :2], "scores": found[..., 2]})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for name in ("seen_at", "pixels", "scores"):
        columns[name] = columns[name].swapaxes(0, 1)
    return Observations(**columns)


def _seen(view: View, rows: Ints, time: Floats) -> tuple[Floats, Floats]:
    """Of the view's detections `rows`, the time [S] and keypoints [S, 17, 3] of that nearest each time."""
    if not len(rows):
        return time, np.zeros((len(time), COCO, 3))
    found = view.detections[rows[nearest_sample(view.detections.time[rows], time)]]
    keypoints = found.keypoints[:, :COCO].astype(float)
    is_near = (abs(found.time - time) <= MAX_SKEW_S) & view.camera.is_posed(found.time)
    keypoints[..., 2] *= is_near[:, None] & (keypoints[..., 2] >= MIN_SCORE)
    return np.where(is_near, found.time, time), keypoints


def _dynamics(body: Body, step_s: float) -> dict[str, Floats]:
    """The columns of `Observations` that come from the fit, at all of a body's times."""
    spans = spans_between(np.diff(body.time) > 1.5 * step_s)

    def smooth(values: Floats, width_s: float) -> Floats:
        return np.concatenate(
            [gaussian_filter1d(values[s], width_s / step_s, 0, mode="nearest") for s in spans]
        )

    def rate(values: Floats) -> Floats:
        parts = [values[span] for span in spans]
        return np.concatenate([np.gradient(p, step_s, axis=0) if len(p) > 1 else 0 * p for p in parts])

    feet, rest = body.points[:, CONTACT_JOINTS].astype(float), body.rest_points
    soles = (feet[..., 2] - (rest[CONTACT_JOINTS, 1] - sole_level(rest))).reshape(-1, 2, 2)
    load = body.contacts + 1e-4
    center = MASS @ body.points[:, :JOINTS].astype(float)
    support = (load[..., None] * feet).sum(1) / load.sum(1, keepdims=True)
    upright = smooth(center - support, BALANCE_S)
    upright[:, :2] -= upright[:, 2:] / GRAVITY_M_S2 * smooth(rate(rate(center)), BALANCE_S)[:, :2]
    leg = norm(rest[CONTACT_JOINTS[0]])
    is_erect = (upright[:, 2] > 0.75 * leg) & (norm(upright[:, :2]) < 0.6 * upright[:, 2])
    is_down = center[:, 2] - feet[..., 2].min(1) < 0.4 * leg
    return {
        "keypoints": body.keypoints.astype(float),
        "velocity": rate(body.keypoints.astype(float)),
        "error_m": body.error_m,
        "planted": body.contacts.reshape(-1, 2, 2).mean(1) ** 2 * np.where(is_down, DOWN_WEIGHT, 1)[:, None],
        "ankle_height": feet[:, :2, 2] - soles.min(1),
        "upright": upright,
        "standing": is_erect * smooth(body.contacts.max(1), BALANCE_S) ** 2,
    }
