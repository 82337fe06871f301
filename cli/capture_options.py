"""The arguments that say which capture to read and how, for every command that takes one."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.formats.options import DETECTORS, SYNC_METHODS, CaptureOptions
from ..core.progress import Progress
from .numbers import click, positive

if TYPE_CHECKING:
    from ..core.capture import Capture


def configure(parser: argparse.ArgumentParser) -> None:
    what = "a video, several of one performance, or a folder of videos or keypoints, with any calibration"
    parser.add_argument("capture", type=Path, nargs="+", help=what)
    add = parser.add_argument_group("reading the capture").add_argument
    add("--calibration", type=Path, metavar="FILE", help="use this calibration, not the one in the folder")
    add("--trajectory", type=Path, metavar="FILE", help="the rig's poses, for a calibration that has none")
    add(
        "--fps",
        dest="frame_rate",
        type=positive,
        metavar="N",
        help="the rate of numbered files with no video",
    )
    add("--redetect", action="store_true", help="ignore keypoint files and run the detector on the videos")
    detectors = f"{', '.join(DETECTORS)}, or a folder with RTMPose's ONNX files (default: %(default)s)"
    add("--detector", default=CaptureOptions.detector, metavar="NAME", help=detectors)
    add("--offline", dest="online", action="store_false", help="never download a detector's weights")
    add("--cache", type=Path, metavar="DIR", help="where weights and detections are kept")
    methods = "; ".join(f"{name}: {text.lower()}" for name, text in SYNC_METHODS.items())
    add("--sync", choices=SYNC_METHODS, default=CaptureOptions.sync, help=f"{methods} (default: %(default)s)")
    height = "the people's usual height, which then sets the world's scale"
    add("--height", dest="height_m", type=positive, metavar="METRES", help=height)
    person = "keep only the person at this pixel of the first camera at this time; repeat it for several"
    add(
        "--person", dest="people", action="append", default=[], type=click, metavar="X,Y,SECONDS", help=person
    )
    add(
        "--no-settle", dest="settle", action="store_false", help="trust the world's scale, vertical and poses"
    )


def options_from(args: argparse.Namespace) -> CaptureOptions:
    return CaptureOptions(**{f.name: getattr(args, f.name) for f in fields(CaptureOptions) if f.name in args})


def load(args: argparse.Namespace, progress: Progress) -> "Capture":
    """The capture, which must have keypoints or footage."""
    from ..core.formats.captures import load_capture, read_rig

    options = options_from(args)
    rig = read_rig(args.capture, options)
    if not rig.keypoints and not any(camera.video for camera in rig.cameras):
        remedy = "Choose a folder that also holds each camera's video, images or keypoints"
        raise InputError(args.capture[0], "has cameras, but no footage and no keypoints", remedy)
    return load_capture(rig, options, progress)
