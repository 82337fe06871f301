"""What the user can choose about reading a capture. Light to import: Blender's panels read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# From an RGB frame [H, W, 3] to its people [N, 17 or 21, 3]: x, y and score.
FrameDetector = Callable[[Any], Any]
DETECTORS = {
    "blazepose": "BlazePose, built in",
    "rtmpose": "RTMPose: stronger and slower; downloaded on first use",
}
SYNC_METHODS = {
    "auto": "Shift only a camera whose keypoints are clearly out of step",
    "keypoints": "Find every fixed camera's offset from the keypoints",
    "lights": "Find every camera's offset from a toggle of the lights",
    "off": "Keep the clocks as they are",
}


@dataclass(frozen=True)
class CaptureOptions:
    calibration: Path | None = None  # in place of the one found in the folder
    trajectory: Path | None = None  # T_world_rig, for the cameras of a calibration
    detect: bool = True  # run the detector on footage that has no keypoints
    redetect: bool = False  # ignore keypoint files
    detector: str | FrameDetector = "blazepose"  # a key of DETECTORS, a folder of RTMPose's, or a function
    online: bool = True  # whether weights may be downloaded
    cache: Path | None = None  # for weights and detections; by default the user's cache folder
    frame_rate: float | None = None  # of numbered files that come with no video
    sync: str = "auto"  # a key of SYNC_METHODS
    settle: bool = True  # correct the scale, the vertical and inverted poses from the people seen
    height_m: float | None = None  # the people's usual height, which then sets the scale
    people: Sequence[Sequence[float]] = ()  # keep only those at these (x, y, seconds) of the first camera
