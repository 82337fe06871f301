"""What the user can choose about reading a capture. Light to import: Blender's panels read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
    detector: str = "blazepose"  # a key of DETECTORS, or a folder with RTMPose's ONNX files
    online: bool = True  # whether weights may be downloaded
    cache: Path | None = None  # for weights and detections; by default the user's cache folder
    frame_rate: float | None = None  # of numbered files that come with no video
    sync: str = "auto"  # a key of SYNC_METHODS
    settle: bool = True  # correct the scale, the vertical and inverted poses from the people seen
    height_m: float | None = None  # the people's usual height, which then sets the scale
    people: Sequence[Sequence[float]] = ()  # keep only those at these (x, y, seconds) of the first camera
