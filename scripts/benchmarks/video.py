"""`track` on video, as a whole process with an empty cache: beside MediaPipe, and beside decoding alone.

LAMP_MOCAP_MEDIAPIPE_PYTHON names a Python that can run the benchmark's peer_mediapipe.py, and
LAMP_MOCAP_BENCH_PYTHON one with NumPy 2.
"""

import os
import shutil
import subprocess
import sys

import cv2

from lamp_mocap.core.detection.weights import blazepose_files

MEDIAPIPE = os.environ.get("LAMP_MOCAP_MEDIAPIPE_PYTHON")
PYTHON = os.environ.get("LAMP_MOCAP_BENCH_PYTHON", sys.executable)
CLIPS = {
    "videos/dumbbell_front.mp4": "18 s of 720p, lifting weights",
    "videos/walk_side.mp4": "13 s of 720p, walking",
    "videos/parkour.mp4": "4 s of 540p, vaulting, hand-held",
    "opencap/squat/video.mp4": "13 s of 720p at 60 fps, squatting",
}


def frames_of(video):
    decoder = cv2.VideoCapture(str(video))
    while (image := decoder.read()[1]) is not None:
        yield image


def run(bench):
    cache, real, scripts = bench.folder / "cache", bench.shared("data/real"), bench.shared("bench")
    blazepose_files(cache, online=True)

    def timed(capture, size):
        shutil.rmtree(cache / "detections", ignore_errors=True)
        arguments = capture, "--cache", cache, "-o", bench.folder / "out.npz"
        return bench.command("Track video", size, "track", *arguments)

    for name, size in CLIPS.items():
        seconds = timed(real / name, size)
        if MEDIAPIPE:
            peer = float(
                subprocess.check_output([MEDIAPIPE, "-B", scripts / "peer_mediapipe.py", real / name])
            )
            bench.note(f"{peer / seconds:.1f}x MediaPipe's heavy tracker ({peer} s)")

    subprocess.run([PYTHON, "-B", scripts / "real.py", bench.folder / "scenes"], check=True)
    timed(bench.folder / "scenes/rig-zju", "`rig-zju`: 8 s of 4 cameras")

    large, size = bench.folder / "large.mp4", (2160, 3840)
    writer = cv2.VideoWriter(str(large), cv2.VideoWriter.fourcc(*"mp4v"), 60, size)
    for image in frames_of(real / "opencap/squat/video.mp4"):
        writer.write(cv2.resize(image, size))
    writer.release()
    label = "the squats in 4K at 60 fps"
    bench.time("Decode with OpenCV", "Python", label, lambda: sum(1 for _ in frames_of(large)), repeats=1)
    timed(large, label)
    bench.command(
        "Track video again", label, "track", large, "--cache", cache, "-o", bench.folder / "out.npz"
    )
