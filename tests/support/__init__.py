"""What several test files need."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("LAMP_MOCAP_SHARED", ROOT.parent / "shared"))


def shared(relative):
    """The path of real test data, which is not part of the project. Skips the test if it is absent."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs the real data {relative}: set LAMP_MOCAP_SHARED to its folder")
    return SHARED / relative
