"""Google's BlazePose. Its finder looks for faces; its landmark model follows a person from any side."""

import numpy as np
from scipy.special import expit

from ..arrays import Floats, Image, norm
from ..body.skeleton import LIMB_KEYPOINTS
from .detector import Detector, PoseEstimate
from .skeletons import SKELETONS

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


class BlazePose(Detector):
    search_px, pose_px, halvings, searches_per_frame = 224, 256, 2, 1.0

    def find(self, image: Image) -> Floats:
        boxes, logits = self.finder(image * np.float32(2 / 255) - 1)
        scores = expit(logits[:, 0])
        rows = np.flatnonzero(scores > MIN_FACE_SCORE)
        rows = rows[np.argsort(-scores[rows])]
        values = boxes[rows].reshape(-1, 6, 2) * (2 / self.search_px)
        sizes, points = values[:, 1, 0], values[:, [0, 2, 3]] + ANCHORS[rows, None]  # face, hips, top
        free, people = np.ones(len(rows), bool), []
        for best in range(len(rows)):
            if free[best]:
                alike = free & (norm(points[:, 0] - points[best, 0]) <= SAME_FACE * abs(sizes[best]))
                people.append(_framing(np.average(points[alike, 1:], 0, scores[rows[alike]])))
                free &= ~alike
        return np.reshape(people, (-1, 2, 2))

    def pose(self, image: Image) -> PoseEstimate:
        landmarks, presence, heat = self.landmarks(image * np.float32(1 / 255))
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
