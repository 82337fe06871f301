"""What the viewport draws at one time, as coloured line segments in the capture's world."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, dot, norm
from ..body.skeleton import ANKLES, COCO, DEFAULT_REST, JOINTS, KEYPOINT_POINTS, PELVIS
from ..colors import GHOST, HEAT_M, REJECTED, display_color, heat
from ..take import GAP_STEPS
from .inspection import Inspection
from .ownership import LIMB_POINTS, REACH_STEPS
from .positions import BONES
from .residuals import REJECT_M, nearest_rows

# A ray is faint on its way, and strong from this far before its keypoint to this far behind it.
NEAR_M, PAST_M, FAINT = 0.35, 0.12, 0.1
NOBODYS_DEPTH_M = 3.0  # how far rays are drawn in a frame that has no body
CROSS_M = 0.025
TRAIL_JOINTS = [PELVIS, *ANKLES]
TRUTH_REACH_S = 0.06  # a body is coloured by truth that is this near in time
_CAMERA_COLORS = np.array([display_color(view) for view in range(8)])


class Lines(NamedTuple):
    ends: Floats  # [N, 2, 3]
    colors: Floats  # [N, 2, 4] sRGB and opacity

    @classmethod
    def of(cls, starts: Floats, stops: Floats, color: Floats, opacity: Floats | float = 1.0) -> "Lines":
        """From points [N, 3]. `color` is [3] or [N, 3], and `opacity` a number, [2] or [N, 2]."""
        colors = np.empty((len(starts), 2, 4), np.float32)
        colors[..., :3], colors[..., 3] = np.asarray(color)[..., None, :], opacity
        return cls(np.stack([starts, stops], 1), colors)

    @classmethod
    def joined(cls, parts: list["Lines"]) -> "Lines":
        empty = cls(np.zeros((0, 2, 3)), np.zeros((0, 2, 4), np.float32))
        return cls(*(np.concatenate(columns) for columns in zip(empty, *parts, strict=True)))


def rays(inspection: Inspection, time: float, color_by: str, people: Collection[int] | None = None) -> Lines:
    """Each camera's rays in its frame nearest to `time`, coloured by "camera", "confidence" or "residual".

    Rejected rays are red and carry a cross.
    """
    frame = inspection.residuals[_rows_at(inspection, time)]
    shown = frame.score > 0
    if people is not None:
        shown &= np.isin(frame.person, list(people))[:, None]
    rows, rejected = shown.nonzero()[0], frame.rejected[shown]
    origin, direction = frame.origin[rows], frame.direction[shown]
    depth = dot(direction, frame.towards[shown])
    known = ~np.isnan(depth)
    depth = np.where(known, depth.clip(0), np.median(depth[known]) if known.any() else NOBODYS_DEPTH_M)[
        :, None
    ]
    if color_by == "camera":
        colors = _CAMERA_COLORS[frame.view[rows] % len(_CAMERA_COLORS)]
    else:
        colors = heat(1 - frame.score[shown] if color_by == "confidence" else frame.miss_m[shown] / REJECT_M)
    colors[rejected] = REJECTED
    near, at, past = (origin + direction * (depth + m).clip(0) for m in (-NEAR_M, 0, PAST_M))
    arms = (CROSS_M * np.eye(3))[:, None]
    crosses = ((at[rejected] + side * arms).reshape(-1, 3) for side in (-1, 1))
    return Lines.joined(
        [
            Lines.of(origin, near, colors, FAINT),
            Lines.of(near, past, colors, np.array([0.3, 1])),
            Lines.of(next(crosses), next(crosses), np.array(REJECTED)),
        ]
    )


def _rows_at(inspection: Inspection, time: float) -> Ints:
    residuals, reach = inspection.residuals, REACH_STEPS * inspection.frame_steps_s
    rows = np.arange(*np.searchsorted(residuals.time, time + reach.max(initial=0) * np.array([-1, 1])))
    view, late = residuals.view[rows], residuals.time[rows] - time
    apart = abs(late) + 1e-6 * (late > 0)  # of two frames that are equally near, the earlier
    np.minimum.at(reach, view, apart)
    return rows[apart <= reach[view]]


def trails(
    inspection: Inspection, time: float, reach_s: float, people: Collection[int] | None = None
) -> Lines:
    """The paths of each pelvis and ankle, fading out `reach_s` before and after `time`."""
    parts = []
    for track in inspection.take.tracks:
        if people is None or track.person in people:
            rows = slice(*np.searchsorted(track.time, [time - reach_s, time + reach_s]))
            when, path = track.time[rows], track.points[rows, TRAIL_JOINTS]
            joined = np.diff(when) <= GAP_STEPS * track.step_s
            opacity = np.repeat(1 - abs(when[1:][joined] - time) / reach_s, len(TRAIL_JOINTS))[:, None]
            starts, stops = path[:-1][joined].reshape(-1, 3), path[1:][joined].reshape(-1, 3)
            parts.append(Lines.of(starts, stops, np.array(display_color(track.person)), opacity))
    return Lines.joined(parts)


def ghost(inspection: Inspection, time: float) -> Lines:
    """The truth as stick figures."""
    poses = {} if inspection.comparison is None else inspection.comparison.truth.poses_at(time)
    bones = np.concatenate([np.zeros((0, 2, 3)), *(points[BONES[len(points)]] for points in poses.values())])
    bones = bones[~np.isnan(bones).any((1, 2))]
    return Lines.of(bones[:, 0], bones[:, 1], np.array(GHOST))


def error_colors(inspection: Inspection, time: float) -> dict[int, Floats]:
    """[24, 3] for each person who has truth at `time`. A joint shows the nearest compared point's error."""
    colors = {}
    for who, (rows, times) in inspection.compared.items():
        assert inspection.comparison
        if (row := nearest_rows(times, np.array([time]), TRUTH_REACH_S)[0]) >= 0:
            errors = inspection.comparison.errors_m[rows[row]]
            apart = np.where(np.isnan(errors), np.inf, _APART[len(errors)])
            colors[who] = heat(errors[apart.argmin(1)] / HEAT_M)
    return colors


# At rest, the distances from the joints to each set of compared points, by its size.
_APART = {
    len(points): norm(DEFAULT_REST[:JOINTS, None] - DEFAULT_REST[points])
    for points in (list(range(JOINTS)), KEYPOINT_POINTS[:COCO], LIMB_POINTS)
}
