"""The one error that users are expected to see."""

from os import PathLike


class InputError(Exception):
    """Bad input. The command line prints it and exits with status 2; operators report it."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str) -> None:
        """`source` is the file, object or option at fault. `cause` and `remedy` need no final full stop."""
        super().__init__(source, cause, remedy)
        self.source, self.cause, self.remedy = source, cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}. {self.remedy}."
