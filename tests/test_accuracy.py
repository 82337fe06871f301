"""A gate on the benchmark, which shares no code with us. docs/accuracy.md has the real figures.

The limits leave room for other weights to do worse on a single scene: by a third for the pose, and by more
where one camera sees a person, whose place then rests on a guess of their size.
"""

import json
import subprocess
import sys

import numpy as np
import pytest

import lamp_mocap as lm
from support import shared

SEED = 77  # neither reported nor tuned on
# The most error in mm: in the world, with the hips aligned, and of the floor.
LIMITS = {"headset": (110, 35, 80), "mono": (150, 35, 90), "studio": (15, 17, 10)}


def bench(script, *arguments):
    return subprocess.check_output([sys.executable, "-B", shared(f"bench/{script}"), *map(str, arguments)])


@pytest.mark.skipif(np.__version__ < "2", reason="the benchmark needs NumPy 2")
def test_the_benchmarks_scores_are_within_their_limits(tmp_path):
    bench("scenes.py", tmp_path, "--seed", SEED, "--count", 1, "--kinds", *LIMITS)
    for capture in tmp_path.glob("*/"):
        lm.write_result(lm.track(lm.read_capture(capture)), tmp_path / f"results/{capture.name}.npz")
    scores = json.loads(bench("score.py", tmp_path, tmp_path / "results", "--json"))
    for kind, limits in LIMITS.items():
        own = scores[kind]
        assert np.less([own["world"], own["mpjpe"], own["floor"]], limits).all(), (kind, own)
        assert own["recall%"] > 97 and own["ghost%"] < 2 and own["id%"] > 90 and own["slide"] < 9, (kind, own)
