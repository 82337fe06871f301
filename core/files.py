"""Writing files whole or not at all, and never over a file that the running command reads."""

import mimetypes
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            scratch.replace(path)
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        raise InputError(path, cause, "Choose another path, or free some space") from error


@dataclass
class _Ledger:
    inputs: set[Path] = field(default_factory=set)
    outputs: set[Path] = field(default_factory=set)


_ledgers: list[_Ledger] = []  # one for each `sparing_inputs` block that is running


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """In this block a path that is both an input and an output is refused, as soon as both are known."""
    _ledgers.append(_Ledger())
    try:
        yield
    finally:
        _ledgers.pop()


def note_input(path: Path) -> None:
    """Readers call this for each file that they open, and for the files and image folders that it names."""
    for ledger in _ledgers:
        ledger.inputs.add(path)
        _refuse_overlap([path], ledger.outputs)


def note_output(path: Path) -> None:
    if path.is_dir():
        raise InputError(path, "is a folder", "Give the name of a file")
    for ledger in _ledgers:
        ledger.outputs.add(path)
        _refuse_overlap(ledger.inputs, [path])


def note_unnamed_outputs(paths: Iterable[Path], overwrite: bool = False) -> None:
    """For files whose names the user did not give. One that exists is refused, unless `overwrite`."""
    for path in paths:
        note_output(path)
        if _real(path).exists() and not overwrite:
            remedy = "Write somewhere else, or allow it with --overwrite (in Blender, Replace Others)"
            raise InputError(path, "exists already, and would be replaced", remedy)


def refuse_input_in(folder: Path, path: Path) -> None:
    """For a command that takes over a whole folder."""
    if path.exists() and any(_is_same(_real(folder), each) for each in (_real(path), *_real(path).parents)):
        raise InputError(path, f"is an input, and would be lost in {folder}", "Choose another folder")


def _refuse_overlap(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    for output in outputs:
        target = _real(output)
        is_image = (mimetypes.guess_type(output.name)[0] or "").startswith("image/")
        for path in inputs:
            if _is_same(target, path):
                raise InputError(output, "is also an input, and would be lost", "Choose another name")
            if is_image and _is_same(target.parent, path):
                raise InputError(output, "is among the images of the footage", "Choose another folder")


def _real(path: Path) -> Path:
    """Where `replacing` would write: it makes the folders that a path such as `new/../take.npz` lacks."""
    return Path(os.path.realpath(path))


def _is_same(a: Path, b: Path) -> bool:
    """Through links and other spellings too."""
    with suppress(OSError, ValueError):
        return a.samefile(b)
    return False
