from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.body.skeleton import DEFAULT_REST
from lamp_mocap.core.calibration.moving import motion as motions
from lamp_mocap.core.calibration.moving.bundle import UNKNOWNS, CornerBundle, CornerSightings, Poses
from lamp_mocap.core.calibration.moving.corners import Corners
from lamp_mocap.core.calibration.moving.motion import find_camera_motion
from lamp_mocap.core.calibration.moving.pictures import Edges
from lamp_mocap.core.calibration.moving.placement import place_moving_camera
from lamp_mocap.core.calibration.moving.uprights import find_uprights
from lamp_mocap.core.capture import Camera, Detections, View
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec
from lamp_mocap.core.simulation.procedural import perform
from support.captures import film
from support.rooms import SIZE, Room, aimed, circling, pinhole

RATE = 15
GUESS = Camera("phone", pinhole(0.85 * SIZE[0]), np.eye(4))


def clock(seconds):
    return np.arange(round(seconds * RATE) + 1) / RATE


def bystander(time):
    """A detection with nothing to mask in every frame."""
    return View(GUESS, Detections(time, np.zeros((len(time), 21, 3), np.float32)))


def panning(time, degrees, focal=300.0):
    angle = np.radians(degrees) * np.ones(len(time))
    return aimed(time, (0, 0, 1.5), np.column_stack([np.sin(angle), np.cos(angle), 1.4 + 0 * time]), focal)


def test_the_derivatives_match_finite_differences():
    rng = np.random.default_rng(0)
    frame, corner = np.nonzero(np.arange(5)[:, None] >= np.arange(8) % 3)
    sightings = CornerSightings.of(
        Corners(clock(4 / RATE), np.ones(5, bool), frame, corner, rng.normal(0, 80, (len(frame), 2)))
    )
    poses = Poses(
        matrix_from_rotvec(rng.normal(0, 0.1, (5, 3))), rng.normal(0, 0.1, (5, 3)), rng.normal(6, 0.1, 5)
    )
    bundle = CornerBundle(sightings, poses, rng.uniform(0.3, 2, 8))
    step, deeper = rng.normal(0, 1e-7, (5, UNKNOWNS)), rng.normal(0, 1e-7, 8)
    slopes, frames = bundle.pose_slopes()
    expected = np.einsum("nri,ni->nr", slopes, step[frames].reshape(len(frames), -1))
    expected += bundle.depth_slopes * deeper[sightings.point, None]
    moved = CornerBundle(sightings, poses.stepped(step), bundle.inverse_depths + deeper)
    assert moved.residuals - bundle.residuals == pytest.approx(expected, abs=1e-8)


def test_a_tripod_between_black_bars_is_known_from_a_few_frames():
    def pillarbox(image, time):
        image[:, :100] = image[:, -100:] = 0
        return image

    room = Room(panning(time := clock(12), 0), edit=pillarbox)
    motion = find_camera_motion(bystander(time), room)
    assert (motion.kind, motion.notes) == ("fixed", ()) and room.drawn <= 6
    assert motion.picture == pytest.approx((100, 0, 300, SIZE[1]), abs=2)


def test_a_blank_background_is_named():
    rng = np.random.default_rng(0)
    room = Room(
        panning(time := clock(1), 0), edit=lambda image, _: np.uint8(rng.normal(128, 0.7, image.shape))
    )
    motion = find_camera_motion(bystander(time), room)
    assert motion.kind == "fixed" and "too blank" in motion.notes[0]


def test_lights_going_out_are_no_cut():
    room = Room(panning(time := clock(2), 0), edit=lambda image, time: image // (8 if time > 1 else 1))
    assert find_camera_motion(bystander(time), room).kind == "fixed"


@pytest.mark.parametrize("focal", [240, 600])
def test_a_pan_behind_a_caption_gives_the_turn_and_the_lens(focal):
    def captioned(image, time):
        image[-50:] = np.random.default_rng(1).integers(0, 255, (10, 80)).repeat(5, 0).repeat(5, 1)
        return image

    camera = panning(time := clock(2), 15 * clock(2), focal)
    motion = find_camera_motion(bystander(time), Room(camera, edit=captioned))
    found = place_moving_camera(bystander(time), motion).views[0].camera
    first, last = found.T_world_cam(time[[0, -1]])
    assert motion.kind == "panning" and found.lens.focal[0] == pytest.approx(focal, rel=0.05)
    assert np.degrees(np.arccos(first[:3, 0] @ last[:3, 0])) == pytest.approx(30, rel=0.05)


def test_a_zoom_is_followed_and_named():
    time = clock(2)
    # Something that stays where it is moves outward in the picture.
    keypoints = np.ones((len(time), 21, 3), np.float32) * 0.05
    keypoints[..., :2] = GUESS.lens.center + (1 + time / 4)[:, None, None] * (80, 40)
    view = View(GUESS, Detections(time, keypoints))
    motion = find_camera_motion(view, Room(panning(time, 0), zoom=lambda time: 1 + time / 4))
    placed = place_moving_camera(view, motion)
    assert motion.kind == "panning" and any("zooms by 1.5 times" in note for note in placed.notes)
    assert np.ptp(placed.views[0].detections.keypoints[..., :2], axis=(0, 1)).max() < 2
    assert placed.views[0].camera.zoom_at(time) == pytest.approx(1 + time / 4, abs=0.02)


@pytest.mark.parametrize("fade_s", [1e-6, 0.4])
def test_cuts_and_dissolves_split_the_shots(fade_s):
    time = clock(2.4)
    other = Room(panning(time, 140))

    def spliced(image, now):
        share = np.clip((now - 1.23) / fade_s + 0.5, 0, 1)
        return (
            np.uint8((1 - share) * image + share * other.frame(round(now * RATE))[..., 0]) if share else image
        )

    motion = find_camera_motion(bystander(time), Room(panning(time, 0), edit=spliced))
    assert motion.cuts == pytest.approx([1.25], abs=0.1)
    placed = place_moving_camera(bystander(time), motion)
    first, second = placed.views
    assert first.camera.name != second.camera.name and "a cut at" in placed.notes[0]
    assert np.concatenate([first.detections.time, second.detections.time]) == pytest.approx(time)
    assert second.camera.trajectory.position[0, 0] - first.camera.trajectory.position[0, 0] > 20


@pytest.mark.parametrize("stretch_keyframes", [80, 16])
def test_a_camera_that_circles_a_walker_is_level_and_to_scale(stretch_keyframes, monkeypatch):
    monkeypatch.setattr(motions, "STRETCH_KEYFRAMES", stretch_keyframes)
    time = clock(6)
    (walker,) = perform([DEFAULT_REST], np.arange(181) / 30, np.random.default_rng(2))
    camera = circling(walker, time)
    view = replace(film([walker], [camera], RATE)[0].views[0], camera=GUESS)
    motion = find_camera_motion(view, Room(camera))
    placed = place_moving_camera(view, motion)
    found, true = (each.T_world_cam(time) for each in (placed.views[0].camera, camera))
    assert motion.kind == "travelling" and placed.is_floor_measured
    assert placed.views[0].camera.lens.focal[0] == pytest.approx(300, rel=0.03)
    assert abs(found[:, 2, :3] - true[:, 2, :3]).max() < np.radians(1)
    assert found[:, 2, 3] == pytest.approx(1.6, rel=0.05)
    found_m, true_m = (np.linalg.norm(poses[-1, :3, 3] - poses[0, :3, 3]) for poses in (found, true))
    assert found_m == pytest.approx(true_m, rel=0.05)
    if stretch_keyframes == 80:
        taller = place_moving_camera(view, motion, height_m=1.72 * 1.1).views[0].camera.T_world_cam(time)
        assert taller[:, 2, 3] == pytest.approx(1.1 * found[:, 2, 3], rel=0.02)


def test_a_walker_whose_legs_are_out_of_the_picture_is_to_scale_by_the_floor():
    time = clock(6)
    (walker,) = perform([DEFAULT_REST], np.arange(181) / 30, np.random.default_rng(2))
    camera = circling(walker, time)
    view = replace(film([walker], [camera], RATE)[0].views[0], camera=GUESS)
    view.detections.keypoints[:, 13:, 2] = 0
    placed = place_moving_camera(view, find_camera_motion(view, Room(camera)))
    paths = (each.trajectory.position for each in (placed.views[0].camera, camera))
    found_m, true_m = (np.linalg.norm(path[-1] - path[0]) for path in paths)
    assert found_m == pytest.approx(true_m, rel=0.15)


@pytest.mark.parametrize("posts", [0, 20])
def test_posts_among_sticks_give_the_vertical(posts):
    rng, time = np.random.default_rng(0), clock(1)
    camera = aimed(time, (0, 0, 1.5), (0, 4, 0.3))
    poses = Poses(camera.T_world_cam(time)[:, :3, :3], np.zeros((len(time), 3)), np.log(300 + 0 * time))
    ways = np.concatenate([np.tile((0, 0, 1.0), (posts, 1)), rng.normal(0, 0.6, (40, 3))])
    feet = rng.uniform((-3, 4, 0), (3, 6, 1), (len(ways), 3))
    now = np.zeros(len(ways))
    ends = camera.project(now, np.stack([feet, feet + ways], 1)) - camera.lens.center
    edges = Edges(now[seen := np.isfinite(ends).all((1, 2))], ends[seen])
    found = find_uprights(edges, time, poses, guess := -poses.turns[0, :, 1], np.radians(15))
    assert found.up == pytest.approx((0, 0, 1) if posts else guess, abs=0.02)
    assert posts <= len(found.normals) <= 1.5 * posts
