"""The last step of offline and causal tracking alike: a fitted motion becomes a track."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..body.kinematics import poses_from_turns
from ..geometry.timing import nearest_sample
from ..take import Track
from .fit import Motion
from .footing import ground_heights
from .network.contract import RATE_HZ
from .rays import Rays, for_network
from .solver.detail import with_missed_detail
from .solver.refine import PLACE_MEMORY_FRAMES, POSE_MEMORY_FRAMES, Posed, refine


class Solution(NamedTuple):
    tracks: tuple[Track, ...]  # on the rays' clock
    owner: Ints  # the person of each row of the rays, or -1
    floor_height: float
    notes: tuple[str, ...] = ()


def finish(
    person: int,
    motion: Motion,
    rays: Rays,
    floor_height: float,
    rest_points: Floats,
    skip: frozenset[str],
    rate_hz: float = RATE_HZ,
    before: Posed | None = None,
) -> tuple[Track, Posed]:
    """`motion` on the skeleton `rest_points` at `rate_hz`, refined on all the person's rays unless that is
    skipped."""
    ground = np.where("floor" in skip, -np.inf, ground_heights(motion, floor_height))
    motion = with_missed_detail(motion, for_network(rays, skip), POSE_MEMORY_FRAMES, PLACE_MEMORY_FRAMES)
    if (pace := rate_hz / RATE_HZ) != 1:
        frames, motion = motion.frames, motion.at_pace(pace)
        ground = ground[nearest_sample(frames, motion.frames / pace)]
    pose = Posed(motion.turns.astype(float), motion.pelvis)
    if "refinement" not in skip:
        pose = refine(motion, for_network(rays, skip, pace), ground, rest_points, before, pace)
    time, contacts = motion.frames / rate_hz, motion.contacts.astype(float)
    return Track(person, rest_points, time, poses_from_turns(pose.turns), pose.pelvis, contacts), pose
