"""Score the tracker on the benchmark and print the tables of docs/accuracy.md.

    python scripts/accuracy.py [--seeds N ...] [--kinds KIND ...] [--lab POSES CAMERAS] [--ablate]

The benchmark is not part of the project: LAMP_MOCAP_SHARED names the folder that holds its bench/ and data/.
It needs NumPy 2, and h5py for --lab. A simulated kind's figures are means over the seeds.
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

from lamp_mocap import (
    CaptureOptions,
    TrackSettings,
    clean_take,
    read_capture,
    read_result,
    track,
    write_result,
)
from lamp_mocap.core.body.skeleton import LIMB_KEYPOINTS, WRISTS
from lamp_mocap.core.tracking.settings import STAGES

SHARED = Path(os.environ.get("LAMP_MOCAP_SHARED", Path(__file__).resolve().parents[2] / "shared"))
SIMULATED = ("headset", "async", "crowd", "mono", "studio")
AWKWARD = ("steps", "inverted", "low", "sized", "clapping")
KINDS = (*SIMULATED, *AWKWARD, "wearer", "shelf")
COLUMNS = ("world", "mpjpe", "pa", "pcp%", "id%", "recall%", "ghost%", "jitter", "slide", "npp%", "floor")


def bench(script, *arguments):
    return subprocess.check_output([sys.executable, "-B", SHARED / "bench" / script, *map(str, arguments)])


def write_scenes(folder, kinds, seed, lab):
    if simulated := [kind for kind in kinds if kind in SIMULATED]:
        bench("scenes.py", folder, "--seed", seed, "--kinds", *simulated)
    for script, own in (("awkward.py", AWKWARD), ("wearer.py", ["wearer"])):
        if set(own) & set(kinds):
            bench(script, folder, "--seed", seed)
    if "shelf" in kinds:
        bench("shelf.py", folder)
    if lab:
        bench("lab.py", folder, *lab)


def score(scenes, kinds, settings):
    """Each kind's row. An awkward kind has a second, after Clean Up."""
    tracked, cleaned = (Path(tempfile.mkdtemp(dir=scenes.parent)) for _ in range(2))
    for capture in sorted(scenes.glob("*/")):
        if (kind := capture.name.split("-")[0]) in kinds:
            write_result(take := track(read_capture(capture), settings), tracked / f"{capture.name}.npz")
            if kind in AWKWARD:
                write_result(clean_take(take), cleaned / f"{capture.name}.npz")
    table, after = (
        json.loads(bench("score.py", scenes, results, "--json")) for results in (tracked, cleaned)
    )
    for kind in set(AWKWARD) & set(kinds):
        table[kind]["cleaned"] = after[kind]["world"]
    if "clapping" in kinds:
        table["clapping"] |= {f"swing{n}": swing_kept(scenes, tracked, f"clapping-{n}") for n in range(2)}
    return {kind: table[kind] for kind in kinds}


def swing_kept(scenes, results, name):
    """The slope, in percent, of the tracked wrists' swing against the true one."""
    truth, (found,) = np.load(scenes / f"{name}.truth.npz"), read_result(results / f"{name}.npz").tracks
    a, b = (x[:, WRISTS] - x[:, WRISTS].mean(0) for x in (found.at(truth["time"]).joints, truth["joints"]))
    return 100 * np.vdot(a, b) / np.vdot(b, b)


def mean_row(tables, kind, columns):
    rows = [table[kind] for table in tables if kind in table]
    return [f"{np.mean([row[c] for row in rows]):.1f}" if c in rows[0] else "" for c in columns]


def print_table(header, rows):
    for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows, []):
        print(f"| {' | '.join(row)} |" if row else "", flush=True)


def footage_difference_mm(settings):
    """How far the man on the beam is from himself, with and without a woman in the way."""
    single, multi = (
        track(read_capture(SHARED / "data/footage" / name, CaptureOptions(settle=False)), settings)
        for name in ("single", "multi")
    )
    man = max(single.tracks, key=lambda found: found.joints[:, [7, 8], 2].min(1).mean())
    other = min(
        (found.at(man.time) for found in multi.tracks), key=lambda found: abs(found.pelvis - man.pelvis).sum()
    )
    differences = (man.joints - other.joints, (man.keypoints - other.keypoints)[:, LIMB_KEYPOINTS])
    return [1e3 * np.linalg.norm(difference, axis=-1).mean() for difference in differences]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 42, 43])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--lab", nargs=2, metavar="CLONE", help="the two clones that bench/lab.py needs")
    parser.add_argument("--ablate", action="store_true", help="also without each stage, on the first seed")
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()
    settings, tables, ablations = TrackSettings(weights=args.weights), [], {}
    variants = {f"`--no-{s.replace('_', '-')}`": replace(settings, skip=frozenset({s})) for s in STAGES}
    variants["`--lookahead 0.5`"] = replace(settings, lookahead_s=0.5)
    kinds = [*args.kinds, *(("lab4", "lab2", "lab1") if args.lab else ())]
    for seed in args.seeds:
        own = [kind for kind in kinds if not (tables and kind.startswith(("shelf", "lab")))]
        with tempfile.TemporaryDirectory() as folder:
            write_scenes(scenes := Path(folder, "scenes"), own, seed, not tables and args.lab)
            tables.append(score(scenes, own, settings))
            if args.ablate and len(tables) == 1:
                ablations = {"default": tables[0]} | {n: score(scenes, own, v) for n, v in variants.items()}
    columns = (*COLUMNS, "cleaned")
    print_table(["kind", *columns], [[kind, *mean_row(tables, kind, columns)] for kind in kinds])
    if "clapping" in kinds:
        print(
            "Swing kept at 4 and 6 Hz: {}% and {}%".format(
                *mean_row(tables, "clapping", ("swing0", "swing1"))
            )
        )
    print(
        "Footage, single against multi: {:.1f} mm (joints), {:.1f} mm (limb keypoints)\n".format(
            *footage_difference_mm(settings)
        )
    )
    shown = ("world", "mpjpe", "id%", "recall%", "jitter", "slide", "npp%")
    for kind in kinds if ablations else ():
        print_table([kind, *shown], [[name, *mean_row([t], kind, shown)] for name, t in ablations.items()])


if __name__ == "__main__":
    main()
