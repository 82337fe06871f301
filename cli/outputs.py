"""The options that name what a command writes. `main` runs every command inside `guarded`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError
from ..core.files import note_input, note_output, sparing_inputs


def add_file(
    parser: ArgumentParser, suffixes: Sequence[str], help: str, flag: str = "", required: bool = True
) -> None:
    """Add `-o`, or else the optional `flag`, for a file whose name must end in one of `suffixes`."""
    flags, metavar = [flag] if flag else ["-o", "--output"], f"OUT{suffixes[0] if len(suffixes) < 3 else ''}"
    option = parser.add_argument(
        *flags, type=Path, required=required and not flag, metavar=metavar, help=help
    )
    parser.set_defaults(
        output_suffixes={**(parser.get_default("output_suffixes") or {}), option.dest: suffixes}
    )


def add_overwrite(parser: ArgumentParser, what: str) -> None:
    """For a command that chooses names itself, and passes them to `files.note_unnamed_outputs`."""
    parser.add_argument("--overwrite", action="store_true", help=f"replace {what} (default: refuse)")


@contextmanager
def guarded(args: Namespace) -> Iterator[None]:
    """Refuse an output with a wrong suffix, or one that another argument names or a reader opens."""
    options = dict(vars(args))
    with sparing_inputs():
        for name, suffixes in options.pop("output_suffixes", {}).items():
            if path := options.pop(name):
                if path.suffix.lower() not in suffixes:
                    cause = "is not a kind of file that this command writes"
                    choice = f"one of {', '.join(suffixes)}" if suffixes[1:] else suffixes[0]
                    raise InputError(path, cause, f"End its name with {choice}")
                note_output(path)
        for value in options.values():
            for path in value if isinstance(value, list) else [value]:
                if isinstance(path, Path) and path.is_file():
                    note_input(path)
        yield
