"""How long jobs tell their caller where they are."""

from collections.abc import Callable
from typing import TypeAlias

# Called with what is being done ("Detecting people") and the share of the job that is done, 0 to 1.
Progress: TypeAlias = Callable[[str, float], None]


def silent(label: str, share: float) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that makes up `start` to `end` of the whole job."""
    return lambda label, share: progress(label, start + (end - start) * share)
