"""From what the user points at to a Capture: find the files, read or detect keypoints, settle the world."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..capture import Camera, Capture, Detections, View
from ..errors import InputError
from ..geometry.lens import Lens
from ..progress import Progress, part, silent
from ..settling.evidence import Evidence
from ..settling.poses import check_each_camera, undo_mistakes
from ..settling.scale import settle_scale
from ..settling.sync import describe_offsets, offsets_from_lights, shifted, synchronise
from ..settling.vertical import settle_vertical
from ..settling.worlds import moved
from .calibrations import read_calibration
from .clocks import DEFAULT_FRAME_RATE, evident_unit
from .folders import find_calibration, find_trajectory, list_folder, stated_frame_rate, with_files
from .footage import Footage, Video, open_footage
from .keypoints.sources import clean_detections, frame_times, read_sightings, time_unit
from .limits import MAX_SPAN_S
from .native import FILE_NAME, FORMAT
from .options import CaptureOptions
from .rig import Rig
from .trajectories import read_trajectory

# Codecs pad an image to whole blocks, so sizes this close are the same image.
SAME_SIZE_PX = 16
DEFAULTS = CaptureOptions()


def read_capture(path: Path, options: CaptureOptions = DEFAULTS, progress: Progress = silent) -> Capture:
    """`path` is a capture's folder or capture.toml. A calibration file alone gives cameras only."""
    return load_capture(read_rig(Path(path), options), options, progress)


def read_rig(path: Path, options: CaptureOptions = DEFAULTS) -> Rig:
    """The cameras, and where their keypoints and footage are."""
    is_foreign = path.is_dir() and (options.calibration or not (path / FILE_NAME).exists())
    listing = list_folder(path) if is_foreign else None
    if listing:
        calibration = options.calibration or find_calibration(listing)
    else:
        calibration = path / FILE_NAME if path.is_dir() else path
    rate = options.frame_rate or (listing and stated_frame_rate(listing)) or None
    rig = read_calibration(calibration, rate or DEFAULT_FRAME_RATE)
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    rig = replace(rig, name=folder.name, has_frame_rate=rig.has_frame_rate or bool(rate))
    if rig.format == FORMAT:
        return rig
    cameras = [replace(camera, frame_rate=rate or DEFAULT_FRAME_RATE) for camera in rig.cameras]
    if file := options.trajectory or (listing and find_trajectory(listing, rig)):
        trajectory = read_trajectory(file)
        cameras = [replace(camera, trajectory=camera.trajectory or trajectory) for camera in cameras]
    rig = replace(rig, cameras=tuple(cameras))
    return with_files(rig, listing) if listing else rig


def load_capture(rig: Rig, options: CaptureOptions = DEFAULTS, progress: Progress = silent) -> Capture:
    if options.redetect and not any(camera.video for camera in rig.cameras):
        raise InputError(
            rig.source, "has no footage to detect people in", "Add the videos, or drop --redetect"
        )
    if options.redetect:
        rig = replace(rig, keypoints={})
    if rig.lacks and (rig.keypoints or options.detect):
        raise InputError(rig.source, "comes with no poses for its cameras", f"Put {rig.lacks} beside it")
    if options.sync == "lights":
        rig, progress = _synced_by_lights(rig, part(progress, 0, 0.1)), part(progress, 0.1, 1)
    unseen = [
        k for k, c in enumerate(rig.cameras) if options.detect and c.video and c.name not in rig.keypoints
    ]
    views, notes = _read_views(rig, part(progress, 0, 0.02 if unseen else 1))
    if unseen:
        from ..detection.videos import detect_people

        cameras, up = [views[k].camera for k in unseen], None if rig.up is None else np.array(rig.up)
        for k, found in zip(
            unseen, detect_people(cameras, up, options, part(progress, 0.02, 1)), strict=True
        ):
            views[k] = View(views[k].camera, found)
    capture = Capture(rig.name, tuple(views), rig.floor_height, rig.point_cloud, (*rig.notes, *notes))
    capture = _on_trajectories(capture, rig.source)
    return _settled(capture if rig.up is None else moved(capture, np.array(rig.up)), rig, options)


def _settled(capture: Capture, rig: Rig, options: CaptureOptions) -> Capture:
    """Each step changes nothing unless the evidence is strong, and says so in the notes if it does."""
    evidence = Evidence(capture)
    if options.settle:
        evidence = undo_mistakes(evidence)
    if options.sync in ("auto", "keypoints"):
        evidence = synchronise(evidence, always=options.sync == "keypoints")
    if options.settle:
        evidence = check_each_camera(evidence)
    if options.settle and (options.height_m or not rig.is_inertial):
        evidence = settle_scale(evidence, rig.has_scale, options.height_m)
    if options.settle and not rig.is_inertial:
        evidence = settle_vertical(evidence, rig.up is not None, is_arbitrary=not rig.has_scale)
    return evidence.capture


def _synced_by_lights(rig: Rig, progress: Progress) -> Rig:
    offsets = offsets_from_lights(rig.cameras, progress).tolist()
    cameras = tuple(shifted(View(c), offset).camera for c, offset in zip(rig.cameras, offsets, strict=True))
    note = f"Clocks were shifted to match the lights: {describe_offsets(cameras, offsets)}."
    return replace(rig, cameras=cameras, notes=(*rig.notes, note))


def _read_views(rig: Rig, progress: Progress) -> tuple[list[View], list[str]]:
    sightings = read_sightings(rig, progress)
    longest = max(
        (own.stamps for own in sightings.values() if not own.are_frames), key=len, default=np.zeros(0)
    )
    notes: list[str] = []
    views, unclocked = [], rig.counts_frames
    for camera in rig.cameras:
        found, footage = sightings.pop(camera.name, None), None
        if camera.video and (found is None or found.are_frames):
            footage = open_footage(camera)
            camera = replace(camera, lens=_lens_for(footage, camera.name in rig.guessed_sizes, notes))
        elif camera.name in rig.guessed_sizes:
            notes.append(
                "The calibration gives no image sizes, so they are guessed from the principal points."
            )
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
    (fx, fy), (cx, cy) = (scale * lens.focal).tolist(), (scale * np.add(lens.center, 0.5) - 0.5).tolist()
    return replace(lens, size=footage.size, focal=(fx, fy), center=(cx, cy))


def _on_trajectories(capture: Capture, source: Path) -> Capture:
    """Without the detections made while a camera's pose is unknown."""
    views, notes = [], []
    for view in capture.views:
        camera, time = view.camera, view.detections.time
        if not (posed := camera.is_posed(time)).all():
            if not posed.any():
                raise _clock_error(source, camera, view.detections)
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


def _clock_error(source: Path, camera: Camera, detections: Detections) -> InputError:
    assert camera.trajectory is not None
    seen, posed = (f"{time[0]:.2f} to {time[-1]:.2f} s" for time in (detections.time, camera.trajectory.time))
    cause = f"camera {camera.name!r} has no pose at any detection ({seen}); its trajectory runs from {posed}"
    return InputError(source, cause, "Put both on one clock, with `time_offset` in a capture.toml")
