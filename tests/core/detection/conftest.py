import pytest

from lamp_mocap.core.detection import weights
from lamp_mocap.core.errors import InputError
from support import ROOT, lacking


@pytest.fixture
def cache(tmp_path):
    """An empty cache but for BlazePose, which is fetched as a pip install does it, once for the checkout."""
    try:
        finder, *_ = weights.blazepose_files(ROOT / ".cache", online=True)
    except InputError as error:
        if "could not be fetched" not in error.cause:  # a bad hash is never a reason to skip
            raise
        lacking(str(error))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/blazepose").symlink_to(finder.parent)
    return tmp_path / "cache"
