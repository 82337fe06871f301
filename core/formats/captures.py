"""From what the user points at to a Capture: find the files, read or detect keypoints, calibrate."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..calibration.stage import calibrate
from ..calibration.stated import Stated
from ..calibration.sync import describe_offsets, offsets_from_lights
from ..calibration.worlds import moved, retimed
from ..capture import Capture, View
from ..errors import InputError
from ..footage import Footage
from ..progress import Progress, part, silent
from .alignment import aligned_with_footage
from .calibrations import read_calibration
from .clocks import DEFAULT_FRAME_RATE
from .folders import find_calibration, find_trajectory, list_folder, stated_frame_rate, with_files
from .footage import open_footage
from .keypoints.callables import detect_with
from .native import FILE_NAME, FORMAT
from .options import CaptureOptions
from .rig import Rig
from .trajectories import read_trajectory
from .uncalibrated import is_video, list_videos, rig_of_videos, topmost_videos
from .views import on_trajectories, posed_footage, read_views

DEFAULTS = CaptureOptions()


def read_capture(
    path: Path | str | Sequence[Path | str], options: CaptureOptions = DEFAULTS, progress: Progress = silent
) -> Capture:
    """`path` is a video, several, a capture's folder or its capture.toml. Cameras that are unknown are found.

    A calibration file alone gives cameras only.
    """
    return load_capture(read_rig(path, options), options, progress)


def read_rig(path: Path | str | Sequence[Path | str], options: CaptureOptions = DEFAULTS) -> Rig:
    """The cameras, and where their keypoints and footage are."""
    paths = [Path(path)] if isinstance(path, (str, PathLike)) else list(map(Path, path))
    if not paths:
        raise InputError("The capture", "is an empty list", "Give a video, several, or a folder")
    path, listing, calibration = paths[0], None, options.calibration
    name = (path.resolve() if path.is_dir() else path.resolve().parent).name
    if paths[1:] or is_video(path):
        listing = list_videos(paths)
        videos, name = listing.files, listing.files[0].stem
    elif path.is_dir() and (calibration or not (path / FILE_NAME).exists()):
        listing = list_folder(path)
        videos, calibration = topmost_videos(listing), calibration or find_calibration(listing)
    else:
        calibration = path / FILE_NAME if path.is_dir() else path
    rate = options.frame_rate or (listing and stated_frame_rate(listing)) or None
    if calibration:
        rig = read_calibration(calibration, rate or DEFAULT_FRAME_RATE)
    else:
        assert listing
        rig = rig_of_videos(listing, videos)
    rig = replace(rig, name=name, has_frame_rate=rig.has_frame_rate or bool(rate))
    if rig.format == FORMAT and (rig.keypoints or any(camera.video for camera in rig.cameras)):
        if not listing or not options.calibration or not videos:
            return rig
        rig = replace(rig, keypoints={}, cameras=tuple(replace(c, video=None) for c in rig.cameras))
    cameras = [replace(camera, frame_rate=rate or DEFAULT_FRAME_RATE) for camera in rig.cameras]
    if file := options.trajectory or (listing and find_trajectory(listing, rig)):
        trajectory = read_trajectory(file)
        rig = replace(rig, unknown_poses=frozenset())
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
    unknown = rig.unknown_lenses | rig.unknown_poses
    finding = part(progress, (0.85 if unseen else 0.05) if unknown else 1, 1)
    progress = part(progress, 0, (0.85 if unseen else 0.05) if unknown else 1)
    if options.sync == "lights":
        rig, progress = _synced_by_lights(rig, part(progress, 0, 0.1)), part(progress, 0.1, 1)
    views, notes = read_views(rig, part(progress, 0, 0.02 if unseen else 1))
    views, remarks = aligned_with_footage(views, rig)
    notes += remarks
    if unseen:
        footages = [posed_footage(view.camera) for view in views if view.camera.name in unseen]
        found, remarks = _detect(footages, rig, options, part(progress, 0.02, 1))
        views = [found.get(view.camera.name, view) for view in views]
        notes += remarks
    capture = Capture(rig.name, tuple(views), rig.floor_height, rig.point_cloud, (*rig.notes, *notes))
    capture = on_trajectories(capture, rig.source)
    if rig.up is not None and len(rig.unknown_poses) < len(views):
        capture = moved(capture, np.array(rig.up))
    if unknown and not rig.keypoints and not unseen:
        note = "Lenses and poses that no file gives are placeholders here: `track` and `calibrate` find them."
        return replace(capture, notes=(*capture.notes, note))
    cameras = [view.camera for view in capture.views]
    stated = Stated(
        str(rig.source),
        rig.unknown_lenses,
        rig.unknown_poses,
        {camera.name: open_footage(camera) for camera in cameras if camera.video and camera.name in unknown},
        has_up=rig.up is not None or rig.is_inertial,
        has_scale=rig.has_scale,
        is_inertial=rig.is_inertial,
        height_m=options.height_m,
        sync=options.sync,
        may_correct=options.settle,
    )
    detector = getattr(options.detector, "__name__", Path(str(options.detector)).name) if unseen else None
    capture = replace(calibrate(capture, stated, finding), detector=detector)
    if options.people:
        from ..calibration.choosing import keep_people

        height_m = options.height_m if options.settle else None
        return keep_people(capture, options.people, height_m, part(finding, 1, 1))
    return capture


def _detect(
    footages: list[Footage], rig: Rig, options: CaptureOptions, progress: Progress
) -> tuple[dict[str, View], list[str]]:
    if callable(options.detector):
        return detect_with(options.detector, footages, progress), []
    from ..detection.videos import detect_people

    return detect_people(footages, rig.up, options.detector, options.cache, options.online, progress)


def _synced_by_lights(rig: Rig, progress: Progress) -> Rig:
    offsets = offsets_from_lights(list(map(open_footage, rig.cameras)), progress).tolist()
    cameras = tuple(retimed(View(c), offset).camera for c, offset in zip(rig.cameras, offsets, strict=True))
    note = f"Clocks were shifted to match the lights: {describe_offsets(cameras, offsets)}."
    return replace(rig, cameras=cameras, notes=(*rig.notes, note))
