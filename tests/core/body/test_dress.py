from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.dress import Skin, dress, fit_shape, posed_vertices
from lamp_mocap.core.body.kinematics import posed_points, turns_from_poses
from lamp_mocap.core.body.model import DEFAULT_PATH, FACE, default_body
from lamp_mocap.core.body.skeleton import BUILD_NAMES, DEFAULT_REST, rest_from_build, sole_level
from lamp_mocap.core.body.soles import posed_soles
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec
from support import shared
from support.bodies import corrective_values


def test_skinning_and_correctives_agree_with_smplx():
    smplx, torch = pytest.importorskip("smplx"), pytest.importorskip("torch")
    rng, model = np.random.default_rng(0), default_body()
    correctives = rng.normal(0, 1e-3, (len(model.template), 3, 207)).astype(np.float32)
    arrays = {key: value.astype(float) for key, value in np.load(DEFAULT_PATH).items()}
    layer = smplx.SMPLLayer("", data_struct=smplx.utils.Struct(**arrays, posedirs=correctives))
    betas, pose = rng.normal(size=10), rng.normal(0, 0.4, (24, 3))
    local = torch.tensor(matrix_from_rotvec(pose)[None]).float()
    theirs = layer(torch.tensor(betas[None]).float(), local[:, 1:], local[:, :1])

    shaped, turns = model.shaped(betas), turns_from_poses(pose)
    rest = model.points(shaped)
    joints = posed_points(rest, turns, rest[0])[:24]
    skin = Skin(shaped + correctives @ corrective_values(pose), model.faces, None, model.weights)
    assert abs(joints - theirs.joints[0, :24].numpy()).max() < 1e-5
    assert abs(posed_vertices(skin, rest, turns, joints) - theirs.vertices[0].numpy()).max() < 1e-5


def test_the_default_body_is_a_closed_mesh_on_the_default_skeleton():
    model = default_body()
    assert abs(model.points(model.template) - DEFAULT_REST).max() < 0.006
    assert 1.69 < np.ptp(model.template[:, 1]) < 1.74
    assert np.allclose(model.weights.sum(1), 1, atol=1e-6) and (model.weights > 0).sum(1).max() == 4
    edges = set(zip(model.faces.ravel(), np.roll(model.faces, 1, 1).ravel(), strict=True))
    assert edges == {(b, a) for a, b in edges}
    assert model.uvs.shape == (*model.faces.shape, 2)


@given(st.integers(0, 1000), st.floats(-0.6, 0.2))
def test_the_mesh_sits_on_any_skeleton(seed, size):
    build = np.random.default_rng(seed).normal(0, 0.07, len(BUILD_NAMES))
    build[0] = size
    model, rest = default_body(), rest_from_build(build)
    skin = dress(model, rest)
    assert skin.vertices[:, 1].min() == pytest.approx(sole_level(rest), abs=1e-9)
    miss = norm(model.points(skin.vertices) - rest)
    assert miss[FACE].max() < 0.002
    assert miss[[4, 5, 7, 8, 16, 17, 18, 19, 20, 21]].max() < 0.012  # the skin is centred on limb joints
    ends = model.faces[:, :2].T
    stretch = norm(np.subtract(*skin.vertices[ends])) / norm(np.subtract(*model.template[ends]))
    assert (abs(np.log(np.percentile(stretch, [1, 99])) - size) < 0.6).all()


def test_a_shape_of_the_model_is_found_again():
    model, betas = default_body(), np.array([0, 1.5, -1])
    rest = model.points(model.shaped(betas))
    scale, found = fit_shape(model, rest - rest[0])
    errors = [norm(v - model.shaped(betas)).mean() for v in (scale * model.shaped(found), model.template)]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("toe_bend", [0, -0.5])
def test_sole_points_stand_for_the_dressed_foot_in_real_motion(toe_bend):
    pack = np.load(shared("data/mocap/val_0.npz"))
    frames = (pack["motion"].cumsum(1, dtype=np.int16).cumsum(1, dtype=np.int16).T * pack["step"])[::50]
    poses = frames[:, :72].reshape(-1, 24, 3)
    pitch = -turns_from_poses(poses)[:, 7:9, 2, 2]
    poses[:, 10:12, 0] = np.clip(-pitch, toe_bend, 0)  # toes stay level as the heel lifts
    turns = turns_from_poses(poses)
    joints = posed_points(DEFAULT_REST, turns, frames[:, 72:])[:, :24]
    skin = dress(default_body(), DEFAULT_REST)
    feet = skin.weights[:, [7, 8, 10, 11]].sum(1) > 0.5
    skin = replace(skin, vertices=skin.vertices[feet], weights=skin.weights[feet])
    mesh = posed_vertices(skin, DEFAULT_REST, turns, joints)[..., 2].min(1)
    gap = (mesh - posed_soles(DEFAULT_REST, turns, joints)[..., 2].min((1, 2)))[mesh < 0.04]
    under, over = np.percentile(gap, [0.5, 99])
    assert len(gap) > 900 and under > -0.002 and over < 0.007
