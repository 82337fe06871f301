"""Detecting the people in one camera's footage: forwards, and then backwards from wherever someone was found.

What is done is kept in a cache, from which a run goes on to the same result.
"""

import hashlib
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from threading import Event
from zipfile import BadZipFile

import numpy as np

from ..arrays import Floats, Ints
from ..capture import Detections
from ..errors import InputError
from ..files import replacing
from ..footage import Footage, PastTheEnd
from .detector import Detector
from .follow import Follower
from .prediction import predict
from .search import Search, SearchState
from .timeline import Timeline
from .windows import Picture

# Raise it when the same footage would give other detections, so that cached ones are not used.
CACHE_VERSION = 3
# Progress is saved this often, or after this many times as long as saving took.
SAVE_EVERY_S, SAVE_SLOWDOWN = 3.0, 100
# The tracker solves at 30 Hz. Of faster footage, every second or third frame is enough.
MIN_RATE_HZ = 24
READ_AHEAD_FRAMES = 3
# Video cannot be decoded backwards. It is read in pieces of at most this many keyframes, and pixels in all.
PIECE_KEYS, PIECE_PX = 12, 80e6
# About this share of the time goes to the way back.
BACKWARD_SHARE = 0.1


class CameraRun:
    def __init__(self, footage: Footage, up: Floats, models: Sequence[Path], cache: Path) -> None:
        """It starts as far as an earlier run got with the same footage, lens, poses and models."""
        self.footage, self.frames, camera = footage, _choose_frames(footage), footage.camera
        self.times = footage.times[self.frames] + camera.time_offset_s
        self.turns = camera.T_world_cam(self.times)[:, :3, :3]
        self.timeline, self.state, self.knows_up = Timeline(self.times), SearchState(up), bool(up.any())
        self.steps = 0  # that are done: one for each keyframe forwards, and then backwards
        stamps = [
            (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in (*footage.files, *models)
        ]
        identity = repr((CACHE_VERSION, camera.name, camera.lens, up, stamps)).encode()
        key = hashlib.sha256(identity + self.frames.tobytes() + self.turns.round(4).tobytes()).hexdigest()
        self.file = cache / "detections" / f"{key[:32]}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), self.file.open("rb") as file:  # else anew
            saved = dict(np.load(file))
            self.steps = int(saved.pop("steps"))
            self.timeline.restore(saved.pop("rows"))
            self.state = SearchState(**{**saved, "searches": float(saved["searches"])})

    @property
    def is_done(self) -> bool:
        return self.steps == 2 * len(self.timeline.keys)

    @property
    def frames_done(self) -> float:
        ways = self.steps / max(len(self.timeline.keys), 1)
        return len(self.frames) * float(np.interp(ways, (0, 1, 2), (0, 1 - BACKWARD_SHARE, 1)))

    def run(self, detector: Detector, pool: Executor, stop: Event) -> None:
        search = Search(detector, self.footage.camera.lens, self.state, self.knows_up, pool)
        follower = Follower(detector, self.timeline, search, pool)
        due = time.monotonic() + SAVE_EVERY_S
        with closing(self._both_ways(follower)) as steps:
            for self.steps in steps:
                if stop.is_set():
                    break
                if time.monotonic() > due:
                    follower.finish()
                    start = time.monotonic()
                    self._save()
                    due = start + max(SAVE_EVERY_S, SAVE_SLOWDOWN * (time.monotonic() - start))
        follower.finish()
        self._save()
        self.footage.release()

    def _both_ways(self, follower: Follower) -> Generator[int, None, None]:
        """Take the steps that are left, and yield the count after each."""
        keys = self.timeline.keys
        if self.steps < len(keys):
            with closing(self._read_ahead(range(keys[max(self.steps - 1, 0)], keys[-1] + 1))) as frames:
                coming = list(islice(frames, 1 + keys[self.steps] - keys[max(self.steps - 1, 0)]))
                for key in range(self.steps, len(keys)):
                    pictures = coming
                    coming = [pictures[-1], *islice(frames, keys[min(key + 1, len(keys) - 1)] - keys[key])]
                    follower.step(key, 1, pictures, ahead=coming[-1])
                    yield key + 1
        piece: dict[int, Picture] = {}
        for key in range(2 * len(keys) - 1 - self.steps, -1, -1):
            if predict(self.timeline, key, -1):
                if keys[key] not in piece:
                    piece.clear()
                    piece = self._read_back_from(key + 1)
                pictures = [piece[frame] for frame in range(keys[key + 1], keys[key] - 1, -1)]
                follower.step(key, -1, pictures)
            yield 2 * len(keys) - key

    def _read_ahead(self, frames: range) -> Generator[Picture, None, None]:
        with ThreadPoolExecutor(1) as decoder:
            reading = deque(decoder.submit(self._picture, frame) for frame in frames[:READ_AHEAD_FRAMES])
            for frame in frames[READ_AHEAD_FRAMES:]:
                reading.append(decoder.submit(self._picture, frame))
                yield reading.popleft().result()
            yield from (picture.result() for picture in reading)

    def _read_back_from(self, key: int) -> dict[int, Picture]:
        keys = self.timeline.keys
        affordable = PIECE_PX / np.prod(self.footage.size) * len(keys) / len(self.frames)
        first = max(0, key - int(np.clip(affordable, 1, PIECE_KEYS)))
        return {frame: self._picture(frame) for frame in range(keys[first], keys[key] + 1)}

    def _picture(self, frame: int) -> Picture:
        try:
            image = self.footage.frame(int(self.frames[frame]))
        except PastTheEnd:
            image = np.zeros((*self.footage.size[::-1], 3), np.uint8)
        return Picture(image, self.footage.camera.lens, self.turns[frame])

    def _save(self) -> None:
        # A cache that cannot be written costs only the chance to resume.
        with suppress(InputError), replacing(self.file) as scratch:
            np.savez(scratch, steps=self.steps, rows=self.timeline.rows(), **vars(self.state))

    def detections(self) -> Detections:
        frames, rays, scores = self.timeline.believed()
        pixels = self.footage.camera.lens.project(rays @ self.turns[frames])
        keypoints = np.concatenate([pixels, scores[..., None]], -1)
        is_seen = (scores > 0) & self.footage.camera.lens.contains(pixels)
        return Detections(self.times[frames], np.where(is_seen[..., None], keypoints, 0).astype(np.float32))


def _choose_frames(footage: Footage) -> Ints:
    camera, times = footage.camera, footage.times + footage.camera.time_offset_s
    rate = 1 / np.median(np.diff(times)) if len(times) > 1 else 1
    return np.flatnonzero(camera.is_posed(times))[:: max(1, int(rate / MIN_RATE_HZ + 0.01))]
