"""How BlazePose errs on our own renders, beside how training's simulated detector errs.

    python scripts/detector_errors.py DIR MOCAP

DIR keeps the renders: eight takes of one person, from four cameras. MOCAP is the folder of the motion packs
train_*.npz. It needs the `train` extra. docs/model-card.md has the table.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from lamp_mocap.core.arrays import dot, norm, unit
from lamp_mocap.core.body.model import with_markers
from lamp_mocap.core.body.skeleton import KEYPOINT_NAMES, KEYPOINT_POINTS, mirrored
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.formats.result import read_result, write_result
from lamp_mocap.core.synthesis.dataset import make_dataset
from lamp_mocap.core.synthesis.recipe import Recipe
from lamp_mocap.core.take import Take, Track
from lamp_mocap.core.tracking.rays import lift
from lamp_mocap.core.training.library import load_libraries, read_clips

TAKES, SECONDS, RATE_HZ = 8, 4, 10
PARTS = ("nose", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "toe")
COLUMNS = ("median", "90%", "lasting", "slow", "new", "score", "score change")


def rendered(folder, mocap):
    """Origins [V, T, 3], directions and true keypoints [V, T, 21, 3], and scores [V, T, 21] of V views."""
    clips = [c for c in read_clips(mocap / "train_1.npz") if c.flat_floor and len(c.pelvis) >= 240]
    frames, views = SECONDS * RATE_HZ, []
    for seed, index in enumerate(np.random.default_rng(0).choice(len(clips), TAKES, False)):
        if not (take := folder / f"s{seed}").exists():
            rest, poses, pelvis, _ = clips[index]
            track = Track(0, with_markers(rest), np.arange(180) / 30, poses[60:240], pelvis[60:240])
            write_result(Take("Motion", (track,), 0.0), motion := folder / f"m{seed}.npz")
            motions = (str(motion),) * (seed % 2)
            make_dataset(
                Recipe("studio", None, None, None, motions, 1, SECONDS, RATE_HZ, seed, occluders=0), take
            )
        keypoints = read_result(take / "truth.npz").tracks[0].points[:frames, KEYPOINT_POINTS]
        for view in read_capture(take, CaptureOptions(redetect=True, settle=False, sync="off")).views:
            rays = lift([view], 0.0)[0]
            directions, scores = np.zeros_like(keypoints), np.zeros(keypoints.shape[:2])
            rows = (rays.time * RATE_HZ).round().astype(int)
            directions[rows], scores[rows] = rays.directions, rays.scores
            views.append((view.camera.T_world_cam(np.zeros(frames))[:, :3, 3], directions, keypoints, scores))
    return map(np.stack, zip(*views, strict=True))


def simulated(mocap):
    """The same from the simulator, for its windows with a learned detector."""
    from lamp_mocap.core.simulation.rigs import load_rig
    from lamp_mocap.core.training.batches import simulate
    from lamp_mocap.core.training.sampler import TorchSampler

    cpu = torch.device("cpu")
    library = load_libraries([mocap / "train_1.npz"], cpu)[0]
    given, truth = simulate(library, 96, 4, load_rig("studio"), TorchSampler(0, cpu), lifelike_share=1)
    keypoints = truth.points[:, :, None, KEYPOINT_POINTS].expand_as(given.directions)
    arrays = (given.origins, given.directions, keypoints, given.scores)
    return (x[:, :: 30 // RATE_HZ].transpose(1, 2).flatten(0, 1).numpy() for x in arrays)


def print_errors(title, origins, directions, keypoints, scores):
    """Errors are in mm across the rays. The last three of them are parts of those under 15 cm, as standard
    deviations along an image axis: what lasts the whole take, what is new after 0.1 s, and the rest."""
    to_point = keypoints - origins[:, :, None]
    error = (directions - unit(to_point)) * norm(to_point)[..., None]
    miss, seen = np.where(scores > 0, norm(error), np.nan), np.where(scores > 0, scores, np.nan)
    twins = norm(directions[:, :, mirrored(KEYPOINT_NAMES)] - unit(to_point)) * norm(to_point)
    swapped = ((twins * scores)[..., 5:].sum(2) < 0.6 * np.nansum((miss * scores)[..., 5:], 2))[scores.any(2)]
    error = np.where(miss[..., None] < 0.15, error, np.nan)
    lasting = np.nanmean(error, 1, keepdims=True)
    parts = [np.nanmean(dot(x, x), (0, 1)) / 2 for x in (lasting, error - lasting, np.diff(error, axis=1))]
    parts = 1e3 * np.sqrt([parts[0], (parts[1] - parts[2] / 2).clip(min=0), parts[2] / 2])
    change = np.nanmedian(abs(np.diff(seen, axis=1)), (0, 1))
    table = np.vstack(
        [1e3 * np.nanpercentile(miss, (50, 90), (0, 1)), parts, np.nanmean(seen, (0, 1)), change]
    )
    print(f"\n{title}: sides swapped in {100 * swapped.mean():.1f}% of detections")
    print(f"{'':9}" + "".join(f"{name:>13}" for name in COLUMNS))
    for part in PARTS:
        row = table[:, [name.endswith(part) for name in KEYPOINT_NAMES]].mean(1)
        print(f"{part:9}" + "".join(f"{value:13.{2 * (value < 1)}f}" for value in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("mocap", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    print_errors("BlazePose", *rendered(args.folder, args.mocap))
    print_errors("Simulated", *simulated(args.mocap))


if __name__ == "__main__":
    main()
