"""A moving camera in a level, metric world: its stretches grounded and joined, and its shots side by side."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from ...arrays import Floats, norm, runs
from ...body.skeleton import USUAL_HEIGHT_M
from ...capture import Detections, View
from ...geometry.rotations import invert, matrix_from_rotvec, rigid, rotvec_from_matrix, transform
from ...geometry.trajectory import MAX_GAP_S, Trajectory
from ...progress import Progress, part, silent
from ..worlds import UP
from .bundle import Poses
from .grounding import SURE_SCALE, Grounding, first_guess, ground, usual_range_m
from .motion import CameraMotion, Shot
from .pictures import LONG_SIDE_PX
from .reconstruction import MIN_ZOOM, Reconstruction

# What one stretch knows is this much less sure in the next.
TILT_DRIFT, HEIGHT_DRIFT_M, SCALE_DRIFT = np.radians(1), 0.3, 0.7
MAX_FLOOR_DRIFT_M = 0.3  # a larger step between stretches is another level, such as the top of some stairs
SHOT_GAP_M = 40.0  # between shots, so that nobody is followed from one into the next
MAX_POINTS = 5000
# Worse than these is named as a doubt.
SURE_TILT, MAX_UNSEEN_S, MAX_OFF_FLOOR_M = np.radians(3), 0.4, 0.25
STILL_M = 0.15  # a camera that strays less than this moves nobody, whatever the scale


@dataclass(frozen=True)
class PlacedCamera:
    views: tuple[View, ...]  # one a shot
    points: Floats | None  # [M, 3] of the background
    is_floor_measured: bool  # the floor is at zero either way; if measured, more surely than people show it
    notes: tuple[str, ...]


def place_moving_camera(
    view: View,
    motion: CameraMotion,
    lens_is_known: bool = False,
    height_m: float | None = None,
    progress: Progress = silent,
) -> PlacedCamera:
    """`view` is the one whose `motion` was found, and `height_m` is the people's mean height."""
    name, count = view.camera.name, len(motion.shots)
    placed, edge = list[PlacedCamera](), 0.0
    for number, shot in enumerate(motion.shots):
        camera = replace(view.camera, name=f"{name}-shot{number + 1}" if number else name)
        share = part(progress, number / count, (number + 1) / count)
        one = _place_shot(
            replace(view, camera=camera), shot, lens_is_known, height_m or USUAL_HEIGHT_M, share
        )
        if count > 1:
            one, edge = _beyond(one, edge)
        placed.append(one)
    points = np.concatenate([one.points for one in placed if one.points is not None] or [np.zeros((0, 3))])
    times = ", ".join(f"{time:.1f}" for time in motion.cuts[:8]) + ", ..." * (len(motion.cuts) > 8)
    cuts = (
        f"{name} has {'cuts' if len(motion.cuts) > 1 else 'a cut'} at {times} s. Each shot with people in it "
        f"has its own camera and people, {SHOT_GAP_M:.0f} m from the last."
    )
    return PlacedCamera(
        tuple(one.views[0] for one in placed),
        points[:: len(points) // MAX_POINTS + 1] if len(points) else None,
        all(one.is_floor_measured for one in placed),
        (cuts,) * bool(motion.cuts) + tuple(note for one in placed for note in one.notes),
    )


def _place_shot(
    view: View, shot: Shot, lens_is_known: bool, height_m: float, progress: Progress
) -> PlacedCamera:
    whole = _joined(shot.stretches)
    view = _through_one_lens(_during(view, whole.time), whole, lens_is_known)
    paths: list[Reconstruction] = []
    for travels, group in groupby(shot.stretches, lambda stretch: stretch.travels):
        run = tuple(group)
        paths += run if travels else [_joined(run)]  # a tripod has one tilt and height

    groundings, poses, points = list[Grounding](), list[Floats](), list[Floats]()
    is_level = True
    for number, path in enumerate(paths):
        progress("Finding the floor", number / len(paths))
        seen = _during(view, path.time)
        prior = _carried_over(groundings[-1], paths[number - 1], path) if number else first_guess(seen, path)
        groundings.append(found := ground(seen, path, shot.edges, prior, height_m))
        own = found.T_world_cam(path)
        if number:
            T_world_own, own = _continued(poses[-1][-1], own, path.travels)
        else:
            T_world_own, own = _at_origin(own, usual_range_m(seen))
        is_level &= abs(T_world_own[2, 3]) < 0.01
        poses.append(own[bool(number) :])
        points.append(transform(T_world_own, found.place(path.points)))

    trajectory = _dense(Trajectory.from_poses(whole.time, np.concatenate(poses)))
    view = replace(view, camera=replace(view.camera, T_rig_cam=np.eye(4), trajectory=trajectory))
    is_measured = is_level and all(found.has_ground or found.has_feet for found in groundings)
    notes = _describe(view, whole, paths, groundings)
    return PlacedCamera((view,), np.concatenate(points), bool(is_measured), notes)


def _during(view: View, time: Floats) -> View:
    rows = np.searchsorted(view.detections.time, [time[0] - 1e-3, time[-1] + 1e-3])
    return replace(view, detections=view.detections[slice(*rows)])


def _joined(stretches: tuple[Reconstruction, ...]) -> Reconstruction:
    """Stretches as one, with only the camera's turns and lens."""
    turns = [stretches[0].poses.turns[:1]]
    for stretch in stretches:
        turns.append(turns[-1][-1] @ stretch.poses.turns[0].T @ stretch.poses.turns[1:])
    time, log_focals, is_seen = (
        np.concatenate([parts[0][:1], *(each[1:] for each in parts)])
        for parts in zip(*((s.time, s.poses.log_focals, s.is_seen) for s in stretches), strict=True)
    )
    poses, nowhere = Poses(np.concatenate(turns), np.zeros((len(time), 3)), log_focals), np.zeros((0, 3))
    return Reconstruction(time, poses, is_seen, False, nowhere, nowhere, np.zeros(0))


def _through_one_lens(view: View, path: Reconstruction, lens_is_known: bool) -> View:
    """With the widest lens of the shot, and each detection where that lens would have seen it."""
    if lens_is_known:
        return view
    lens, log_focals, seen = view.camera.lens, path.poses.log_focals, view.detections
    focal = float(np.exp(log_focals.min()) * max(lens.size) / LONG_SIDE_PX)
    zoom = None
    if np.ptp(log_focals) > MIN_ZOOM:
        shrink = np.exp(log_focals.min() - np.interp(seen.time, path.time, log_focals))[:, None, None]
        keypoints = seen.keypoints.copy()
        keypoints[..., :2] = lens.center + shrink * (keypoints[..., :2] - lens.center)
        seen = Detections(seen.time, keypoints)
        zoom = np.column_stack([path.time - view.camera.time_offset_s, np.exp(log_focals - log_focals.min())])
    return View(replace(view.camera, lens=replace(lens, focal=(focal, focal)), zoom=zoom), seen)


def _carried_over(last: Grounding, before: Reconstruction, path: Reconstruction) -> Grounding:
    """What the stretch before says of this one."""
    up = path.poses.turns[0] @ before.poses.turns[-1].T @ last.up
    floor_height = last.scale * path.poses.positions[0] @ up - last.place(before.poses.positions[-1])[2]
    doubts = np.hypot(
        [last.tilt_doubt, last.scale_doubt, last.floor_doubt_m], [TILT_DRIFT, SCALE_DRIFT, HEIGHT_DRIFT_M]
    )
    return Grounding(up, last.scale, floor_height, *doubts)


def _at_origin(poses: Floats, range_m: float) -> tuple[Floats, Floats]:
    """The level transform that starts a camera looking along Y to the origin, and its poses after it."""
    right = poses[0, :3, 0]
    turn = matrix_from_rotvec(-np.arctan2(right[1], right[0]) * UP)
    T_world_own = rigid(turn, -turn @ (poses[0, :3, 3] + range_m * poses[0, :3, 2]) * (1, 1, 0))
    return T_world_own, T_world_own @ poses


def _continued(last: Floats, poses: Floats, travels: bool) -> tuple[Floats, Floats]:
    """The level transform that starts `poses` at the `last` one, and the poses after it. What is left over
    in tilt and height is drift, and fades over the stretch."""
    turn = (last @ invert(poses[0]))[:3, :3]
    heading = matrix_from_rotvec(np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]) * UP)
    shift = last[:3, 3] - heading @ poses[0, :3, 3]
    drift = shift[2] if travels and abs(shift[2]) < MAX_FLOOR_DRIFT_M else 0.0
    T_world_own = rigid(heading, shift - drift * UP)
    poses, fade = T_world_own @ poses, np.linspace(1, 0, len(poses))[:, None]
    tilt = rotvec_from_matrix(turn @ heading.T)
    turns = matrix_from_rotvec(fade * tilt) @ poses[:, :3, :3]
    return T_world_own, rigid(turns, poses[:, :3, 3] + fade * drift * UP)


def _dense(trajectory: Trajectory) -> Trajectory:
    """With samples close enough to count as unbroken, however slow the video."""
    if np.diff(trajectory.time).max() < MAX_GAP_S:
        return trajectory
    time = np.union1d(trajectory.time, np.arange(trajectory.time[0], trajectory.time[-1], 0.9 * MAX_GAP_S))
    return Trajectory.from_poses(time, trajectory.at(time))


def _beyond(shot: PlacedCamera, edge: float) -> tuple[PlacedCamera, float]:
    """The shot moved along X to start at `edge`, and where the next may start."""
    view = shot.views[0]
    path = view.camera.trajectory
    assert path is not None and shot.points is not None
    shift = np.array([edge - path.position[:, 0].min() if edge else 0.0, 0, 0])
    camera = replace(view.camera, trajectory=replace(path, position=path.position + shift))
    moved = replace(shot, views=(replace(view, camera=camera),), points=shot.points + shift)
    return moved, float(path.position[:, 0].max() + shift[0] + SHOT_GAP_M)


def _describe(
    view: View, whole: Reconstruction, paths: list[Reconstruction], groundings: list[Grounding]
) -> tuple[str, ...]:
    """How the camera moved, and each doubt about it."""
    name, lens = view.camera.name, view.camera.lens
    poses = view.camera.T_world_cam(whole.time)
    way_m = norm(
        np.diff(poses[:: max(len(poses) // int(2 * np.ptp(whole.time) + 1), 1), :3, 3], axis=0)
    ).sum()
    turned = np.degrees(np.arccos((poses[:, :3, 2] @ poses[0, :3, 2]).clip(-1, 1)).max())
    moves = f"travels {way_m:.1f} m" if way_m > STILL_M else f"turns by {turned:.0f}° on the spot"
    millimetres = 36 * lens.focal[0] / max(lens.size)
    notes = [f"Camera {name} {moves}, {poses[:, 2, 3].mean():.1f} m up, with a {millimetres:.0f} mm lens."]
    if (zoom := np.ptp(whole.poses.log_focals)) > MIN_ZOOM:
        notes.append(f"{name} zooms by {np.exp(zoom):.1f} times, and its camera's lens follows that.")
    lost = [whole.time[[max(a - 1, 0), b - 1]] for a, b in runs(~whole.is_seen)]
    if lost := [span for span in lost if np.ptp(span) > MAX_UNSEEN_S]:
        notes.append(
            f"The background of {name} is too blank or blurred to follow {_spans(lost)}. The camera's "
            "motion there is a guess, so people may slide."
        )
    peopled = [
        (p, g) for p, g in zip(paths, groundings, strict=True) if len(_during(view, p.time).detections)
    ]
    if unscaled := [
        path.time[[0, -1]]
        for path, found in peopled
        if found.scale_doubt > SURE_SCALE
        and found.scale * np.ptp(path.poses.positions, axis=0).max() > STILL_M
    ]:
        notes.append(
            f"Too few planted feet are seen to measure how far {name} travels {_spans(unscaled)}, so people "
            "may cover too much or too little ground. Keep their feet in the picture."
        )
    if (tilt := max((found.tilt_doubt for _, found in peopled), default=0)) > SURE_TILT:
        notes.append(
            f"The tilt of {name} is known only to about {np.degrees(tilt):.0f}°, so people may lean. It is "
            "found from someone who stands or walks with their feet in the picture."
        )
    if (off_m := max((found.off_floor_m for _, found in peopled), default=0)) > MAX_OFF_FLOOR_M:
        notes.append(
            f"Feet in {name} come down {off_m:.1f} m or more off any one level floor. Unless the ground is "
            "uneven, people will float, crouch or change size: film from nearer, with no zoom."
        )
    return tuple(notes)


def _spans(spans: list[Floats]) -> str:
    listed = " and ".join(f"from {start:.1f} to {end:.1f} s" for start, end in spans[:3])
    return listed + f" and {len(spans) - 3} more times" * (len(spans) > 3)
