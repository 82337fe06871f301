"""Finding fixed cameras from their keypoints, with no lens, pose or common clock given."""

from dataclasses import replace

import numpy as np

from lamp_mocap.core.calibration.lenses import usual_lens
from lamp_mocap.core.calibration.stage import calibrate
from lamp_mocap.core.calibration.stated import Stated
from lamp_mocap.core.capture import Camera, Detections, View
from lamp_mocap.core.simulation.procedural import perform, random_rests
from support.captures import film
from support.inputs import LENS, ring_pose


def measure(bench, count, seconds):
    rng, found = np.random.default_rng(0), []
    people = perform(random_rests(min(count, 2), rng), np.arange(seconds * 30) / 30, rng)
    cameras = [Camera(f"phone{k}", LENS, ring_pose(np.array(5.5 * k / count))) for k in range(count)]
    capture, late_s = film(people, cameras)[0], np.append(0, rng.uniform(-2, 2, count - 1))
    views = tuple(
        View(
            Camera(view.camera.name, usual_lens(LENS.size), np.eye(4)),
            Detections(view.detections.time - late, view.detections.keypoints),
        )
        for view, late in zip(capture.views, late_s, strict=True)
    )
    names = frozenset(camera.name for camera in cameras)

    def find():
        found[:] = calibrate(replace(capture, views=views), Stated("phones", names, names)).views

    bench.time(
        "Find fixed cameras", "Python", f"{seconds} s, {count} camera{'s' * (count > 1)}", find, repeats=1
    )
    ups = np.array(
        [view.camera.T_rig_cam[2, :3] - c.T_rig_cam[2, :3] for view, c in zip(found, cameras, strict=True)]
    )
    clock_ms = 1000 * abs([view.camera.time_offset_s for view in found] - late_s).max()
    bench.note(
        f"tilt off by {np.degrees(np.linalg.norm(ups, axis=1)).mean():.1f}°, clocks by {clock_ms:.0f} ms"
    )


def run(bench):
    for count, seconds in ((1, 12), (4, 12), (8, 12), (4, 180)):
        measure(bench, count, seconds)
