"""Finding a hand-held camera that circles a walker. The times include drawing the frames, for decoding."""

import resource
import sys
from dataclasses import replace

import numpy as np

from lamp_mocap.core.body.skeleton import DEFAULT_REST
from lamp_mocap.core.calibration.moving.motion import find_camera_motion
from lamp_mocap.core.calibration.moving.placement import place_moving_camera
from lamp_mocap.core.capture import Camera
from lamp_mocap.core.simulation.procedural import perform
from support.captures import film
from support.rooms import SIZE, Room, circling, pinhole


def measure(bench, seconds):
    time = np.arange(seconds * 30) / 30
    (walker,) = perform([DEFAULT_REST], time, np.random.default_rng(0))
    camera, placed = circling(walker, time), []
    guess = Camera("phone", pinhole(0.85 * SIZE[0]), np.eye(4))
    view = replace(film([walker], [camera])[0].views[0], camera=guess)

    def find():
        placed.append(place_moving_camera(view, find_camera_motion(view, Room(camera))))

    bench.time("Find a moving camera", "Python", f"{seconds} s at 30 fps", find, repeats=1)
    found, true = (each.T_world_cam(time) for each in (placed[0].views[0].camera, camera))
    tilt = np.degrees(np.linalg.norm(found[:, 2, :3] - true[:, 2, :3], axis=1))
    height_mm = 1000 * abs(found[:, 2, 3] - true[:, 2, 3])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    bench.note(f"{peak_mb:.0f} MB; tilt off by {tilt.mean():.1f}° and height by {height_mm.mean():.0f} mm")


def run(bench):
    for seconds in (12, 600):
        measure(bench, seconds)
