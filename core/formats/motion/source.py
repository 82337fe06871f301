"""What the readers of motion share: checked values, the clock, and standing a take upright on its floor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats, Ints, unit
from ...body.model import BodyModel
from ...body.skeleton import ANKLES, CHEST, CONTACT_JOINTS, NECK
from ...capture import View
from ...errors import InputError
from ...geometry.rotations import matrix_from_rotvec, rigid, rotvec_from_matrix, transform
from ...geometry.trajectory import Trajectory
from ...quality.floor import estimate_floor
from ...retarget.humanoid import shortest_turn
from ...take import Take, Track
from ..footage import VIDEO_SUFFIXES, stated_rates
from ..limits import check_limit
from ..text import Entry

MAX_FRAMES = 1_000_000  # of all people together: over two hours at 120 Hz
MAX_PEOPLE = 1000
MIN_RATE, MAX_RATE = 0.1, 2000
# Of a position, in any unit, or an angle.
MAX_VALUE = 1e9
# A floor this near zero is at zero, within what feet can tell.
SAME_FLOOR_M = 0.005
# Estimators may drop this many frames at the end of a video.
SAME_FRAMES = 2
# People lean by less than the first on average, and past the second they are not standing.
MIN_PITCH_DEG, MAX_PITCH_DEG = 10, 55
# R_world_file for the axis that is up in a file.
UPRIGHT = {"z": np.eye(3), "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}
UPRIGHT["-y"] = UPRIGHT["y"].T  # a camera's own frame
_REMEDY = "Export it again from the tool that made it"


@dataclass(frozen=True)
class Source:
    """A motion file being read, with what the user said about it."""

    path: Path
    body: BodyModel | None = None
    fps: float | None = None  # for a file that does not state its rate
    up: str | None = None  # a key of UPRIGHT
    notes: list[str] = field(default_factory=list)

    def error(self, cause: str, remedy: str = _REMEDY) -> InputError:
        return InputError(self.path, cause, remedy)

    def numbers(self, values: Mapping[Any, Any], key: str, *shape: int) -> Floats:
        """`values[key]` in the given shape, however it is nested. A first length of -1 counts frames."""
        entry = Entry(values, self.path, remedy=_REMEDY, limit=MAX_VALUE)
        if not (array := np.asarray(entry.get(key))).size:
            raise self.error(f"`{key}` holds no numbers")
        check_limit(self.path, rows := len(array) if array.ndim else 1, MAX_FRAMES, "frames")
        return entry.numbers(key, *((rows, *shape[1:]) if shape[:1] == (-1,) else shape))

    def rate(self, stated: float | None, usual: float = 30.0) -> float:
        """Frames a second: the file's, or else the user's, or else what is `usual` for its kind."""
        rate = next(rate for rate in (stated, self.fps, usual) if rate is not None)
        if not MIN_RATE <= rate <= MAX_RATE:
            raise self.error(
                f"has {rate:g} frames a second, not {MIN_RATE} to {MAX_RATE}", "Correct the rate"
            )
        if stated is None and self.fps is None:
            self.notes.append(
                f"The file has no frame rate, so {rate:g} was assumed. Give another if it is wrong."
            )
        return float(rate)

    def rate_of_video(
        self, frames: int, folders: Sequence[Path] = (), name: str = "", may_be_longer: bool = False
    ) -> float:
        """The rate of an estimator's result: the user's, or else that of the video which it was made from.

        That has as many `frames`, and lies beside the result or has the `name` in one of the `folders`.
        """
        if self.fps is None:
            files = [
                *sorted(self.path.parent.glob("*")),
                *(f for at in folders for f in at.glob(f"{name}.*")),
            ]
            videos = (file for file in files if file.suffix.lower() in VIDEO_SUFFIXES)
            # Tools write their copies and renders at 30, whatever the rate was.
            most = np.inf if may_be_longer else frames + SAME_FRAMES
            rates = {round(rate, 3) for rate, count in stated_rates(videos) if frames <= count <= most} - {30}
            if len(rates) == 1:
                self.notes.append(f"The frame rate, {min(rates):g}, is that of the video beside the file.")
                return self.rate(min(rates))
        return self.rate(None)

    def up_axis(self, usual: str, turns: Floats) -> str:
        """The `usual` axis, unless global rotations [T, 24, 3, 3] stand on flat feet along the other."""
        if self.up:
            return self.up
        other = "y" if usual == "z" else "z"
        ups = turns[..., 1] @ UPRIGHT[other][2]
        if np.median(ups[:, CHEST]) > 0.7 and np.median(ups[:, ANKLES].max(1)) > 0.9:
            self.notes.append(f"The person stands along {other.upper()}, so that was taken to be up.")
            return other
        return usual

    def take(
        self, tracks: Sequence[Track], up: str, views: Sequence[View] = (), owners: Sequence[Ints] = ()
    ) -> Take:
        """The take of tracks and cameras in the file's world, turned Z up and with its floor at zero."""
        T_world_file = rigid(self._upright(tracks, self.up or up), np.zeros(3))
        floor = estimate_floor(moved(thinned(track), T_world_file) for track in tracks)
        T_world_file[2, 3] = -floor * (abs(floor) > SAME_FLOOR_M)
        return Take(
            self.path.stem,
            tuple(moved(track, T_world_file) for track in sorted(tracks, key=lambda track: track.person)),
            floor + float(T_world_file[2, 3]),
            views=tuple(_moved_view(view, T_world_file) for view in views),
            owners=tuple(owners),
            notes=tuple(dict.fromkeys(self.notes)),
        )

    def _upright(self, tracks: Sequence[Track], up: str) -> Floats:
        """R_world_file. A camera is seldom level, so its frame is also turned until people are balanced."""
        if up != "-y":
            return UPRIGHT[up]
        joints = np.concatenate([thinned(track).joints for track in tracks]) @ UPRIGHT[up].T
        lean = unit(np.median(unit(joints[:, NECK] - joints[:, CONTACT_JOINTS].mean(1)), 0))
        if not MIN_PITCH_DEG < (tilt := np.degrees(np.arccos(lean[2]))) < MAX_PITCH_DEG:
            return UPRIGHT[up]
        self.notes.append(
            f"The camera was tilted by {tilt:.0f}°, judging by how people stand, and that is undone."
        )
        return shortest_turn(lean, np.array([0.0, 0, 1])) @ UPRIGHT[up]

    def check_people(self, frames: Sequence[int]) -> None:
        """`frames` is how many each person has."""
        if not sum(frames):
            raise self.error("holds nobody's motion")
        check_limit(self.path, len(frames), MAX_PEOPLE, "people")
        check_limit(self.path, sum(frames), MAX_FRAMES, "frames")


def thinned(track: Track) -> Track:
    """At about 30 frames a second, which is enough to see where feet rest."""
    return track[:: max(round(1 / 30 / track.step_s), 1)]


def moved(track: Track, T_new_old: Floats) -> Track:
    poses = track.pose_rotvecs.copy()
    poses[:, 0] = rotvec_from_matrix(T_new_old[:3, :3] @ matrix_from_rotvec(poses[:, 0]))
    return replace(track, pose_rotvecs=poses, pelvis=transform(T_new_old, track.pelvis))


def _moved_view(view: View, T_new_old: Floats) -> View:
    path = view.camera.trajectory
    assert path is not None
    trajectory = Trajectory.from_poses(path.time, T_new_old @ path.at(path.time))
    return replace(view, camera=replace(view.camera, trajectory=trajectory))
