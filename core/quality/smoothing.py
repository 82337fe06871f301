"""Taking pops and jitter out of a figure's joint rotations and path."""

import numpy as np
from scipy.ndimage import median_filter

from ..arrays import Bools, Floats, runs
from ..body.kinematics import poses_from_turns, turns_from_poses
from ..body.skeleton import ANCESTRY, JOINTS
from ..geometry.rotations import continuous, quat_xyzw_from_rotvec, rotvec_from_quat_xyzw
from .faults import FRAME_S, shaking
from .figure import Figure
from .signals import blurred, envelope, widened

# A pop that does not come back is spread over this long on each side.
SPREAD_S = 0.15
# The jitter filter's reach. It keeps 97% of a 2 Hz movement and under 6% of anything over 7 Hz.
FILTER_S = 0.1
# A path or a quaternion with less noise than this is not what shakes, and is left alone.
STEADY = 4e-4
# Within jitter that was flagged, a joint counts as shaking from this size on.
SHAKEN_M = 0.002


def smoothed(figure: Figure, pops: Bools, jitter: Bools) -> Figure:
    """The figure without the pops and the jitter in the frames [T] that are marked."""
    if not (pops | jitter).any():
        return figure
    spread, radius = figure.frames(SPREAD_S), figure.frames(FILTER_S)
    turns, pelvis = figure.turns.copy(), figure.joints[:, 0].copy()
    for start, stop in runs(widened(pops | jitter, spread + 2 * radius)):
        rows = slice(start, stop)
        quats = continuous(quat_xyzw_from_rotvec(poses_from_turns(turns[rows])))
        before = np.column_stack([pelvis[rows], quats.reshape(len(quats), -1)])
        curves = _without_pops(before, pops[rows], figure.frames(FRAME_S), spread)
        weight = envelope(widened(jitter[rows], radius).astype(float), max(1, radius // 2))
        if weight.any():
            curves += (_low_pass(curves, radius) - curves) * np.outer(weight, _shaky(figure[rows], quats))
        changed = np.flatnonzero(abs(curves - before).max(1) > 1e-9)
        if len(changed):
            poses = rotvec_from_quat_xyzw(curves[changed, 3:].reshape(len(changed), -1, 4))
            turns[start + changed], pelvis[start + changed] = turns_from_poses(poses), curves[changed, :3]
    return figure.reposed(turns, pelvis)


def _without_pops(curves: Floats, pops: Bools, stride: int, spread: int) -> Floats:
    """Replace each marked step with the median of those around it, and spread out whatever that leaves."""
    curves = curves.copy()
    for start, stop in runs(pops):
        first, last = max(start - spread, 0), min(stop + spread, len(curves))
        steps = np.diff(curves[first:last], axis=0)
        excess = steps - median_filter(steps, (4 * stride + 1, 1), mode="mirror")
        excess[: start - first] = excess[stop - first - 1 :] = 0
        removed = np.cumsum(np.pad(excess, ((1, 0), (0, 0))), axis=0)
        share = np.linspace(0, 1, last - first)[:, None]
        if start == 0 or stop == len(
            curves
        ):  # the end frames are the odd ones, as when a file opens on a T-pose
            share[:] = start == 0
        curves[first:last] += removed[-1] * share * share * (3 - 2 * share) - removed
    return curves


def _shaky(figure: Figure, quats: Floats) -> Bools:
    """Which curves are to blame for jitter: those that are noisy, and carry a joint that is."""
    path, turning, shaken = (
        shaking(figure, curves, least).any(0)
        for curves, least in ((figure.joints[:, :1], STEADY), (quats, STEADY), (figure.joints, SHAKEN_M))
    )
    return np.r_[path.repeat(3), (turning & (shaken @ ANCESTRY[:JOINTS, :JOINTS] > 0)).repeat(4)]


def _low_pass(curves: Floats, radius: int) -> Floats:
    """Blur, then put back the blur of what was lost, which keeps the size of real movements."""
    padded = np.pad(curves, ((2 * radius, 2 * radius), (0, 0)), "reflect", reflect_type="odd")
    smooth = blurred(padded, radius)
    return (smooth + blurred(padded - smooth, radius))[2 * radius : -2 * radius]
