"""Detecting people in each camera's footage, with the work of all cameras shared among all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

import numpy as np

from ..capture import View
from ..footage import Footage
from ..progress import Progress, silent
from . import weights
from .blazepose import BlazePose
from .camera_run import CameraRun
from .detector import Detector
from .rtmpose import RTMPose

# A camera with one person has work for about this many networks at once. Further cores go into each network.
JOBS_PER_CAMERA = 2


def detect_people(
    footages: Sequence[Footage],
    up: Sequence[float] | None,
    detector_name: str = "blazepose",
    cache: Path | None = None,
    online: bool = True,
    progress: Progress = silent,
) -> tuple[dict[str, View], list[str]]:
    """Each camera with its detections, by name, and notes. `up` is the world's vertical, if it is known."""
    cache = cache or default_cache()
    for footage in footages:
        _ = footage.times  # bad footage is refused before anything is fetched
    kind, files = _choose_detector(detector_name, cache, online, progress)
    runs = [CameraRun(footage, np.array(up or (0, 0, 0), float), files, cache) for footage in footages]
    if unfinished := [run for run in runs if not run.is_done]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cameras = min(cores, len(unfinished))
        threads = max(1, cores // (JOBS_PER_CAMERA * cameras))
        detector, stop = kind(*files, threads=threads), Event()
        with ThreadPoolExecutor(cores) as networks, ThreadPoolExecutor(cameras) as leaders:
            try:
                running = {leaders.submit(run.run, detector, networks, stop) for run in unfinished}
                while running:
                    done = sum(run.frames_done for run in runs) / sum(len(run.frames) for run in runs)
                    progress("Detecting people", done)
                    finished, running = wait(running, 0.2, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
            finally:
                stop.set()
                leaders.shutdown(cancel_futures=True)
    return {run.footage.camera.name: View(run.footage.camera, run.detections()) for run in runs}, []


def default_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("lamp-mocap", appauthor=False)


def _choose_detector(
    name: str, cache: Path, online: bool, progress: Progress
) -> tuple[Callable[..., Detector], tuple[Path, ...]]:
    if name == "blazepose":
        return BlazePose, weights.blazepose_files(cache, online, progress)
    if name == "rtmpose":
        return RTMPose, weights.rtmpose_files(cache, online, progress)
    return RTMPose, weights.rtmpose_files_in(Path(name))
