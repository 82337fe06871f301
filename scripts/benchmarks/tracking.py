"""Tracking: beside Pose2Sim, through each interface, and as captures grow.

LAMP_MOCAP_BENCH_PYTHON names a Python with NumPy 2 and Pose2Sim, for the benchmark's own scripts.
"""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np

from lamp_mocap.core.capture import Camera
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.geometry.rotations import look_along, rigid
from lamp_mocap.core.simulation.rigs import preset
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.settings import TrackSettings
from support.captures import film
from support.takes import walking_take

PYTHON = os.environ.get("LAMP_MOCAP_BENCH_PYTHON", sys.executable)


def ring(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    places = np.column_stack([7 * np.cos(angles), 7 * np.sin(angles), np.full(count, 2.2)])
    poses = rigid(look_along((0, 0, 0.9) - places), places)
    return [Camera(f"cam{index}", preset("studio")[0].lens, pose) for index, pose in enumerate(poses)]


def growth(bench):
    def timed(people, seconds, cameras):
        capture = film(walking_take(people, seconds).tracks, ring(cameras))[0]
        size = f"{seconds} s, {people} {'people' if people > 1 else 'person'}, {cameras} cameras"
        return bench.time("Track", "Python", size, lambda: track(capture), repeats=2)

    base = timed(1, 12, 4)
    for what, size in {"length": (1, 120, 4), "people": (10, 12, 4), "cameras": (1, 12, 40)}.items():
        seconds = timed(*size)
        bench.note(f"ten times the {what}: {seconds / base:.1f}x the time")


def run(bench):
    growth(bench)
    scripts, scenes, out = bench.shared("bench"), bench.folder / "scenes", bench.folder / "out.npz"

    def script(name, *arguments):
        command = [PYTHON, "-B", scripts / name, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    script("scenes.py", scenes, "--count", 1, "--seed", 11)
    script("shelf.py", scenes)
    peer = dict(
        line.split() for line in script("peer_pose2sim.py", scenes, bench.folder / "peer").splitlines()
    )
    for name in ("studio-0", "shelf", "headset-0", "crowd-0", "mono-0"):
        seconds = bench.command(
            "Track", f"`{name.split('-')[0]}`, 12 s", "track", scenes / name, "-o", out, repeats=3
        )
        if name in peer:
            bench.note(f"{float(peer[name]) / seconds:.1f}x faster than Pose2Sim ({peer[name]} s)")
        else:
            bench.note(f"{12 / seconds:.1f}x real time")

    headset = read_capture(scenes / "headset-0")
    bench.time("Track", "Python", "`headset`, 12 s", lambda: track(headset))
    causal = replace(TrackSettings(), lookahead_s=0.5)
    bench.time("Track causally", "Python", "`headset`, 12 s", lambda: track(headset, causal), repeats=1)

    script("scenes.py", bench.folder / "long", "--count", 1, "--kinds", "studio", "--seconds", 1800)
    bench.command("Track", "`studio`, 30 min", "track", bench.folder / "long/studio-0", "-o", out)
