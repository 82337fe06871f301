import os
import tempfile

import pytest
from hypothesis import settings

# Blender reads this when bpy is first imported: tests never touch the user's own profile.
PROFILE = tempfile.TemporaryDirectory(prefix="lamp-mocap-profile-", ignore_cleanup_errors=True)
os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run `lamp-mocap` in this process: cli("info", path) gives (status, stdout, stderr)."""
    from lamp_mocap.cli.main import main

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run
