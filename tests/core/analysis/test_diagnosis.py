"""Most cases take the true motion as the result, so that they test the diagnosis and not the tracker."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from lamp_mocap import track
from lamp_mocap.core.analysis.cameras import camera_notes, faulty_cameras
from lamp_mocap.core.analysis.diagnosis import diagnose, worst_intervals
from lamp_mocap.core.analysis.evidence import gather_evidence
from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.capture import View
from lamp_mocap.core.take import Take
from support.planted import FAULTS, capture_of, observed_take, plant


@pytest.fixture(scope="module")
def take():
    return observed_take(seconds=5)


def during(time, start, end):
    return (time >= start) & (time < end)


def with_first(take, track):
    return replace(take, tracks=(track, *take.tracks[1:]))


def unseen(take, start, end, views):
    """Without those views' detections of person 0 between two times."""
    pairs = list(zip(take.views, take.owners, strict=True))
    for index in views:
        view, owners = pairs[index]
        kept = ~(during(view.detections.time, start, end) & (owners == 0))
        pairs[index] = View(view.camera, view.detections[kept]), owners[kept]
    return replace(take, views=tuple(view for view, _ in pairs), owners=tuple(own for _, own in pairs))


@pytest.mark.parametrize("cause", FAULTS)
def test_a_planted_fault_is_found_in_a_tracked_capture(take, cause):
    planted = plant(take, cause, seed=1)
    tracked = track(capture_of(planted.take))
    assert any(map(planted.is_found_by, diagnose(tracked, limit=3)))
    named = [view.camera.name for view in take.views if f"Camera {view.camera.name} " in str(tracked.notes)]
    assert named == [planted.camera] * cause.startswith("camera")


@pytest.mark.parametrize("rig", ["studio", "aria-gen2"])
def test_a_cameras_turn_and_lag_are_measured(rig):
    take = observed_take(2, rig, seconds=5)
    assert camera_notes(take) == ()
    turned, late = (plant(take, cause, seed=3) for cause in ("camera_turned", "camera_late"))
    (check,) = faulty_cameras(turned.take)
    assert (check.name, check.turn_deg, check.is_late) == (turned.camera, approx(2, abs=0.4), False)
    (check,) = faulty_cameras(late.take)
    assert (check.name, check.lag_s, check.is_turned) == (late.camera, approx(0.1, abs=0.015), False)
    assert "add -0." in check.sentence()


def test_a_camera_is_blamed_though_the_tracker_dropped_its_detections(take):
    planted = plant(take, "camera_turned", seed=3)
    names = [view.camera.name for view in take.views]
    owners = [
        np.full_like(o, -1) if n == planted.camera else o for n, o in zip(names, take.owners, strict=True)
    ]
    assert planted.is_found_by(diagnose(replace(planted.take, owners=tuple(owners)))[0])


def test_a_camera_is_blamed_though_it_got_tracks_of_its_own(take):
    planted = plant(take, "camera_turned", seed=3)
    index = [view.camera.name for view in take.views].index(planted.camera)
    owners = [np.where(own < 0, -1, own + 2 * (view == index)) for view, own in enumerate(take.owners)]
    doubles = tuple(replace(t, person=t.person + 2, pelvis=t.pelvis + 0.1) for t in take.tracks)
    split = replace(planted.take, tracks=take.tracks + doubles, owners=tuple(owners))
    assert planted.is_found_by(diagnose(split)[0])


def test_a_person_whom_no_camera_detects_is_a_gap(take):
    top = diagnose(unseen(take, 2, 3, range(4)))[0]
    assert (top.cause, top.person, top.start, top.end) == ("gap", 0, approx(2, abs=0.2), approx(3, abs=0.2))


def test_a_break_in_a_track_is_a_gap(take):
    track = take.tracks[0]
    top = diagnose(with_first(take, track[~during(track.time, 2, 3)]))[0]
    assert (top.cause, top.symptom, top.end) == ("gap", "not tracked", approx(3))


def off_at(take, start, end):
    """The top finding when person 0 is 3 cm off between two times."""
    track = take.tracks[0]
    moved = with_first(
        take, replace(track, pelvis=track.pelvis + 0.017 * during(track.time, start, end)[:, None])
    )
    return diagnose(moved, compare(Positions.of(moved), Positions.of(take)))[0]


def test_truth_ranks_by_error_and_the_evidence_gives_the_cause(take):
    top = off_at(unseen(take, 2, 3, (1, 2, 3)), 2, 3)
    assert (top.cause, top.person, top.symptom) == ("occlusion", 0, "29 mm off")
    assert (top.start, top.end) == approx((2, 3), abs=0.1)
    assert off_at(replace(take, views=take.views[:1], owners=take.owners[:1]), 2, 3).cause == "one_view"


def test_a_planted_foot_that_every_camera_sees_elsewhere(take):
    track = take.tracks[0]
    poses = track.pose_rotvecs.copy()
    poses[during(track.time, 2, 3), 4, 2] += 0.6  # the left shin, sideways
    top = diagnose(with_first(take, replace(track, pose_rotvecs=poses, contacts=np.ones((len(track), 4)))))[0]
    assert (top.cause, top.person) == ("misfit", 0)
    assert "left ankle" in top.evidence and "held planted" in top.evidence


def test_swapped_legs_are_not_blamed_for_an_error_in_the_arms(take):
    planted = plant(take, "swap", seed=1)
    tracks = list(take.tracks)
    poses = tracks[planted.person].pose_rotvecs.copy()
    poses[during(tracks[planted.person].time, planted.start, planted.end), 16:18, 2] += 0.5
    tracks[planted.person] = replace(tracks[planted.person], pose_rotvecs=poses)
    result = replace(planted.take, tracks=tuple(tracks))
    top = diagnose(result, compare(Positions.of(result), Positions.of(take)))[0]
    assert top.symptom.endswith("most in the arms") and top.cause == "misfit" and "wrist" in top.evidence


def test_rays_are_blamed_only_if_they_side_with_the_result(take):
    track = take.tracks[0]
    other = with_first(take, replace(track, pelvis=track.pelvis + 0.02 * during(track.time, 2, 3)[:, None]))
    tops = (
        diagnose(a, compare(Positions.of(a), Positions.of(b)))[0] for a, b in ((take, other), (other, take))
    )
    assert [top.cause == "detector" for top in tops] == [True, False]


def test_a_close_pass(take):
    first = take.tracks[0]
    beside = np.where(during(first.time, 2, 3), 0.35, 3)[:, None] * (1, 0, 0)
    pair = Take("Pair", (first, replace(first, person=1, pelvis=first.pelvis + beside)), 0.0)
    top = diagnose(pair)[0]
    assert (top.cause, top.evidence) == ("close_pass", "Person 1 comes within 0.35 m.")


def test_a_hand_off(take):
    evidence = gather_evidence(take)[0]
    in_view = np.zeros_like(evidence.in_view)
    in_view[:60, 0] = in_view[60:, 1] = True
    risk = replace(evidence, in_view=in_view).risks_mm()["hand_off"]
    assert risk[60] == approx(risk.max()) and risk[60] > 0
    assert risk[:30].max() == risk[90:].max() == approx(0, abs=1e-9)


def test_a_switch_and_a_lost_person_are_listed(take):
    first = take.tracks[0]
    result = replace(take, tracks=(first[:60], replace(first[60:], person=5)))
    found = diagnose(result, compare(Positions.of(result), Positions.of(take)), limit=30)
    assert {(None, "not tracked"), (5, "was person 0")} <= {(f.person, f.symptom) for f in found}


def test_lasting_trouble_ranks_above_a_flicker():
    values = np.ones(300)
    values[50], values[200:230] = 100, 20
    assert [span[:2] for span in worst_intervals(np.arange(300) / 30, values, 2)] == [(200, 229), (50, 50)]


def test_takes_with_next_to_nothing(take):
    blind = replace(take, views=tuple(View(view.camera) for view in take.views), owners=())
    assert diagnose(replace(take, tracks=())) == diagnose(Take("Empty", (), 0.0)) == []
    assert {finding.cause for finding in diagnose(blind)} <= {"close_pass"}
    assert all(f.start == f.end for f in diagnose(replace(take, tracks=(take.tracks[0][:1],))))
