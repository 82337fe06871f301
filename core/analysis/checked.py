"""Tracking as users run it: the pipeline, and then a check of the cameras against its result."""

from dataclasses import replace

from ..capture import Capture
from ..progress import Progress, silent
from ..take import Take
from ..tracking import pipeline
from ..tracking.settings import TrackSettings
from .cameras import camera_notes


def track(capture: Capture, settings: TrackSettings = TrackSettings(), progress: Progress = silent) -> Take:  # noqa: B008
    """Everyone's motion in a capture. Its notes name any camera that is turned or out of step."""
    take = pipeline.track(capture, settings, progress)
    return replace(take, notes=take.notes + camera_notes(take))
