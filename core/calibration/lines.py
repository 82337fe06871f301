"""The straight edges of a room or a street, which are mostly upright or along one of two walls."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from ..arrays import Floats, cross, norm, unit
from ..capture import View
from ..footage import Footage
from ..geometry.lens import Lens
from .lenses import with_focal
from .moving.pictures import Pictures, picture_box
from .tilts import Tilt

LONG_SIDE_PX = 1280
MIN_LENGTH, MAX_EDGES = 0.025, 300  # the first is a share of the long side
# An edge's direction errs by its ends' error over its length, and because nothing is built quite true.
END_ERROR, BUILT_ERROR = 0.0006, np.radians(0.35)
USUAL_LENGTH = 0.08  # shorter edges count for less: many are of patterns and leaves
STARTS = 5
OUTLIER = 2.0  # in standard deviations: the scale of the loss
# A room shows if so many more edges than chance would give run along its vertical, and along all its axes.
MIN_SUPPORT, MIN_ROOM_SUPPORT = 5.0, 20.0
# Edges share their errors, as of a shelf that leans. True errors are this many times those of the fit.
OPTIMISM = 2.0
MIN_FOCAL_SIGMA = 0.025
# Edges that put the tilt this many standard deviations from the expected one are of a slope or a backdrop.
MAX_SURPRISE = 2.5
BEND_SIGMA, CENTER_SIGMA = 0.05, 0.015  # of the lens, with the long side as the unit


@dataclass(frozen=True)
class RoomFit:
    """What a picture's edges say of its camera, together with what was expected."""

    tilt: Tilt
    lens: Lens
    focal_sigma: float  # of its logarithm; 0 for a stated lens


def find_edges(view: View, footage: Footage) -> Floats:
    """[N, 2, 2] the ends of the longest straight edges behind the people, in the lens's pixels."""
    pictures, size = Pictures(view, footage), view.camera.lens.size
    first = int(np.searchsorted(pictures.time, view.detections.time[0]).clip(max=len(pictures.time) - 1))
    shrink = min(LONG_SIDE_PX / max(size), 1)
    image = next(footage.frames([first]), None)
    if image is None:
        return np.zeros((0, 2, 2))
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None, None, shrink, shrink, cv2.INTER_AREA)
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    edges = (np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5) / shrink - 0.5
    mask = pictures.background(first, picture_box(list(pictures.read(np.array([first])))))
    column, row = (edges.mean(1) * pictures.size / size).astype(int).clip(0, np.subtract(pictures.size, 1)).T
    lengths = norm(edges[:, 1] - edges[:, 0]) * mask[row, column]
    longest = np.argsort(-lengths)[:MAX_EDGES]
    return edges[longest[lengths[longest] > MIN_LENGTH * max(size)]]


def fit_room(edges: Floats, lens: Lens, focal_sigma: float, tilt: Tilt) -> RoomFit | None:
    """The camera that makes most edges point to three perpendicular vanishing points. None if few do.

    Over the tilt, the walls' heading and the lens, it minimises Geman-McClure losses of the angle between
    each edge and its nearest vanishing point, plus Gaussian priors about `tilt` and `lens`. Trust-region
    least squares starts from the best cells of a grid.
    """
    if len(edges) < MIN_ROOM_SUPPORT:
        return None
    rays, side = lens.unproject(edges), max(lens.size)
    ends = (rays[..., :2] / rays[..., 2:] * lens.focal[0] / side)[(rays[..., 2] > 0.3).all(1)]
    lengths = norm(ends[:, 1] - ends[:, 0])
    errors, votes = np.hypot(END_ERROR / lengths, BUILT_ERROR), (lengths / USUAL_LENGTH).clip(max=1.5)
    mean = np.array([tilt.pitch, tilt.roll, 0, np.log(lens.focal[0] / side), 0, 0, 0])
    lens_sigma = np.maximum(
        [focal_sigma, *np.multiply(focal_sigma > 0, [BEND_SIGMA, *[CENTER_SIGMA] * 2])], 1e-4
    )
    sigma = np.array([tilt.pitch_sigma, tilt.roll_sigma, 100, *lens_sigma])

    def residuals(x: Floats, slack: float = 1.0) -> Floats:
        misses = _misses(ends, x) / (slack * errors[:, None])
        nearest = np.take_along_axis(misses, abs(misses).argmin(-1)[..., None], -1)[..., 0]
        return np.concatenate(
            [votes * nearest / np.hypot(1, nearest / OUTLIER) / OPTIMISM, (x - mean) / sigma], -1
        )

    headings = np.linspace(0, np.pi / 2, 15, endpoint=False) / sigma[2]
    steps = np.linspace(-2, 2, 9), np.linspace(-1.5, 1.5, 5), headings, [-1.2, 0, 1.2] if focal_sigma else [0]
    grid = mean + sigma * np.pad(np.stack(np.meshgrid(*steps), -1).reshape(-1, 4), ((0, 0), (0, 3)))
    fits = []
    for x in grid[np.argsort((residuals(grid, 4) ** 2).sum(1))[:STARTS]]:
        x = least_squares(residuals, x, x_scale=sigma.clip(max=0.3), args=(3,), ftol=1e-3).x
        fits.append(least_squares(residuals, x, x_scale=sigma.clip(max=0.3), ftol=1e-4))
    best = min(fits, key=lambda fit: fit.cost)
    support = _support(_misses(ends, best.x), errors)
    surprise = abs((best.x - mean) / sigma)[:2].max()
    if support[2] < MIN_SUPPORT or support.sum() < MIN_ROOM_SUPPORT or surprise > MAX_SURPRISE:
        return None
    # Other answers that fit nearly as well widen the doubt.
    odds = [np.exp(best.cost - fit.cost) for fit in fits]
    spread = np.average([(fit.x - best.x) ** 2 for fit in fits], 0, odds)
    found = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal() + spread)
    pitch, roll, _, log_focal = best.x[:4].tolist()
    if focal_sigma:
        lens, focal_sigma = (
            with_focal(lens, side * np.exp(log_focal)),
            min(float(np.hypot(found[3], MIN_FOCAL_SIGMA)), focal_sigma),
        )
    return RoomFit(Tilt(pitch, roll, *found[:2].tolist()), lens, focal_sigma)


def _misses(ends: Floats, x: Floats) -> Floats:
    """[..., N, 3] the sine of the angle from each edge to each vanishing point, the vertical's last."""
    pitch, roll, heading, log_focal, bend = np.moveaxis(x[..., :5], -1, 0)
    up = np.stack([np.cos(pitch) * np.sin(roll), -np.cos(pitch) * np.cos(roll), np.sin(pitch)], -1)
    right = unit(cross(np.eye(3)[2], up))
    wall = np.cos(heading)[..., None] * right + np.sin(heading)[..., None] * cross(up, right)
    axes = np.stack([wall, cross(up, wall), up], -2)[..., None, :, :]
    points = ends @ [1, 1j] - (x[..., 5:] @ [1, 1j])[..., None, None]
    points = points * (1 + bend[..., None, None] * abs(points) ** 2)
    toward = np.exp(log_focal)[..., None, None] * (axes[..., :2] @ [1, 1j])
    toward = toward - axes[..., 2] * points.mean(-1, keepdims=True)
    turn = toward / np.diff(points) + 1e-12
    return turn.imag / abs(turn) * np.sign(turn.real)


def _support(misses: Floats, errors: Floats) -> Floats:
    """[3] how many more edges point at each vanishing point than point a little to either side of it."""
    off = abs(misses) / (OUTLIER * errors[:, None])
    return (off < 1).sum(0) - ((off > 2) & (off < 6)).sum(0) / 4
