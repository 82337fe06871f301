"""The vertical, scale and floor of a camera's path, from the people in view and the ground that they are on.

With up u, scale s and floor height h, the fit minimises the Cauchy losses of

    still feet   s c + q, across the line of sight, less its mean over the stance
    floor        u . (s c + q) - the joint's height - h, for each stance
    ground       the distance of the background's corners s X from a plane through the floor under the feet
    slope        the angle between that plane and the level
    uprights     u . the normal of the plane through the camera and each upright edge
    balance      the angle between u and the line from people's feet to their centre of mass
    roll         u . the camera's x axis, and that less its mean

and of loose priors on u, s, h and the camera's height.

c is the camera's position, and q leads from there to a planted foot, as
far as LAMP-Net puts a person of the usual height. The network leans toward the world that it is given, so
bodies and world are fitted in turn. Where feet do not show the scale, someone who stands still does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from ...arrays import Bools, Floats, cross, dot, norm, unit
from ...capture import View
from ...geometry.rays import RAY_ERROR_M
from ...geometry.rotations import rigid
from ...geometry.timing import nearest_sample
from ...geometry.trajectory import Trajectory
from ...tracking.rays import lift
from ..bodies import Body, fit_bodies
from ..strides import sample_strides, strides_of
from ..worlds import UP, levelling
from .footholds import Footholds, find_footholds, trunk_strides
from .pictures import Edges
from .reconstruction import Reconstruction
from .uprights import Uprights, find_uprights

ROUNDS, MAX_WINDOWS = 3, 10
OUTLIER_ERRORS = 2.0
ERROR_FRAMES = 10  # a detector's error lasts about this long
RANGE_ERROR = 0.03  # of one stance's distance from the camera, as a share of it
FLOOR_ERROR_M, GUESSED_FLOOR_ERROR_M, GROUND_ERROR_M = 0.02, 0.15, 0.01
GROUND_SLOPE = 0.004  # how far the ground may leave its plane, for each metre from the nearest foot
LEAN_ERROR, ROLL_ERROR, ROLL_CHANGE, ROLL_SAMPLES = np.radians(4), np.radians(4), np.radians(1), 8
# A plane is the ground if so many corners lie on it, and this many times as many as lie just off it.
MIN_GROUND_CORNERS, GROUND_CONTRAST, GROUND_TRIALS = 20, 2.0, 400
MAX_GROUND_TILT, MAX_GROUND_RESCALE = np.radians(20), 0.3
MAX_UNDER_GROUND = 0.25  # corners, as a share of those on it
USUAL_CAMERA_M, CAMERA_SPREAD = 1.4, 0.8  # its height, and the standard deviation of the logarithm of that
SAME_PLACE_M = 0.4  # stances this near each other repeat one error
SLOPE_ERROR = np.radians(0.3)
# The background is about this many times as far as the people; the doubt is of the logarithm.
BACKGROUND_RANGES, BACKGROUND_DOUBT = 1.7, 0.7
SURE_SCALE = 0.1  # of the logarithm
# Someone stands if their trunk is still in this share of the samples, and this much less at other scales.
MIN_STANDING, STANDING_CONTRAST, STANDING_DOUBT = 0.35, 1.5, 0.08


@dataclass(frozen=True)
class Grounding:
    """Takes a reconstruction's points x to a level, metric world with its floor at zero:
    scale * turn @ x - (0, 0, floor_height)."""

    up: Floats  # [3] in the reconstruction
    scale: float
    floor_height: float
    tilt_doubt: float  # radians, one standard deviation
    scale_doubt: float  # of the logarithm
    floor_doubt_m: float
    has_ground: bool = False  # whether the floor was seen in the background
    has_feet: bool = False  # or under feet
    off_floor_m: float = 0.0  # how far from it the people's feet come down, in the worst quarter of the steps

    @property
    def turn(self) -> Floats:
        return levelling(self.up)

    def place(self, points: Floats) -> Floats:
        return self.scale * points @ self.turn.T - self.floor_height * UP

    def T_world_cam(self, path: Reconstruction) -> Floats:
        return rigid(self.turn @ path.poses.turns, self.place(path.poses.positions))


def usual_range_m(view: View) -> float:
    """About how far the people are from the camera."""
    ranges = lift([view], 0.0)[0].ranges()
    return float(np.median(ranges)) if len(ranges) else 3.0


def first_guess(view: View, path: Reconstruction) -> Grounding:
    """A camera held about level at chest height, with the background a little beyond the people."""
    up, scale = -unit(path.poses.turns[:, :, 1].mean(0)), BACKGROUND_RANGES * usual_range_m(view)
    floor_height = float(scale * path.poses.positions.mean(0) @ up - USUAL_CAMERA_M)
    return Grounding(up, scale, floor_height, np.radians(15), BACKGROUND_DOUBT, scale / 2)


def ground(view: View, path: Reconstruction, edges: Edges, prior: Grounding, height_m: float) -> Grounding:
    """`view` has the lens, and the detections during the path."""
    uprights = find_uprights(edges, path.time, path.poses, prior.up, prior.tilt_doubt)
    found = _fit(path, find_footholds(view, [], height_m), uprights, replace(prior, up=uprights.up), prior)
    if path.travels:
        found = _scaled_by_strides(_posed(view, path, found), path, found)
    for _ in range(ROUNDS):
        posed = _posed(view, path, found)
        bodies = fit_bodies([posed], MAX_WINDOWS, 0.0 if found.has_ground else None)
        feet = find_footholds(posed, bodies, height_m)
        feet = replace(feet, offsets=feet.offsets @ found.turn, leans=feet.leans @ found.turn)
        before, found = found, _fit(path, feet, uprights, found, prior)
        is_unscaled = path.travels and found.scale_doubt > SURE_SCALE
        if is_unscaled and (factor := _standing_scale(posed, bodies, height_m)):
            prior = replace(prior, scale=factor * before.scale, scale_doubt=STANDING_DOUBT)
            found = _fit(path, feet, uprights, found, prior)
        if plane := _find_ground(path, feet, found):
            found = _fit(path, feet, uprights, found, prior, plane)
    return found


def _standing_scale(view: View, bodies: Sequence[Body], height_m: float) -> float | None:
    """The factor on the path's scale at which people's trunks plainly stay put, if there is one."""
    if (strides := trunk_strides(view, bodies, height_m)) is None:
        return None
    factors = np.geomspace(0.2, 5, 65)
    best = factors[np.argmax(strides.stillness(factors))]
    lower, still, higher = strides.stillness(best * np.array([0.3, 1, 1.7]))
    return float(best) if still > max(MIN_STANDING, STANDING_CONTRAST * max(lower, higher)) else None


def _posed(view: View, path: Reconstruction, grounding: Grounding) -> View:
    trajectory = Trajectory.from_poses(path.time, grounding.T_world_cam(path))
    return replace(view, camera=replace(view.camera, trajectory=trajectory))


def _scaled_by_strides(view: View, path: Reconstruction, start: Grounding) -> Grounding:
    """At the scale at which most feet are still, which takes no bodies."""
    if (strides := strides_of(sample_strides([view]), [view.camera])) is None:
        return start
    logs = np.linspace(-3, 3, 121)
    factor = np.exp(logs[np.argmax(strides.stillness(np.exp(logs)) - 0.005 * logs**2)])
    rise = (factor - 1) * start.scale * path.poses.positions.mean(0) @ start.up
    return replace(start, scale=factor * start.scale, floor_height=start.floor_height + rise)


def _fit(
    path: Reconstruction,
    feet: Footholds,
    uprights: Uprights,
    near: Grounding,
    prior: Grounding,
    plane: tuple[Grounding, Bools] | None = None,
) -> Grounding:
    start, on_ground = plane or (near, np.zeros(len(path.points), bool))
    cameras = path.poses.positions[nearest_sample(path.time, feet.time)]
    middles, reaches = feet.stance_means(cameras), feet.stance_means(feet.offsets)
    sight = unit(reaches)[feet.stance]
    shifts = np.array([cameras - middles[feet.stance], feet.offsets - reaches[feet.stance]])
    camera_shifts, foot_shifts = shifts - sight * dot(shifts, sight)[..., None]
    clearances = np.bincount(feet.stance, feet.over_ground_m) / feet.counts
    floor_errors = np.where(feet.is_guessed, GUESSED_FLOOR_ERROR_M, FLOOR_ERROR_M)
    floor_errors = np.hypot(
        floor_errors, np.hypot(RANGE_ERROR * reaches @ start.up, GROUND_SLOPE * norm(reaches))
    )
    places = start.scale * middles + reaches
    repeats = (norm(places[:, None] - places) < SAME_PLACE_M).sum(1)
    points, ground_errors = path.points[on_ground], _ground_errors(path, feet, start)[on_ground]
    ground_weight = np.sqrt(MIN_GROUND_CORNERS / max(len(points), 1))  # they share the path's errors
    pivot = (middles + reaches / start.scale).sum(0) / max(len(reaches), 1)
    x_axes = np.array(
        [
            part.mean(0)
            for part in np.array_split(path.poses.turns[:, :, 0], min(ROLL_SAMPLES, len(path.time)))
        ]
    )
    first, middle, sideways = path.poses.positions[0], path.poses.positions.mean(0), start.turn[:2]
    expected_height = prior.scale * first @ prior.up - prior.floor_height

    def robust(errors: Floats) -> Floats:
        """Residuals [N, D] whose squares add up to the Cauchy loss."""
        squared = dot(errors, errors)[:, None] / OUTLIER_ERRORS**2 + 1e-12
        return (errors * np.sqrt(np.log1p(squared) / squared)).ravel()

    def residuals(x: Floats) -> Floats:
        up, scale, floor_height = unit(start.up + x[:2] @ sideways), np.exp(x[2]), x[3]
        over_floor = (scale * middles + reaches) @ up - clearances - floor_height
        off_ground = start.scale * (
            points @ up + (points - pivot) @ (x[4:] @ sideways) - floor_height / scale
        )
        camera_m = np.logaddexp(0, 10 * (scale * middle @ up - floor_height)) / 10 + 1e-6  # over zero
        return np.concatenate(
            [
                robust((scale * camera_shifts + foot_shifts) / RAY_ERROR_M) / np.sqrt(ERROR_FRAMES),
                robust((over_floor / floor_errors)[:, None]) / np.sqrt(repeats),
                robust((off_ground / ground_errors)[:, None]) * ground_weight,
                robust(x[None, 4:] / SLOPE_ERROR),
                robust(uprights.normals @ up[:, None]) * np.sqrt(uprights.weight),
                robust(cross(feet.leans, up) / LEAN_ERROR),
                robust(x_axes @ up[:, None] / ROLL_ERROR),
                robust((x_axes - x_axes.mean(0)) @ up[:, None] / ROLL_CHANGE),
                [np.log(camera_m / USUAL_CAMERA_M) / CAMERA_SPREAD],
                cross(prior.up, up) / prior.tilt_doubt,
                [(x[2] - np.log(prior.scale)) / prior.scale_doubt],
                [(scale * first @ up - floor_height - expected_height) / prior.floor_doubt_m],
            ]
        )

    floor_height = start.floor_height
    if len(reaches) and not on_ground.any():
        floor_height = np.median(places @ start.up - clearances)
    starts = [[0, 0, np.log(start.scale), floor_height, 0, 0]]
    if plane:  # the ground is level, or else the vertical was right and it slopes
        tilt = sideways @ near.up
        starts.append(
            [*tilt, np.log(start.scale), floor_height + start.scale * pivot @ (near.up - start.up), *-tilt]
        )
    fit = min((least_squares(residuals, x, ftol=1e-5, max_nfev=30) for x in starts), key=lambda fit: fit.cost)
    doubts = np.sqrt(np.diag(np.linalg.pinv(fit.jac.T @ fit.jac)))
    up, scale = unit(start.up + fit.x[:2] @ sideways), float(np.exp(fit.x[2]))
    off_floor = abs((scale * middles + reaches) @ up - clearances - fit.x[3])
    off_floor_m = float(np.percentile(off_floor, 75)) if len(off_floor) else 0.0
    evidence = bool(plane), feet.are_in_view and bool(len(reaches)), off_floor_m
    return Grounding(up, scale, fit.x[3], doubts[:2].max(), doubts[2], doubts[3], *evidence)


def _ground_errors(path: Reconstruction, feet: Footholds, at: Grounding) -> Floats:
    """[M] in metres, how far from the floor's plane each corner may be if it is on the ground."""
    places = at.scale * path.poses.positions[nearest_sample(path.time, feet.time)] + feet.offsets
    away = KDTree(places).query(at.scale * path.points)[0] if len(places) else 0.0
    drop = at.scale * (path.points - path.point_origins) @ at.up
    return np.hypot(GROUND_ERROR_M + GROUND_SLOPE * away, drop * path.point_errors)


def _find_ground(path: Reconstruction, feet: Footholds, near: Grounding) -> tuple[Grounding, Bools] | None:
    """The plane through the most corners that the feet could be standing on, and those corners: RANSAC."""
    if not len(feet.time):
        return None
    cameras = path.poses.positions[nearest_sample(path.time, feet.time)]
    errors = _ground_errors(path, feet, near) / near.scale
    drop = (path.point_origins - path.points) @ near.up
    below = np.flatnonzero(drop > 0.3 * np.median(-feet.offsets @ near.up) / near.scale)
    if len(below) < MIN_GROUND_CORNERS:
        return None
    chances = errors[below] ** -1 / (errors[below] ** -1).sum()
    a, b, c = path.points[np.random.default_rng(0).choice(below, (3, GROUND_TRIALS), p=chances)]
    normals = unit(cross(b - a, c - a))
    normals *= np.sign(normals @ near.up)[:, None]
    levels = dot(normals, a)
    with np.errstate(all="ignore"):  # a plane through the cameras, or over them, has no scale
        over = -feet.offsets @ normals.T - feet.over_ground_m[:, None]
        scales = np.median(over / (cameras @ normals.T - levels), axis=0)
        fits = abs(np.log(scales / near.scale)) < MAX_GROUND_RESCALE + 2 * near.scale_doubt
    fits &= normals @ near.up > np.cos(min(MAX_GROUND_TILT, np.radians(3) + 3 * near.tilt_doubt))
    over = (path.points @ normals.T - levels) / errors[:, None]
    off = abs(over)
    on, beside = (off < 2).sum(0), ((off >= 3) & (off < 5)).sum(0)
    if not feet.are_in_view:  # with no foot seen, only what is under it tells a table from the floor
        fits &= (over < -5).sum(0) < MAX_UNDER_GROUND * on
    best = int(np.argmax(fits * (on - beside)))
    if not fits[best] or on[best] < max(MIN_GROUND_CORNERS, GROUND_CONTRAST * beside[best]):
        return None
    plane = replace(near, up=normals[best], scale=scales[best], floor_height=scales[best] * levels[best])
    return plane, off[:, best] < 4
