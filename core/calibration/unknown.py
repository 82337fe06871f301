"""Finding the lenses and poses that a capture leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Floats, norm
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Camera, Capture, View
from ..errors import InputError
from ..geometry.lens import Lens
from ..geometry.rotations import invert, matrix_from_rotvec, rigid
from ..progress import Progress, part
from . import notes
from .bodies import fit_bodies, usual_stature
from .lenses import USUAL_FOCAL_SIGMA, expected_lens
from .lines import find_edges
from .moving.motion import find_camera_motion
from .moving.placement import PlacedCamera, place_moving_camera
from .several import adjust_finely, adjust_roughly, freedom_of, join_views, tilt_of_rooms
from .single import WINDOWS, Levelled, level_camera
from .stated import Stated
from .worlds import moved_camera, moved_views, retimed

LABEL = "Finding the cameras"
# A camera that joins others needs only a rough tilt of its own.
ROUNDS_ALONE, ROUNDS_AMONG_OTHERS = 5, 2
FINE_ROUNDS = 2
# The median miss, in standard deviations, of a camera that does not fit the others. Right ones have about 1.
MAX_MISS = 3.5
# Stated cameras that are nearer each other than this share of their distance from the people give no scale.
MIN_BASELINE = 0.1
STATED_TILT: tuple[Floats, Floats] = np.zeros(2), np.full(2, 1e-3)


@dataclass(frozen=True)
class Alone:
    """What one camera's own footage says, in a level world of its own."""

    view: View
    expected_lens: Lens  # before the people were looked at
    focal_sigma: float  # of its logarithm; 0 for a stated lens
    levelled: Levelled | None = None  # of a fixed camera
    placement: PlacedCamera | None = None  # of one whose path was found
    notes: tuple[str, ...] = ()


def find_cameras(capture: Capture, stated: Stated, progress: Progress) -> Capture:
    """The capture with every lens and pose. With no stated pose, its floor is level and at zero."""
    count = len(capture.views)
    each = [
        _solve_alone(view, stated, count == 1, part(progress, 0.5 * k / count, 0.5 * (k + 1) / count))
        for k, view in enumerate(capture.views)
    ]
    if not (usable := [alone for alone in each if alone]):
        cause = "shows nobody for long enough to find the camera by"
        raise InputError(stated.source, cause, "Film a person from head to foot, for a second or more")
    progress(LABEL, 0.5)
    if len(usable) == 1 and usable[0].view.camera.name in stated.unknown_poses:
        found = _one_camera(capture, usable[0], stated)
    else:
        found = _several_cameras(capture, usable, stated, part(progress, 0.5, 1))
    idle = [view for view, alone in zip(capture.views, each, strict=True) if not alone]
    kept = [view for view in idle if view.camera.name not in stated.unknown_poses]
    order = {view.camera.name: index for index, view in enumerate(capture.views)}
    views = sorted((*found.views, *kept), key=lambda view: order.get(view.camera.name, count))
    unseeing = [notes.saw_nobody(view.camera) for view in idle if view.camera.name in stated.unknown_poses]
    remarks = (*unseeing, *(note for alone in usable for note in alone.notes))
    return replace(found, views=tuple(views), notes=(*found.notes, *remarks))


def _solve_alone(view: View, stated: Stated, is_only: bool, progress: Progress) -> Alone | None:
    progress(LABEL, 0)
    camera, remarks = view.camera, tuple[str, ...]()
    edges: Floats = np.zeros((0, 2, 2))
    has_lens = camera.name not in stated.unknown_lenses
    focal_sigma = 0.0 if has_lens else USUAL_FOCAL_SIGMA
    if not len(view.detections):
        return None
    if camera.trajectory:
        return Alone(view, camera.lens, focal_sigma)
    if footage := stated.footage.get(camera.name):
        motion = find_camera_motion(view, footage, has_lens, part(progress, 0, 0.5))
        if not has_lens:
            picture_px = np.ptp(np.reshape(motion.picture, (2, 2)), axis=0).max()
            lens, focal_sigma = expected_lens(camera.lens, picture_px, footage.recorder)
            view = View(replace(camera, lens=lens), view.detections)
        if motion.kind != "fixed" and camera.name in stated.unknown_poses:
            footage.release()
            placed = place_moving_camera(view, motion, has_lens, stated.height_m, part(progress, 0.5, 1))
            longest = max(placed.views, key=lambda shot: len(shot.detections))
            longest = View(replace(longest.camera, name=camera.name), longest.detections)
            return Alone(longest, longest.camera.lens, 0.0, placement=placed, notes=motion.notes)
        remarks, edges = motion.notes, find_edges(view, footage)
        footage.release()
    levelled = level_camera(view, focal_sigma, edges, ROUNDS_ALONE if is_only else ROUNDS_AMONG_OTHERS)
    if levelled is None:
        return None
    if room := levelled.room:
        return Alone(levelled.view, room.lens, room.focal_sigma, levelled, notes=remarks)
    return Alone(levelled.view, view.camera.lens, focal_sigma, levelled, notes=remarks)


def _one_camera(capture: Capture, alone: Alone, stated: Stated) -> Capture:
    size = notes.size(stated.height_m)
    if placed := alone.placement:
        floor_height = 0.0 if placed.is_floor_measured else None
        return Capture(
            capture.name, placed.views, floor_height, placed.points, (*capture.notes, size, *placed.notes)
        )
    assert alone.levelled
    adjustment, view = alone.levelled.adjustment, alone.view
    # The tracker will take people's size from the floor, so the floor is put where that size comes out right.
    bodies = fit_bodies([view], WINDOWS, 0.0 if adjustment.has_floor else None)
    scale = (stated.height_m or USUAL_HEIGHT_M) / usual_stature(bodies) if adjustment.has_floor else 1.0
    views = _centred([view], np.concatenate([body.keypoints for body in bodies]), scale)
    account = notes.one_camera(views[0].camera, alone.levelled)
    floor_height = 0.0 if adjustment.has_floor else None
    return Capture(capture.name, views, floor_height, None, (*capture.notes, size, *account))


def _several_cameras(
    capture: Capture, usable: Sequence[Alone], stated: Stated, progress: Progress
) -> Capture:
    given = {v.camera.name: v for v in capture.views if v.camera.name not in stated.unknown_poses}
    lenses = {alone.view.camera.name: (alone.expected_lens, alone.focal_sigma) for alone in usable}
    rooms = {a.view.camera.name: a.levelled.room for a in usable if a.levelled and a.levelled.room}
    views, remarks = [alone.view for alone in usable], list[str]()
    if len(views) == 1:
        solved, freedoms = None, [freedom_of(views[0], *lenses[views[0].camera.name], True, True)]
    else:
        joined, views, bodies = join_views(views, stated.may_shift_clocks)
        if not joined:
            cause = "its cameras share no motion, so they do not seem to show one performance"
            raise InputError(stated.source, cause, "Track each video on its own")
        remarks += [notes.other_performance(a.view.camera) for k, a in enumerate(usable) if k not in joined]
        remarks += notes.clock_doubts([view.camera for view in views], list(joined.values()), stated)
        anchor = next((k for k, view in enumerate(views) if view.camera.trajectory is None), 0)
        freedoms = [
            freedom_of(view, *lenses[view.camera.name], k == anchor, not k or not stated.may_shift_clocks)
            for k, view in enumerate(views)
        ]
        progress(LABEL, 0.3)
        solved = adjust_roughly(views, bodies, freedoms)
        views = list(solved.views)
    posed, tilt, to_own = [k for k, view in enumerate(views) if view.camera.name in given], STATED_TILT, None
    if posed:
        views, to_own = _with_stated_poses(views, given, stated)
        for k, view in enumerate(views):
            keeps_clock = not freedoms[k].clock_s or (k in posed and bool(view.camera.trajectory))
            freedoms[k] = freedom_of(view, *lenses[view.camera.name], k in posed, keeps_clock)
    for done in range(FINE_ROUNDS + bool(posed)):
        progress(LABEL, 0.5 + 0.15 * done)
        if not (posed and stated.has_up):
            tilt = tilt_of_rooms([(v.camera, rooms[v.camera.name]) for v in views if v.camera.name in rooms])
        if not (solved := adjust_finely(views, freedoms, tilt) or solved):
            raise InputError(stated.source, "shows nobody in front of its cameras", "Check their poses")
        views = list(solved.views)
    assert solved
    misfits = np.flatnonzero(~(solved.adjustment.median_misses() < MAX_MISS)).tolist() if views[1:] else []
    if len(views) > 1 and len(views) - len(misfits) < 2:
        cause = "no placing of its cameras makes them agree about where the people are"
        raise InputError(
            stated.source, cause, "Check that no camera moved or zoomed, or track each video on its own"
        )
    scale = (stated.height_m or USUAL_HEIGHT_M) / usual_stature(solved.bodies, solved.adjustment.sizes)
    if posed:
        placed = _in_stated_world(
            views, given, posed[0], 1 / to_own if to_own else scale, capture.floor_height, bool(to_own)
        )
        found = replace(capture, views=placed)
    else:
        keypoints = solved.adjustment.keypoints @ solved.adjustment.floor.T_level_world[:3, :3].T
        floor_height = 0.0 if solved.adjustment.has_floor else None
        found = Capture(capture.name, _centred(views, keypoints, scale), floor_height)
    remarks = [notes.size(stated.height_m)] * (not to_own) + remarks
    remarks += notes.several_cameras(
        [view.camera for view in found.views], solved.adjustment, misfits, stated
    )
    agreeing = tuple(view for k, view in enumerate(found.views) if k not in misfits)
    return replace(found, views=agreeing, notes=(*capture.notes, *remarks))


def _pose(camera: Camera) -> Floats:
    """T_world_cam; of a moving camera, its first."""
    return camera.T_world_cam(camera.trajectory.time[:1] if camera.trajectory else np.zeros(1))[0]


def _with_stated_poses(
    views: Sequence[View], given: dict[str, View], stated: Stated
) -> tuple[list[View], float | None]:
    """The views with stated poses in place of found ones, after the similarity that best aligns the two;
    and its scale, if the stated cameras are far enough apart to have one."""
    pairs = [(view.camera, given[view.camera.name].camera) for view in views if view.camera.name in given]
    ours, theirs = (np.array([_pose(camera) for camera in side]) for side in zip(*pairs, strict=True))
    turns = ours[:, :3, :3] @ theirs[:, :3, :3].swapaxes(1, 2)
    turn = Rotation.from_matrix(turns).mean().as_matrix()
    if stated.has_up:
        turn = matrix_from_rotvec(
            np.array([0, 0, np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])])
        )
    here, there = ours[:, :3, 3], theirs[:, :3, 3]
    spreads = [float(norm(places - places.mean(0)).mean()) for places in (here, there)]
    scale = spreads[0] / spreads[1] if spreads[0] > MIN_BASELINE and spreads[1] else None
    if any(camera.trajectory for _, camera in pairs):
        scale = 1.0
    T_own_stated = rigid(turn, here.mean(0) - (scale or 1) * turn @ there.mean(0))
    moving = [view for view in views if view.camera.name in given and view.camera.trajectory]
    late_s = (
        moving[0].camera.time_offset_s - given[moving[0].camera.name].camera.time_offset_s if moving else 0.0
    )
    replaced = []
    for view in (retimed(view, -late_s, with_path=True) for view in views):
        if own := given.get(view.camera.name):
            pose = moved_camera(own.camera, T_own_stated, scale or 1)
            clock = own if pose.trajectory else view
            view = View(
                replace(pose, lens=view.camera.lens, time_offset_s=clock.camera.time_offset_s),
                clock.detections,
            )
        replaced.append(view)
    return replaced, scale


def _in_stated_world(
    views: Sequence[View],
    given: dict[str, View],
    anchor: int,
    scale: float,
    floor_height: float | None,
    is_measured: bool,
) -> tuple[View, ...]:
    """`scale` is overruled by a stated floor, unless it `is_measured` between stated cameras."""
    ours, theirs = _pose(views[anchor].camera), _pose(given[views[anchor].camera.name].camera)
    if (
        not is_measured
        and floor_height is not None
        and min(theirs[2, 3] - floor_height, ours[2, 3]) > MIN_BASELINE
    ):
        scale = (theirs[2, 3] - floor_height) / ours[2, 3]
    moved = moved_views(views, theirs @ invert(rigid(ours[:3, :3], scale * ours[:3, 3])), scale)
    exact = [given.get(view.camera.name, view).camera for view in moved]
    return tuple(
        View(replace(view.camera, T_rig_cam=own.T_rig_cam, trajectory=own.trajectory), view.detections)
        for view, own in zip(moved, exact, strict=True)
    )


def _centred(views: Sequence[View], keypoints: Floats, scale: float) -> tuple[View, ...]:
    """Scaled, with `keypoints` [N, 17, 3] about the origin and the first camera heading along +Y."""
    right = _pose(views[0].camera)[:3, 0]
    turn = matrix_from_rotvec(np.array([0, 0, -np.arctan2(right[1], right[0])]))
    middle = np.median(keypoints.mean(1), 0) * (1, 1, 0)
    return moved_views(views, rigid(turn, -scale * turn @ middle), scale)
