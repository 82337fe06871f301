"""Correcting a capture by what its people show. Each step changes nothing unless the evidence is strong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, norm
from ..capture import Camera, View
from ..geometry.rotations import invert
from ..geometry.trajectory import Trajectory
from .evidence import MIN_MEETINGS, Evidence
from .glimpses import USUAL_HEIGHT_M, statures
from .stereo import miss_of
from .strides import SCALES
from .sync import offsets_from_keypoints, shifted
from .vertical import Vertical, find_vertical
from .worlds import UP

# Walking people have a foot planted in more of the samples than this.
MIN_STILLNESS = 0.45
# Of a camera that is far off: its miss, as a share of a person's height and as a multiple of the others'.
BAD_MISS, BAD_RATIO = 0.06, 3.0
# A world in which the usual person is this tall is taken to be in metres.
PLAUSIBLE_HEIGHTS_M = (0.95, 2.1)
UNITS = {"millimetres": 1e-3, "centimetres": 1e-2}
# No cameras are this far apart, and none that follows a person is this fast.
MAX_BASELINE_M, MAX_SPEED_M_S = 150.0, 40.0
# How many standard deviations from the people's vertical an axis may be, and still be taken for it.
MAX_ARBITRARY_SURPRISE, MAX_SURPRISE, MAX_STATED_SURPRISE = 0.5, 2.5, 3.0
AXES = {f"{sign}{name}": float(f"{sign}1") * np.eye(3)["XYZ".index(name)] for name in "ZYX" for sign in "+-"}

_FROM_OPENGL = np.diag([1.0, -1, -1, 1])
# Ways to get a camera's pose wrong, and how to undo each.
MISTAKES: dict[str, Callable[[Floats], Floats]] = {
    "inverted (world to camera in place of camera to world, or the reverse)": invert,
    "in OpenGL's or Blender's camera axes, not OpenCV's": lambda T: T @ _FROM_OPENGL,
    "inverted, and in OpenGL's or Blender's camera axes": lambda T: invert(T) @ _FROM_OPENGL,
}


def undo_mistakes(evidence: Evidence) -> Evidence:
    """Find a mistake in the poses without which the cameras' rays meet, or feet stay planted."""
    feet_slide = evidence.strides is not None and evidence.stillness < MIN_STILLNESS
    rays_miss = evidence.agreement < 0.5 and any(m.chances >= MIN_MEETINGS for m in evidence.meetings)
    if not feet_slide and not rays_miss:
        return evidence
    others = [evidence.reposed(*option) for option in _corrections(evidence.cameras)]
    if feet_slide:
        best = max(others, key=lambda other: other.stillness)
        if best.stillness > max(MIN_STILLNESS, 1.8 * evidence.stillness):
            return best
    best = max(others, key=lambda other: other.met)
    is_clear = best.agreement > 0.6 and best.met > max(3 * evidence.met, MIN_MEETINGS)
    return best if is_clear and best.stillness > 0.9 * evidence.stillness - 0.01 else evidence


def _corrections(cameras: Sequence[Camera]) -> Iterator[tuple[str, list[Camera]]]:
    """Notes, and the cameras that they describe. In a large rig, `check_each_camera` finds a single one."""
    if paths := {id(camera.trajectory): camera.trajectory for camera in cameras if camera.trajectory}:
        paths = {key: Trajectory.from_poses(p.time, invert(p.at(p.time))) for key, p in paths.items()}
        note = "The trajectory was inverted (world to rig, not rig to world), and has been corrected."
        yield note, [replace(camera, trajectory=paths.get(id(camera.trajectory))) for camera in cameras]
    for index in (None, *range(len(cameras) if 1 < len(cameras) <= 5 else 0)):
        yield from _undone(cameras, index)


def _undone(cameras: Sequence[Camera], index: int | None) -> Iterator[tuple[str, list[Camera]]]:
    """Each mistake undone in one camera, or in all."""
    whose = "every camera" if index is None else f"camera {cameras[index].name!r}"
    for mistake, undo in MISTAKES.items():
        yield (
            f"The pose of {whose} was {mistake}, and has been corrected.",
            [
                replace(c, T_rig_cam=undo(c.T_rig_cam)) if index in (None, k) else c
                for k, c in enumerate(cameras)
            ],
        )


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
    for note, cameras in _undone(evidence.cameras, index):
        miss = miss_of(index, evidence.glimpses[index].seen_by(cameras[index]), evidence.meetings)
        if miss is not None and miss < BAD_MISS * 0.75:
            return evidence.reposed(note, cameras)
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
    height, (low, high) = _usual_height(evidence, has_scale), PLAUSIBLE_HEIGHTS_M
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


def _usual_height(evidence: Evidence, has_scale: bool) -> float | None:
    """In the world's unit: from cameras far apart, else from planted feet, else from a headset."""

    def median(parts: list[Floats]) -> float | None:
        heights = statures(np.concatenate([np.zeros((0, 12, 3)), *parts]))
        return float(np.nanmedian(heights)) if np.isfinite(heights).sum() >= MIN_MEETINGS else None

    steady = [meeting for meeting in evidence.meetings if meeting.share > 0.4]
    if height := median([meeting.points[meeting.is_wide] for meeting in steady]):
        return height
    if evidence.strides:
        still = evidence.strides.stillness(SCALES)
        if still.max() > max(
            MIN_STILLNESS, still[0] + 0.07
        ):  # a camera that barely moves fits any small scale
            return USUAL_HEIGHT_M / float(SCALES[still.argmax()])
    flat = median([meeting.points for meeting in steady])
    if flat is None or (has_scale and flat < 100):  # a degree of error in a headset's lens moves it tenfold
        return None
    return 1.15 * flat  # bodies seen flat, and picked for being near, measure short


def _is_vast(cameras: Sequence[Camera]) -> bool:
    places = np.array([camera.T_rig_cam[:3, 3] for camera in cameras])
    paths = [camera.trajectory for camera in cameras if camera.trajectory and len(camera.trajectory.time) > 1]
    speeds = [np.median(norm(np.diff(path.position, axis=0)) / np.diff(path.time)) for path in paths[:1]]
    spread = np.median(norm(places - places.mean(0)))
    return bool(spread > MAX_BASELINE_M or max(speeds, default=0) > MAX_SPEED_M_S)


def settle_vertical(evidence: Evidence, is_stated: bool, is_arbitrary: bool) -> Evidence:
    """`is_arbitrary` is whether the world's axes are known to mean nothing, as a reconstruction's do."""
    # Calibrations made with a hand-held board take one camera for the world.
    fixed = [camera.T_rig_cam for camera in evidence.cameras if camera.trajectory is None]
    is_arbitrary |= not is_stated and any(abs(T[:3, :3] - np.eye(3)).max() < 0.1 for T in fixed)
    limit = MAX_STATED_SURPRISE if is_stated else MAX_ARBITRARY_SURPRISE if is_arbitrary else MAX_SURPRISE
    found = find_vertical(evidence.glimpses, evidence.meetings)
    if found is None or found.surprise(UP) < limit:
        return evidence
    if not is_arbitrary and _may_be_lying(evidence, found, is_stated):
        return evidence
    name = min(AXES, key=lambda name: found.surprise(AXES[name]))
    if found.surprise(AXES[name]) < min(limit, MAX_SURPRISE):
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
    stay_low = not len(found.feet) or np.ptp(np.percentile(found.feet[:, 2], [10, 90])) < 1.0
    return bool(abs(found.up[2]) < 0.65 and stay_low and np.mean(is_level & is_upright & (heights < 0)) > 0.8)
