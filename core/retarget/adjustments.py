"""What the user can choose about how a character takes a motion. Light enough for panels and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..body.skeleton import JOINT_NAMES
from ..errors import InputError

MAX_SPACING_DEG = 60


@dataclass(frozen=True)
class Adjustments:
    arm_spacing_deg: float = 0.0  # how much further hanging arms are from the sides
    # For joints by name, a turn that is added in every frame: degrees about X (left), Y (up) and Z (ahead) of
    # the T-pose, in that order.
    offsets_deg: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    keep_out: bool = True  # whether arms are kept out of the character's trunk and head

    def __post_init__(self) -> None:
        if not abs(self.arm_spacing_deg) <= MAX_SPACING_DEG + 1e-3:
            remedy = f"Give up to {MAX_SPACING_DEG} degrees either way"
            raise InputError("The arm spacing", f"is {self.arm_spacing_deg:g}", remedy)
        if unknown := [name for name in self.offsets_deg if name not in JOINT_NAMES]:
            raise InputError(
                "The pose offset", f"names {unknown[0]!r}", f"Choose from {', '.join(JOINT_NAMES)}"
            )
