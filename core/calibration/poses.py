"""Finding cameras whose poses are inverted, or at odds with the others'."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Camera, View
from ..geometry.rotations import invert
from ..geometry.trajectory import Trajectory
from .evidence import MIN_TRIANGULATIONS, Evidence
from .stereo import miss_of
from .strides import MIN_STILLNESS

# Of a camera that is far off: its miss, as a share of a person's height and as a multiple of the others'.
BAD_MISS, BAD_RATIO = 0.06, 3.0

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
    rays_miss = evidence.agreement < 0.5 and any(
        m.chances >= MIN_TRIANGULATIONS for m in evidence.triangulations
    )
    if not feet_slide and not rays_miss:
        return evidence
    others = [evidence.reposed(*option) for option in _corrections(evidence.cameras)]
    if feet_slide:
        best = max(others, key=lambda other: other.stillness)
        if best.stillness > max(MIN_STILLNESS, evidence.stillness + 0.15):
            return best
    best = max(others, key=lambda other: other.met)
    is_clear = best.agreement > 0.6 and best.met > max(3 * evidence.met, MIN_TRIANGULATIONS)
    return best if is_clear and best.stillness > 0.9 * evidence.stillness - 0.01 else evidence


def _corrections(cameras: Sequence[Camera]) -> Iterator[tuple[str, list[Camera]]]:
    """Notes, and the cameras that they describe. In a large rig, `undo_single_mistakes` finds one."""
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


def undo_single_mistakes(evidence: Evidence) -> Evidence:
    """Find a mistake in one camera's pose without which it agrees with the others."""
    for _ in evidence.cameras:
        if not (mended := next(filter(None, (_mend(evidence, k) for k in _off(evidence.misses))), None)):
            break
        evidence = mended
    return evidence


def leave_out_misfits(evidence: Evidence) -> Evidence:
    """Without the detections of cameras that still disagree with the others."""
    for _ in evidence.cameras:
        misses = evidence.misses
        usual = min(
            (miss for miss in misses.values() if miss <= BAD_MISS),
            default=0.0 if len(misses) == 1 else np.inf,
        )
        if not (bad := [k for k in _off(misses) if BAD_RATIO * usual < misses[k] < np.inf]):
            break
        views = list(evidence.capture.views)
        views[bad[0]] = View(camera := evidence.cameras[bad[0]])
        note = (
            f"Camera {camera.name!r} is left out: it sees people {misses[bad[0]] * USUAL_HEIGHT_M:.2f} m "
            "from where the others place them. Was it moved after calibration, or is its video another's?"
        )
        evidence = evidence.changed(note, views)
    return _doubt(evidence, [evidence.cameras[k] for k in _off(evidence.misses)])


def misplaced(evidence: Evidence) -> list[str]:
    """The names of the cameras that are far off. If no two agree, that is all but the first."""
    indices = range(1, len(evidence.cameras)) if _none_agree(evidence) else sorted(_off(evidence.misses))
    return [evidence.cameras[k].name for k in indices][: len(evidence.cameras) - 1]


def _none_agree(evidence: Evidence) -> bool:
    return evidence.agreement < 0.2 and any(m.chances >= MIN_TRIANGULATIONS for m in evidence.triangulations)


def _off(misses: dict[int, float]) -> list[int]:
    """The cameras that are far off, worst first."""
    return sorted((k for k in misses if misses[k] > BAD_MISS), key=lambda k: -misses[k])


def _mend(evidence: Evidence, index: int) -> Evidence | None:
    for note, cameras in _undone(evidence.cameras, index):
        miss = miss_of(index, evidence.ray_samples[index].seen_by(cameras[index]), evidence.triangulations)
        if miss is not None and miss < BAD_MISS * 0.75:
            return evidence.reposed(note, cameras)
    return None


def _doubt(evidence: Evidence, cameras: Sequence[Camera]) -> Evidence:
    """Name fixed cameras that disagree when none can be singled out. They may film other rooms."""
    if not cameras and _none_agree(evidence):
        cameras = evidence.cameras
    if not (names := [repr(camera.name) for camera in cameras if camera.trajectory is None]):
        return evidence
    return evidence.changed(
        f"The people seen by {', '.join(names)} are not where other cameras see anyone. Unless they film "
        "different places, check the calibration, the sync, and which file belongs to which camera."
    )
