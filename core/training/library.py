"""The motion that training draws from, at the network's rate and the template's size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import Floats
from ..body.kinematics import posed_points, turns_from_poses
from ..body.skeleton import ANKLES, DEFAULT_REST, JOINTS, sole_level
from ..errors import InputError
from ..formats.npz import read_npz
from ..tracking.network.contract import RATE_HZ

MIN_CLIP_FRAMES = 20
# A clip is drawn in proportion to its length to this power: short clips hold most of the fast motion.
LENGTH_POWER = 0.8
# Time spent low down, bent over or upside down is rare, and is drawn this many times as often.
RARE_WEIGHT, LOW_PELVIS_M, BENT_COSINE = 3.0, 0.6, 0.5
HELD_OUT_EVERY = 40  # one clip in so many is kept for validation
# Columns of Library.frames. The root is two matrix columns, which interpolate where its axis-angle jumps.
POSES, ROOT_AXES, PELVIS_PATH, ANKLE_PATHS = slice(0, 72), slice(72, 78), slice(78, 81), slice(81, 87)


class Recording(NamedTuple):
    rest_joints: Floats  # [24, 3]
    pose_rotvecs: Floats  # [T, 24, 3]
    pelvis: Floats  # [T, 3] over a floor at zero
    flat_floor: bool


@dataclass(frozen=True)
class Library:
    frames: Tensor  # [F, 87] all clips end to end
    starts: Tensor  # [C]
    lengths: Tensor  # [C]
    flat_floor: Tensor  # [C]
    cumulative_share: Tensor  # [C] for drawing clips


def load_libraries(paths: Sequence[Path], device: torch.device) -> tuple[Library, Library]:
    """For training and for validation, from motion packs, results, and any motion file that `convert` opens.
    With too few clips to spare one, they are the same."""
    clips = [clip for path in paths for clip in read_clips(path) if len(clip.pelvis) >= MIN_CLIP_FRAMES]
    if not clips:
        cause = f"holds no motion of {MIN_CLIP_FRAMES / RATE_HZ:.1f} s or more"
        raise InputError(paths[0], cause, "Give longer motion with --motion")
    held_out = clips[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    del clips[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    return _library(clips, device), _library(held_out or clips, device)


def _library(clips: Sequence[Recording], device: torch.device) -> Library:
    columns, lengths = [_columns(clip) for clip in clips], torch.tensor([len(clip.pelvis) for clip in clips])
    rare = [
        np.mean((c[:, PELVIS_PATH][:, 2] < LOW_PELVIS_M) | (c[:, ROOT_AXES][:, -1] < BENT_COSINE))
        for c in columns
    ]
    weights = lengths.double() ** LENGTH_POWER * (1 + (RARE_WEIGHT - 1) * torch.tensor(rare))
    tensors = (
        torch.from_numpy(np.concatenate(columns, dtype=np.float32)),
        lengths.cumsum(0) - lengths,
        lengths,
        torch.tensor([clip.flat_floor for clip in clips]),
        (weights.cumsum(0) / weights.sum()).float(),
    )
    return Library(*(tensor.to(device) for tensor in tensors))


def _columns(clip: Recording) -> Floats:
    rest = np.concatenate([clip.rest_joints, DEFAULT_REST[JOINTS:]]).astype(np.float32)
    turns = turns_from_poses(clip.pose_rotvecs)
    ankles = posed_points(rest, turns, clip.pelvis)[:, ANKLES]
    # Scaling the path with the legs keeps planted feet planted.
    ankle, usual_ankle = rest[ANKLES[0], 1], DEFAULT_REST[ANKLES[0], 1]
    scale = usual_ankle / ankle
    lift = (0, 0, usual_ankle - sole_level(DEFAULT_REST) - scale * (ankle - sole_level(rest)))
    origin = clip.pelvis[0] * (1, 1, 0)
    parts = (clip.pose_rotvecs, turns[:, 0, :, :2].swapaxes(1, 2))
    places = ((points - origin) * scale + lift for points in (clip.pelvis, ankles))
    return np.concatenate([part.reshape(len(turns), -1) for part in (*parts, *places)], 1)


def read_clips(path: Path) -> Iterator[Recording]:
    pack_keys = {"motion", "step", "length", "rest_joints", "flat_floor"}
    if path.suffix == ".npz" and (pack := read_npz(path, pack_keys.__contains__)).keys() == pack_keys:
        # A motion pack stores second differences of quantised values, a row for each of 75 channels.
        values = pack["motion"].cumsum(1, dtype=np.int16).cumsum(1, dtype=np.int16).T * pack["step"]
        blocks = np.split(values, pack["length"].cumsum()[:-1])
        for block, rest, flat in zip(blocks, pack["rest_joints"], pack["flat_floor"], strict=True):
            yield Recording(rest, block[:, :72].reshape(-1, JOINTS, 3), block[:, 72:], bool(flat))
        return
    from ..formats.motions import read_motion

    take = read_motion(path)
    for track in take.tracks:
        for span in track.spans():
            even = track.at(np.arange(track.time[span.start], track.time[span.stop - 1], 1 / RATE_HZ))
            yield Recording(
                track.rest_points[:JOINTS], even.pose_rotvecs, even.pelvis - (0, 0, take.floor_height), True
            )
