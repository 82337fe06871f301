import json
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.result import read_result

SMALL = ("--rig", "quest3", "--scale", "0.1", "--seconds", "4", "--fps", "4", "--people", "2", "--grey")


def contents(folder):
    """Blender's own file differs from one save to the next."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".blend")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_labels_alone_are_a_capture_that_agrees_with_its_truth(cli, tmp_path):
    folder = tmp_path / "données 1"
    status, out, _ = cli("synth", "-o", folder, "--no-images", "--seconds", 3)
    assert status == 0
    assert sum(map(len, contents(folder).values())) < 1e6 * int(out.split("up to ")[1].split()[0])
    capture, truth = read_capture(folder), read_result(folder / "truth.npz")
    assert (len(capture.views), len(truth.tracks), capture.floor_height) == (4, 3, None)
    view, own = capture.views[0], truth.owners[0] == np.bincount(truth.owners[0] + 1).argmax() - 1
    found, track = view.detections[own], truth.tracks[truth.owners[0][own][0]]
    misses = norm(
        view.camera.project(found.time, track.at(found.time).keypoints) - found.keypoints[:, :17, :2]
    )
    assert 0.2 < np.median(misses[found.keypoints[:, :17, 2] > 0]) < 4


def test_the_same_seed_gives_the_same_files(cli, tmp_path):
    for name, seed in (("a", 7), ("b", 8), ("c", 8), ("b", 7)):
        assert cli("synth", "-o", tmp_path / name, "--no-images", "--seconds", 1, "--seed", seed)[0] == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rig", "nothing"], "neither a file nor a preset"),
        (["--rig", "missing.toml"], "missing.toml"),
        (["--motion", "missing.bvh"], "missing.bvh"),
        (["--scene", "missing.blend"], "missing.blend"),
        (["--seconds", "nan"], "--seconds"),
        (["--people", "-1"], "--people"),
        (["--seconds", "7000", "--people", "50"], "shorter data sets"),
        (["--rig", "quest3", "--scale", "4"], "--scale"),
        (["--workers", "-2"], "--workers"),
        (["--resume"], "recipe.json"),
    ],
)
def test_bad_input_writes_nothing(cli, tmp_path, options, cause):
    status, _, error = cli("synth", "-o", tmp_path / "out", *options)
    assert status == 2 and cause in error
    assert not (tmp_path / "out").exists()


def test_a_job_that_will_not_fit_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50_000_000))
    status, _, error = cli("synth", "-o", tmp_path / "out")
    assert status == 2 and "50 MB are free" in error
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_work_in_it_is_left_alone(cli, tmp_path):
    (tmp_path / "capture.toml").write_text("mine")
    assert cli("synth", "-o", tmp_path, "--no-images")[0] == 2
    assert (tmp_path / "capture.toml").read_text() == "mine"
    assert cli("synth", "-o", tmp_path / "capture.toml", "--no-images", "--seconds", 1)[0] == 2


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    pytest.importorskip("bpy")
    from lamp_mocap.cli.main import main

    folder = tmp_path_factory.mktemp("rendered")
    assert main(["synth", "-o", str(folder), *SMALL, "--workers", "1"]) == 0
    return folder


def without_frames(rendered, folder):
    """The data set as it was when its scene had just been built."""
    folder.mkdir()
    for name in ("recipe.json", "plan.npz", "scene.blend"):
        shutil.copy(rendered / name, folder)
    return folder


def test_rendered_frames_are_the_captures_footage(cli, rendered):
    camera = read_capture(rendered).views[1].camera
    assert (len(list(camera.video.iterdir())), camera.frame_rate, camera.lens.size) == (16, 4, (102, 128))
    assert len(json.loads((rendered / "coco.json").read_text())["annotations"]) > 32
    before = contents(rendered)
    status, _, error = cli("synth", "-o", rendered, *SMALL, "--seed", 1)
    assert status == 2 and "other settings" in error
    assert contents(rendered) == before


def test_a_killed_run_resumes_to_the_same_files(cli, rendered, tmp_path):
    folder = without_frames(rendered, tmp_path / "out")
    with subprocess.Popen(
        [sys.executable, "-m", "lamp_mocap", "synth", "-o", folder, "--resume", "--workers", "1"]
    ) as run:
        wait_for((folder / "labels/000002.json").exists)
        run.kill()
    assert not (folder / "capture.toml").exists()
    kept = (folder / "labels/000001.json").stat().st_ino
    next(folder.glob("depth/*/000000.png")).write_bytes(b"")  # as after a power cut
    assert cli("synth", "-o", folder, *SMALL, "--workers", 1)[0] == 0
    assert contents(folder) == contents(rendered)
    assert (folder / "labels/000001.json").stat().st_ino == kept


def test_a_dask_cluster_finishes_though_a_worker_is_killed(rendered, tmp_path):
    """A real scheduler and two workers, all on loopback."""
    distributed = pytest.importorskip("distributed")
    folder, address_file, started = (
        without_frames(rendered, tmp_path / "out"),
        tmp_path / "scheduler.json",
        [],
    )

    def start(*arguments):
        started.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=tmp_path))
        return started[-1]

    local = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        address_file,
    )
    try:
        start("dask", "scheduler", *local, "--port", 0)
        workers = [
            start("dask", "worker", *local, "--nthreads", 1, "--no-nanny", "--name", i) for i in range(2)
        ]
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        with distributed.Client(address) as client:
            client.wait_for_workers(2, 120)
            job = start("lamp_mocap", "synth", "-o", folder, "--resume", "--scheduler", address)
            wait_for(lambda: any(folder.glob("labels/*.json")))
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            workers[int(client.scheduler_info()["workers"][busy]["name"])].kill()
        assert not (folder / "capture.toml").exists()
        assert job.wait(120) == 0
    finally:
        for process in started:
            process.kill()
            process.wait()
    assert contents(folder) == contents(rendered)
