"""Getting the detectors' weights from their authors. None are kept in the repository.

`python -m lamp_mocap.core.detection.weights FOLDER` writes BlazePose's for an extension zip.
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from ..errors import InputError
from ..files import replacing
from ..progress import Progress, silent

BUNDLED = Path(__file__).with_name("weights")
POSE_PACKAGE, OBJECTRON_PACKAGE = "@mediapipe/pose@0.5.1675469404", "@mediapipe/objectron@0.4.1675468480"


@dataclass(frozen=True)
class PackagedModel:
    """A TensorFlow Lite model in one of Google's npm packages."""

    package: str
    member: str
    sha256: str  # the start of the member's
    outputs: tuple[str, ...] = ("Identity", "Identity_1", "Identity_3")
    offset: int = 0  # of the model in the member


# In the order in which BlazePose takes them.
SOURCES = {
    "ssd-bodies.onnx": PackagedModel(
        OBJECTRON_PACKAGE,
        "objectron_solution_packed_assets.data",
        "470986ca5df183f41698da6de74b027d",
        ("raw_outputs/box_encodings", "raw_outputs/class_predictions"),
        offset=184,
    ),
    "blazepose-finder.onnx": PackagedModel(
        POSE_PACKAGE,
        "pose_solution_packed_assets.data",
        "a63c614bef30d35947f13be361820b1e",
        ("Identity", "Identity_1"),
    ),
    "blazepose-heavy.onnx": PackagedModel(
        POSE_PACKAGE, "pose_landmark_heavy.tflite", "59e42d71bcd44cbdbabc419f0ff76686"
    ),
    "blazepose-lite.onnx": PackagedModel(
        POSE_PACKAGE, "pose_landmark_lite.tflite", "f17bfbecadb61c3be1baa8b8d851cc66"
    ),
}
NOTICE = (
    f"BlazePose, from {POSE_PACKAGE}, and SSD MobileNetV2, from {OBJECTRON_PACKAGE}.\n"
    "Copyright The MediaPipe Authors. Licensed under the Apache License, Version 2.0:\n"
    "https://www.apache.org/licenses/LICENSE-2.0\nChanged only by conversion from TensorFlow Lite to ONNX.\n"
)
RTMPOSE_URL = "https://huggingface.co/Tau-J/RTMPose/resolve/main/rtmposev1/onnx_sdk/"
RTMPOSE_MODELS = (
    "yolox_m_8xb8-300e_humanart-c2c7a14a",
    "rtmpose-m_simcc-body7_pt-body7_420e-256x192-e48f03d0_20230504",
)
TIMEOUT_S = 600


def blazepose_files(cache: Path, online: bool, progress: Progress = silent) -> tuple[Path, ...]:
    """The models of SOURCES: the extension's own, or else fetched into `cache` on first use."""
    folder = cache / "blazepose" if _missing(BUNDLED) else BUNDLED
    if _missing(folder):
        if not online:
            raise InputError(folder, "does not hold all of BlazePose yet", "Run once with online access")
        progress("Fetching BlazePose", 0)
        fetch_blazepose(folder)
    return tuple(folder / name for name in SOURCES)


def _missing(folder: Path) -> dict[str, PackagedModel]:
    return {name: source for name, source in SOURCES.items() if not (folder / name).exists()}


def fetch_blazepose(folder: Path) -> None:
    """Fetch and convert the models that `folder` lacks. Nothing is installed."""
    from .tflite_to_onnx import convert

    missing, contents = _missing(folder), {"NOTICE.txt": NOTICE.encode()}
    for package in dict.fromkeys(source.package for source in missing.values()):
        own = {name: source for name, source in missing.items() if source.package == package}
        members = _unpack(package, [source.member for source in own.values()])
        for (name, source), member in zip(own.items(), members, strict=True):
            if not hashlib.sha256(member).hexdigest().startswith(source.sha256):
                raise InputError(
                    package, "is not as Google published it", "Check the mirror that it came from"
                )
            contents[name] = convert(member[source.offset :], source.outputs)
    for name, content in contents.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)


def _unpack(package: str, members: list[str]) -> list[bytes]:
    """Through npm, so that the user's mirrors apply."""
    if not (npm := shutil.which("npm")):
        remedy = "Install Node.js 26 or later, or use the extension's zip, which holds the models"
        raise InputError(package, "could not be fetched, as there is no npm", remedy)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            subprocess.run(
                [npm, "pack", package], cwd=scratch, check=True, capture_output=True, timeout=TIMEOUT_S
            )
            (archive,) = Path(scratch).iterdir()
            with tarfile.open(archive) as files:
                streams = (files.extractfile(f"package/{member}") for member in members)
                return [stream.read() if stream else b"" for stream in streams]
        except (OSError, subprocess.SubprocessError, KeyError, ValueError, tarfile.TarError) as error:
            remedy = "Check the connection, or give keypoint files"
            raise InputError(package, "could not be fetched with npm", remedy) from error


def rtmpose_files(cache: Path, online: bool, progress: Progress = silent) -> tuple[Path, Path]:
    """YOLOX and RTMPose, downloaded into `cache` on first use."""
    finder, landmarks = (cache / "rtmpose" / f"{name}.onnx" for name in RTMPOSE_MODELS)
    for path in (finder, landmarks):
        if not path.exists():
            if not online:
                remedy = "Allow online access, or name a folder that holds its ONNX files"
                raise InputError("RTMPose", "has not been downloaded yet", remedy)
            _download(f"{RTMPOSE_URL}{path.stem}.zip", path, progress)
    return finder, landmarks


def _download(url: str, path: Path, progress: Progress) -> None:
    with tempfile.TemporaryFile() as download:
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                while block := response.read(1 << 20):
                    download.write(block)
                    progress(f"Downloading RTMPose ({download.tell() >> 20} MB)", 0)
            with zipfile.ZipFile(download) as archive:
                (name,) = (name for name in archive.namelist() if name.endswith("end2end.onnx"))
                model = archive.read(name)
        except (OSError, HTTPException, ValueError, zipfile.BadZipFile) as error:
            remedy = "Try again later, or unpack it into a folder and name that as the detector"
            raise InputError(url, f"could not be downloaded ({error})", remedy) from error
    with replacing(path) as scratch:
        scratch.write_bytes(model)


def rtmpose_files_in(folder: Path) -> tuple[Path, Path]:
    """The models whose paths within `folder` say yolox and rtmpose, as in their author's archives."""
    models = sorted(folder.rglob("*.onnx"))
    finders = [path for path in models if "yolox" in str(path.relative_to(folder)).lower()]
    landmarks = [p for p in models if "rtm" in str(p.relative_to(folder)).lower() and p not in finders]
    if len(finders) != 1 or len(landmarks) != 1:
        remedy = "Name blazepose, rtmpose, or a folder with one yolox*.onnx and one rtmpose*.onnx"
        raise InputError(folder, "is not a detector", remedy)
    return finders[0], landmarks[0]


if __name__ == "__main__":
    fetch_blazepose(Path(sys.argv[1]))
