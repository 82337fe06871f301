import atexit
import os
import shutil
import sys

import pytest

bpy = pytest.importorskip("bpy")


@pytest.fixture(autouse=True)
def scene():
    """An empty scene at 30 frames a second, with the extension registered."""
    import lamp_mocap

    lamp_mocap.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    return bpy.context.scene


def pytest_sessionfinish(session):
    """Once Rigify has been enabled, the bpy 4.5 module hangs in Python's own way out."""

    def leave():
        shutil.rmtree(os.environ["BLENDER_USER_RESOURCES"], ignore_errors=True)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(session.exitstatus)

    if "rigify" in sys.modules:
        atexit.register(leave)
