"""Correcting a capture by what its people show. Each step changes nothing unless the evidence is strong."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, norm
from ..capture import Camera, Capture, View
from ..geometry.rotations import invert
from ..geometry.trajectory import Trajectory
from .glimpses import USUAL_HEIGHT_M, Glimpses, glimpse, instants_of, statures
from .stereo import Meetings, meet_all, miss_of
from .strides import SCALES, Strides, sample_strides, strides_of
from .sync import offsets_from_keypoints, shifted
from .vertical import Vertical, find_vertical
from .worlds import UP, moved

INSTANTS = 40
MIN_MEETINGS = 10
# Of a camera that is far off: its miss, as a share of a person's height and as a multiple of the others'.
BAD_MISS, BAD_RATIO = 0.06, 3.0
# A world in which the usual person is this tall is taken to be in metres.
PLAUSIBLE_HEIGHTS_M = (0.95, 2.1)
UNITS = {"millimetres": 1e-3, "centimetres": 1e-2}
# No cameras are this far apart, and none that follows a person is this fast.
MAX_BASELINE_M, MAX_SPEED_M_S = 150.0, 40.0
# How many standard deviations from the people's vertical an axis may be, and still be taken for it.
MAX_SURPRISE, MAX_STATED_SURPRISE = 2.5, 3.5
AXES = {f"{sign}{name}": float(f"{sign}1") * np.eye(3)["XYZ".index(name)] for name in "ZYX" for sign in "+-"}

_FROM_OPENGL = np.diag([1.0, -1, -1, 1])
# Ways to get a camera's pose wrong, and how to undo each.
MISTAKES: dict[str, Callable[[Floats], Floats]] = {
    "inverted (world to camera in place of camera to world, or the reverse)": invert,
    "in OpenGL's or Blender's camera axes, not OpenCV's": lambda T: T @ _FROM_OPENGL,
    "inverted, and in OpenGL's or Blender's camera axes": lambda T: invert(T) @ _FROM_OPENGL,
}


class Evidence:
    """A capture, and samples of it that are drawn once."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.cameras = capture, [view.camera for view in capture.views]

    @cached_property
    def glimpses(self) -> list[Glimpses]:
        times = np.sort(
            np.concatenate([instants_of(view.detections.time, 400) for view in self.capture.views])
        )
        instants = instants_of(times, INSTANTS)
        return [glimpse(view, instants) for view in self.capture.views]

    @cached_property
    def meetings(self) -> list[Meetings]:
        return meet_all(self.glimpses)

    @cached_property
    def strides(self) -> Strides | None:
        return strides_of(sample_strides(self.capture.views), self.cameras)

    @property
    def agreement(self) -> float:
        """The share of instants at which the best pair of cameras saw the same person in one place."""
        return max((meeting.share for meeting in self.meetings if meeting.chances >= MIN_MEETINGS), default=0)

    @property
    def met(self) -> int:
        return sum(len(meeting.instant) for meeting in self.meetings)

    @property
    def stillness(self) -> float:
        return float(self.strides.stillness(SCALES).max()) if self.strides else 0.0

    def changed(
        self, note: str, views: Sequence[View] = (), up: Floats = UP, scale: float = 1.0
    ) -> "Evidence":
        capture = replace(
            self.capture, views=tuple(views or self.capture.views), notes=(*self.capture.notes, note)
        )
        return Evidence(moved(capture, up, scale))

    def reposed(self, note: str, cameras: Sequence[Camera]) -> "Evidence":
        return self.changed(
            note, [replace(v, camera=c) for v, c in zip(self.capture.views, cameras, strict=True)]
        )


def undo_common_mistake(evidence: Evidence) -> Evidence:
    """A mistake in every camera's pose: only without it do their rays meet, or feet stay planted."""
    cameras = evidence.cameras
    if evidence.strides and evidence.stillness < 0.4:
        paths = {id(c.trajectory): c.trajectory for c in cameras if c.trajectory}
        paths = {
            key: Trajectory.from_poses(path.time, invert(path.at(path.time))) for key, path in paths.items()
        }
        note = "The trajectory was inverted (world to rig in place of rig to world), and has been corrected."
        other = evidence.reposed(note, [replace(c, trajectory=paths.get(id(c.trajectory))) for c in cameras])
        evidence = other if other.stillness > max(0.45, 1.8 * evidence.stillness) else evidence
    if len(cameras) == 1 or evidence.agreement > 0.5:
        return evidence
    others = [
        evidence.reposed(
            f"Every camera's pose was {mistake}, and has been corrected.",
            [replace(camera, T_rig_cam=undo(camera.T_rig_cam)) for camera in evidence.cameras],
        )
        for mistake, undo in MISTAKES.items()
    ]
    best = max(others, key=lambda other: other.met)
    is_clear = best.agreement > 0.6 and best.met > 3 * evidence.met and best.stillness >= evidence.stillness
    return best if is_clear else evidence


def synchronise(evidence: Evidence, always: bool) -> Evidence:
    views = evidence.capture.views
    if not (offsets := offsets_from_keypoints(views, always).tolist()) or not any(offsets):
        return evidence
    note = f"Clocks were shifted to match the keypoints: {describe_offsets(evidence.cameras, offsets)}."
    return evidence.changed(note, list(map(shifted, views, offsets)))


def describe_offsets(cameras: Sequence[Camera], offsets: Sequence[float]) -> str:
    pairs = zip(cameras, offsets, strict=True)
    return ", ".join(f"{camera.name} by {offset:+.3f} s" for camera, offset in pairs if offset) or "none"


def check_each_camera(evidence: Evidence) -> Evidence:
    """Correct a camera that disagrees with the others, or else leave its detections out."""
    for _ in evidence.cameras:
        misses = {k: miss_of(k, own, evidence.meetings) for k, own in enumerate(evidence.glimpses)}
        judged = {k: miss for k, miss in misses.items() if miss is not None}
        off = sorted((k for k in judged if judged[k] > BAD_MISS), key=lambda k: -judged[k])
        if mended := next(filter(None, (_mend(evidence, k) for k in off)), None):
            evidence = mended
            continue
        usual = min(
            (miss for miss in judged.values() if miss <= BAD_MISS),
            default=0.0 if len(judged) == 1 else np.inf,
        )
        if not (bad := [k for k in off if BAD_RATIO * usual < judged[k] < np.inf]):
            break
        views = list(evidence.capture.views)
        views[bad[0]] = View(camera := evidence.cameras[bad[0]])
        note = (
            f"Camera {camera.name!r} is left out: it sees people {judged[bad[0]] * USUAL_HEIGHT_M:.2f} m "
            "from where the others place them. Was it moved after calibration, or is its video another's?"
        )
        evidence = evidence.changed(note, views)
    return _doubt(evidence, [evidence.cameras[k] for k in off if judged[k] > BAD_MISS])


def _mend(evidence: Evidence, index: int) -> Evidence | None:
    camera, cameras = evidence.cameras[index], list(evidence.cameras)
    for mistake, undo in MISTAKES.items():
        cameras[index] = replace(camera, T_rig_cam=undo(camera.T_rig_cam))
        miss = miss_of(index, evidence.glimpses[index].seen_by(cameras[index]), evidence.meetings)
        if miss is not None and miss < BAD_MISS * 0.75:
            return evidence.reposed(
                f"The pose of camera {camera.name!r} was {mistake}, and has been corrected.", cameras
            )
    return None


def _doubt(evidence: Evidence, cameras: Sequence[Camera]) -> Evidence:
    """Name fixed cameras that disagree when none can be singled out. They may film other rooms."""
    if not cameras and evidence.agreement < 0.2 and any(m.chances >= MIN_MEETINGS for m in evidence.meetings):
        cameras = evidence.cameras
    if not (names := [repr(camera.name) for camera in cameras if camera.trajectory is None]):
        return evidence
    return evidence.changed(
        f"The people seen by {', '.join(names)} are not where other cameras see anyone. Unless they film "
        "different places, check the calibration, the sync, and which file belongs to which camera."
    )


def settle_scale(evidence: Evidence, has_scale: bool, height_m: float | None) -> Evidence:
    """`has_scale` is whether the files claim any unit."""
    height, (low, high) = _usual_height(evidence), PLAUSIBLE_HEIGHTS_M
    if height is None:
        if has_scale and _is_vast(evidence.cameras):
            return evidence.changed(
                "The world is too large to be in metres, so it is taken as millimetres.", scale=1e-3
            )
        if (has_scale and height_m is None) or not any(
            map(len, (v.detections for v in evidence.capture.views))
        ):
            return evidence
        return evidence.changed(
            "The world's scale could not be measured from the people, so it is kept as it is."
        )
    if has_scale and height_m is None:
        if low < height < high:
            return evidence
        for name, scale in UNITS.items():
            if low * 1.3 < height * scale < high:
                return evidence.changed(
                    f"The world was in {name}, and has been converted to metres.", scale=scale
                )
    scale = (height_m or USUAL_HEIGHT_M) / height
    note = f"The world was scaled by {scale:.4g}, for people {height_m or USUAL_HEIGHT_M:g} m tall"
    return evidence.changed(
        note + ("." if height_m else ": set their true height with --height."), scale=scale
    )


def _usual_height(evidence: Evidence) -> float | None:
    """In the world's unit: from cameras far apart, else from planted feet, else from cameras close together."""

    def median(parts: list[Floats]) -> float | None:
        heights = statures(np.concatenate([np.zeros((0, 12, 3)), *parts]))
        return float(np.nanmedian(heights)) if np.isfinite(heights).sum() >= MIN_MEETINGS else None

    steady = [meeting for meeting in evidence.meetings if meeting.share > 0.4]
    if height := median([meeting.points[meeting.is_wide] for meeting in steady]):
        return height
    if evidence.strides:
        still = evidence.strides.stillness(SCALES)
        if still.max() > max(0.45, still[0] + 0.12):  # a camera that barely moves fits any small scale
            return USUAL_HEIGHT_M / float(SCALES[still.argmax()])
    flat = median([meeting.points for meeting in steady])
    return flat and 1.15 * flat  # bodies seen flat, and picked for being near, measure short


def _is_vast(cameras: Sequence[Camera]) -> bool:
    places = np.array([camera.T_rig_cam[:3, 3] for camera in cameras])
    paths = [camera.trajectory for camera in cameras if camera.trajectory and len(camera.trajectory.time) > 1]
    speeds = [np.median(norm(np.diff(path.position, axis=0)) / np.diff(path.time)) for path in paths[:1]]
    spread = np.median(norm(places - places.mean(0)))
    return bool(spread > MAX_BASELINE_M or max(speeds, default=0) > MAX_SPEED_M_S)


def settle_vertical(evidence: Evidence, is_stated: bool) -> Evidence:
    found = find_vertical(evidence.glimpses, evidence.meetings)
    if found is None or found.surprise(UP) < (MAX_STATED_SURPRISE if is_stated else MAX_SURPRISE):
        return evidence
    if _may_be_lying(evidence, found, is_stated):
        return evidence
    name = min(AXES, key=lambda name: found.surprise(AXES[name]))
    if found.surprise(AXES[name]) < MAX_SURPRISE:
        return evidence.changed(
            f"People stand along {name}, so the world was turned to make that +Z.", up=AXES[name]
        )
    note = (
        f"The world was levelled by {np.degrees(np.arccos(found.up[2])):.0f} degrees, from how people stand."
    )
    if evidence.capture.floor_height is not None:
        evidence = Evidence(replace(evidence.capture, floor_height=None))
        note += " The stated floor height no longer applies."
    return evidence.changed(note, up=found.up)


def _may_be_lying(evidence: Evidence, found: Vertical, is_stated: bool) -> bool:
    """Whether the world may be right and the people lying: level cameras look down at them."""
    poses = np.concatenate([own.T_world_cam for own in evidence.glimpses])
    heights = np.concatenate([np.nanmax(own.rays[..., 2], 1) for own in evidence.glimpses])
    is_level = abs(poses[:, 2, : 1 + is_stated]).min(1) < np.sin(np.radians(15))
    is_upright = is_stated | (poses[:, 2, 1] < -0.1)
    return abs(found.up[2]) < 0.65 and float(np.mean(is_level & is_upright & (heights < 0))) > 0.8
