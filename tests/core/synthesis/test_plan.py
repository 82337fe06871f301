from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.capture import Capture, View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.geometry.rotations import look_along, rigid
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.simulation.rigs import preset
from lamp_mocap.core.synthesis.coverage import floor_coverage
from lamp_mocap.core.synthesis.dataset import detect
from lamp_mocap.core.synthesis.plan import plan, read_inputs, stream
from lamp_mocap.core.synthesis.recipe import Recipe
from lamp_mocap.core.take import Take
from support import shared


def planned(**settings):
    recipe = Recipe(**settings)
    inputs = read_inputs(recipe)
    take, occluders = plan(recipe, inputs)
    return *detect(take, inputs.time, stream(recipe, "detector")), occluders


def test_coverage_counts_the_cameras_that_see_a_spot():
    coverage = floor_coverage(preset("stereo"))
    spots = {(0, 0): 2, (0, -6): 0, (9, 0): 0}  # in front, behind and beside
    assert {at: coverage.cameras.ravel()[norm(coverage.xy - at).argmin()] for at in spots} == spots


def test_people_go_where_a_calibrated_rig_looks_even_kilometres_away(tmp_path):
    far = rigid(np.eye(3), np.array([4000, -9000, 35]))
    views = tuple(View(replace(c, T_rig_cam=far @ c.T_rig_cam)) for c in preset("stereo"))
    write_capture(Capture("", views, floor_height=35), tmp_path)
    take, is_seen, _ = planned(rig=str(tmp_path), people=2)
    assert is_seen.mean() > 0.9
    assert take.views[0].camera.T_rig_cam[2, 3] == pytest.approx(1.3)


def test_a_rig_that_sees_no_floor_is_refused(tmp_path):
    skyward = rigid(look_along(np.array([0.1, 0, 1])), np.array([0, 0, 3]))
    write_capture(Capture("", (View(replace(preset("stereo")[0], T_rig_cam=skyward)),)), tmp_path)
    with pytest.raises(InputError, match="would see nobody"):
        planned(rig=str(tmp_path))


def test_a_preset_follows_a_recorded_trajectory_and_no_further():
    path = str(shared("data/formats/tum_trajectory/freiburg1_xyz-groundtruth.txt"))
    take, is_seen, _ = planned(rig="stereo", trajectory=path, seconds=3)
    assert np.ptp(take.views[0].camera.T_world_cam(np.arange(3.0))[:, :3, 3], axis=0).max() > 0.1
    assert is_seen.any()
    with pytest.raises(InputError, match=r"trajectory of 30\.\d+ s"):
        planned(rig="stereo", trajectory=path, seconds=40)


def test_recorded_people_keep_their_motion_and_never_meet(tmp_path):
    rng = np.random.default_rng(0)
    (walker,) = perform(random_rests(1, rng), np.arange(150) / 30, rng)
    raised = replace(walker, time=walker.time + 1e6, pelvis=walker.pelvis + np.array([50, 0, -2]))
    write_result(Take("", (raised,), -2), tmp_path / "walk.npz")
    take, is_seen, occluders = planned(
        rig="studio", motions=(str(tmp_path / "walk.npz"),), people=4, seconds=8
    )
    np.testing.assert_allclose(take.tracks[0].joints[:150, :, 2], walker.joints[..., 2], atol=1e-4)
    assert [len(track) for track in take.tracks] == [240] * 4
    assert is_seen.mean() > 0.9
    for a, b in combinations(take.tracks, 2):
        assert norm(a.joints[:, :, None] - b.joints[:, None]).min() > 0.39
    joints = np.vstack([track.joints[..., :2].reshape(-1, 2) for track in take.tracks])
    assert (norm(joints[:, None] - occluders[:, :2]) > occluders[:, 2]).all()
