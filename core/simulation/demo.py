"""The built-in demo: three people, as the four fisheyes of a fourth person's glasses detect them."""

import numpy as np

from ..body.skeleton import KEYPOINT_POINTS
from ..capture import Capture, View
from ..take import Take
from .observe import observe
from .procedural import perform, random_rests
from .rigs import carried, head_path, preset
from .routes import Stage

PEOPLE, FPS = 3, 30
# One in which all three stay in view, and each walks, turns and gestures.
SEED = 6


def demo_capture(seconds: float = 12.0) -> tuple[Capture, Take]:
    """The capture, which gives neither identities nor the floor, and its truth with exact contacts."""
    rng = np.random.default_rng(SEED)
    time = np.arange(round(seconds * FPS)) / FPS
    *tracks, wearer = perform(random_rests(PEOPLE + 1, rng), time, rng, Stage(radius=2.2), onlookers=1)
    keypoints = np.stack([track.points[:, KEYPOINT_POINTS] for track in tracks])
    cameras = carried(preset("aria-gen2"), head_path(wearer))
    detections, owners = zip(*(observe(camera, time, keypoints, rng) for camera in cameras), strict=True)
    views = tuple(map(View, cameras, detections))
    return Capture("Demo", views), Take("Demo", tuple(tracks), 0.0, "given", views, owners)
