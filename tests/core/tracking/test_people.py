"""People among each other: who is nobody, and who must stay."""

from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.body.skeleton import DEFAULT_REST, KEYPOINT_NAMES, KEYPOINT_POINTS, mirrored
from lamp_mocap.core.capture import Detections, View
from lamp_mocap.core.simulation.detector import DetectorFaults
from lamp_mocap.core.simulation.observe import observe
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.simulation.rigs import preset
from lamp_mocap.core.tracking.fit import Build, Motion, Person
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.rays import lift
from lamp_mocap.core.tracking.settings import TrackSettings
from lamp_mocap.core.tracking.solver.separation import separated
from support.captures import error_m, film

TIME = np.arange(120) / 30
KEEP = TrackSettings(skip=frozenset({"phantom_removal"}))


def performer(seed):
    person = perform([DEFAULT_REST], TIME, np.random.default_rng(seed))[0]
    return replace(person, pelvis=person.pelvis - person.pelvis.mean(0) * (1, 1, 0))


def with_figure(capture, points, cameras, frames=slice(None)):
    """The capture with the keypoints [T, 21, 3] of one more figure in some of its cameras."""
    views = list(capture.views)
    for index in cameras:
        camera, seen = views[index].camera, views[index].detections
        more = observe(
            camera, TIME[frames], points[None, frames], np.random.default_rng(index), DetectorFaults()
        )[0]
        time = np.append(seen.time, more.time)
        views[index] = View(
            camera,
            Detections(np.sort(time), np.concatenate([seen.keypoints, more.keypoints])[np.argsort(time)]),
        )
    return replace(capture, views=tuple(views))


def counts(capture):
    take = track(capture)
    return len(track(capture, KEEP).tracks), len(take.tracks), " ".join(take.notes)


@pytest.mark.parametrize("witnesses", [1, 2])
def test_a_reflection_is_left_out(witnesses):
    person, cameras = performer(1), preset("studio")
    centres = np.array([camera.T_rig_cam[:3, 3] for camera in cameras])
    normal = -(centres[0] + centres[1]) * (1, 1, 0) / np.linalg.norm((centres[0] + centres[1])[:2])
    points = person.points[:, KEYPOINT_POINTS][:, mirrored(KEYPOINT_NAMES)]
    image = points - 2 * (points @ normal - 2.0)[..., None] * normal
    capture = with_figure(film([person], cameras[:2])[0], image, range(witnesses))
    *numbers, notes = counts(capture)
    assert numbers == [2, 1]
    assert "reflection" in notes
    assert error_m(track(capture).tracks[0], person) < 0.03


def test_a_twin_who_does_the_same_beside_the_first_stays():
    person = performer(1)
    twin = replace(person, person=1, pelvis=person.pelvis + np.array([1.0, 0.3, 0]))
    assert len(track(film([person, twin])[0]).tracks) == 2


def test_a_figure_that_other_cameras_deny_is_left_out_unless_they_cannot_see_its_place():
    person, figure = performer(1), performer(2).at(0 * TIME).points[:, KEYPOINT_POINTS]
    figure = figure - figure.mean((0, 1)) * (1, 1, 0)
    capture, towards = (
        film([person.at(0 * TIME).shifted(TIME)])[0],
        preset("studio")[0].T_rig_cam[:3, 2] * (1, 1, 0),
    )
    aside = np.cross(towards, (0, 0, 1))
    *numbers, notes = counts(with_figure(capture, figure + np.array([1.2, 0, 0]), [0]))
    assert numbers == [2, 1]
    assert "see nobody there" in notes
    assert counts(with_figure(capture, figure + 9 * towards + 3 * aside, [0])) == (2, 2, "")


def test_a_brief_upside_down_body_inside_another_is_left_out():
    person = performer(1)
    points = person.points[:, KEYPOINT_POINTS]
    inverted = person.pelvis[:, None] + (points - person.pelvis[:, None]) * (0.8, -0.8, -0.8)
    capture = with_figure(film([person], preset("studio")[:1])[0], inverted, [0], slice(50, 66))
    assert counts(capture)[:2] == (2, 1)


def test_figures_that_could_not_be_followed_are_named():
    person = performer(1)
    capture = film([person], preset("studio")[:1])[0]
    leaping = person.points[:, KEYPOINT_POINTS] + np.random.default_rng(0).uniform(-2, 2, (120, 1, 3)) * (
        1,
        1,
        0,
    )
    assert track(capture).notes == ()
    assert "could not be followed" in track(with_figure(capture, leaping, [0], slice(60, 100))).notes[-1]


def crossing(error_m):
    """Two people whose fits pass through each other, side on to one camera."""
    camera, standing = preset("studio")[0], performer(1).at(0 * TIME)
    aside = np.cross(camera.T_rig_cam[:3, 2], (0, 0, 1))
    people = []
    for sign in (1, -1):
        pelvis = standing.pelvis * (0, 0, 1) + sign * (TIME - 2)[:, None] * aside / 2
        true = replace(standing, time=TIME, pelvis=pelvis)
        errors = np.full(120, error_m), np.full((120, 21), 0.02)
        motion = Motion(
            np.arange(120),
            true.turns(),
            pelvis,
            np.zeros((120, 4)),
            *errors,
            Build(np.zeros(14), np.ones(14)),
        )
        people.append(Person(motion, lift(film([true], [camera])[0].views, 0.0)[0]))
    return people, aside / np.linalg.norm(aside)


def test_people_pass_on_one_side_and_move_only_along_the_line_of_sight():
    people, aside = crossing(0.1)
    a, b = (person.motion.pelvis for person in separated(people))
    assert np.linalg.norm(a - b, axis=1).min() > 0.19
    moved = a - people[0].motion.pelvis
    assert abs(moved @ aside).max() < 0.02
    assert abs(moved[[0, -1]]).max() < 0.01
    assert np.linalg.norm(np.diff(moved, axis=0), axis=1).max() < 0.01


def test_people_who_are_well_seen_are_not_moved():
    people, _ = crossing(0.005)
    assert all(
        (a.motion.pelvis == b.motion.pelvis).all() for a, b in zip(people, separated(people), strict=True)
    )
