"""What LAMP-Net takes and gives: the agreement between training and tracking.

B windows of T frames, from K cameras in any order. The world is Z up, with its origin near the window.
"""

from typing import NamedTuple

from ...arrays import AnyArray

VERSION = 2  # stored in a weights file. Version 1 took no draft
RATE_HZ = 30
WINDOW_FRAMES = 120

# Keypoint pairs whose apparent length gives the range: arms, legs, flanks, shoulders and the neck.
SPANS = (
    *((5, 7), (6, 8), (7, 9), (8, 10), (11, 13), (12, 14), (13, 15), (14, 16)),
    *((5, 11), (6, 12), (5, 6), (3, 5), (4, 6)),
)
FORESHORTENING = 0.85  # the usual share of a limb's length that a camera sees
ACROSS_ERROR_M, RANGE_ERROR = 0.15, 0.2  # of one view's guess at where the body is


class NetworkInput(NamedTuple):
    origins: AnyArray  # [B, T, K, 3] camera centres
    directions: AnyArray  # [B, T, K, 21, 3] unit rays
    scores: AnyArray  # [B, T, K, 21] 0 where there is no ray
    floor: AnyArray  # [B, 2] the floor's height, and 1 if it is known or else 0
    build: AnyArray  # [B, 15] the person's build, and 1 if it is known or else 0


class NetworkOutput(NamedTuple):
    """An answer. It can be given back as a draft, with frames far from any ray held at the nearest pose."""

    turns: AnyArray  # [B, T, 24, 3, 3] global rotations
    pelvis: AnyArray  # [B, T, 3]
    contact_logits: AnyArray  # [B, T, 4]
    log_pelvis_error: AnyArray  # [B, T] of the expected distance from the truth, in metres
    log_keypoint_error: AnyArray  # [B, T, 21] the same, with the hips aligned
    fitted_build: AnyArray  # [B, 14]
    log_build_error: AnyArray  # [B, 14]


# The graph's other inputs: whether there is a draft, and its fields.
HAS_DRAFT, DRAFT_NAMES = "has_draft", tuple(f"draft_{name}" for name in NetworkOutput._fields)
