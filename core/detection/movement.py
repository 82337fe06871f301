"""Where something moves against the background that is none of the people who are known."""

from collections.abc import Iterable

import cv2
import numpy as np

from ..arrays import Floats, norm
from .sightings import Sighting
from .windows import Picture

SMALL_PX = 480  # at most, on the long side
MIN_CHANGE = 18  # grey levels; a codec's noise is less
MIN_BLOB_PX = 6
# A known person accounts for movement within this much of their window.
OWN_SHARE = 0.85
_JOINING = np.ones((7, 5), np.uint8)


def moving_blobs(before: Picture, after: Picture, known: Iterable[Sighting]) -> tuple[Floats, Floats]:
    """The centres [N, 2] and sizes [N] in pixels of what differs between two frames, largest first."""
    level = max(0, int(np.ceil(np.log2(max(after.lens.size) / SMALL_PX))))
    old, new = (cv2.cvtColor(p.halved(level), cv2.COLOR_RGB2GRAY).astype(np.float32) for p in (before, after))
    shift, _ = cv2.phaseCorrelate(old.copy(), new.copy())  # a pan
    moved = cv2.warpAffine(old, np.column_stack([np.eye(2), shift]), new.shape[::-1], borderValue=(np.nan,))
    changed = cv2.medianBlur((abs(new - moved) > MIN_CHANGE).astype(np.uint8), 3)
    for person in known:
        center, top = after.pixels(person.window) / 2**level
        if np.isfinite(radius := OWN_SHARE * norm(top - center)):
            cv2.circle(changed, center.round().astype(int).tolist(), int(radius), (0,), -1)
    stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _JOINING))[2][1:]
    stats = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA], kind="stable")]
    stats = stats[stats[:, cv2.CC_STAT_HEIGHT] >= MIN_BLOB_PX].astype(float) * 2**level
    return stats[:, :2] + stats[:, 2:4] / 2, stats[:, 2:4].max(1)
