"""Joining each camera with its footage and its keypoints, on one clock."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..calibration.lenses import usual_lens
from ..capture import Camera, Capture, Detections, View
from ..errors import InputError
from ..footage import Footage
from ..geometry.lens import Lens
from ..progress import Progress
from .clocks import DEFAULT_FRAME_RATE, evident_unit
from .footage import Video, open_footage
from .keypoints.sources import clean_detections, frame_times, read_keypoints, time_unit
from .limits import MAX_SPAN_S
from .rig import UNKNOWN_SIZE, Rig

# Codecs pad an image to whole blocks, so sizes this close are the same image.
SAME_SIZE_PX = 16


def read_views(rig: Rig, progress: Progress) -> tuple[list[View], list[str]]:
    sightings = read_keypoints(rig, progress)
    longest = max(
        (own.stamps for own in sightings.values() if not own.are_frames), key=len, default=np.zeros(0)
    )
    notes: list[str] = []
    views, unclocked = [], rig.counts_frames
    for camera in rig.cameras:
        found, footage = sightings.pop(camera.name, None), None
        if camera.lens.size == UNKNOWN_SIZE:
            usual = usual_lens(open_footage(camera).size, camera.lens.model)
            camera = replace(camera, lens=replace(usual, distortion=camera.lens.distortion))
        if camera.video and (found is None or found.are_frames):
            footage = open_footage(camera)
            camera = replace(camera, lens=_lens_for(footage, camera.name in rig.guessed_sizes, notes))
            if rig.counts_frames and isinstance(footage, Video):
                camera, unclocked = _retimed(camera, footage), False
        elif camera.name in rig.guessed_sizes:
            notes.append("The calibration has no image sizes: they are guessed from the principal points.")
        detections = Detections()
        if found is not None:
            source = rig.keypoints[camera.name]
            if found.are_frames:
                time = frame_times(found, camera, footage)
                unclocked |= not isinstance(footage, Video)
            else:
                time = found.stamps * time_unit(found, source, lambda: evident_unit(longest) or 1.0)
            detections = clean_detections(time, found.keypoints, camera, source)
        views.append(View(camera, detections))
    idle = [c.name for c in rig.cameras if not c.video and c.name not in rig.keypoints]
    if 0 < len(idle) < len(views):
        notes.append(f"There is no footage and there are no keypoints for {', '.join(idle)}.")
    if unclocked and not rig.has_frame_rate:
        notes.append(
            f"No file gives the frame rate, so {DEFAULT_FRAME_RATE:g} is assumed: set it with --fps."
        )
    return views, list(dict.fromkeys(notes))


def _lens_for(footage: Footage, is_guess: bool, notes: list[str]) -> Lens:
    """The camera's lens at the size of its footage."""
    name, lens = footage.camera.name, footage.camera.lens
    if is_guess:
        return replace(lens, size=footage.size)
    calibrated, actual = np.array(lens.size), np.array(footage.size)
    if abs(actual - calibrated).max() <= SAME_SIZE_PX:
        return lens
    scale = actual / calibrated
    sizes = "is {} by {}, but camera {!r} was calibrated at {} by {}".format(*actual, name, *calibrated)
    if abs(scale[0] / scale[1] - 1) > 0.01:
        raise InputError(
            footage.path, sizes, "Use a calibration made at the size and orientation of the footage"
        )
    notes.append(f"{footage.path.name} {sizes}, so the lens is scaled to match.")
    return lens.resized(footage.size)


def _retimed(camera: Camera, video: Video) -> Camera:
    """A reconstruction's poses on the clock of the video that its images were taken from."""
    if (path := camera.trajectory) is None:
        return camera
    numbers = np.round(path.time * camera.frame_rate)
    numbers -= numbers[0] > 0  # FFmpeg numbers its images from 1
    if not 0.8 * len(video.times) <= numbers[-1] + 1 <= len(video.times):
        cause = f"has {len(video.times)} frames, but the solved images are numbered up to {numbers[-1]:.0f}"
        raise InputError(video.path, cause, "Put the images in its place, and give their rate with --fps")
    return replace(camera, trajectory=replace(path, time=video.times_of(numbers)))


def on_trajectories(capture: Capture, source: Path) -> Capture:
    """Without the detections made while a camera's pose is unknown."""
    views, notes = [], []
    for view in capture.views:
        camera, time = view.camera, view.detections.time
        if not (posed := camera.is_posed(time)).all():
            if not posed.any():
                raise _clock_error(source, camera, time, "detection")
            notes.append(
                f"Camera {camera.name!r} has no pose for {(~posed).sum()} of its {len(time)} detections, "
                f"first at {time[~posed][0]:.2f} s: its trajectory ends or drops out. They are left out."
            )
            view = View(camera, view.detections[posed])
        views.append(view)
    ends = [view.detections.time[[0, -1]] for view in views if len(view.detections)]
    if ends and np.ptp(ends) > MAX_SPAN_S:
        cause = f"its cameras' clocks are {np.ptp(ends) / 3600:,.0f} hours apart"
        raise InputError(source, cause, "Use one clock, or give each camera a `time_offset`")
    return replace(capture, views=tuple(views), notes=(*capture.notes, *notes))


def posed_footage(camera: Camera) -> Footage:
    """The camera's footage, of which its trajectory must cover some."""
    footage = open_footage(camera)
    if not camera.is_posed(time := footage.times + camera.time_offset_s).any():
        raise _clock_error(footage.path, camera, time, "frame")
    return footage


def _clock_error(source: Path, camera: Camera, time: Floats, what: str) -> InputError:
    """For a camera whose trajectory covers none of the times."""
    assert camera.trajectory is not None
    seen, posed = (f"{own[0]:.2f} to {own[-1]:.2f} s" for own in (time, camera.trajectory.time))
    cause = f"camera {camera.name!r} has no pose at any {what} ({seen}); its trajectory runs from {posed}"
    return InputError(source, cause, "Put both on one clock, with `time_offset` in a capture.toml")
