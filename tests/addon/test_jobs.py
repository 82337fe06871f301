"""The worker here is a real one that waits for ever: `info` on a capture whose file is a named pipe."""

import os
import signal
import subprocess
import sys
import time

import bpy
import pytest

import lamp_mocap
from lamp_mocap.addon import jobs
from lamp_mocap.core.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a named pipe")


@pytest.fixture
def endless(tmp_path):
    os.mkfifo(tmp_path / "capture.toml")
    return ["info", tmp_path]


@pytest.fixture
def job(endless):
    job = jobs.Job("Track")
    job.start(endless)
    job.pid = job._process.pid
    yield job
    job.close()


def is_gone(pid, folder):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()
    return state[:1] in (b"", b"Z") and not os.path.exists(folder)  # noqa: PTH110


def test_a_killed_worker_is_reported(job):
    assert not job.poll()
    assert not bpy.ops.lamp_mocap.track.poll()
    os.kill(job.pid, signal.SIGKILL)
    with pytest.raises(InputError, match="Track stopped: it was killed"):
        job.wait()


@pytest.mark.parametrize("end", [lambda: bpy.ops.wm.read_homefile(use_empty=True), lamp_mocap.unregister])
def test_opening_a_file_or_disabling_ends_a_job(job, end):
    end()
    assert is_gone(job.pid, job.folder) and not jobs.running


def test_a_worker_ends_when_blender_crashes(endless):
    script = (
        "import os, sys; from lamp_mocap.core.processes import Command;"
        "job = Command(''); job.start(sys.argv[1:]);"
        "print(job._process.pid, job.folder, flush=True); os.kill(os.getpid(), 9)"
    )
    printed = subprocess.run([sys.executable, "-c", script, *endless], capture_output=True, text=True).stdout
    deadline = time.monotonic() + 60
    while not is_gone(*printed.split()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_bad_input_gives_the_commands_message_and_changes_nothing(tmp_path):
    (capture := tmp_path / "prise d'été").mkdir()
    (capture / "capture.toml").write_text("version = 99")
    with pytest.raises(RuntimeError, match=r"prise d'été.capture.toml: is in format version 99.*Update"):
        bpy.ops.lamp_mocap.track(capture=str(capture))
    assert not bpy.data.collections and not jobs.running
