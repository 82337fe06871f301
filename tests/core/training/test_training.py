import logging
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.simulation.rigs import load_rig
from lamp_mocap.core.tracking.contract import NetworkInput
from lamp_mocap.core.tracking.inference import BUILT_IN_WEIGHTS, load_network
from support.takes import walking_take

torch = pytest.importorskip("torch", reason="training needs the `train` extra")

from lamp_mocap.core.training import train as training  # noqa: E402
from lamp_mocap.core.training.batches import simulate  # noqa: E402
from lamp_mocap.core.training.dice import TorchDice  # noqa: E402
from lamp_mocap.core.training.export import read_onnx, write_onnx  # noqa: E402
from lamp_mocap.core.training.library import load_library  # noqa: E402
from lamp_mocap.core.training.losses import Losses, frame_weights  # noqa: E402
from lamp_mocap.core.training.network import SIZES, LampNet  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def motion(tmp_path_factory):
    path = tmp_path_factory.mktemp("motion") / "walk.npz"
    write_result(walking_take(2, 8), path)
    return path


def batch_of(motion, count, slots=4, rig=()):
    return simulate(load_library([motion], CPU), count, slots, rig, TorchDice(0, CPU))


@pytest.mark.parametrize("rig", [None, "studio", "aria-gen2", "overhead"])
def test_simulated_rays_see_the_performer(motion, rig):
    given, truth = batch_of(motion, 12, rig=load_rig(rig) if rig else ())
    to_keypoint = truth.points[:, :, None, KEYPOINT_POINTS] - given.origins[:, :, :, None]
    miss = torch.linalg.cross(to_keypoint, given.directions).norm(dim=-1)[given.scores > 0]
    assert 0.008 < miss.median() < 0.04
    assert (given.scores.amax((2, 3)) > 0).float().mean() > 0.5
    assert abs(truth.points[:, :, [10, 11], 2][truth.contacts[..., 2:]].median() - 0.02) < 0.01


@pytest.mark.parametrize("slots", [4, 16])
def test_the_built_in_weights_give_the_same_answer_in_torch_and_onnxruntime(motion, slots):
    given = batch_of(motion, 3, slots).given
    with torch.no_grad():
        expected = read_onnx(BUILT_IN_WEIGHTS)(*given)[-1]
    for window in range(3):
        found = load_network()(NetworkInput(*(x[window : window + 1].numpy() for x in given)))
        for a, b in zip(found, expected, strict=True):
            assert_allclose(a[0], b[window].numpy(), atol=2e-3, rtol=2e-3)


def test_an_export_gives_the_answer_of_the_network_it_was_made_from(motion, tmp_path):
    network, given = LampNet(SIZES["tiny"]), batch_of(motion, 1).given
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_((parameter + 0.05 * torch.randn_like(parameter)).half())
        expected = network(*given)[-1]
    write_onnx(network.state_dict(), network.size, tmp_path / "net.onnx")
    found = load_network(tmp_path / "net.onnx")(NetworkInput(*(x.numpy() for x in given)))
    for a, b in zip(found, expected, strict=True):
        assert_allclose(a, b.numpy(), atol=1e-3)


def test_the_order_of_cameras_does_not_matter(motion):
    given = NetworkInput(*(x[:1].numpy() for x in batch_of(motion, 1, 16).given))
    flipped = NetworkInput(*(x[:, :, ::-1] for x in given[:3]), *given[3:])
    assert_allclose(load_network()(flipped).pelvis, load_network()(given).pelvis, atol=1e-4)


def test_steps_lower_the_error_of_a_new_network(motion):
    torch.manual_seed(0)
    network, batch, losses = LampNet(SIZES["tiny"]), batch_of(motion, 2), Losses()
    optimizers = training._optimizers(network)
    errors = [training._step(network, losses, optimizers, batch, 3e-3)[0] for _ in range(20)]
    assert errors[-1] < 0.6 * errors[0]


def test_the_papers_size_runs(motion):
    batch = batch_of(motion, 1)
    with torch.no_grad():
        outputs = LampNet(SIZES["paper"])(*batch.given)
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
    assert np.abs(read_onnx(out).heads[-1].frames.weight.detach().numpy()).max() > 0  # it starts at zero
