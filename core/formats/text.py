"""Opening text files that anyone may have written, and taking checked values out of them."""

import json
import tomllib
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import InputError
from ..files import note_input
from .limits import MAX_DOCUMENT_BYTES, MAX_SETTINGS_BYTES, check_limit

# What taking apart a document of the wrong structure raises.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
# Larger than any length, time or coefficient, and small enough to square.
MAX_MAGNITUDE = 1e20


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn a failure to open or take apart `path` into an InputError. `what` is "a Kalibr camchain"."""
    note_input(path)
    try:
        yield
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror or error})", "Check the path") from error
    except MemoryError as error:
        raise InputError(path, "is too large for this computer's memory", "Split it into parts") from error
    except (*_MALFORMED, EOFError, zlib.error) as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        cause = f"is cut short, or is not {what} ({detail})"
        raise InputError(path, cause, "Correct the file, or export it again") from error


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    with reading(path, "UTF-8 text"):
        check_limit(path, path.stat().st_size, max_bytes, "bytes")
        return path.read_text("utf-8-sig")


def peek(path: Path) -> str:
    """The start of a file, for telling what it is."""
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(8192)


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path))


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path, "TOML"):
        return tomllib.loads(read_text(path, MAX_SETTINGS_BYTES))


@dataclass(frozen=True)
class Entry:
    """Named values in a file, which are handed out only if they have the expected type and shape."""

    values: Mapping[str, Any]
    path: Path
    label: str = ""  # such as "camera 'left'"
    remedy: str = "Correct the file, or export it again"
    limit: float = MAX_MAGNITUDE  # larger numbers count as infinite

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, cause: str, remedy: str = "") -> InputError:
        return InputError(self.path, f"{self.label}: {cause}" if self.label else cause, remedy or self.remedy)

    def get(self, key: str) -> Any:
        if self.values.get(key) is None:
            raise self.error(f"has no `{key}`")
        return self.values[key]

    def text(self, key: str) -> str:
        if not isinstance(value := self.get(key), str) or not value or "\0" in value:
            raise self.error(f"`{key}` must be text in quotes")
        return value

    def array(self, key: str, *shape: int, kinds: str = "fiu", finite: bool = True) -> NDArray[Any]:
        """The array as stored. -1 in `shape` is any length, and `kinds` are NumPy's letters for types."""
        array = np.asarray(self.get(key))
        if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
            raise self.error(f"`{key}` has shape {array.shape}, not {str(shape).replace('-1', 'N')}")
        if array.dtype.kind not in kinds:
            raise self.error(f"`{key}` holds the wrong type of value ({array.dtype})")
        if finite and array.dtype.kind == "f" and not (abs(array) < self.limit).all():
            raise self.error(f"`{key}` holds NaN or infinity")
        return array

    def numbers(self, key: str, *shape: int) -> Floats:
        """The same for numbers that may be spelt as text, and nested in any way."""
        try:
            array = np.array(self.get(key), float).reshape(shape)
        except (ValueError, TypeError, OverflowError):
            form = " by ".join(map(str, shape)).replace("-1", "a list of")
            raise self.error(f"`{key}` must be {f'{form} numbers' if shape else 'a number'}") from None
        return replace(self, values={key: array}).array(key, *shape)

    def number(self, key: str, default: float | None = None) -> float:
        return default if default is not None and key not in self else float(self.numbers(key))

    def check_version(self, newest: int) -> None:
        if (version := self.number("version", newest)) > newest:
            cause = f"is in format version {version:g}, and this release reads up to {newest}"
            raise self.error(cause, "Update LAMP Mocap")
