"""The floor and the levels above it, from exact bodies."""

from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.body.flesh import skin_heights
from lamp_mocap.core.body.skeleton import BUILD_NAMES
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec
from lamp_mocap.core.tracking.fit import Build
from lamp_mocap.core.tracking.footing import Footing, floor_from, footing, ground_heights, grounded
from support.motions import exact_rays, walking_motion

RING = [(6, 0, 2), (0, 6, 2), (-5, -4, 2)]
ROOM, TREADMILL = np.array([[-2.0, -2], [2, 2]]), np.array([[0.0, 0], [0.3, 0.6]])


def raised(motion, heights):
    return replace(motion, pelvis=motion.pelvis + np.multiply.outer(heights, (0, 0, 1)))


def test_a_window_on_steps_gives_the_lowest():
    motion = walking_motion(4)
    climbing = raised(motion, 0.2 * np.minimum(motion.frames // 25, 2) - 1)
    found = footing(climbing, exact_rays(climbing, RING))
    assert found.height == pytest.approx(-1, abs=0.005)
    assert found.error_m < 0.03


@pytest.mark.parametrize("pitch", [np.pi / 2, -np.pi / 2, np.pi])
def test_backs_chests_and_heads_rest_on_the_floor(pitch):
    still = replace(walking_motion(1)[np.zeros(90, int)], frames=np.arange(90))
    heading = np.arctan2(*still.turns[0, 0, 1::-1, 0])
    turn = matrix_from_rotvec(pitch * np.array([np.cos(heading), np.sin(heading), 0]))
    down = replace(still, turns=turn @ still.turns)
    down = raised(down, 0.5 - skin_heights(down.rest_points, down.points).min(1))
    assert footing(down, exact_rays(down, RING)).height == pytest.approx(0.5, abs=0.03)


def test_one_sure_window_on_the_floor_outranks_many_on_a_stage():
    stage = [Footing(0.6, 0.014, 0.014, ROOM)] * 40
    assert floor_from([*stage, Footing(0.0, 0.02, 0.02, ROOM)]).height == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("corners", "depth", "floor"),
    [(TREADMILL, 0.3, -0.3), (ROOM, 0.3, 0), (TREADMILL, 0.1, 0), (TREADMILL, 0.9, 0)],
)
def test_someone_in_one_view_lowers_the_floor_only_from_a_platform_and_as_an_adult(corners, depth, floor):
    footings = [Footing(0.0, 0.015, 0.015, corners), Footing(-depth, 0.4, 0.12, ROOM)]
    assert floor_from(footings).height == pytest.approx(floor, abs=0.01)


def test_a_person_is_on_each_level_that_they_stay_on():
    motion = walking_motion(14)
    levels = np.array([0, 0.4, 0.9])[np.minimum(motion.frames // 140, 2)]
    found = ground_heights(raised(motion, levels), 0.0)
    assert found[[60, 210, 380]] == pytest.approx([0, 0.4, 0.9], abs=0.005)
    assert (found < levels + 0.005).all()


def test_a_child_whom_one_camera_takes_for_an_adult_is_brought_onto_the_floor():
    size, camera = -0.6 * (np.array(BUILD_NAMES) == "size"), np.array([6.0, 0, 1.8])
    child = walking_motion(3, size)
    adult = replace(
        child,
        pelvis=camera + (child.pelvis - camera) * np.exp(0.6),
        build=Build(0 * size, child.build.precision),
    )
    assert abs(grounded(adult, exact_rays(child, [camera]), 0.0).points - child.points).max() < 0.05
    assert grounded(child, exact_rays(child, [camera]), 0.0) is child
