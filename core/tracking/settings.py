"""What the user can choose about tracking. Light to import: Blender's panels read the defaults."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

# The stages that can be switched off, and what each does. `lamp-mocap track --no-NAME` switches one off.
STAGES = {
    "camera_motion": "Lift keypoints with each camera's pose at that instant",
    "smoothing": "Average overlapping windows",
    "multiview": "Fit to every camera that sees a person, not only the best one",
    "floor": "Solve again with the floor known",
    "build": "Solve again with each person's proportions known",
    "reidentification": "Join the tracks of a person who left the view and came back",
    "phantom_removal": "Leave out reflections, people on screens, and a body found inside another",
    "separation": "Keep people from passing through each other",
    "refinement": "Refine against the rays, plant the feet and keep the body out of the floor",
}
MAX_LOOKAHEAD_S = 3.0  # the network's window is 4 s
MIN_RATE_HZ = 10.0


@dataclass(frozen=True)
class TrackSettings:
    skip: frozenset[str] = frozenset()  # keys of STAGES
    floor_height: float | None = None  # overrides the capture's and the estimate
    lookahead_s: float | None = None  # makes tracking causal
    weights: Path | None = None  # an .onnx file from `lamp-mocap train`, in place of the built-in one
    rate_hz: float | None = None  # poses a second, up to the fastest camera's rate; by default 30

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.skip) - STAGES.keys()):
            raise InputError("skip", f"names no stage {unknown[0]!r}", f"Choose among {', '.join(STAGES)}")
        if self.rate_hz is not None and not self.rate_hz >= MIN_RATE_HZ:
            raise InputError("rate", f"is {self.rate_hz:g}", f"Give {MIN_RATE_HZ:g} or more poses a second")
        if self.rate_hz is not None and self.lookahead_s is not None:
            raise InputError("rate", "cannot be chosen for causal tracking", "Give a rate or a lookahead")
