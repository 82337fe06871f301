"""Reading captures, and settling them."""

import json
from dataclasses import replace

import numpy as np

from lamp_mocap.core.capture import Detections, View
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.options import CaptureOptions
from support.inputs import AS_WRITTEN, studio


def repeated(capture, times):
    def longer(found):
        time = (found.time + 10.0 * np.arange(times)[:, None]).ravel()
        return Detections(time, np.tile(found.keypoints, (times, 1, 1)))

    return replace(capture, views=tuple(View(view.camera, longer(view.detections)) for view in capture.views))


def as_openpose(capture, folder):
    """The native capture in `folder`, with a JSON file a frame in place of each table."""
    write_capture(capture, folder)
    for view in capture.views:
        (folder / view.camera.name).mkdir()
        frames = np.round(view.detections.time * 30).astype(int)
        for frame in np.unique(frames):
            people = view.detections.keypoints[frames == frame, :17].astype(float).round(3)
            document = {"people": [{"pose_keypoints_2d": person.ravel().tolist()} for person in people]}
            (folder / view.camera.name / f"{frame:06d}.json").write_text(json.dumps(document))
    (folder / "capture.toml").write_text((folder / "capture.toml").read_text().replace(".csv", ""))


def run(bench):
    captures = {
        "10 s, 2 people, 4 cameras": studio(),
        "3 min, 2 people, 4 cameras": repeated(studio(), 18),
        "30 min, 2 people, 4 cameras": repeated(studio(), 180),
        "10 s, 2 people, 40 cameras": studio(40),
    }
    for index, (size, capture) in enumerate(captures.items()):
        write_capture(capture, folder := bench.folder / str(index))
        repeats = 1 if "30 min" in size else 3
        plain = bench.time(
            "Read a capture", "Python", size, lambda f=folder: read_capture(f, AS_WRITTEN), repeats
        )
        whole = bench.time("Read and settle", "Python", size, lambda f=folder: read_capture(f), repeats)
        bench.note(f"{whole / plain:.1f}x reading alone")
        if index in (0, 2):
            bench.command("Describe a capture", size, "info", folder)

    as_openpose(repeated(studio(), 6), bench.folder / "json")
    bench.time(
        "Read OpenPose files", "Python", "1 min, 7,200 files", lambda: read_capture(bench.folder / "json")
    )
    syncing = CaptureOptions(sync="keypoints")
    bench.time(
        "Sync from keypoints", "Python", "10 s, 4 cameras", lambda: read_capture(bench.folder / "0", syncing)
    )
