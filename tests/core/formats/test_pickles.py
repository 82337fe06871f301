import os
import pickle
import sys
import types

import numpy as np
import pytest
from scipy import sparse

from lamp_mocap.core.body.dress import dress
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.body.skeleton import DEFAULT_REST, PARENTS, sole_level
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.pickles import read_pickle
from lamp_mocap.core.formats.smpl_model import read_body

TABLE = np.arange(12.0).reshape(3, 4)


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def reread(tmp_path, value, protocol=4):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(value, protocol))
    return read_pickle(tmp_path / "a.pkl")


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_survive_every_protocol(tmp_path, protocol):
    kinds = (np.array, np.asfortranarray, sparse.csc_matrix, sparse.csr_matrix, sparse.coo_matrix)
    tables = [kind(TABLE) for kind in kinds] + [TABLE.astype(">i2")]
    read = reread(tmp_path, {np.int64(3): tables, "name": "é", "empty": np.zeros((0, 6))}, protocol)
    assert all(np.array_equal(table, TABLE) for table in read[3])
    assert read["name"] == "é" and read["empty"].shape == (0, 6)


def test_nothing_that_a_file_names_is_run(tmp_path):
    with pytest.raises(InputError, match=r"would run .*mkdir"):
        reread(tmp_path, {"poses": Calls(os.mkdir, (str(tmp_path / "made"),))})
    assert not (tmp_path / "made").exists()
    assert reread(tmp_path, [Calls(np.ndarray, ((1,), np.dtype(object), b"A" * 8)), np.array([{}])]) == (
        None,
        None,
    )


def test_a_small_file_cannot_ask_for_much_time_or_memory(tmp_path):
    nested = [0]
    for _ in range(60):
        nested = [nested, nested]
    assert len(reread(tmp_path, nested)) == 2
    with pytest.raises(InputError, match="shape"):
        reread(tmp_path, sparse.coo_matrix((10**6, 10**6)))
    (tmp_path / "a.pkl").write_bytes(b"\x80\x05\x96" + (1 << 36).to_bytes(8, "little"))
    with pytest.raises(InputError, match="cut short"):
        read_pickle(tmp_path / "a.pkl")


def test_tensors_are_as_torch_saved_them(tmp_path):
    torch = pytest.importorskip("torch")
    table = torch.tensor(TABLE)
    saved = {"view": table[1:, ::2].T, "half": table.half(), "one": torch.tensor(7), "none": table[:0]}
    torch.save(saved, tmp_path / "a.pt")
    read = read_pickle(tmp_path / "a.pt")
    assert all(np.array_equal(read[key], tensor.numpy()) for key, tensor in saved.items())


def stand_in(vertices, joints, betas):
    """Arrays shaped as a licensed file's. The mesh is a part of our own body, so that it can be dressed."""
    body, rng = default_body(), np.random.default_rng(0)
    needed = np.flatnonzero(body.joint_regressor.any(0))
    kept = np.concatenate([needed, rng.permutation(np.setdiff1d(range(len(body.template)), needed))])[
        :vertices
    ]
    fingers = [
        wrist if k % 3 == 0 else first + k - 1
        for wrist, first in ((20, joints - 30), (21, joints - 15))
        for k in range(15)
    ]
    parents = [*PARENTS] if joints == 24 else [*PARENTS[:22], *[15] * (joints - 52), *fingers]
    columns = [*range(22), *((22, 23) if joints == 24 else (joints - 27, joints - 12))]
    spread = np.eye(joints)[columns]
    return {
        "v_template": body.template[kept] + (0, -0.3, 0),
        "shapedirs": np.pad(body.shape_directions[kept], ((0, 0), (0, 0), (0, betas - 10))),
        "posedirs": np.full((vertices, 3, 9 * (joints - 1)), 1e-3, np.float16),
        "J_regressor": spread.T @ body.joint_regressor[:, kept],
        "weights": body.weights[kept] @ spread,
        "kintree_table": np.array([parents, range(joints)]).astype(np.uint32),
        "f": np.arange(vertices // 3 * 3, dtype=np.uint32).reshape(-1, 3),
    }, body.weights[kept]


def test_an_smpl_pickle_opens_without_chumpy(tmp_path, monkeypatch):
    for module, name in (("chumpy.ch", "Ch"), ("chumpy.reordering", "Select")):
        monkeypatch.setitem(
            sys.modules, module, types.SimpleNamespace(**{name: type(name, (), {"__module__": module})})
        )
    monkeypatch.setitem(sys.modules, "chumpy", types.SimpleNamespace())
    (arrays, weights), whole, part = (
        stand_in(6890, 24, 12),
        sys.modules["chumpy.ch"].Ch(),
        sys.modules["chumpy.reordering"].Select(),
    )
    vars(whole).update(x=arrays["shapedirs"], _dirty_vars=set())
    vars(part).update(
        a=whole, idxs=np.arange(whole.x.size).reshape(-1, 12)[:, :10].ravel(), preferred_shape=(6890, 3, 10)
    )
    saved = arrays | {
        "shapedirs": part,
        "J_regressor": sparse.csc_matrix(arrays["J_regressor"]),
        "bs_style": "lbs",
    }
    (tmp_path / "renamed.pkl").write_bytes(pickle.dumps(saved, 2))
    monkeypatch.undo()
    body = read_body(tmp_path / "renamed.pkl")
    assert body.family == "SMPL" and body.pose_directions is None and np.array_equal(body.weights, weights)
    assert np.array_equal(body.shape_directions, arrays["shapedirs"][..., :10])


@pytest.mark.parametrize(
    ("vertices", "joints", "betas", "family"), [(6890, 52, 16, "SMPL"), (10475, 55, 20, "SMPL-X")]
)
def test_fingers_fold_into_our_joints(tmp_path, vertices, joints, betas, family):
    arrays, weights = stand_in(vertices, joints, betas)
    np.savez(tmp_path / "model.npz", **arrays, joint2num=np.array({"Pelvis": 0}))
    body = read_body(tmp_path / "model.npz", correctives=True)
    assert body.family == family and np.allclose(body.weights, weights)
    assert body.shape_directions.shape[2] == (16 if family == "SMPL" else 10)
    assert np.allclose(body.joint_regressor @ body.template, DEFAULT_REST[:24] - (0, 0.3, 0), atol=0.002)
    skin = dress(body, DEFAULT_REST)
    assert skin.correctives[..., :189].all() and not skin.correctives[..., 189:].any()
    assert skin.vertices[weights[:, 7] > 0.9, 1].min() == pytest.approx(sole_level(DEFAULT_REST), abs=0.002)


def test_another_model_is_refused(tmp_path):
    np.savez(tmp_path / "hand.npz", v_template=np.zeros((778, 3)), kintree_table=np.zeros((2, 16), int))
    with pytest.raises(InputError, match="778 vertices and 16 joints"):
        read_body(tmp_path / "hand.npz")
