"""What people do with their arms and trunk while they stand."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Floats
from .routes import Route, smoothstep

# An arm, in degrees: raised forward, raised sideways, turned inward, elbow bent, palm turned down.
HANGING = (-2, 9, 18, 16, 10)
_TALKING, _ON_HIP, _REACHING = (14, 14, 14, 88, -35), (-28, 36, 66, 88, 20), (48, 12, 25, 35, 30)
# Each gesture: one arm, the other, how deep a crouch (1 is a squat), how lively, and whether it needs room.
GESTURES = {
    "rest": (HANGING, HANGING, 0, 0.2, False),
    "talk": (_TALKING, _TALKING, 0, 1, False),
    "explain": ((24, 20, -8, 82, -55), HANGING, 0, 1, False),
    "hands on hips": (_ON_HIP, _ON_HIP, 0, 0.05, False),
    "read a watch": ((34, 30, 62, 104, 60), HANGING, 0, 0.15, False),
    "wave": ((28, 72, -62, 88, 65), HANGING, 0, 1.3, True),
    "point": ((78, 28, 30, 10, 35), _ON_HIP, 0, 0.15, True),
    "stretch": ((158, 18, 20, 22, 20), (158, 18, 20, 22, 20), 0, 0.2, True),
    "crouch": (_REACHING, _REACHING, 1, 0.3, True),
}
# Between two pelvises, for two outstretched arms not to meet.
ROOM_M = 1.8
EASE_S = 0.8
_LIVELY_DEG = np.array([6, 4, 12, 13, 14])


def wander(rng: np.random.Generator, time: Floats, period_s: float, seconds: float, *shape: int) -> Floats:
    """Smooth noise [T, *shape] of about unit size, the same whatever the sample rate."""
    knots = np.arange(-2, seconds / period_s + 3) * period_s
    return CubicSpline(knots, rng.normal(size=(len(knots), *shape)).clip(-1.8, 1.8))(time)


def gesture(route: Route, room: Floats, time: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Arm angles [T, 2, 5] in radians and crouch [T]. `room` [N] is the space around the route's points."""
    pauses = np.concatenate([[-3.0], route.walks.ravel(), route.time[-1:]]).reshape(-1, 2)
    spells, arms = [], []
    for start, end in pauses:
        edges = np.linspace(start, end, max(int((end - start) / 3), 1) + 1)
        for spell in pairwise(edges):
            first, last = np.searchsorted(route.time, np.add(spell, (-EASE_S, EASE_S)))
            is_roomy = room[first : last + 1].min() > ROOM_M
            can_crouch = spell[1] - spell[0] > 3
            choices = [g for g in GESTURES.values() if (is_roomy or not g[4]) and (can_crouch or not g[2])]
            one, other, depth, life, _ = choices[rng.integers(len(choices))]
            pair = [one, other] if rng.random() < 0.35 else [other, one]
            spells.append((*spell, depth * rng.uniform(0.5, 1), life))
            arms.append(pair)
    starts, ends, crouch, lively = np.array(spells).T
    which = np.searchsorted(starts, time, "right") - 1
    margin = np.minimum(time - starts[which], ends[which] - time)
    offsets = (np.array(arms) - HANGING)[which]
    fidget = wander(rng, time, 0.35, route.time[-1], 2, 5) * _LIVELY_DEG * lively[which, None, None]
    offsets = offsets + fidget * np.where(offsets.any(-1, keepdims=True), 1, 0.1)
    angles = HANGING + offsets * smoothstep(margin / EASE_S)[:, None, None]
    return np.radians(angles), crouch[which] * smoothstep((margin - 0.4) / 1.0)
