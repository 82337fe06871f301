"""What a top-down detector offers: finders propose people, and a network places one person's keypoints."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..arrays import Floats, Image
from ..errors import InputError

# The first that this build of onnxruntime has does the work.
PROVIDERS = [f"{name}ExecutionProvider" for name in ("CUDA", "Dml", "CPU")]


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
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        # DirectML allows one run of a session at a time.
        self._turn = Lock() if "DmlExecutionProvider" in providers else nullcontext()
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(
                path, "is cut short, or is not an ONNX model", "Delete it, and fetch it again"
            ) from error
        port = self._session.get_inputs()[0]
        self._input, self.shape, self.path = port.name, port.shape, path

    def __call__(self, image: Floats) -> list[NDArray[Any]]:
        """The outputs for one image."""
        batch = np.ascontiguousarray(image[None], np.float32)
        with self._turn:
            return [output[0] for output in self._session.run(None, {self._input: batch})]


@dataclass(frozen=True)
class Proposal:
    """Where a finder takes someone to be."""

    window: Floats  # [2, 2] its centre and top, as places in the searched image; or [2, 3] as rays
    score: float
    is_box: bool = True  # it frames a box, which does not say which way up they are


class Finder(ABC):
    side_px: int  # of the images that it takes
    halvings: int  # how many finer levels of search windows small people need

    @abstractmethod
    def __call__(self, image: Image) -> list[Proposal]: ...


class Detector(ABC):
    finders: tuple[Finder, ...]  # the first is asked most
    pose_px: int  # the side of the images that `pose` and `glance` take
    search_cost: float  # of one search, in calls of `pose`

    @abstractmethod
    def pose(self, image: Image) -> PoseEstimate: ...

    def glance(self, image: Image) -> PoseEstimate:
        """A cheaper `pose`, good enough to turn down a proposal or to frame it better."""
        return self.pose(image)
