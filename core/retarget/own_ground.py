"""The level that one person stands on. On a treadmill or a stage it is not the take's floor."""

from ..quality.contacts import standing
from ..quality.figure import Figure
from ..quality.floor import estimate_floor
from ..take import Track

# Someone who stands this near to the floor stands on it, and so keeps their height beside the others.
SAME_LEVEL_M = 0.015


def own_ground(track: Track, floor_height: float, sole_m: float = 0.0) -> float:
    """Its height. `sole_m` is how much deeper the soles are than our own body's, as under high heels.

    Someone above the floor who never stands, such as a swimmer, has the floor for their ground.
    """
    level = estimate_floor([track]) - sole_m
    is_raised = level > floor_height + SAME_LEVEL_M and standing(Figure.of_track(track)).any()
    return level if is_raised or level < floor_height - SAME_LEVEL_M else floor_height
