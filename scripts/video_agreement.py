"""Track Pose2Sim's demos from their videos alone and from their saved keypoints, and compare.

python scripts/video_agreement.py FOLDER... [--cache DIR]
"""

import argparse
from pathlib import Path

import numpy as np

from lamp_mocap.core.body.skeleton import LIMB_KEYPOINTS
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.tracking.pipeline import track


def distances_mm(person, other):
    """[T, 12] between limb keypoints, at the times when both are tracked."""
    shared = person[other.covers(person.time)]
    if not len(shared):
        return np.full((1, 12), np.inf)
    return (
        1000 * np.linalg.norm(shared.keypoints - other.at(shared.time).keypoints, axis=-1)[:, LIMB_KEYPOINTS]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--cache", type=Path, metavar="DIR")
    args = parser.parse_args()
    for folder in args.folders:
        saved, detected = (
            track(read_capture(folder, CaptureOptions(redetect=again, cache=args.cache)))
            for again in (False, True)
        )
        nearest = [
            min((distances_mm(p, other) for other in detected.tracks), key=np.mean) for p in saved.tracks
        ]
        each = ", ".join(
            f"{own.mean():.1f} ({len(own)} of {len(p)} samples)"
            for own, p in zip(nearest, saved.tracks, strict=True)
        )
        print(f"{folder.name}: {len(detected.tracks)} people from video, {len(saved.tracks)} from keypoints")
        print(f"  mean distance {np.concatenate(nearest).mean():.1f} mm; by person {each}")
        print(f"  notes: {saved.notes}, {detected.notes}")


if __name__ == "__main__":
    main()
