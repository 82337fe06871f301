"""A few vertices that stand for a character's whole foot when it is tested against the ground."""

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import matrix_from_rotvec

POINTS = 32
# How feet meet the ground, in degrees: tilted sideways, with the heel up, and with the toes bent up.
_ROLLS = (-25, -10, -3, 0, 3, 10, 25)
_PITCHES = (-40, -20, -8, -2, 0, 2, 8, 20, 40, 60, 85)
_BENDS = (-15, 0, 15, 35, 60)


def footprint(from_ball: Floats, toe_share: Floats) -> Ints:
    """[POINTS] of a foot's vertices [V, 3], in the body frame, that best give its lowest point."""
    roll, pitch, bend = (grid.ravel() for grid in np.meshgrid(_ROLLS, _PITCHES, _BENDS))
    rolled = matrix_from_rotvec(np.radians(roll)[:, None] * (0, 0, 1))

    def heights(degrees: Floats) -> Floats:
        return (rolled @ matrix_from_rotvec(np.radians(degrees)[:, None] * (1, 0, 0)))[:, 1] @ from_ball.T

    table = heights(pitch) * (1 - toe_share) + heights(pitch - bend) * toe_share
    above = table - table.min(1, keepdims=True)
    likelihood = np.exp(-abs(roll) / 15 - abs(pitch) / 60 - abs(bend - pitch.clip(min=0) / 2) / 60)
    chosen = [int(from_ball[:, 1].argmin())]
    while len(chosen) < POINTS:
        chosen.append(int(above[(above[:, chosen].min(1) * likelihood).argmax()].argmin()))
    return np.array(chosen)
