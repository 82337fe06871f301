"""The last step of offline and causal tracking alike: a fitted motion becomes a track."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..body.kinematics import poses_from_turns
from ..take import Track
from .fit import Motion
from .footing import ground_heights
from .network.contract import RATE_HZ
from .rays import Rays
from .solver.refine import Posed, refine


class Solution(NamedTuple):
    tracks: tuple[Track, ...]  # on the rays' clock
    owner: Ints  # the person of each row of the rays, or -1
    floor_height: float


def finish(
    person: int,
    motion: Motion,
    rays: Rays,
    floor_height: float,
    rest_points: Floats,
    skip: frozenset[str],
    before: Posed | None = None,
) -> tuple[Track, Posed]:
    """`motion` on the skeleton `rest_points`, refined unless that is skipped."""
    pose = Posed(motion.turns.astype(float), motion.pelvis)
    if "refinement" not in skip:
        ground = np.where("floor" in skip, -np.inf, ground_heights(motion, floor_height))
        pose = refine(motion, rays, ground, rest_points, before)
    time, contacts = motion.frames / RATE_HZ, motion.contacts.astype(float)
    return Track(person, rest_points, time, poses_from_turns(pose.turns), pose.pelvis, contacts), pose
