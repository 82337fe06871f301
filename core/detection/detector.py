"""What a top-down detector offers: one network finds people, and another places one person's keypoints."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..arrays import Floats, Image
from ..errors import InputError


@dataclass(frozen=True)
class PoseEstimate:
    keypoints: Floats  # [21, 3] places in the window, and scores
    presence: float  # that the window holds a person, 0 to 1
    window: Floats  # [2, 2] the centre and top of the window that would frame them, as places in this one


class OnnxModel:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(
                path, "is cut short, or is not an ONNX model", "Delete it, and fetch it again"
            ) from error
        port = self._session.get_inputs()[0]
        self._input, self.shape, self.path = port.name, port.shape, path

    def __call__(self, image: Floats) -> list[NDArray[Any]]:
        """The outputs for one image."""
        batch = np.ascontiguousarray(image[None], np.float32)
        return [output[0] for output in self._session.run(None, {self._input: batch})]


class Detector(ABC):
    search_px: int  # the side of the images that `find` takes
    pose_px: int  # and that `pose` takes
    halvings: int  # how many finer levels of search windows small people need
    searches_per_frame: float

    def __init__(self, finder: Path, landmarks: Path, threads: int) -> None:
        self.finder, self.landmarks = OnnxModel(finder, threads), OnnxModel(landmarks, threads)

    @abstractmethod
    def find(self, image: Image) -> Floats:
        """[N, 2, 2] the centre and top of a window for each person, as places in the image."""

    @abstractmethod
    def pose(self, image: Image) -> PoseEstimate: ...
