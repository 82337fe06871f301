"""Build the extension's zips in dist/, one for each platform and Python, and validate them.

    python scripts/build_zips.py [--platform linux-x64 ...] [--python 3.11 ...]

It needs the `all` extra (Blender's own builder comes with bpy) and pip. Downloads are kept in .cache/.
"""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache"
MAX_BYTES = 200_000_000
SHIPPED = ("__init__.py", "LICENSE", "CREDITS.md", "README.md", "addon", "cli", "core", "operators", "panels")
# Blender's name for each platform, and pip's.
PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_14_0_arm64",),
}
WHEELS = (
    "c3d==0.6.0",
    "onnxruntime==1.32.0",
    "pyyaml==6.0.5",
    "platformdirs==4.16.0",
    "threadpoolctl==3.8.0",
)
# Both Pythons' wheels do not fit in one zip. Blender 4.2 and 4.3 come with a NumPy that is too old for SciPy;
# this one is the version of 4.4 to 5.0. SciPy 1.17 and OpenCV 4.11 are the last that accept it.
PYTHONS = {
    "3.11": ("numpy==1.26.4", "scipy==1.17.1", "opencv-python-headless==4.11.0.86"),
    "3.13": ("scipy==1.18.1", "opencv-python-headless>=5.0.0.93,<=5.1.0.95"),  # 5.1 is not built for macOS 14
}
ARIA, ARIA_TARGETS = "projectaria-tools==2.3.0", {("linux-x64", "3.11"), ("macos-arm64", "3.11")}


def blender_extension_tool():
    (package,) = importlib.util.find_spec("bpy").submodule_search_locations
    return [sys.executable, *Path(package).glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py")]


def fetch_wheels(platform, python):
    """The wheels as their authors published them. Dependencies that are never imported are left out."""
    wanted = [*WHEELS, *PYTHONS[python], *[ARIA] * ((platform, python) in ARIA_TARGETS)]
    folder = CACHE / "wheels" / f"{platform}-{python}"
    receipt = folder / "wanted.json"
    if not receipt.exists() or json.loads(receipt.read_text()) != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "-qq",
            "--no-deps",
            "--only-binary=:all:",
            "-d",
            folder,
        ]
        tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
        subprocess.run([*pip, f"--python-version={python}", *tags, *wanted], check=True)
        receipt.write_text(json.dumps(wanted))
    return sorted(folder.glob("*.whl"))


def fetch_detector():
    folder = CACHE / "blazepose"
    subprocess.run([sys.executable, "-m", "lamp_mocap.core.detection.weights", folder], check=True)
    return folder


def build(platform, python, output):
    manifest = (ROOT / "blender_manifest.toml").read_text("utf-8")
    version, wheels = tomllib.loads(manifest)["version"], fetch_wheels(platform, python)
    archive = output / f"lamp_mocap-{version}-{platform.replace('-', '_')}-py{python.replace('.', '')}.zip"
    added = {"platforms": [platform], "wheels": [f"./wheels/{wheel.name}" for wheel in wheels]}
    if python == "3.11":
        added["blender_version_max"] = "5.1.0"  # the first that it does not suit
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for name in SHIPPED:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, stage / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
            else:
                shutil.copy(ROOT / name, stage)
        shutil.copytree(fetch_detector(), stage / "core/detection/weights", dirs_exist_ok=True)
        shutil.copy(ROOT / "scripts/Apache-2.0.txt", stage / "core/detection/weights/LICENSE.txt")
        (stage / "wheels").mkdir()
        for wheel in wheels:
            shutil.copy(wheel, stage / "wheels")
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items())
        (stage / "blender_manifest.toml").write_text(lines + manifest.partition("\n")[2], "utf-8")
        for step in (["build", "--source-dir", stage, "--output-filepath", archive], ["validate", archive]):
            subprocess.run([*blender_extension_tool(), *step], check=True)
    if (size := archive.stat().st_size) > MAX_BYTES:
        archive.unlink()
        sys.exit(f"{archive.name} would be {size / 1e6:.0f} MB, over the limit of {MAX_BYTES / 1e6:.0f}")
    print(f"{archive}: {size / 1e6:.0f} MB", flush=True)
    return archive


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, default=PLATFORMS)
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    for platform in args.platform:
        for python in args.python:
            build(platform, python, args.output)


if __name__ == "__main__":
    main()
