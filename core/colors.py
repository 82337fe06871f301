"""Colours that the scene, the overlays and the reports share. RGB from 0 to 1."""

import numpy as np

from .arrays import Floats

# Linear RGB, after Okabe and Ito's palette, which colour-blind people can tell apart.
PALETTE = (
    (0.79, 0.30, 0.02),
    (0.07, 0.40, 0.81),
    (0.01, 0.40, 0.19),
    (0.60, 0.17, 0.39),
    (0.80, 0.70, 0.06),
    (0.01, 0.13, 0.45),
    (0.66, 0.08, 0.01),
    (0.30, 0.20, 0.70),
)
# The rest are sRGB, as displays and image files take them.
REJECTED, GHOST, UNKNOWN = (1.0, 0.2, 0.2), (1.0, 1.0, 1.0), (0.55, 0.55, 0.55)
# From good to bad. It gets steadily brighter, so it reads without its hues too.
HEAT_M = 0.15  # the error at which it ends
_STOPS = np.array([(0.12, 0.25, 0.62), (0.55, 0.25, 0.68), (0.95, 0.45, 0.3), (1.0, 0.93, 0.3)])


def display_color(index: int) -> tuple[float, float, float]:
    """A person's colour, or a camera's, in sRGB."""
    red, green, blue = (value ** (1 / 2.2) for value in PALETTE[index % len(PALETTE)])
    return red, green, blue


def heat(share: Floats) -> Floats:
    """[..., 3] sRGB: blue at 0, yellow at 1 and beyond, grey for NaN."""
    stops = np.linspace(0, 1, len(_STOPS))
    colors = np.stack([np.interp(share, stops, channel) for channel in _STOPS.T], -1)
    return np.where(np.isnan(colors), UNKNOWN, colors)
