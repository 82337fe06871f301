"""Running many `lamp-mocap` commands side by side, on local processes or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from .errors import InputError
from .processes import Command, JobError

Arguments: TypeAlias = Sequence[str]
CONNECT_S, POLL_S = 10, 0.05


@dataclass(frozen=True)
class Workers:
    count: int
    client: Any = None  # Dask's. Its workers must have this package, and see the same files by the same paths

    def run(
        self, commands: Sequence[Arguments], report: Callable[[float], None], needs_blender: bool = False
    ) -> Iterator[tuple[int, str | None]]:
        """Yield each command's index as it ends, with its error or None. `report` hears the share done."""
        run = self._run_on_cluster if self.client else self._run_here
        return run(commands, report, needs_blender)

    def _run_here(
        self, commands: Sequence[Arguments], report: Callable[[float], None], needs_blender: bool
    ) -> Iterator[tuple[int, str | None]]:
        running: dict[int, Command] = {}
        started = 0
        with ExitStack() as stack:
            while running or started < len(commands):
                while len(running) < self.count and started < len(commands):
                    running[started] = stack.enter_context(closing(Command("A worker")))
                    running[started].start(commands[started], needs_blender)
                    started += 1
                time.sleep(POLL_S)
                for index, command in list(running.items()):
                    try:
                        if not command.poll():
                            continue
                        failure = None
                    except JobError as error:
                        failure = str(error)
                    running.pop(index).close()
                    yield index, failure
                report((started - sum(1 - command.share for command in running.values())) / len(commands))

    def _run_on_cluster(
        self, commands: Sequence[Arguments], report: Callable[[float], None], needs_blender: bool
    ) -> Iterator[tuple[int, str | None]]:
        from distributed import as_completed

        futures = self.client.map(run_command, commands, needs_blender=needs_blender, pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        finished = as_completed(futures, self.client.loop)  # type: ignore[no-untyped-call]
        for done, future in enumerate(finished, 1):
            if future.status == "finished":
                yield indices[future.key], future.result()
            else:
                cause = repr(future.exception()) if future.status == "error" else "its scheduler went away"
                yield (
                    indices[future.key],
                    f"The cluster could not run a task: {cause}. Check it, and run again.",
                )
            report(done / len(commands))


def run_command(arguments: Arguments, needs_blender: bool = False) -> str | None:
    """Run one command to its end. Returns its error message, if it failed."""
    with closing(Command("A worker")) as command:
        command.start(arguments, needs_blender)
        try:
            command.wait()
        except JobError as error:
            return str(error)
    return None


@contextmanager
def open_workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """The workers of the Dask `scheduler`, or else `count` local ones: by default, one a core."""
    if count is not None and not 1 <= count <= 256:
        raise InputError("--workers", f"is {count}", "Give a number from 1 to 256")
    if scheduler is None:
        yield Workers(count or os.cpu_count() or 1)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler", "needs Dask", "Install it with `pip install distributed`") from error
    try:
        client: Any = Client(scheduler, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` printed"
        raise InputError(scheduler, f"is not a running Dask scheduler ({error})", remedy) from error
    with client:
        try:
            client.wait_for_workers(1, CONNECT_S)
        except TimeoutError as error:
            raise InputError(
                scheduler, "has no workers", f"Start some with `dask worker {scheduler}`"
            ) from error
        yield Workers(sum(client.nthreads().values()), client)
