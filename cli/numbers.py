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


def click(text: str) -> tuple[float, ...]:
    if len(values := tuple(map(finite, text.split(",")))) != 3:
        raise ArgumentTypeError("must be a pixel and a time, such as 640,360,1.5")
    return values
