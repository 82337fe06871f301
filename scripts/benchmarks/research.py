"""Measuring, diagnosing and overlays. scripts/scrubbing.py times the viewport, which needs a window."""

import bpy

from lamp_mocap.addon.scene import build_take
from lamp_mocap.core.analysis.diagnosis import diagnose
from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.metrics import evaluate
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.analysis.residuals import residuals_of
from lamp_mocap.core.formats.result import write_result
from support.planted import observed_take, repeated
from support.takes import moved


def run(bench):
    small = observed_take(seed=11, people=3, seconds=12)
    measure(bench, "12 s, 3 people", small, repeats=3)
    result, video = bench.folder / "result.npz", bench.folder / "overlay.mp4"
    bench.command("Overlay video", "2 s, 4 cameras, 1080p", "overlay", result, "-o", video, "--end=2")
    bench.command(
        "Solve again", "2 s, 3 people", "retrack", result, "-o", bench.folder / "again.npz", "--end=2"
    )
    measure(bench, "10 min, 3 people", repeated(small, 50), repeats=1)


def measure(bench, size, truth, repeats):
    take, files = moved(truth, (0.01, 0.02, 0)), [bench.folder / "result.npz", bench.folder / "truth.npz"]
    write_result(take, files[0])
    write_result(truth, files[1])
    found, true = Positions.of(take), Positions.of(truth)
    bench.time("Metrics", "Python", size, lambda: evaluate(compare(found, true)).metrics, repeats)
    bench.command("Metrics", size, "eval", *files)
    bench.command("Report", size, "eval", *files, "--report", bench.folder / "report.html")
    bench.time("Residuals", "Python", size, lambda: residuals_of(take), repeats)
    bench.time("Worst moments", "Python", size, lambda: diagnose(take), repeats)
    bench.command("Worst moments and residuals", size, "diagnose", files[0])
    bench.new_scene()
    build_take(take)
    operators = bpy.ops.lamp_mocap
    bench.time("Worst moments", "operator", size, operators.diagnose, repeats)
    bench.time(
        "Load truth and rank", "operator", size, lambda: operators.load_truth(filepath=str(files[1])), 1
    )
