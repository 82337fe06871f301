"""What several test files need."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("LAMP_MOCAP_SHARED", ROOT.parent / "shared"))


def lacking(reason):
    """Skip a test that lacks its data. CI has all of it, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    """The path of real test data, which is not part of the project."""
    if not (SHARED / relative).exists():
        lacking(f"needs the real data {relative}: set LAMP_MOCAP_SHARED to its folder")
    return SHARED / relative
