"""Track videos with default settings, and list who was tracked when, the most prominent person first.

python scripts/video_tracks.py VIDEO... [--cache DIR]
"""

import argparse
from pathlib import Path

import numpy as np

from lamp_mocap.core.arrays import spans_between
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.tracking.pipeline import track

LISTED, MAX_STEP_S = 6, 0.15


def extents_px(detections):
    """[N] the long side of each detection's box."""
    pixels = np.ma.masked_array(detections.keypoints[..., :2], detections.keypoints[..., [2, 2]] == 0)
    return pixels.ptp(1).max(1).filled(0)


def describe(take):
    detections, owners = take.views[0].detections, take.owners[0]
    extents = extents_px(detections)
    print(f"{take.name}: {len(take.tracks)} tracks own {(owners >= 0).mean():.0%} of the detections")
    for person in sorted(take.tracks, key=lambda own: -(extents[owners == own.person] ** 2).sum())[:LISTED]:
        spans = (person.time[span] for span in spans_between(np.diff(person.time) > MAX_STEP_S))
        when = ", ".join(f"{time[0]:.2f} to {time[-1]:.2f} s" for time in spans)
        print(f"  person {person.person}, {np.median(extents[owners == person.person]):.0f} px: {when}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    parser.add_argument("--cache", type=Path, metavar="DIR")
    args = parser.parse_args()
    for video in args.videos:
        describe(track(read_capture(video, CaptureOptions(cache=args.cache))))


if __name__ == "__main__":
    main()
