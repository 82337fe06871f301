"""What the tracker's stages hand each other, made from exact motion."""

import numpy as np

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.body.skeleton import BUILD_NAMES, KEYPOINT_POINTS, KEYPOINTS, rest_from_build
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.tracking.fit import Build, Motion
from lamp_mocap.core.tracking.rays import Rays


def walking_motion(seconds, build=None, seed=0):
    """As if the network had been exactly right, and fairly sure."""
    build = np.zeros(len(BUILD_NAMES)) if build is None else build
    frames = np.arange(round(30 * seconds))
    (track,) = perform([rest_from_build(build)], frames / 30, np.random.default_rng(seed))
    errors = np.full(len(frames), 0.02), np.full((len(frames), KEYPOINTS), 0.02)
    return Motion(
        frames, track.turns(), track.pelvis, track.contacts, *errors, Build(build, 0 * build + 0.01**-2)
    )


def exact_rays(motion, centres):
    """From fixed cameras at `centres`, through every keypoint of every frame."""
    row, camera = np.divmod(np.arange(len(motion.frames) * len(centres)), len(centres))
    origins = np.array(centres, float)[camera]
    directions = unit(motion.points[row][:, KEYPOINT_POINTS] - origins[:, None]).astype(np.float32)
    return Rays(
        motion.frames[row] / 30, camera, origins, directions, np.ones(directions.shape[:2], np.float32)
    )
