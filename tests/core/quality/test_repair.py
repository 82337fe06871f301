from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.capture import Detections, View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.quality import repair
from lamp_mocap.core.quality.figure import Figure
from lamp_mocap.core.quality.flags import find_flags
from lamp_mocap.core.simulation.rigs import load_rig
from lamp_mocap.core.take import Take
from support.faults import moved, walker


@pytest.fixture(scope="module")
def take():
    """Two people far apart, each detected in every frame."""
    tracks = walker(4, seed=0), replace(moved(walker(4, seed=1), (10, 0, 0)), person=3)
    time = np.repeat(tracks[0].time, 2)
    view = View(load_rig("studio")[0], Detections(time, np.zeros((len(time), 21, 3))))
    return Take("two", tracks, 0.0, views=(view,), owners=(np.tile([0, 3], len(tracks[0])),))


def assert_owners_follow(take):
    """Each track owns one detection in each of its frames, and nobody else owns any."""
    time, owners = take.views[0].detections.time, take.owners[0]
    assert set(owners) - {-1} == {track.person for track in take.tracks}
    for track in take.tracks:
        assert np.array_equal(time[owners == track.person], track.time)


def test_trim_and_delete(take):
    trimmed = repair.trim(take, 3, 1.0, 2.0)
    assert trimmed.tracks[1].time[[0, -1]].tolist() == [1.0, 2.0]
    assert_owners_follow(trimmed)
    assert [track.person for track in repair.delete(take, 0).tracks] == [3]
    assert_owners_follow(repair.delete(take, 0))


def test_merge_undoes_split(take):
    parts = repair.split(take, 0, 1.5)
    assert [(track.person, len(track)) for track in parts.tracks] == [(0, 45), (3, 120), (4, 75)]
    assert_owners_follow(parts)
    whole = repair.merge(parts, 0, 4)
    assert np.allclose(whole.tracks[0].joints, take.tracks[0].joints)
    assert np.array_equal(whole.owners, take.owners)


def test_a_swap_is_flagged_and_swapping_again_mends_it(take):
    swapped = repair.swap(take, 0, 3, 2.0)
    assert_owners_follow(swapped)
    assert [(f.person, f.end) for f in find_flags(swapped) if f.kind == "root_jump"] == [(0, 2.0), (3, 2.0)]
    assert abs(Figure.of_track(swapped.tracks[0]).sole_points[..., 2].min()) < 0.015
    mended = repair.swap(swapped, 0, 3, 2.0)
    assert all(np.allclose(a.joints, b.joints) for a, b in zip(mended.tracks, take.tracks, strict=True))


def test_only_the_nearest_gap_is_filled(take):
    track = take.tracks[0]
    rows = np.arange(len(track))
    holed = replace(take, tracks=(track[(rows // 5 != 4) & (rows // 5 != 18)],))
    filled = repair.fill_gap(holed, 0, 2.9).tracks[0]
    assert np.allclose(filled.time, track.time[rows // 5 != 4])
    assert np.allclose(filled.pelvis, track.pelvis[rows // 5 != 4], atol=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda take: repair.merge(take, 0, 3), "two places at once"),
        (lambda take: repair.merge(take, 0, 0), "given twice"),
        (lambda take: repair.split(take, 0, 0.0), "both sides"),
        (lambda take: repair.trim(take, 0, 9.0), "no frame left"),
        (lambda take: repair.swap(take, 0, 3, 9.0), "not tracked"),
        (lambda take: repair.fill_gap(take, 0, 1.0), "no gap"),
        (lambda take: repair.delete(take, 1), "no person 1"),
    ],
)
def test_what_cannot_be_done_is_refused(take, change, cause):
    with pytest.raises(InputError, match=cause):
        change(take)


def test_an_hours_gap_is_not_filled(take):
    track = take.tracks[0]
    holed = replace(take, tracks=(replace(track, time=track.time + 3600 * (track.time > 2)),))
    with pytest.raises(InputError, match="gone for 3600 s"):
        repair.fill_gap(holed, 0, 2.0)
