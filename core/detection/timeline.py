"""All that one camera has seen so far: who was sighted in which frame."""

from collections import defaultdict
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, spans_between
from ..body.skeleton import KEYPOINTS
from .between import interpolated
from .sightings import Sighting, distinct

# The best model looks at every person about this often, and between where it must.
KEY_RATE_HZ = 9
# Someone who is surely seen fewer times is taken for a false detection, unless the footage is as short.
MIN_SURE = 4
ROW = np.dtype(
    [
        *[("frame", int), ("person", int), ("rays", float, (KEYPOINTS, 3)), ("scores", float, KEYPOINTS)],
        *[("window", float, (2, 3)), ("presence", float)],
    ]
)


class Timeline:
    """Frames are numbered among those that are looked at. A person's number lasts while they are followed."""

    def __init__(self, times: Floats) -> None:
        rate = 1 / np.median(np.diff(times)) if len(times) > 1 else 1
        stride = max(1, round(rate / KEY_RATE_HZ))
        jumps = np.flatnonzero(np.diff(times) > 2.5 / rate)  # frames were dropped, or have no pose
        keys = np.concatenate(
            [np.arange(0, len(times), stride), jumps, jumps + 1, np.arange(len(times))[-1:]]
        )
        self.keys: list[int] = np.unique(keys).tolist()
        self.times, self.key_times = times, times[self.keys]
        self.people = 0  # numbers that were given out
        self._frames: dict[int, dict[int, Sighting]] = {}

    def at_key(self, key: int) -> dict[int, Sighting]:
        return dict(self._frames.get(self.keys[key], {})) if 0 <= key < len(self.keys) else {}

    def leading_to(self, key: int, direction: int, person: int, count: int) -> list[Sighting]:
        """A person in up to `count` consecutive keyframes that end at `key`, in the order of travel."""
        earlier = (self.at_key(key - steps * direction).get(person) for steps in range(count))
        return list(filter(None, takewhile(bool, earlier)))[::-1]

    def add(self, frame: int, person: int, sighting: Sighting) -> None:
        self._frames.setdefault(frame, {})[person] = sighting
        self.people = max(self.people, person + 1)

    def rows(self) -> NDArray[Any]:
        rows = [
            (frame, person, own.rays, own.scores, own.window, own.presence)
            for frame, people in self._frames.items()
            for person, own in people.items()
        ]
        return np.array(rows, ROW)

    def restore(self, rows: NDArray[Any]) -> None:
        for frame, person, rays, scores, window, presence in rows.tolist():
            self.add(frame, person, Sighting(rays, scores, window, presence))

    def believed(self) -> tuple[Ints, Floats, Floats]:
        """Frames [N], rays [N, 21, 3] and scores [N, 21] of everyone, for as long as they were followed."""
        tracks: dict[int, dict[int, Sighting]] = defaultdict(dict)
        for frame, people in sorted(self._frames.items()):
            for person, sighting in people.items():
                tracks[person][frame] = sighting
        found = defaultdict(list)
        for _, track in sorted(tracks.items()):
            for frame, sighting in self._completed(track).items():
                found[frame].append(sighting)
        rows = [(frame, own) for frame in sorted(found) for own in distinct(found[frame])]
        return (
            np.array([frame for frame, _ in rows], int),
            np.reshape([own.rays for _, own in rows], (-1, KEYPOINTS, 3)),
            np.reshape([own.scores for _, own in rows], (-1, KEYPOINTS)),
        )

    def _completed(self, track: dict[int, Sighting]) -> dict[int, Sighting]:
        """From the first sure sighting to the last, with the frames between neighbouring keyframes filled."""
        sure = [frame for frame, own in track.items() if own.is_sure]
        if not sure or len(sure) < min(MIN_SURE, len(self.keys)):
            return {}
        completed = {frame: own for frame, own in track.items() if sure[0] <= frame <= sure[-1]}
        frames = np.array(list(completed))
        skips_key = np.searchsorted(self.keys, frames[1:]) > np.searchsorted(self.keys, frames[:-1], "right")
        for span in spans_between(skips_key):
            known = frames[span]
            if len(wanted := np.setdiff1d(np.arange(known[0], known[-1]), known)):
                filled = interpolated(self.times[known], [track[k] for k in known], self.times[wanted])
                completed.update(zip(wanted.tolist(), filled, strict=True))
        return completed
