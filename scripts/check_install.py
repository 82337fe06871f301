"""Install as users do, away from the checkout, and track with what was installed.

    python scripts/check_install.py zip [ZIP]   the Linux zip (built if not given), in a clean Blender profile
    python scripts/check_install.py pip         a wheel, then a git URL, of the last commit

The zip is installed into the bpy module of this Python, in a new environment that has none of our
dependencies.
"""

import argparse
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
import venv
import zipfile
from dataclasses import replace
from pathlib import Path

import build_zips
import cv2
import numpy as np

from lamp_mocap.core.capture import View
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.simulation.demo import demo_capture
from lamp_mocap.core.tracking.pipeline import track

PYTHON = "{}.{}".format(*sys.version_info)
MAX_DIFFERENCE_M = 0.005  # other builds of the libraries round differently
IN_BLENDER = """
import importlib.util, pathlib, sys, bpy
archive, keypoints, footage, result = sys.argv[1:]
assert not importlib.util.find_spec("scipy") and not importlib.util.find_spec("lamp_mocap")
bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
package = "bl_ext.user_default.lamp_mocap"
assert package in bpy.context.preferences.addons and not bpy.app.online_access

def module(name):
    return importlib.import_module(f"{package}.{name}")

root = module("addon.registration").ROOT
for path in [*root.glob("addon/**/[!_]*.py"), *root.glob("core/**/[!_]*.py")]:
    if path.parent.name != "training" and path.stem != "tflite_to_onnx":
        module(".".join(path.relative_to(root).with_suffix("").parts))
for wheel in (root / "wheels").glob("projectaria*"):
    import projectaria_tools.core.data_provider

for capture in (footage, keypoints):
    bpy.context.scene.lamp_mocap.capture = capture
    assert bpy.ops.lamp_mocap.track() == {"FINISHED"}
take = module("addon.scene").read_take(bpy.context.scene.lamp_mocap.take)
module("core.formats.result").write_result(take, pathlib.Path(result))
bpy.ops.preferences.addon_disable(module=package)
"""


def run(*command, folder):
    """In `folder`, with a Blender profile there, and with nothing that could lead back to the checkout."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    environment["BLENDER_USER_RESOURCES"] = str(folder / "profile")
    if status := subprocess.run(command, cwd=folder, env=environment, timeout=900).returncode:
        sys.exit(f"{command[0].name} ended with status {status}")


def write_captures(folder):
    """The demo as keypoint files, and one of its cameras with a blank video for the detector."""
    capture = demo_capture(4.0)[0]
    write_capture(capture, folder / "keypoints")
    camera = replace(capture.views[0].camera, video=folder / "blank.mp4")
    video = cv2.VideoWriter(str(camera.video), cv2.VideoWriter_fourcc(*"mp4v"), 30, camera.lens.size)
    for _ in range(3):
        video.write(np.zeros((*camera.lens.size[::-1], 3), np.uint8))
    video.release()
    write_capture(replace(capture, views=(View(camera),)), folder / "footage")


def compare(result, expected, label):
    """What was installed must track as the checkout does."""
    tracks = read_result(result).tracks
    if not tracks or [*map(len, tracks)] != [*map(len, expected.tracks)]:
        sys.exit(f"{label}: tracked other people or times than the checkout does")
    error = max(abs(a.joints - b.joints).mean() for a, b in zip(tracks, expected.tracks, strict=True))
    if error > MAX_DIFFERENCE_M:
        sys.exit(f"{label}: its joints are {1000 * error:.0f} mm from the checkout's")
    print(f"{label}: installed, and tracked {len(tracks)} people as the checkout does", flush=True)


def link_with_requirements(name, libraries):
    """Lend an installed package to another environment: bpy is too large to install again."""
    package = importlib.metadata.distribution(name)
    for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
        if not (libraries / top).exists():
            (libraries / top).symlink_to(package.locate_file(top))
    for requirement in package.requires or ():
        if ";" not in requirement:
            link_with_requirements(re.match(r"[\w.-]+", requirement)[0], libraries)


def check_zip(archive, folder, expected):
    venv.create(folder / "venv", symlinks=True)
    link_with_requirements("bpy", folder / f"venv/lib/python{PYTHON}/site-packages")
    archive = archive.resolve() if archive else build_zips.build("linux-x64", PYTHON, folder)
    captures = (folder / "keypoints", folder / "footage")
    run(folder / "venv/bin/python", "-c", IN_BLENDER, archive, *captures, "result.npz", folder=folder)
    compare(folder / "result.npz", expected, archive.name)


def check_pip(folder, expected):
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    pip, url = (folder / "venv/bin/pip", "-qq"), f"git+{build_zips.ROOT.as_uri()}"
    run(*pip, "wheel", "--no-deps", url, folder=folder)
    (wheel,) = folder.glob("*.whl")
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", *filter(str.islower, build_zips.SHIPPED)]
    wanted = subprocess.check_output(listing, cwd=build_zips.ROOT, text=True).splitlines()
    if missing := {f"lamp_mocap/{name}" for name in wanted} - set(zipfile.ZipFile(wheel).namelist()):
        sys.exit(f"The wheel lacks {', '.join(sorted(missing))}: list them in pyproject.toml")
    for label, source in ((wheel.name, [wheel]), ("git URL", ["--force-reinstall", "--no-deps", url])):
        run(*pip, "install", "--no-compile", *source, folder=folder)
        run(folder / "venv/bin/lamp-mocap", "track", "keypoints", "-o", f"{label}.npz", folder=folder)
        compare(folder / f"{label}.npz", expected, label)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("way", choices=("zip", "pip"))
    parser.add_argument("archive", nargs="?", type=Path, metavar="ZIP")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="lamp-mocap-install-") as name:
        write_captures(folder := Path(name))
        expected = track(read_capture(folder / "keypoints"))
        if args.way == "zip":
            check_zip(args.archive, folder, expected)
        else:
            check_pip(folder, expected)


if __name__ == "__main__":
    main()
