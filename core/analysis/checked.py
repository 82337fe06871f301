"""Tracking as users run it: the pipeline, and then a check of the cameras against its result."""

import hashlib
import json
import tomllib
from dataclasses import asdict, replace
from pathlib import Path

from ..capture import Capture
from ..progress import Progress, silent
from ..take import Take
from ..tracking import pipeline
from ..tracking.inference import BUILT_IN_WEIGHTS
from ..tracking.settings import TrackSettings
from .cameras import camera_notes

MANIFEST = Path(__file__).parents[2] / "blender_manifest.toml"


def track(capture: Capture, settings: TrackSettings = TrackSettings(), progress: Progress = silent) -> Take:  # noqa: B008
    """Everyone's motion in a capture. Its notes name any camera that is turned or out of step."""
    take = pipeline.track(capture, settings, progress)
    return replace(take, notes=take.notes + camera_notes(take), provenance=_provenance(capture, settings))


def _provenance(capture: Capture, settings: TrackSettings) -> str:
    weights = Path(settings.weights or BUILT_IN_WEIGHTS)
    record = {
        "version": tomllib.loads(MANIFEST.read_text("utf-8"))["version"],
        "settings": asdict(settings) | {"skip": sorted(settings.skip), "weights": weights.name},
        "detector": capture.detector,
        "weights_sha256": hashlib.sha256(weights.read_bytes()).hexdigest(),
    }
    return json.dumps(record, default=float)
