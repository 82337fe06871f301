"""The accuracy tables of docs/synthetic-data.md, made with the commands that a user would run.

    python scripts/synthetic_trials.py loop DIR            render, detect in the pixels, track and evaluate
    python scripts/synthetic_trials.py tune DIR MOCAP      fine-tune for a rig, and track unseen motion

DIR keeps the images, detections and weights, so a second run only tracks again. MOCAP is the folder of the
motion packs train_*.npz and val_0.npz; `tune` needs the `train` extra.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

LOOP_COLUMNS = ("w_mpjpe_mm", "mpjpe_mm", "recall_percent", "ghost_percent")
UNSEEN_CLIPS, CLIP_FRAMES = 12, 360


def lamp_mocap(*arguments):
    command = [sys.executable, "-m", "lamp_mocap", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def row(*cells):
    print(
        "|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True
    )


def loop(args):
    for rig in ("studio", "aria-gen2"):
        folder, result = args.folder / rig, args.folder / f"{rig}.npz"
        if not (folder / "capture.toml").exists():
            lamp_mocap(
                "synth", "-o", folder, "--rig", rig, "--seconds", 6, "--fps", 15, "--no-depth", "--no-masks"
            )
        for name, options in (
            ("BlazePose on the images", ["--redetect", "--cache", args.folder / "cache"]),
            ("simulated", []),
        ):
            lamp_mocap("track", folder, "-o", result, *options)
            report = json.loads(
                lamp_mocap("eval", result, folder / "truth.npz", "--points", "limbs", "--json")
            )
            row(f"`{rig}`", name, *(float(report[key]) for key in LOOP_COLUMNS))


def unseen_motion(pack, folder):
    """Result files of clips spread evenly over the pack's long ones."""
    from lamp_mocap.core.body.model import with_markers
    from lamp_mocap.core.formats.result import write_result
    from lamp_mocap.core.take import Take, Track
    from lamp_mocap.core.training.library import read_clips

    clips = [clip for clip in read_clips(pack) if clip.flat_floor and len(clip.pelvis) >= CLIP_FRAMES]
    for index in np.linspace(0, len(clips) - 1, UNSEEN_CLIPS).astype(int):
        rest, poses, pelvis, _ = clips[index]
        track = Track(0, with_markers(rest - rest[0]), np.arange(len(pelvis)) / 30, poses, pelvis)
        write_result(Take("Unseen", (track[:CLIP_FRAMES],), 0.0), path := folder / f"unseen-{index}.npz")
        yield path


def tune(args):
    weights, packs = args.folder / f"{args.rig}.onnx", sorted(args.mocap.glob("train_*.npz"))
    if not weights.exists():
        lamp_mocap("train", "--rig", args.rig, "--minutes", args.minutes, "-o", weights, "--motion", *packs)
    options = [args.rig, "--weights", "built-in", weights, "--json"]
    clips = list(unseen_motion(args.mocap / "val_0.npz", args.folder))
    trials = {
        "real": [["--takes", 1, "--seed", i, "--motion", *clips[i : i + 2]] for i in range(0, len(clips), 2)],
        "procedural": [["--takes", 4]],
    }
    for motion, runs in trials.items():
        tables = [json.loads(lamp_mocap("rigs", *options, *run)) for run in runs]
        for name, scores in zip(("built in", "fine-tuned"), zip(*tables, strict=True), strict=True):
            row(motion, name, *(float(np.mean([score[key] for score in scores])) for key in LOOP_COLUMNS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    trials = parser.add_subparsers(required=True)
    for trial in (loop, tune):
        command = trials.add_parser(trial.__name__)
        command.set_defaults(run=trial)
        command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument("mocap", type=Path, metavar="MOCAP")
    command.add_argument("--rig", default="overhead")
    command.add_argument("--minutes", type=float, default=5)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
