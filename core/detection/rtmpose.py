"""OpenMMLab's RTMPose, with YOLOX to find people, as their ONNX exports take and give values."""

from pathlib import Path

import numpy as np

from ..arrays import Floats, Image
from ..body.skeleton import COCO
from ..errors import InputError
from .detector import Detector, Finder, OnnxModel, PoseEstimate, Proposal
from .skeletons import pick, skeleton_of_count

MIN_BOX_SCORE = 0.3
MARGIN = 1.25
MEAN, DEVIATION = np.array([(123.675, 116.28, 103.53), (58.395, 57.12, 57.375)], np.float32)
# Scores are peaks of a distribution, not probabilities: below this is noise, and twice it is a person.
NOISE_SCORE = 0.3
# The box of the keypoints is this much smaller than the box of the body.
BODY_MARGIN = 1.15


class Yolox(Finder):
    halvings = 0  # it sees small people

    def __init__(self, model: OnnxModel, aspect: float) -> None:
        self.model, self.side_px, self.aspect = model, model.shape[2], aspect

    def __call__(self, image: Image) -> list[Proposal]:
        boxes = self.model(image[..., ::-1].transpose(2, 0, 1).astype(np.float32))[0]
        if boxes.shape[-1] != 5:
            raise InputError(
                self.model.path, "is not YOLOX with NMS built in", "Use the author's ONNX export"
            )
        return [
            Proposal(_framing(box[:4].reshape(2, 2) * (2 / self.side_px) - 1, self.aspect, MARGIN), box[4])
            for box in boxes[boxes[:, 4] > MIN_BOX_SCORE]
        ]


class RTMPose(Detector):
    search_cost = 10.0

    def __init__(self, finder: Path, landmarks: Path, threads: int) -> None:
        boxes, self.landmarks = OnnxModel(finder, threads), OnnxModel(landmarks, threads)
        for network in (boxes, self.landmarks):
            if len(network.shape) != 4 or not all(isinstance(size, int) for size in network.shape[1:]):
                raise InputError(
                    network.path, "takes no image of a fixed size", "Use the author's ONNX export"
                )
        self.pose_px, self.width_px = self.landmarks.shape[2:]
        self.finders = (Yolox(boxes, self.pose_px / self.width_px),)

    def pose(self, image: Image) -> PoseEstimate:
        left = (self.pose_px - self.width_px) // 2
        across, down = self.landmarks(
            ((image[:, left : left + self.width_px] - MEAN) / DEVIATION).transpose(2, 0, 1)
        )
        bins_per_px = down.shape[-1] / self.pose_px
        pixels = np.stack([across.argmax(-1), down.argmax(-1)], -1) / bins_per_px + (left, 0)
        scores = ((across.max(-1) + down.max(-1)) / 2).clip(0, 1)
        points = np.column_stack([(pixels + 0.5) * (2 / self.pose_px) - 1, scores * (scores > NOISE_SCORE)])
        keypoints = pick(points[None], skeleton_of_count(len(points), self.landmarks.path))[0]
        presence = float(np.sort(scores[:COCO])[COCO // 2 :].mean() / (2 * NOISE_SCORE)) ** 2
        window = _framing(points[:COCO, :2], self.pose_px / self.width_px, MARGIN * BODY_MARGIN)
        return PoseEstimate(keypoints, min(presence, 1), window)


def _framing(points: Floats, aspect: float, margin: float) -> Floats:
    """The window whose middle part, `aspect` times as high as wide, holds the points."""
    low, high = points.min(0), points.max(0)
    height = margin * ((high - low) * (aspect, 1)).max()
    return (low + high) / 2 + [(0, 0), (0, -height / 2)]
