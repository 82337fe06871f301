"""NumPy archives: opening those that anyone may have written, and writing our own."""

import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..files import note_input, replacing

MAX_UNPACKED_BYTES = 8 << 30


def read_npz(path: Path, wanted: Callable[[str], bool] = lambda key: True) -> dict[str, NDArray[Any]]:
    """The wanted arrays. Nothing is unpickled."""
    note_input(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
            members = {key: member for key, member in members.items() if wanted(key)}
            if sum(member.file_size for member in members.values()) > MAX_UNPACKED_BYTES:
                cause = f"unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB"
                raise InputError(path, cause, "Split it into shorter parts")
            return {key: np.lib.format.read_array(archive.open(member)) for key, member in members.items()}
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror or error})", "Check the path") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError, NotImplementedError) as error:
        cause = f"is cut short, or is not an .npz archive of plain arrays ({error})"
        raise InputError(path, cause, "Copy or write the file again") from error


def write_npz(path: Path, arrays: dict[str, Any]) -> None:
    """Whole or not at all. NumPy's own writer leaves a traceback behind when the disk is full."""
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    with replacing(path) as scratch:
        scratch.write_bytes(packed.getvalue())
