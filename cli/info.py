"""`lamp-mocap info`."""

import argparse
import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..core.progress import Progress
from . import capture_options

if TYPE_CHECKING:
    from ..core.capture import View


def configure(parser: argparse.ArgumentParser) -> None:
    capture_options.configure(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.captures import load_capture, read_rig

    options = replace(capture_options.options_from(args), detect=args.redetect)
    rig = read_rig(args.capture, options)
    capture = load_capture(rig, options, progress)
    progress("Reading", 1)
    cameras = [_describe(view) for view in capture.views]
    spans = [camera["time_range"] for camera in cameras if camera["time_range"]]
    report = {
        "name": capture.name,
        "format": rig.format,
        "calibration": str(rig.source),
        "duration": max(span[1] for span in spans) - min(span[0] for span in spans) if spans else 0.0,
        "floor_height": capture.floor_height,
        "points": 0 if capture.point_cloud is None else len(capture.point_cloud),
        "cameras": cameras,
        "notes": capture.notes,
    }
    print(json.dumps(report, indent=2) if args.json else _as_text(report))


def _describe(view: "View") -> dict[str, Any]:
    import numpy as np

    camera, time, path = view.camera, view.detections.time, view.camera.trajectory
    return {
        "name": camera.name,
        **asdict(camera.lens),
        "moving": path is not None,
        "T_world_cam": camera.T_world_cam(np.zeros(1) if path is None else path.time[:1])[0].tolist(),
        "trajectory_range": path and path.time[[0, -1]].tolist(),
        "detections": len(time),
        "time_range": time[[0, -1]].tolist() if len(time) else None,
        "time_offset": float(camera.time_offset_s),
        "video": camera.video and str(camera.video),
    }


def _as_text(report: dict[str, Any]) -> str:
    rows = [("camera", "lens", "size", "focal", "position (m)", "detections", "footage")]
    for camera in report["cameras"]:
        position = (
            " ".join(f"{row[3]:6.2f}" for row in camera["T_world_cam"][:3]) + " moving" * camera["moving"]
        )
        size, focal = "{} x {}".format(*camera["size"]), f"{camera['focal'][0]:.1f}"
        found = str(camera["detections"])
        rows.append(
            (camera["name"], camera["model"], size, focal, position, found, camera["video"] or "none")
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    summary = f"{report['name']}: {report['format']}, {report['duration']:.1f} s of keypoints"
    return "\n".join([summary, "", *table, *[""] * bool(report["notes"]), *report["notes"]])
