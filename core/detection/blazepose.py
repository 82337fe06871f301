"""Google's BlazePose. Its own finder looks for faces, so an SSD that knows whole bodies does most finding."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from ..arrays import Floats, Image, norm
from ..body.skeleton import LIMB_KEYPOINTS
from .detector import Detector, Finder, OnnxModel, PoseEstimate, Proposal
from .skeletons import SKELETONS
from .ssd import BodyFinder

MIN_FACE_SCORE = 0.4
# Faces nearer to each other than this share of their size are one face.
SAME_FACE = 0.6
# The model was trained with this margin around the circle that holds the body.
MARGIN = 1.25
# The keypoints, then the centre and the top of that circle.
LANDMARKS = [*SKELETONS["BlazePose"], 33, 34]
HEAT_RADIUS = 3
CONFIDENT_PEAK = 0.5
ANCHORS = np.concatenate(
    [
        np.repeat((np.indices((cells, cells)).reshape(2, -1).T[:, ::-1] + 0.5) / cells * 2 - 1, copies, 0)
        for cells, copies in ((28, 2), (14, 2), (7, 6))
    ]
)


class FaceFinder(Finder):
    """It also tells which way the body lies from the face, and so finds people who lie or crawl."""

    side_px, halvings = 224, 1

    def __init__(self, model: OnnxModel) -> None:
        self.model = model

    def __call__(self, image: Image) -> list[Proposal]:
        boxes, logits = self.model(image * np.float32(2 / 255) - 1)
        scores = expit(logits[:, 0])
        rows = np.flatnonzero(scores > MIN_FACE_SCORE)
        rows = rows[np.argsort(-scores[rows])]
        values = boxes[rows].reshape(-1, 6, 2) * (2 / self.side_px)
        sizes, points = values[:, 1, 0], values[:, [0, 2, 3]] + ANCHORS[rows, None]  # face, hips, top
        free, people = np.ones(len(rows), bool), []
        for best in range(len(rows)):
            if free[best]:
                alike = free & (norm(points[:, 0] - points[best, 0]) <= SAME_FACE * abs(sizes[best]))
                circle = np.average(points[alike, 1:], 0, scores[rows[alike]])
                people.append(Proposal(_framing(circle), float(scores[rows[best]]), is_box=False))
                free &= ~alike
        return people


class BlazePose(Detector):
    pose_px, search_cost = 256, 0.33

    def __init__(self, bodies: Path, faces: Path, heavy: Path, light: Path, threads: int) -> None:
        self.finders = BodyFinder(OnnxModel(bodies, threads)), FaceFinder(OnnxModel(faces, threads))
        self._heavy, self._light = OnnxModel(heavy, threads), OnnxModel(light, threads)

    def pose(self, image: Image) -> PoseEstimate:
        return self._estimate(self._heavy, image)

    def glance(self, image: Image) -> PoseEstimate:
        return self._estimate(self._light, image)

    def _estimate(self, model: OnnxModel, image: Image) -> PoseEstimate:
        landmarks, presence, heat = model(image * np.float32(1 / 255))
        values = landmarks.reshape(-1, 5)[LANDMARKS]
        places, peaks = soft_argmax(heat[..., LANDMARKS], values[:, :2] / self.pose_px)
        places = places * 2 - 1
        scores = expit(values[:, 3]) * expit(values[:, 4])  # not hidden, and within the window
        # The model's own verdict is near 1 for any window with part of anyone in it.
        peak_score = np.average(peaks[LIMB_KEYPOINTS], weights=scores[LIMB_KEYPOINTS] + 1e-6)
        keypoints = np.column_stack([places, scores * np.minimum(peaks / CONFIDENT_PEAK, 1)])[:-2]
        return PoseEstimate(keypoints, float(min(presence[0], peak_score)), _framing(places[-2:]))


def soft_argmax(logits: Floats, guesses: Floats) -> tuple[Floats, Floats]:
    """The centroid (0 to 1) and the peak of each heat map [H, H, J] around its guess [J, 2].

    Where the map is cold, the guess stands.
    """
    cells = len(logits)
    steps = np.arange(-HEAT_RADIUS, HEAT_RADIUS + 1)
    near = np.floor(guesses * cells).astype(int)[:, None] + np.stack(np.meshgrid(steps, steps), -1).reshape(
        -1, 2
    )
    x, y = near.clip(0, cells - 1).transpose(2, 0, 1)
    weights = expit(logits[y, x, np.arange(len(near))[:, None]]) * ((near >= 0) & (near < cells)).all(-1)
    centroids = (weights[..., None] * near).sum(1) / weights.sum(1, keepdims=True).clip(1e-9) / cells
    is_inside = ((guesses >= 0) & (guesses < 1)).all(-1)
    peaks = weights.max(1)
    return np.where((is_inside & (peaks >= CONFIDENT_PEAK))[:, None], centroids, guesses), peaks


def _framing(circle: Floats) -> Floats:
    return circle[0] + (circle - circle[0]) * MARGIN
