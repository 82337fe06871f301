"""Small motions whose metrics can be worked out by hand."""

import numpy as np

from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.metrics import evaluate
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.body.skeleton import DEFAULT_REST

# A T-pose in a Z-up world, with the balls of the feet at 0.02 m and the ankles at 0.075 m.
STANDING = DEFAULT_REST[:24] @ np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]) + (0, 0, 0.98)


def standing(frames):
    return np.tile(STANDING, (frames, 1, 1))


def along_x(metres):
    """[T, 1, 3] shifts."""
    return np.multiply.outer(metres, [[1.0, 0, 0]])


def positions(*people, fps=30, start=0.0, **fields):
    """From each person's joints [T, 24, 3]. Frames that are all NaN get no row."""
    time = np.concatenate([start + np.arange(len(own)) / fps for own in people])
    person, joints = np.repeat(range(len(people)), [len(own) for own in people]), np.concatenate(people)
    kept = ~np.isnan(joints).all((1, 2))
    return Positions("motion", time[kept], person[kept], joints[kept], **fields)


def metrics(found, true, **fields):
    return evaluate(compare(positions(found, **fields), positions(true, **fields))).metrics
