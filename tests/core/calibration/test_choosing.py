import numpy as np
import pytest

from lamp_mocap.core.body.skeleton import DEFAULT_REST, stature
from lamp_mocap.core.calibration.choosing import click_on, keep_people, person_at
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.tracking.pipeline import track
from support.captures import error_m, film


@pytest.fixture(scope="module")
def scene():
    people = perform([DEFAULT_REST, 0.85 * DEFAULT_REST], np.arange(60) / 30, np.random.default_rng(0))
    capture = film(people)[0]
    hips = capture.views[0].camera.project(np.ones(1), people[1].pelvis[None, [30]])[0, 0]
    return people[1], capture, (*hips, 1.0)


def test_only_the_one_who_was_clicked_is_tracked(scene):
    wanted, capture, click = scene
    (found,) = track(keep_people(capture, [click, click])).tracks
    assert error_m(found, wanted) < 0.05


def test_the_height_is_that_of_the_one_who_was_clicked(scene):
    _, capture, click = scene
    (found,) = track(keep_people(capture, [click], height_m=1.8)).tracks
    assert stature(found.rest_points) == pytest.approx(1.8, rel=0.02)


def test_a_click_finds_its_person_and_a_miss_is_refused(scene):
    take = track(scene[1])
    assert [person_at(take, *click_on(take, person)) for person in (0, 1)] == [0, 1]
    for click in ((0, 0, 1.0), (*scene[2][:2], 9.0)):
        with pytest.raises(InputError, match="shows nobody"):
            person_at(take, *click)
