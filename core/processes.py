"""Running a `lamp-mocap` command in a child process that ends with its parent, and hushing native code."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError

# Names Blender's executable. Without it, commands that need Blender use the bpy module.
BLENDER_VARIABLE = "LAMP_MOCAP_BLENDER"
_WORKER = "lamp_mocap.cli.worker"


@contextmanager
def muted(descriptor: int) -> Iterator[None]:
    """Drop what native code writes to standard output (1) or standard error (2) meanwhile."""
    kept = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(kept, descriptor)
        os.close(kept)


class JobError(InputError):
    """The command refused its input or died. Its own message says which."""

    def __init__(self, message: str) -> None:
        super().__init__("", message, "")

    def __str__(self) -> str:
        return self.cause


class Command:
    """Make one, `start` it, `poll` or `wait`, read what it wrote in `folder`, and always `close` it."""

    def __init__(self, title: str) -> None:
        self.title, self.label, self.share = title, "Starting", 0.0
        self.printed: list[str] = []  # the lines of its standard output so far
        self._scratch = tempfile.TemporaryDirectory(prefix="lamp-mocap-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._process: subprocess.Popen[bytes] | None = None
        self._read = 0

    def start(self, arguments: Sequence[str | Path], needs_blender: bool = False) -> None:
        """Run `lamp-mocap ARGUMENTS`. A command that imports bpy `needs_blender`."""
        environment = {
            **self.environment(),
            "PYTHONUTF8": "1",
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.folder)),  # a killed child cannot tidy up
            "BLENDER_USER_RESOURCES": str(self.folder / "profile"),
            "LAMP_MOCAP_ARGUMENTS": json.dumps([arguments[0], "--progress-json", *map(str, arguments[1:])]),
            "LAMP_MOCAP_SCRATCH": str(self.folder),
        }
        command = [sys.executable, "-P", "-m", _WORKER]
        if needs_blender and environment.get(BLENDER_VARIABLE):
            script = f"import runpy; runpy.run_module({_WORKER!r}, run_name='__main__')"
            options = [
                "--background",
                "--factory-startup",
                "--python-use-system-env",
                "--python-exit-code",
                "1",
            ]
            command = [environment[BLENDER_VARIABLE], *options, "--python-expr", script]
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    def poll(self) -> bool:
        """Update `label` and `share`, and say whether the command has succeeded. Raises if it failed."""
        assert self._process
        status = self._process.poll()
        with (self.folder / "stdout").open("rb") as stdout:
            stdout.seek(self._read)
            whole, newline, _ = stdout.read().rpartition(b"\n")
        self._read += len(whole + newline)
        for line in whole.decode(errors="replace").splitlines():
            try:
                report = json.loads(line)
                self.label, self.share = report["label"], report["share"]
            except (ValueError, KeyError, TypeError):
                self.printed.append(line)
        if status:
            raise self._failure(status)
        return status == 0

    def _failure(self, status: int) -> JobError:
        errors = (self.folder / "stderr").read_text("utf-8", "replace").strip()
        if status == 2:
            return JobError(errors.rpartition("lamp-mocap: ")[2])
        print(errors, file=sys.stderr)
        cause = errors.rpartition("\n")[2] if status == 1 else "it was killed, or ran out of memory"
        return JobError(f"{self.title} stopped: {cause}. Nothing was changed; try again.")

    def wait(self) -> None:
        assert self._process
        self._process.wait()
        self.poll()

    def close(self) -> None:
        """End the command and all that it started, and delete `folder`."""
        if process := self._process:
            self._process = None
            if sys.platform == "win32":
                if process.poll() is None:
                    kill = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                    subprocess.run(kill, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
            else:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        self._scratch.cleanup()
