"""What a capture's files say before its keypoints are read and its cameras are calibrated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..arrays import Floats, norm
from ..capture import Camera
from ..geometry.lens import MODELS, Lens
from ..geometry.rotations import matrix_from_quat_xyzw, rigid
from .limits import MAX_IMAGE_SIDE_PX
from .text import Entry

Z_UP = (0.0, 0.0, 1.0)
# Of a camera until its footage is opened.
UNKNOWN_SIZE = (1, 1)
# Matrices typed with three decimals are this far from orthonormal.
MAX_ROTATION_ERROR = 0.02


@dataclass(frozen=True)
class Rig:
    source: Path  # the calibration file
    format: str  # as users know it: "Pose2Sim"
    cameras: tuple[Camera, ...]  # in the file's own world
    keypoints: Mapping[str, Path] = field(default_factory=dict)  # by camera name
    name: str = "capture"
    up: tuple[float, ...] | None = None  # if the files state it
    has_scale: bool = True  # false for structure from motion
    is_inertial: bool = False  # an IMU measured the scale and `up`, so they are beyond doubt
    has_frame_rate: bool = False  # whether the cameras' `frame_rate` is stated, not assumed
    counts_frames: bool = False  # whether trajectories are timed by the numbers in images' names
    floor_height: float | None = None  # along `up`
    point_cloud: Floats | None = None
    guessed_sizes: frozenset[str] = frozenset()  # cameras whose image size the file lacks
    unknown_lenses: frozenset[str] = frozenset()  # cameras whose lens is a guess, for calibration to find
    unknown_poses: frozenset[str] = frozenset()
    lacks: str = ""  # a file without which the cameras cannot be placed
    notes: tuple[str, ...] = ()


def checked_lens(
    entry: Entry,
    model: str,
    size: Sequence[float] | Floats | None,
    focal: Sequence[float] | Floats,
    center: Sequence[float] | Floats,
    distortion: Sequence[float] | Floats = (),
) -> Lens:
    """With no `size`, the principal point is taken to be in the middle."""
    if model not in MODELS:
        raise entry.error(f"the lens model {model!r} is unknown", f"Use one of {', '.join(MODELS)}")
    (fx, fy), (cx, cy), terms = map(float, focal), map(float, center), tuple(map(float, distortion))
    width, height = map(float, (2 * cx + 1, 2 * cy + 1) if size is None else size)
    if not np.isfinite([fx, fy, cx, cy, width, height, *terms]).all():
        raise entry.error("the lens holds NaN or infinity")
    if not 1 <= min(width, height) <= max(width, height) <= MAX_IMAGE_SIDE_PX:
        raise entry.error(f"the image size {width:g} by {height:g} is not within 1 to {MAX_IMAGE_SIDE_PX}")
    if not 0.02 * min(width, height) < min(fx, fy) <= max(fx, fy) < 1e7:
        raise entry.error(f"the focal length ({fx:g}, {fy:g}) is impossible", "Give it in pixels")
    names = MODELS[model]
    if any(terms[len(names) :]):
        cause = f"has {len(terms)} distortion terms, and {model} takes {len(names)}"
        raise entry.error(cause, f"Give them as {' '.join(names)}")
    return Lens(model, (round(width), round(height)), (fx, fy), (cx, cy), terms[: len(names)])


def lens_from_matrix(entry: Entry, model: str, size: Floats | None, K: Floats, distortion: Floats) -> Lens:
    if abs(K[2] - (0, 0, 1)).max() > 1e-6:
        raise entry.error("the camera matrix does not end in the row 0, 0, 1", "Write it row by row")
    return checked_lens(entry, model, size, K.diagonal()[:2], K[:2, 2], distortion)


def fisheye624_lens(entry: Entry, size: Sequence[float] | None, parameters: Floats) -> Lens:
    """From Meta's list: one focal length or two, the centre, and twelve terms."""
    if len(parameters) not in (15, 16):
        raise entry.error(f"has {len(parameters)} lens parameters, not 15 or 16")
    return checked_lens(
        entry, "fisheye624", size, parameters[[0, -15]], parameters[-14:-12], parameters[-12:]
    )


def checked_pose(entry: Entry, rotation: Floats, translation: Floats) -> Floats:
    """The rigid transform, with what rounding did to the rotation undone."""
    left, scales, right = np.linalg.svd(rotation)
    if abs(scales - 1).max() > MAX_ROTATION_ERROR or np.linalg.det(rotation) < 0:
        raise entry.error("the pose is scaled, sheared or mirrored", "Give a rotation and a translation")
    return rigid(left @ right, translation)


def pose_from_quaternion(entry: Entry, quat_xyzw: Floats, translation: Floats) -> Floats:
    if not abs(norm(quat_xyzw) - 1) < MAX_ROTATION_ERROR or not np.isfinite(translation).all():
        raise entry.error("the pose is not a position and a quaternion of length 1")
    return rigid(matrix_from_quat_xyzw(quat_xyzw), translation)


def pose_from_matrix(entry: Entry, key: str) -> Floats:
    """A 4x4 or 3x4 matrix, row by row."""
    T = entry.numbers(key, -1, 4)
    if len(T) not in (3, 4) or abs(T[3:] - (0, 0, 0, 1)).max(initial=0) > 1e-6:
        raise entry.error(f"`{key}` is not 4 by 4 with the last row 0, 0, 0, 1", "Write it row by row")
    return checked_pose(entry, T[:3, :3], T[:3, 3])
