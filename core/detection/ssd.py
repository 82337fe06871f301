"""Finding whole bodies from any side, with the SSD MobileNetV2 that Google trained on Open Images."""

import cv2
import numpy as np
from scipy.special import expit

from ..arrays import Floats, Image
from .detector import Finder, OnnxModel, Proposal

PERSON = 4  # of its 24 classes
# Its scores run low: a person in plain view gets about 0.5.
MIN_SCORE = 0.25
MAX_OVERLAP = 0.4
# BlazePose wants a standing person to fill about this much less than the window.
MARGIN = 1.3
# A box holds its centre and its size, relative to its anchor, multiplied by these.
CENTER_GAIN, SIZE_GAIN = 10, 5


def _anchors() -> Floats:
    """[1917, 4] y, x, height and width, as the TensorFlow Object Detection API lays them out."""
    scales, rows = [*np.linspace(0.2, 0.95, 6), 1.0], []
    for layer, cells in enumerate((19, 10, 5, 3, 2, 1)):
        shapes = [(scales[layer], aspect) for aspect in (1, 2, 1 / 2, 3, 1 / 3)]
        shapes = (
            [*shapes, ((scales[layer] * scales[layer + 1]) ** 0.5, 1)] if layer else [(0.1, 1), *shapes[1:3]]
        )
        rows += [
            ((y + 0.5) / cells, (x + 0.5) / cells, scale / aspect**0.5, scale * aspect**0.5)
            for y, x in np.ndindex(cells, cells)
            for scale, aspect in shapes
        ]
    return np.array(rows)


ANCHORS = _anchors()


class BodyFinder(Finder):
    side_px, halvings = 300, 2

    def __init__(self, model: OnnxModel) -> None:
        self.model = model

    def __call__(self, image: Image) -> list[Proposal]:
        codes, logits = self.model(image * np.float32(2 / 255) - 1)
        scores = expit(logits[:, PERSON])
        rows = np.flatnonzero(scores > MIN_SCORE)
        codes, anchors, scores = codes[rows], ANCHORS[rows], scores[rows]
        centers = (codes[:, :2] / CENTER_GAIN * anchors[:, 2:] + anchors[:, :2])[:, ::-1] * 2 - 1
        sizes = (np.exp(codes[:, 2:] / SIZE_GAIN) * anchors[:, 2:])[:, ::-1] * 2
        boxes = np.hstack([centers - sizes / 2, sizes])
        return [
            Proposal(centers[k] + [(0, 0), (0, -MARGIN * sizes[k].max() / 2)], float(scores[k]))
            for k in cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), MIN_SCORE, MAX_OVERLAP)
        ]
