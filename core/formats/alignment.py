"""Lining footage up with keypoints and calibrations that another tool made from it in its own way."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Floats, unit
from ..capture import Camera, Detections, View
from ..errors import InputError
from ..geometry.lens import MODELS
from .clocks import numbers_in_names
from .footage import VIDEO_SUFFIXES, frame_log, open_footage
from .keypoints.sources import SYNCED_FOLDER, json_files_in
from .rig import Rig

# The top of an image that points further down than 30 degrees is not how any player shows a phone's video.
UPSIDE_DOWN = -0.5


def aligned_with_footage(views: list[View], rig: Rig) -> tuple[list[View], list[str]]:
    """The views, with cameras that show their footage at the right time and the right way up; and notes."""
    notes: list[str] = []
    views = [_in_step(view, rig, notes) for view in views]
    posed = {k: view.camera for k, view in enumerate(views) if view.camera.name not in rig.unknown_poses}
    tagged = [index for index, camera in posed.items() if _has_half_turn(camera)]
    tops = [_top_of(camera) for index, camera in posed.items() if index not in tagged]
    up = unit(np.sum([np.zeros(3), *tops], 0)) if rig.up is None else np.array(rig.up)
    for index in tagged:
        # Caliscope never applies the tag. Other tools do or do not, by their version of OpenCV.
        if rig.format == "Caliscope" or _top_of(views[index].camera) @ up < UPSIDE_DOWN:
            views[index] = _half_turned(views[index])
            name = views[index].camera.name
            notes.append(
                f"Camera {name!r} was calibrated without its video's 180° tag, and is turned to match."
            )
    return views, notes


def _in_step(view: View, rig: Rig, notes: list[str]) -> View:
    """The detections keep their times. Only the footage moves."""
    camera, source = view.camera, rig.keypoints.get(view.camera.name)
    if camera.video is None or source is None or camera.time_offset_s:
        return view
    if source.name.startswith("xy_") and (log := frame_log(camera.video)):
        return replace(view, camera=replace(camera, time_offset_s=log.start_s))
    if source.parent.name != SYNCED_FOLDER:
        return view
    if (frames := _same_frame(source, source.parents[1] / "pose" / source.name)) is None:
        notes.append(f"The footage of {camera.name} is not used: without pose/, its offset is unknown.")
        return replace(view, camera=replace(camera, video=None))
    synced, original = open_footage(camera).times_of(frames)
    return replace(view, camera=replace(camera, time_offset_s=float(synced - original)))


def _same_frame(synced: Path, original: Path) -> Floats | None:
    """One frame's number in each folder. Pose2Sim syncs by copying the files under other numbers."""
    with suppress(OSError):
        probe = max(json_files_in(synced), key=lambda file: file.stat().st_size)
        content = probe.read_bytes()
        alike = [file for file in json_files_in(original) if file.stat().st_size == len(content)]
        if len(twins := [file for file in alike if file.read_bytes() == content]) == 1:
            numbers = [numbers_in_names([file]) for file in (probe, *twins)]
            return np.concatenate([np.zeros(1) if number is None else number for number in numbers])
    return None


def _has_half_turn(camera: Camera) -> bool:
    with suppress(InputError):  # whoever needs the footage says what is wrong with it
        if camera.video and camera.video.suffix.lower() in VIDEO_SUFFIXES:
            return open_footage(camera).rotation_deg == 180
    return False


def _top_of(camera: Camera) -> Floats:
    """Where the top of the image points in the world, on average."""
    time = np.zeros(1) if camera.trajectory is None else camera.trajectory.time
    return -camera.T_world_cam(time[:: len(time) // 20 + 1])[:, :3, 1].mean(0)


def _half_turned(view: View) -> View:
    """The same rays, in an image that is turned by 180 degrees."""
    camera, lens = view.camera, view.camera.lens
    corner = np.subtract(lens.size, 1.0)
    terms = zip(MODELS[lens.model], lens.distortion, strict=False)
    distortion = tuple(
        value if name[0] == "k" else -value for name, value in terms
    )  # only radial terms are odd
    lens = replace(lens, center=tuple((corner - lens.center).tolist()), distortion=distortion)
    keypoints = view.detections.keypoints.copy()
    keypoints[..., :2] = (corner - keypoints[..., :2]) * (keypoints[..., 2:] > 0)
    camera = replace(camera, lens=lens, T_rig_cam=camera.T_rig_cam * (-1, -1, 1, 1))
    return View(camera, Detections(view.detections.time, keypoints))
