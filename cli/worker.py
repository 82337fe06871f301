"""The child process of a job in Blender (addon/jobs.py): one command, which ends if Blender does."""

import json
import os
import shutil
import signal
import sys
import threading
import traceback

from .main import main


def _end_with_parent(pipe: int) -> None:
    """Blender holds the pipe open for as long as it lives."""
    os.read(pipe, 1)
    shutil.rmtree(os.environ["LAMP_MOCAP_SCRATCH"], ignore_errors=True)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _run() -> int:
    try:
        return main(json.loads(os.environ["LAMP_MOCAP_ARGUMENTS"]))
    except SystemExit as refusal:  # argparse's
        return int(refusal.code or 0)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    # The pipe must stop being standard input: on Windows, loading NumPy can hang while that is being read.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=[pipe], daemon=True).start()
    status = _run()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # with that thread alive, the bpy module would hang in Python's own way out
