"""Train the network that reads from people's limbs how far they advance: train_gait.py MOTION...

MOTION is whatever `lamp-mocap train --motion` takes. docs/calibration.md describes the built-in weights.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from lamp_mocap.core.arrays import Floats, Ints, norm
from lamp_mocap.core.body.kinematics import posed_points, turns_from_poses
from lamp_mocap.core.body.skeleton import (
    ANKLES,
    DEFAULT_REST,
    JOINTS,
    KEYPOINT_POINTS,
    LIMB_KEYPOINTS,
)
from lamp_mocap.core.calibration.gait import (
    FIRST,
    LAST,
    POSES,
    STEP_FRAMES,
    WEIGHTS,
    advance,
    features,
    gathered,
)
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec
from lamp_mocap.core.simulation.procedural import random_rests
from lamp_mocap.core.training.library import read_clips

WIDTHS, BATCH, LEARNING_RATE = (64, 96, 128, 128), 128, 3e-3
# A detector's error in each keypoint: for a whole window, from its start to its end, and in each pose.
OFFSET_M, DRIFT_M, FLICKER_M = 0.015, 0.012, 0.012
TILT_ERROR = np.radians(3)


def load(paths: list[Path], rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Limb keypoints [F, 12, 3] of all clips end to end, and the first frames of their windows."""
    parts, starts, count = list[Floats](), list[Ints](), 0
    for clip in (clip for path in paths for clip in read_clips(path) if clip.flat_floor):
        rest = random_rests(1, rng)[0]
        rest[:JOINTS] += (clip.rest_joints - DEFAULT_REST[:JOINTS]) / 2
        pelvis = clip.pelvis[::STEP_FRAMES] * rest[ANKLES[0], 1] / clip.rest_joints[ANKLES[0], 1]
        points = posed_points(rest, turns_from_poses(clip.pose_rotvecs[::STEP_FRAMES]), pelvis)
        parts.append(points[:, KEYPOINT_POINTS[LIMB_KEYPOINTS]].astype(np.float32))
        starts.append(count + np.arange(len(points) - POSES + 1))
        count += len(points)
    return np.concatenate(parts), np.concatenate(starts)


def filmed(points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The features and true advances of windows [N, POSES, 12, 3], each from a random camera."""
    count = len(points)

    def noise(*shape: int) -> Floats:
        return rng.standard_normal((count, *shape), np.float32)

    points = points - points.mean((1, 2), keepdims=True)
    mirrored = rng.random(count) < 0.5
    points[mirrored] = points[mirrored][:, :, np.arange(12) ^ 1] * (-1, 1, 1)
    reach = np.ptp(points[..., :2], axis=(1, 2)).max(1) + rng.uniform(1, 8, count)
    place = np.column_stack([0 * reach, reach, -reach * rng.normal(0.08, 0.17, count)])
    turn = matrix_from_rotvec(rng.uniform(0, 2 * np.pi, (count, 1)) * (0, 0, 1))
    points = (points.reshape(count, -1, 3) @ np.float32(turn) + np.float32(place[:, None])).reshape(
        points.shape
    )
    truth, ramp = advance(points), np.linspace(-1, 1, POSES, dtype=np.float32)[:, None, None]
    points += OFFSET_M * noise(1, 12, 3) + DRIFT_M * ramp * noise(1, 12, 3) + FLICKER_M * noise(POSES, 12, 3)
    points *= 1 + 0.02 * ramp * noise(1, 1, 1)  # so that nothing is read from the apparent size
    tilt = matrix_from_rotvec(TILT_ERROR * noise(3)).astype(np.float32)
    recedes = truth + 0.05 * noise() > 0
    given = features((points.reshape(count, -1, 3) @ tilt).reshape(points.shape), recedes)
    return given, np.where(recedes, truth, -truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("motion", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, default=16000)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    points, starts = load(args.motion, rng)
    # Only people who go somewhere measure a lens, so they are drawn more often.
    odds = 0.05 + norm(points[starts + LAST].mean(1) - points[starts + FIRST].mean(1)).clip(max=2)
    drawn = rng.choice(starts, (args.steps, BATCH), p=odds.astype(float) / odds.sum(dtype=float))
    batches = (filmed(points[rows[:, None] + np.arange(POSES)], rng) for rows in drawn)

    hidden = [nn.Linear(3 * a, b) for a, b in pairwise((next(batches)[0].shape[-1], *WIDTHS))]
    network = nn.ModuleList([*hidden, nn.Linear(WIDTHS[-1], 2)])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, args.steps, pct_start=0.1)
    for step, batch in enumerate(batches):
        given, truth = map(torch.from_numpy, batch)
        for number, layer in enumerate(hidden):
            given = layer(gathered(given, number)).relu()
        mean, log_sigma = network[-1](given[:, 0]).T
        # A Gaussian's negative log-likelihood, weighted by its sigma so as not to give up on hard windows.
        loss = (((mean - truth) / log_sigma.exp()) ** 2 / 2 + log_sigma) * log_sigma.detach().exp()
        optimiser.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            print(f"step {step}: {1e3 * (mean - truth).detach().abs().mean():.0f} mm", flush=True)
    matrices = [torch.vstack([layer.weight.T, layer.bias]).detach().half().numpy() for layer in network]
    np.savez_compressed(WEIGHTS, *matrices)


if __name__ == "__main__":
    main()
