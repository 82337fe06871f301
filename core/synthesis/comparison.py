"""How well a rig tracks: simulated captures through it, tracked and measured against their truth."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..analysis.matching import compare
from ..analysis.metrics import Evaluation, evaluate, pooled
from ..analysis.positions import Positions
from ..capture import Capture
from ..errors import InputError
from ..progress import Progress, silent
from ..tracking.pipeline import track
from ..tracking.settings import TrackSettings
from .dataset import detect
from .plan import plan, read_inputs, stream
from .recipe import Recipe

METRICS = ("w_mpjpe_mm", "mpjpe_mm", "recall_percent", "ghost_percent")


def score_rig(
    recipe: Recipe, weights: Sequence[Path | None] = (None,), takes: int = 3, progress: Progress = silent
) -> list[dict[str, float | None]]:
    """For each of `weights`, METRICS over the 12 limb keypoints, pooled over `takes` seeds from the recipe's.

    They count only poses that some camera detected, and "seen_percent" says how many that is.
    """
    inputs, seen_rows = read_inputs(recipe), []
    evaluations: list[dict[int, Evaluation]] = [{} for _ in weights]
    for index in range(takes):
        seeded = replace(recipe, seed=recipe.seed + index)
        truth, is_seen = detect(plan(seeded, inputs)[0], inputs.time, stream(seeded, "detector"))
        seen_rows.append(is_seen)
        for own, file in zip(evaluations, weights, strict=True):
            progress(f"Tracking through {Path(recipe.rig).name}", index / takes)
            result = Positions.of(track(Capture(truth.name, truth.views), TrackSettings(weights=file)))
            with suppress(InputError):  # nobody was found, which lowers the recall below
                own[index] = evaluate(
                    compare(result, replace(Positions.of(truth), visible=is_seen), "limbs", 0.0)
                )
    seen, rows = np.concatenate(seen_rows), []
    for own in evaluations:
        metrics = pooled(own.values())
        compared = sum(int(seen_rows[index].sum()) for index in own) / max(int(seen.sum()), 1)
        metrics["recall_percent"] = (metrics["recall_percent"] or 0) * compared
        rows.append({"seen_percent": 100 * float(seen.mean())} | {key: metrics[key] for key in METRICS})
    return rows
