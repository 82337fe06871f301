import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lamp_mocap.core.body.kinematics import posed_points
from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS, rest_from_build
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.geometry.timing import nearest_sample
from lamp_mocap.core.simulation.rigs import load_rig
from lamp_mocap.core.tracking.fit import tracked_frames
from lamp_mocap.core.tracking.inference import BUILT_IN_WEIGHTS, load_network
from lamp_mocap.core.tracking.network.contract import WINDOW_FRAMES, NetworkInput, NetworkOutput
from lamp_mocap.core.tracking.network.mirror import mirror_input, mirror_output
from support.takes import walking_take

torch = pytest.importorskip("torch", reason="training needs the `train` extra")

from lamp_mocap.core.training import batches  # noqa: E402
from lamp_mocap.core.training import train as training  # noqa: E402
from lamp_mocap.core.training.export import read_onnx, write_onnx  # noqa: E402
from lamp_mocap.core.training.library import load_libraries  # noqa: E402
from lamp_mocap.core.training.losses import Losses, frame_weights  # noqa: E402
from lamp_mocap.core.training.muon import orthogonalised  # noqa: E402
from lamp_mocap.core.training.network import SIZES, LampNet  # noqa: E402
from lamp_mocap.core.training.postures import made_up_motion  # noqa: E402
from lamp_mocap.core.training.sampler import TorchSampler  # noqa: E402
from lamp_mocap.core.training.skeleton import Skeleton  # noqa: E402
from lamp_mocap.core.training.step import Step  # noqa: E402

CPU = torch.device("cpu")
VERSION_1 = Path(__file__).parents[2] / "fixtures" / "weights-v1.onnx"


@pytest.fixture(scope="module")
def motion(tmp_path_factory):
    path = tmp_path_factory.mktemp("motion") / "walk.npz"
    write_result(walking_take(2, 8), path)
    return path


def batch_of(motion, count, slots=4, rig=()):
    return batches.simulate(
        load_libraries([motion], CPU)[0], count, slots, rig, TorchSampler(0, CPU)
    ).at_pass(1)


def window_of(fields, row):
    return type(fields)(*(x[row : row + 1].numpy() for x in fields))


@pytest.mark.parametrize("rig", [None, "studio", "aria-gen2", "overhead"])
def test_simulated_rays_see_the_performer(motion, rig):
    given, truth = batch_of(motion, 12, rig=load_rig(rig) if rig else ())
    to_keypoint = truth.points[:, :, None, KEYPOINT_POINTS] - given.origins[:, :, :, None]
    miss = torch.linalg.cross(to_keypoint, given.directions).norm(dim=-1)[given.scores > 0]
    assert 0.008 < miss.median() < 0.04
    assert (given.scores.amax((2, 3)) > 0).float().mean() > 0.5
    assert abs(truth.points[:, :, [10, 11], 2][truth.contacts[..., 2:]].median() - 0.02) < 0.01


def assert_runs_as_in_torch(weights, network, given):
    """Without a draft, and then with that answer as one."""
    draft = None
    for _ in range(2):
        with torch.no_grad():
            expected = network(given, draft)[-1]
        for row in range(len(given.scores)):
            found = load_network(weights)(window_of(given, row), draft and window_of(draft, row))
            for a, b in zip(found, window_of(expected, row), strict=True):
                assert_allclose(a, b, atol=2e-3, rtol=2e-3)
        draft = expected


@pytest.mark.parametrize(
    ("weights", "slots"), [(BUILT_IN_WEIGHTS, 4), (BUILT_IN_WEIGHTS, 16), (VERSION_1, 4)]
)
def test_stored_weights_give_the_same_answer_in_torch_and_onnxruntime(motion, weights, slots):
    assert_runs_as_in_torch(weights, read_onnx(weights), batch_of(motion, 3, slots).given)


def test_an_export_gives_the_answer_of_the_network_it_was_made_from(motion, tmp_path):
    network = LampNet(SIZES["tiny"])
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_((parameter + 0.05 * torch.randn_like(parameter)).half())
    write_onnx(network.state_dict(), network.size, tmp_path / "net.onnx")
    assert_runs_as_in_torch(tmp_path / "net.onnx", network, batch_of(motion, 1).given)


def test_weights_of_version_1_can_be_trained_further(motion, tmp_path):
    training.train(training.TrainSettings((motion,), 0.01, init=VERSION_1, batch=1), tmp_path / "net.onnx")
    before, after = read_onnx(VERSION_1), read_onnx(tmp_path / "net.onnx")
    assert after.size == before.size
    assert 0 < (after.query_embedding - before.query_embedding).abs().max() < 0.02


def test_training_holds_a_draft_over_gaps_as_tracking_does(motion):
    given, frames = batch_of(motion, 40).given, np.arange(WINDOW_FRAMES)
    clock = torch.arange(WINDOW_FRAMES).expand(40, -1)
    held = batches.as_draft(NetworkOutput(*[clock] * 7), given).pelvis.numpy()
    assert (held != frames).any()
    for rows, seen in zip(held, given.scores.amax((2, 3)).numpy(), strict=True):
        if seen.any():
            tracked = tracked_frames(np.flatnonzero(seen))
            assert_array_equal(abs(rows - frames), abs(tracked[nearest_sample(tracked, frames)] - frames))


def test_a_mirrored_scene_is_one_that_could_have_been_filmed(motion):
    given, truth = batch_of(motion, 4)
    doubts = torch.zeros(4, WINDOW_FRAMES, 21)
    answer = NetworkOutput(
        truth.turns, truth.points[:, :, 0], truth.contacts, None, doubts, truth.build, None
    )

    def misses(given, answer):
        points = posed_points(rest_from_build(answer.fitted_build)[:, None], answer.turns, answer.pelvis)
        to_keypoint = points[:, :, None, KEYPOINT_POINTS] - given.origins[:, :, :, None]
        return torch.linalg.cross(to_keypoint, given.directions).norm(dim=-1).sort(-1).values

    assert_allclose(misses(mirror_input(given), mirror_output(answer)), misses(given, answer), atol=1e-4)
    assert_allclose(torch.linalg.det(mirror_output(answer).turns), 1, atol=1e-3)


def test_the_order_of_cameras_does_not_matter(motion):
    given = window_of(batch_of(motion, 1, 16).given, 0)
    flipped = NetworkInput(*(x[:, :, ::-1] for x in given[:3]), *given[3:])
    assert_allclose(load_network()(flipped).pelvis, load_network()(given).pelvis, atol=1e-4)


def test_steps_lower_the_error_of_a_new_network(motion):
    torch.manual_seed(0)
    step, batch = Step(LampNet(SIZES["tiny"]), CPU), batch_of(motion, 2)
    step.rate.fill_(1e-2)
    errors = [step(batch, None)[1][0] for _ in range(25)]
    assert errors[-1] < 0.6 * errors[0]


def test_a_step_makes_no_tensor_on_the_host_and_reads_none(motion):
    """Either would stop it from being recorded as a CUDA graph."""
    step, batch = Step(LampNet(SIZES["tiny"]), CPU), batch_of(motion, 1)
    step.optimizers.pop()  # AdamW has a mode of its own for graphs
    with torch.profiler.profile() as profile:
        step(batch, step(batch, None)[0])
    names = {event.name for event in profile.events()}
    assert "aten::baddbmm" in names
    assert not names & {"aten::lift_fresh", "aten::nonzero", "aten::index_put_"}


def test_the_networks_skeleton_is_the_projects(motion):
    truth = batch_of(motion, 4).truth
    assert_allclose(Skeleton()(truth.build, truth.turns, truth.points[:, :, 0]), truth.points, atol=1e-5)


def test_muon_orthogonalises():
    matrices = torch.randn(3, 48, 16, generator=torch.Generator().manual_seed(0))
    assert abs(torch.linalg.svdvals(orthogonalised(matrices)) - 1).max() < 0.35


def test_made_up_motion_rests_on_the_floor_in_many_postures():
    rest = rest_from_build(torch.zeros(200, 1, 14))
    turns, pelvis = made_up_motion(torch.zeros(200, WINDOW_FRAMES, 24, 3), rest, TorchSampler(0, CPU))
    lowest = posed_points(rest, turns, pelvis)[:, :, :22, 2].amin(2)
    assert 0 < lowest.min() < lowest.max() < 0.13
    uprightness = turns[:, :, 0, 2, 1]
    assert (uprightness < -0.9).any() and (uprightness.abs() < 0.1).any() and (uprightness > 0.9).any()


def test_the_papers_size_runs(motion):
    batch = batch_of(motion, 1)
    with torch.no_grad():
        outputs = LampNet(SIZES["paper"])(batch.given)
    assert len(outputs) == 3
    assert Losses()(outputs[-1], batch, frame_weights(batch))[0].isfinite()


def test_an_interrupted_run_goes_on_and_only_with_its_own_settings(motion, tmp_path, caplog):
    out = tmp_path / "net.onnx"
    settings = training.TrainSettings((motion,), minutes=0.03, size="tiny", batch=1)

    def interrupt(label, share):
        if training.checkpoint_path(out).exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(settings, out, interrupt)
    assert not out.exists()
    with pytest.raises(InputError, match="unfinished run"):
        training.train(training.TrainSettings((motion,), minutes=0.03, size="default"), out)
    shares = []
    with caplog.at_level(logging.INFO, training.log.name):
        training.train(settings, out, lambda label, share: shares.append(share))
    assert "going on from step" in caplog.text
    assert shares[0] >= 0.1
    assert read_onnx(out).size == SIZES["tiny"]
    assert not training.checkpoint_path(out).exists()


def test_two_torchrun_processes_write_one_trained_network(motion, tmp_path):
    out = tmp_path / "net.onnx"
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    train = [
        "-m",
        "lamp_mocap",
        "train",
        "--motion",
        motion,
        "--size=tiny",
        "--batch=1",
        "--minutes=0.02",
        "-o",
        out,
    ]
    done = subprocess.run(
        torchrun + train, capture_output=True, text=True, timeout=300, cwd=tmp_path, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "2 processes" in done.stderr
    assert np.abs(read_onnx(out).heads[0].frames.weight.detach().numpy()).max() > 0  # it starts at zero
