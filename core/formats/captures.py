"""From what the user points at to a Capture: find the files, read or detect keypoints, settle the world."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..calibration.evidence import Evidence
from ..calibration.poses import check_each_camera, undo_mistakes
from ..calibration.scale import settle_scale
from ..calibration.sync import describe_offsets, offsets_from_lights, shifted, synchronise
from ..calibration.vertical import settle_vertical
from ..calibration.worlds import moved
from ..capture import Capture, View
from ..errors import InputError
from ..progress import Progress, part, silent
from .alignment import aligned_with_footage
from .calibrations import read_calibration
from .clocks import DEFAULT_FRAME_RATE
from .folders import find_calibration, find_trajectory, list_folder, stated_frame_rate, with_files
from .footage import open_footage
from .native import FILE_NAME, FORMAT
from .options import CaptureOptions
from .rig import Rig
from .trajectories import read_trajectory
from .views import on_trajectories, posed_footage, read_views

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
    if options.redetect:
        if not any(camera.video for camera in rig.cameras):
            raise InputError(rig.source, "has no footage to look at", "Add the videos, or drop --redetect")
        rig = replace(rig, keypoints={})
    unseen = {c.name for c in rig.cameras if options.detect and c.video and c.name not in rig.keypoints}
    if rig.lacks and (rig.keypoints or unseen):
        raise InputError(rig.source, "comes with no poses for its cameras", f"Put {rig.lacks} beside it")
    if options.sync == "lights":
        rig, progress = _synced_by_lights(rig, part(progress, 0, 0.1)), part(progress, 0.1, 1)
    views, notes = read_views(rig, part(progress, 0, 0.02 if unseen else 1))
    views, remarks = aligned_with_footage(views, rig)
    notes += remarks
    if unseen:
        from ..detection.videos import detect_people

        footages = [posed_footage(view.camera) for view in views if view.camera.name in unseen]
        found, remarks = detect_people(
            footages, rig.up, options.detector, options.cache, options.online, part(progress, 0.02, 1)
        )
        views = [found.get(view.camera.name, view) for view in views]
        notes += remarks
    capture = Capture(rig.name, tuple(views), rig.floor_height, rig.point_cloud, (*rig.notes, *notes))
    capture = on_trajectories(capture, rig.source)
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
    offsets = offsets_from_lights(list(map(open_footage, rig.cameras)), progress).tolist()
    cameras = tuple(shifted(View(c), offset).camera for c, offset in zip(rig.cameras, offsets, strict=True))
    note = f"Clocks were shifted to match the lights: {describe_offsets(cameras, offsets)}."
    return replace(rig, cameras=cameras, notes=(*rig.notes, note))
