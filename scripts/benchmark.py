"""Time every feature. docs/speed.md has the main rows.

    python scripts/benchmark.py [AREA ...] [-o TABLE.md]

An area is a file in scripts/benchmarks/ that defines `run(bench)`. Each runs in a process of its own:

    def run(bench):
        bench.time("Check", "Python", "60 s, 3 people", lambda: find_flags(take))
        bench.command("Check", "60 s, 3 people", "check", bench.folder / "take.npz")
        bench.note("3.2x faster than the importer")   # about the row above

It needs the `all` extra. Areas that need the real test data say so and are left out where it is absent.
"""

import argparse
import os
import platform
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
AREAS = {path.stem: path for path in sorted((ROOT / "scripts/benchmarks").glob("[!_]*.py"))}
HEADER = "| feature | through | input | seconds | CPU seconds | note |\n| --- | --- | --- | --: | --: | --- |"
sys.path.append(str(ROOT / "tests"))  # areas may use tests/support


class Bench:
    def __init__(self, folder):
        self.folder = folder  # scratch space
        self.rows = []

    def time(self, feature, through, size, work, repeats=3, setup=lambda: None):
        """Add a row for the quickest of `repeats` calls of `work`, and return its seconds.

        `through` is "Python", "operator" or "command". `setup` runs untimed before each call.
        """
        runs = []
        for _ in range(repeats):
            setup()
            wall, cpu = time.perf_counter(), _cpu_seconds()
            work()
            runs.append((time.perf_counter() - wall, _cpu_seconds() - cpu))
        return self.add(feature, through, size, *min(runs))

    def add(self, feature, through, size, wall, cpu):
        """Add a row for what was timed some other way."""
        self.rows.append([feature, through, size, f"{wall:.3g}", f"{cpu:.3g}", ""])
        return wall

    def command(self, feature, size, *arguments, repeats=1):
        """The same for `lamp-mocap ARGUMENTS` as a whole process. The note gives its peak memory."""
        command = [sys.executable, "-m", "lamp_mocap", *map(str, arguments)]
        peaks = []
        seconds = self.time(feature, "command", size, lambda: peaks.append(_run(command)), repeats)
        self.note(f"{max(peaks):.0f} MB")
        return seconds

    def note(self, text):
        self.rows[-1][-1] = "; ".join(filter(None, [self.rows[-1][-1], text]))

    def new_scene(self):
        """An empty scene at 30 frames a second, with the extension registered."""
        import bpy

        import lamp_mocap

        lamp_mocap.register()
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.render.fps = 30
        return bpy.context.scene

    def shared(self, relative):
        """The path of real test data. Ends the area, keeping its rows so far, if that is absent."""
        path = Path(os.environ.get("LAMP_MOCAP_SHARED", ROOT.parent / "shared"), relative)
        if not path.exists():
            print(f"Left out what needs {relative}: set LAMP_MOCAP_SHARED.", file=sys.stderr)
            sys.exit()
        return path


def _cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _run(command):
    """Peak memory in MB. A small launcher stands between, as a child starts with its parent's peak."""
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", launcher, *command]))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure_area(name, table):
    with tempfile.TemporaryDirectory(prefix="lamp-mocap-benchmark-") as folder:
        os.environ["BLENDER_USER_RESOURCES"] = str(Path(folder, "profile"))
        bench = Bench(Path(folder))
        try:
            runpy.run_path(str(AREAS[name]))["run"](bench)
        finally:
            table.write_text("".join(f"| {' | '.join(row)} |\n" for row in bench.rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}; all by default")
    parser.add_argument("-o", "--output", type=Path, help="write the table here too")
    parser.add_argument("--rows", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"no such area: {', '.join(unknown)}")
    if args.rows:
        return measure_area(args.areas[0], args.rows)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    parts = [f"{machine}, Python {platform.python_version()}.\n"]
    failed = []
    print(parts[0])
    for name in args.areas or AREAS:
        with tempfile.TemporaryDirectory() as folder:
            rows = Path(folder, "rows")
            rows.touch()
            if subprocess.run(
                [sys.executable, __file__, name, "--rows", rows], stdout=subprocess.DEVNULL
            ).returncode:
                failed.append(name)
            parts.append(f"### {name.replace('_', ' ').capitalize()}\n\n{HEADER}\n{rows.read_text()}")
        print(parts[-1], flush=True)
    if args.output:
        args.output.write_text("\n".join(parts))
    return f"These areas failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
