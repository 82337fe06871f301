"""Score the tracker on the benchmark and print the tables of docs/accuracy.md.

    python scripts/accuracy.py [--seed N] [--count N] [--kinds KIND ...] [--ablate] [--weights FILE]

The benchmark is not part of the project: LAMP_MOCAP_SHARED names the folder that holds its bench/ and data/.
It needs NumPy 2, so run this on Python 3.13.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from lamp_mocap.core.body.skeleton import LIMB_KEYPOINTS
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.settings import STAGES, TrackSettings

SHARED = Path(os.environ.get("LAMP_MOCAP_SHARED", Path(__file__).resolve().parents[2] / "shared"))
KINDS = ("headset", "async", "crowd", "mono", "studio", "shelf")
COLUMNS = ("world", "mpjpe", "pa", "pcp%", "id%", "recall%", "ghost%", "jitter", "slide", "npp%", "floor")


def bench(script, *arguments):
    return subprocess.check_output([sys.executable, "-B", SHARED / "bench" / script, *map(str, arguments)])


def score(scenes, settings):
    with tempfile.TemporaryDirectory() as results:
        for capture in sorted(scenes.glob("*/")):
            write_result(track(read_capture(capture), settings), Path(results, capture.name + ".npz"))
        return json.loads(bench("score.py", scenes, results, "--json"))


def print_table(header, rows):
    for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows, []):
        print(f"| {' | '.join(row)} |" if row else "", flush=True)


def footage_difference_mm(settings):
    """How far the man on the beam is from himself, with and without a woman in the way."""
    single, multi = (
        track(read_capture(SHARED / "data/footage" / name), settings) for name in ("single", "multi")
    )
    man = max(single.tracks, key=lambda found: found.joints[:, [7, 8], 2].min(1).mean())
    other = min(
        (found.at(man.time) for found in multi.tracks), key=lambda found: abs(found.pelvis - man.pelvis).sum()
    )
    differences = (man.joints - other.joints, (man.keypoints - other.keypoints)[:, LIMB_KEYPOINTS])
    return [1e3 * np.linalg.norm(difference, axis=-1).mean() for difference in differences]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=6, help="scenes of each kind")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument(
        "--ablate", action="store_true", help="also switch off each stage, and track causally"
    )
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()
    settings = TrackSettings(weights=args.weights)
    with tempfile.TemporaryDirectory() as folder:
        scenes, simulated = Path(folder), [kind for kind in args.kinds if kind != "shelf"]
        if simulated:
            bench("scenes.py", scenes, "--seed", args.seed, "--count", args.count, "--kinds", *simulated)
        if "shelf" in args.kinds:
            bench("shelf.py", scenes)
        table = score(scenes, settings)
        cells = {kind: [f"{row[c]:.1f}" if c in row else "" for c in COLUMNS] for kind, row in table.items()}
        print_table(["kind", *COLUMNS], [[kind, *cells[kind]] for kind in args.kinds])
        print(
            "Footage, single against multi: {:.1f} mm (joints), {:.1f} mm (limb keypoints)\n".format(
                *footage_difference_mm(settings)
            )
        )
        if args.ablate:
            variants = {
                f"`--no-{s.replace('_', '-')}`": replace(settings, skip=frozenset({s})) for s in STAGES
            }
            variants["`--lookahead 0.5`"] = replace(settings, lookahead_s=0.5)
            tables = {"default": table} | {name: score(scenes, variant) for name, variant in variants.items()}
            shown = ("world", "mpjpe", "id%", "recall%", "jitter", "slide", "npp%")
            for kind in args.kinds:
                rows = [
                    [name, *(f"{t[kind].get(c, np.nan):.1f}" for c in shown)] for name, t in tables.items()
                ]
                print_table([kind, *shown], rows)


if __name__ == "__main__":
    main()
