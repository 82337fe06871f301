import numpy as np
import pytest

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.geometry.rotations import invert
from lamp_mocap.core.simulation.demo import demo_capture
from lamp_mocap.core.simulation.presets import PRESETS
from lamp_mocap.core.simulation.rigs import carried, load_rig, poses_of, preset, rig_and_mount
from support import shared


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_sees_a_person_on_the_stage(name):
    body = np.array([[[0, 0, 0.1], [0, 0, 1.7]]])
    seen = [camera.lens.contains(camera.project(np.zeros(1), body)).all() for camera in preset(name)]
    assert sum(seen) >= min(2, len(seen))


def test_a_worn_rig_keeps_its_shape_and_rides_at_eye_height():
    still, worn = poses_of(preset("aria-gen2"))[:, 0], poses_of(load_rig("aria-gen2"))
    np.testing.assert_allclose(invert(worn[0, 7]) @ worn[:, 7], invert(still[0]) @ still, atol=1e-9)
    assert abs(worn[..., 2, 3] - 1.6).max() < 0.25
    assert np.ptp(worn[0, :, :2, 3], axis=0).max() > 1
    assert (worn[..., 2, 1] < -0.6).all()  # the images stay upright


def test_a_real_device_is_worn_the_way_up_that_it_was_recorded():
    recorded, _ = rig_and_mount(shared("data/aria/gen1_mps_sample"))
    worn = carried(recorded, load_rig("quest3")[0].trajectory)
    up_recorded, up_worn = (poses_of(rig)[:, :, 2, :3].mean(1) for rig in (recorded, worn))
    assert norm(up_recorded - up_worn).max() < 0.2
    assert recorded[0].trajectory.time[0] == 0
    assert 1 < poses_of(recorded)[..., 2, 3].mean() < 2


def test_a_calibration_in_its_first_cameras_frame_is_stood_up():
    poses = poses_of(load_rig(shared("data/formats/freemocap_calib")))
    assert (poses[..., 2, 1] < -0.8).all() and (poses[..., 2, 3] > 0.5).all()


def test_a_device_that_does_not_know_its_vertical_is_refused():
    pytest.importorskip("projectaria_tools")
    with pytest.raises(InputError, match="which way up"):
        load_rig(shared("data/aria/gen1_vrs"))


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(InputError, match="aria-gen2"):
        load_rig("aria-gen9")


def test_the_demo_keeps_three_people_in_view_and_hides_who_is_who():
    capture, truth = demo_capture()
    assert capture.floor_height is None
    for track in truth.tracks:
        times = [
            view.detections.time[own == track.person]
            for view, own in zip(truth.views, truth.owners, strict=True)
        ]
        assert len(np.unique(np.concatenate(times))) > 0.95 * len(track)
    assert len(truth.tracks) == 3
