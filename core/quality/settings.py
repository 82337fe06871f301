"""What the user can choose about flags and clean-up. Light to import: Blender's panels read the defaults."""

from dataclasses import dataclass

# Each kind of flag, with the unit of its peak.
UNITS = {
    "penetration": "m",
    "sliding": "m/s",
    "floating": "m",
    "pop": "m",
    "jitter": "m",
    "root_jump": "m",
    "close_pass": "m",
}
# The other kinds suggest that two people were mixed up, which is repaired by hand.
FIXABLE = ("penetration", "sliding", "floating", "pop", "jitter")


@dataclass(frozen=True)
class Thresholds:
    """Past these a frame is flagged. Clean-up brings flagged frames within them."""

    penetration_m: float = 0.001  # the skin can be a millimetre lower than the sole points
    sliding_m_s: float = 0.01
    floating_m: float = 0.01
    support_m: float = 0.08
    pop_m: float = 0.04
    jitter_m: float = 0.004
    deepest_m: float = 0.1


THRESHOLD_HELP = {
    "penetration_m": "Flag a sole or a joint deeper than this under the ground",
    "sliding_m_s": "Flag a planted heel or ball that moves faster than this",
    "floating_m": "Flag a planted foot higher than this over the ground",
    "support_m": "Take a foot that steps up by more than this to stand on something, and leave it there",
    "pop_m": "Flag a joint that leaves its path by more than this in one frame",
    "jitter_m": "Flag a joint that keeps shaking by more than this",
    "deepest_m": "Stop, and blame the floor, if someone stays deeper than this under it",
}
