"""Ordering names as people do."""

import re


def natural_order(name: object) -> list[tuple[int, str]]:
    """A sort key that puts cam2 before cam10."""
    return [(int(digits or -1), text) for digits, text in re.findall(r"([0-9]{1,30})|(.)", str(name).lower())]
