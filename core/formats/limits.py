"""The most that a capture may hold. Input past a limit is refused before it is loaded."""

from pathlib import Path

from ..errors import InputError

MAX_CAMERAS = 256
MAX_PEOPLE_IN_IMAGE = 100
MAX_DETECTIONS = 10_000_000  # in all cameras together: 2.5 GB of keypoints
MAX_SPAN_S = 24 * 3600
MAX_IMAGE_SIDE_PX = 16384
MAX_TABLE_BYTES = 2 << 30
MAX_TABLE_CELLS = 200_000_000
MAX_LINE_CHARACTERS = 1 << 20
MAX_DOCUMENT_BYTES = 512 << 20  # JSON and COLMAP's text, which are parsed whole
MAX_SETTINGS_BYTES = 4 << 20  # TOML and YAML


def check_limit(source: Path | str, amount: float, limit: float, unit: str) -> None:
    if amount > limit:
        cause = f"holds {amount:,.0f} {unit}, and the limit is {limit:,}"
        raise InputError(source, cause, "Check that it is the right file, or split the capture into parts")
