"""Frames as the background is tracked in them: small and grey, with the people and black bars masked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ...arrays import Bools, Floats, Ints, norm
from ...capture import View
from ...footage import Footage

Grey: TypeAlias = NDArray[np.uint8]  # [height, width]
Box: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom

# Pixels in this package are those of a frame shrunk to this long side.
LONG_SIDE_PX = 640
BLACK = 20  # the grey level under which compression leaves a black bar
MIN_PICTURE_SHARE = 0.2  # of each side: anything narrower is a lamp in the dark
CAPTION_MARGIN = 0.25  # of the picture's height, at its top and its bottom
MIN_SCORE = 0.1
MIN_LENGTH_PX, MAX_EDGES = 22, 60  # of straight edges, in each picture
# A person is masked this long before and after each detection, for blinks, and this far around their
# keypoints, as a share of their size, for hair and clothes.
MASK_SPAN_S, MASK_MARGIN = 0.1, 0.14


@dataclass(frozen=True)
class Pictures:
    view: View
    footage: Footage

    @property
    def time(self) -> Floats:
        """Of each frame, on the capture's clock."""
        return self.footage.times + self.view.camera.time_offset_s

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.view.camera.lens.size
        shrink = LONG_SIDE_PX / max(width, height)
        return max(round(width * shrink), 32), max(round(height * shrink), 32)

    def read(self, indices: Ints) -> Iterator[Grey]:
        for image in self.footage.frames(indices.tolist()):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
            while max(grey.shape) >= 2 * LONG_SIDE_PX:  # halving is OpenCV's fast case
                grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            yield np.asarray(cv2.resize(grey, self.size, interpolation=cv2.INTER_LINEAR), np.uint8)

    def background(self, index: int, box: Box) -> Grey:
        """1 where a frame shows the background, inside the picture's `box`; else 0."""
        mask = np.zeros(self.size[::-1], np.uint8)
        left, top, right, bottom = box
        mask[top + 6 : bottom - 6, left + 6 : right - 6] = 1
        detections, time = self.view.detections, self.footage.times[index] + self.view.camera.time_offset_s
        rows = slice(*np.searchsorted(detections.time, [time - MASK_SPAN_S, time + MASK_SPAN_S]))
        shrink = np.divide(self.size, self.view.camera.lens.size)
        for keypoints in detections.keypoints[rows]:
            points = (keypoints[keypoints[:, 2] > MIN_SCORE, :2] * shrink).clip(-9999, 9999)
            if len(points) > 2:
                hull = cv2.convexHull(points.astype(np.int32))
                margin = int(min(MASK_MARGIN * np.ptp(points, axis=0).max(), LONG_SIDE_PX / 12)) + 3
                cv2.fillConvexPoly(mask, hull, (0,))
                cv2.polylines(mask, [hull], True, (0,), 2 * margin)
        return mask


def picture_box(frames: list[Grey]) -> Box:
    """What is inside black bars. Bars come in pairs, and stay."""
    lit = np.max(frames, axis=0) > BLACK
    margins = []
    for axis in (0, 1):
        used = lit.mean(axis) > 0.1  # a caption or a logo may lie on a bar
        margin = int(min(used.argmax(), used[::-1].argmax()))
        margins.append(margin if len(used) - 2 * margin >= MIN_PICTURE_SHARE * len(used) else 0)
    return margins[0], margins[1], lit.shape[1] - margins[0], lit.shape[0] - margins[1]


def is_central(pixels: Floats, box: Box) -> Bools:
    """Whether each pixel [N, 2] is clear of where logos, scores and subtitles are put."""
    return abs((pixels[:, 1] - box[1]) / (box[3] - box[1]) - 0.5) < 0.5 - CAPTION_MARGIN


@dataclass(frozen=True)
class Edges:
    time: Floats  # [E]
    ends: Floats  # [E, 2, 2] in pixels


def find_edges(picture: Grey, mask: Grey) -> Floats:
    """[E, 2, 2] the ends of the longest straight edges whose middles are in the mask."""
    found = cv2.createLineSegmentDetector().detect(picture)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    x, y = ends.mean(1).astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
    lengths = norm(ends[:, 1] - ends[:, 0]) * mask[y, x]
    longest = np.argsort(-lengths)[:MAX_EDGES]
    return ends[longest[lengths[longest] > MIN_LENGTH_PX]]
