"""Types for arguments that are numbers."""

import math
from argparse import ArgumentTypeError


def finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ArgumentTypeError("must be a finite number")
    return value


def positive(text: str) -> float:
    if (value := finite(text)) <= 0:
        raise ArgumentTypeError("must be above zero")
    return value
