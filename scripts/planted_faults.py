"""How often the diagnosis, given no truth, names a planted fault and its place among its top three.

Each trial simulates a capture, plants one fault, tracks it and diagnoses the result. It prints the table
in docs/inspect.md.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from lamp_mocap.core.analysis.diagnosis import diagnose
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.settings import TrackSettings
from support.planted import FAULTS, capture_of, observed_take, plant


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="for each rig and fault")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--rigs", nargs="+", default=["studio", "aria-gen2"])
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()

    def findings(take):
        return diagnose(track(capture_of(take), TrackSettings(weights=args.weights)), limit=3)

    print(f"| rig | {' | '.join(FAULTS)} | a sound camera blamed |\n|{' --- |' * (len(FAULTS) + 2)}")
    for rig in args.rigs:
        counts = dict.fromkeys([*FAULTS, "none"], 0)
        for seed in range(args.first_seed, args.first_seed + args.trials):
            take = observed_take(seed, rig, people=2, seconds=8)
            for cause in FAULTS:
                planted = plant(take, cause, seed)
                top = findings(planted.take)
                counts[cause] += (found := any(map(planted.is_found_by, top)))
                if not found:
                    named = [(finding.cause, finding.where) for finding in top]
                    print(
                        f"missed: {rig}, seed {seed}, {cause} in {planted.camera}: {named}", file=sys.stderr
                    )
                if not cause.startswith("camera"):
                    counts["none"] += any(finding.is_of_a_camera for finding in top)
        cells = [f"{count} of {args.trials * (2 if key == 'none' else 1)}" for key, count in counts.items()]
        print(f"| {rig} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
