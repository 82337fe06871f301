"""Detecting people in each camera's footage: cameras side by side, with what is done kept in a cache."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from zipfile import BadZipFile

import numpy as np

from ..arrays import Floats, Ints
from ..body.skeleton import KEYPOINTS
from ..capture import Detections, View
from ..errors import InputError
from ..files import replacing
from ..footage import Footage
from ..progress import Progress, silent
from . import weights
from .blazepose import BlazePose
from .detector import Detector
from .follow import Follower, FollowerState
from .rtmpose import RTMPose

# Raise it when the same footage would give other detections, so that cached ones are not used.
CACHE_VERSION = 1
# Progress is saved this often, or after this many times as long as saving took.
SAVE_EVERY_S, SAVE_SLOWDOWN = 3.0, 100
# The tracker solves at 30 Hz. Of faster footage, every second or third frame is enough.
MIN_RATE_HZ = 24


@dataclass
class _CameraRun:
    footage: Footage
    frames: Ints  # those to look at
    turns: Floats  # R_world_cam at each
    file: Path
    state: FollowerState
    counts: list[int] = field(default_factory=list)  # of people in each frame that is done
    keypoints: list[Floats] = field(default_factory=lambda: [np.zeros((0, KEYPOINTS, 3), np.float32)])

    @property
    def done(self) -> int:
        return len(self.counts)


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
    plans = [(footage, _choose_frames(footage)) for footage in footages]
    kind, files = _choose_detector(detector_name, cache, online, progress)
    jobs = [_resume(*plan, np.array(up or (0, 0, 0), float), files, cache) for plan in plans]
    if unfinished := [job for job in jobs if job.done < len(job.frames)]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        workers = min(cores, len(unfinished))
        detector, stop = kind(*files, threads=cores // workers), Event()
        with ThreadPoolExecutor(workers) as pool:
            try:
                running = {pool.submit(_run, job, detector, up is not None, stop) for job in unfinished}
                while running:
                    progress("Detecting people", sum(j.done for j in jobs) / sum(len(j.frames) for j in jobs))
                    finished, running = wait(running, 0.2, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
            finally:
                stop.set()
    views = {job.footage.camera.name: View(job.footage.camera, _detections(job)) for job in jobs}
    weaker = (
        "BlazePose's smaller model was used. Install npm, and its more accurate one is fetched next time."
    )
    return views, [weaker] * (files[1].name == weights.FULL)


def default_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("lamp-mocap", appauthor=False)


def _choose_detector(
    name: str, cache: Path, online: bool, progress: Progress
) -> tuple[type[Detector], tuple[Path, Path]]:
    if name == "blazepose":
        return BlazePose, weights.blazepose_files(cache, online, progress)
    if name == "rtmpose":
        return RTMPose, weights.rtmpose_files(cache, online, progress)
    return RTMPose, weights.rtmpose_files_in(Path(name))


def _choose_frames(footage: Footage) -> Ints:
    camera, times = footage.camera, footage.times + footage.camera.time_offset_s
    rate = 1 / np.median(np.diff(times)) if len(times) > 1 else 1
    return np.flatnonzero(camera.is_posed(times))[:: max(1, int(rate / MIN_RATE_HZ + 0.01))]


def _resume(footage: Footage, frames: Ints, up: Floats, models: Sequence[Path], cache: Path) -> _CameraRun:
    """The camera's job, as far as an earlier run got with the same footage, lens, poses and models."""
    camera, times = footage.camera, footage.times
    stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in (*footage.files, *models)]
    turns = camera.T_world_cam(times[frames] + camera.time_offset_s)[:, :3, :3]
    identity = repr((CACHE_VERSION, camera.name, camera.lens, up, stamps)).encode()
    key = hashlib.sha256(identity + frames.tobytes() + turns.round(4).tobytes()).hexdigest()[:32]
    state = FollowerState(np.zeros((0, 2, 3)), up)
    job = _CameraRun(footage, frames, turns, cache / "detections" / f"{key}.npz", state)
    with suppress(OSError, ValueError, EOFError, BadZipFile), job.file.open("rb") as file:  # else start again
        saved = dict(np.load(file))
        if not saved["searches"]:  # no frame was looked at
            return job
        job.state = FollowerState(saved["windows"], saved["up"], float(saved["searches"]))
        job.counts, job.keypoints = saved["counts"].tolist(), [saved["keypoints"]]
    return job


def _run(job: _CameraRun, detector: Detector, knows_up: bool, stop: Event) -> None:
    follower = Follower(detector, job.footage.camera.lens, job.state, knows_up)
    due = time.monotonic() + SAVE_EVERY_S
    for image in job.footage.frames(job.frames[job.done :].tolist()):
        if stop.is_set():
            break
        found = follower.step(image, job.turns[job.done], job.done)
        job.keypoints.append(found.astype(np.float32))
        job.counts.append(len(found))
        if (now := time.monotonic()) > due:
            _save(job)
            due = now + max(SAVE_EVERY_S, SAVE_SLOWDOWN * (time.monotonic() - now))
    else:
        job.counts += [0] * (len(job.frames) - job.done)
    _save(job)
    job.footage.release()


def _save(job: _CameraRun) -> None:
    job.keypoints = [np.concatenate(job.keypoints)]
    # A cache that cannot be written costs only the chance to resume.
    with suppress(InputError), replacing(job.file) as scratch:
        np.savez(scratch, counts=np.array(job.counts, int), keypoints=job.keypoints[0], **vars(job.state))


def _detections(job: _CameraRun) -> Detections:
    times = job.footage.times[job.frames] + job.footage.camera.time_offset_s
    return Detections(np.repeat(times, job.counts), np.concatenate(job.keypoints))
