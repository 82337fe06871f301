"""Clean procedural motion, and faults planted in it at known frames."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lamp_mocap.core.arrays import dot, norm, unit
from lamp_mocap.core.body.skeleton import JOINT_NAMES
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.take import Take

KINDS = ("penetration", "sliding", "floating", "pop", "jitter")


def walker(seconds=12, seed=0, rate=30):
    rng = np.random.default_rng(seed)
    return perform(random_rests(1, rng), np.arange(round(seconds * rate)) / rate, rng)[0]


def take_of(*tracks, floor=0.0):
    return Take("test", tracks, floor)


def swell(time, start, end, ramp_s=0.15):
    """Zero outside the interval and one inside it, with smooth ends."""
    x = (np.minimum(time - start, end - time) / ramp_s).clip(0, 1)
    return x * x * (3 - 2 * x)


def moved(track, offsets):
    return replace(track, pelvis=track.pelvis + offsets)


def roughened(track, seed=0):
    """The track with a drifting root and shaking joints throughout, as a single camera would give it."""
    rng = np.random.default_rng(seed)
    drift = gaussian_filter1d(rng.normal(0, 0.05, track.pelvis.shape), 8, axis=0)
    shake = rng.normal(0, 0.005, track.pose_rotvecs.shape)
    return replace(track, pelvis=track.pelvis + drift, pose_rotvecs=track.pose_rotvecs + shake)


def plant(track, kind, start, rng):
    """The track with one fault of a random size from `start` on, and the time at which the fault ends."""
    time, end = track.time, start + rng.uniform(0.7, 1.0)
    direction = unit(np.append(rng.normal(size=2), 0))
    if kind in ("penetration", "floating"):
        height = rng.uniform(0.015, 0.05) * (1 if kind == "floating" else -1)
        return moved(track, np.outer(swell(time, start, end, 0.25), (0, 0, height))), end
    if kind == "sliding":
        travel = np.cumsum(swell(time, start, end)) * track.step_s * rng.uniform(0.05, 0.35)
        return moved(track, np.outer(travel, direction)), end
    poses = track.pose_rotvecs.copy()
    if kind == "pop":
        end = start + rng.integers(1, 3) / 30
        joint = JOINT_NAMES.index(rng.choice(["left_shoulder", "right_shoulder", "spine1"]))
        poses[(time >= start) & (time < end), joint, 2] += rng.uniform(0.25, 0.6) * rng.choice([-1, 1])
    else:
        rows = (time >= start) & (time <= end)
        poses[rows, 12:] += rng.normal(0, rng.uniform(0.01, 0.02), poses[rows, 12:].shape)
    return replace(track, pose_rotvecs=poses), end


def with_faults(track, rng, kinds=KINDS, every_s=3.0):
    """The track with a fault every few seconds, and each fault's (kind, start, end)."""
    planted = []
    for index, start in enumerate(np.arange(track.time[0] + 1.01, track.time[-1] - 2, every_s)):
        kind = kinds[index % len(kinds)]
        track, end = plant(track, kind, start, rng)
        planted.append((kind, start, end))
    return track, planted


def hits(flags, planted, slack_s=0.1):
    """Which flags lie within a planted fault of their kind, and which faults hold such a flag."""
    table = np.array(
        [
            [
                f.kind == kind and start - slack_s <= f.start and f.end <= end + slack_s
                for kind, start, end in planted
            ]
            for f in flags
        ]
    ).reshape(len(flags), len(planted))
    return table.any(1), table.any(0)


def knee_degrees(joints):
    """[T, 2] each knee's bend."""
    thigh, shin = unit(joints[:, [4, 5]] - joints[:, [1, 2]]), unit(joints[:, [7, 8]] - joints[:, [4, 5]])
    return np.degrees(np.arccos(dot(thigh, shin).clip(-1, 1)))


def knee_snap_degrees(joints):
    """The most by which a knee's bend is off the mean of the frames before and after."""
    return abs(np.diff(knee_degrees(joints), 2, axis=0)).max() / 2


def planted_speed(time, joints, contacts):
    """The fastest that an ankle or a ball moves along the ground while it is planted."""
    speeds = norm(np.diff(joints[:, [7, 8, 10, 11], :2], axis=0)) / np.diff(time)[:, None]
    return speeds[(contacts[1:] > 0.5) & (contacts[:-1] > 0.5)].max(initial=0)
