"""Structure from motion: COLMAP's text model, and the transforms.json of instant-ngp and nerfstudio.

Both give a pose for each image, at no particular scale, and put (0, 0) at the corner of the first pixel.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from ...arrays import Floats
from ...capture import Camera
from ...errors import InputError
from ...geometry.lens import Lens
from ...geometry.rotations import invert
from ...geometry.trajectory import Trajectory
from ...names import natural_order
from ..clocks import MAX_FRAME_NUMBER, MIN_STEPS, NUMBER_IN_NAME, numbers_in_names, times_of_numbers
from ..rig import Rig, checked_lens, checked_pose, pose_from_quaternion
from ..text import Entry, read_json, read_text, reading

# Our model for each of COLMAP's, and how many focal lengths come before the centre and the distortion.
_COLMAP_MODELS = {
    **dict.fromkeys(("SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"), ("pinhole", 1)),
    **dict.fromkeys(("PINHOLE", "OPENCV", "FULL_OPENCV"), ("pinhole", 2)),
    **dict.fromkeys(("SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE"), ("kannala-brandt", 1)),
    "OPENCV_FISHEYE": ("kannala-brandt", 2),
    "RAD_TAN_THIN_PRISM_FISHEYE": ("fisheye624", 2),
}
# A solver that gives each image its own lens scatters the focal length by less than this.
MAX_FOCAL_SPREAD = 0.1
# Cameras' serial numbers are few and this large, or else further apart than frames ever are.
MIN_SERIAL_NUMBER, MAX_FRAME_STEP_S = 1e6, 60


@dataclass(frozen=True)
class _PosedImage:
    file: PurePosixPath
    lens: Lens
    T_world_cam: Floats


def read_colmap(path: Path, frame_rate: float) -> Rig:
    """`path` is any file of the model."""
    lens_file, image_file, point_file = (
        path.with_name(f"{n}.txt") for n in ("cameras", "images", "points3D")
    )
    with reading(lens_file, "COLMAP's cameras.txt"):
        lenses = {row[0]: _colmap_lens(row, lens_file) for row in _rows(lens_file)}
    images = []
    with reading(image_file, "COLMAP's images.txt"):
        lines = iter(read_text(image_file).splitlines())
        for line in lines:
            if line.strip() and not line.lstrip().startswith("#"):
                _, *pose, camera, name = line.strip().split(maxsplit=9)
                entry = Entry({"pose": pose}, image_file, f"image {name!r}")
                values = entry.numbers("pose", 7)
                T = pose_from_quaternion(entry, values[[1, 2, 3, 0]], values[4:])
                images.append(_PosedImage(PurePosixPath(name.replace("\\", "/")), lenses[camera], invert(T)))
                next(lines, None)  # its 2D points
    cloud = None
    if point_file.exists():
        with reading(point_file, "COLMAP's points3D.txt"):
            cloud = np.array([row[1:4] for row in _rows(point_file)], float).reshape(-1, 3)
            cloud = cloud[np.isfinite(cloud).all(1)]
    roots = [folder / "images" for folder in path.resolve().parents[:3]]
    return replace(_rig(image_file, "COLMAP", images, roots, frame_rate), point_cloud=cloud)


def _rows(path: Path) -> list[list[str]]:
    return [row for row in map(str.split, read_text(path).splitlines()) if row and row[0][0] != "#"]


def _colmap_lens(row: list[str], path: Path) -> Lens:
    entry = Entry({"size": row[2:4], "parameters": row[4:]}, path, f"camera {row[0]}")
    if row[1].upper() not in _COLMAP_MODELS:
        raise entry.error(f"the model {row[1]} is not supported", f"Use one of {', '.join(_COLMAP_MODELS)}")
    (model, count), values = _COLMAP_MODELS[row[1].upper()], entry.numbers("parameters", -1)
    focal, center, distortion = values[[0, count - 1]], values[count : count + 2] - 0.5, values[count + 2 :]
    return checked_lens(entry, model, entry.numbers("size", 2), focal, center, distortion)


def read_transforms(path: Path, frame_rate: float) -> Rig:
    document = read_json(path)
    images = []
    for frame in document["frames"]:
        entry = Entry(document | frame, path, f"frame {frame['file_path']!r}")
        T = entry.numbers("transform_matrix", -1, 4)
        rotation = T[:3, :3] * (1, -1, -1)  # from OpenGL's axes
        scale = np.linalg.norm(rotation[:, 0]) or 1  # Blender's exporters leave the object's scale in
        file = PurePosixPath(entry.text("file_path").replace("\\", "/"))
        images.append(_PosedImage(file, _nerf_lens(entry), checked_pose(entry, rotation / scale, T[:3, 3])))
    return _rig(path, "transforms.json", images, [path.parent], frame_rate)


def _nerf_lens(entry: Entry) -> Lens:
    name = "OPENCV_FISHEYE" if entry.values.get("is_fisheye") else entry.values.get("camera_model", "OPENCV")
    model = _COLMAP_MODELS.get(name, ("", 0))[0]
    if model not in ("pinhole", "kannala-brandt") or (model == "pinhole" and entry.number("k4", 0.0)):
        raise entry.error(f"this {name} lens is not supported", "Use OPENCV (without k4) or OPENCV_FISHEYE")
    keys = ("k1", "k2", "p1", "p2", "k3") if model == "pinhole" else ("k1", "k2", "k3", "k4")
    width, height = entry.number("w"), entry.number("h")
    fx = entry.number("fl_x") if "fl_x" in entry else width / 2 / np.tan(entry.number("camera_angle_x") / 2)
    center = entry.number("cx", width / 2) - 0.5, entry.number("cy", height / 2) - 0.5
    distortion = [entry.number(key, 0.0) for key in keys]
    return checked_lens(entry, model, (width, height), (fx, entry.number("fl_y", fx)), center, distortion)


def _rig(path: Path, tool: str, images: list[_PosedImage], roots: list[Path], frame_rate: float) -> Rig:
    """Images whose names differ only in a frame number are one camera's footage; others are fixed cameras."""
    groups = _by_camera(images, frame_rate)
    folders, stems = ([key[part] for key in groups] for part in range(2))
    cameras = []
    for (folder, stem), group in groups.items():
        is_alone = folders.count(folder) == 1
        own = stem if stems.count(stem) == 1 and stem else f"{folder.name} {stem}".strip()
        name = "camera" if len(groups) == 1 else folder.name if is_alone and folder.name else own or "camera"
        camera = Camera(name, _usual_lens(path, group), group[0].T_world_cam, frame_rate=frame_rate)
        if len(group) > 1:
            if (numbers := numbers_in_names([str(image.file) for image in group])) is None:
                raise InputError(path, f"lists an image of {name!r} twice", "Give each frame one pose")
            time, rows = np.unique(times_of_numbers(numbers, frame_rate), return_index=True)
            poses = np.array([image.T_world_cam for image in group])[rows]
            video = next(
                (root / folder for root in roots if (root / group[0].file).is_file() and is_alone), None
            )
            camera = replace(
                camera, T_rig_cam=np.eye(4), trajectory=Trajectory.from_poses(time, poses), video=video
            )
        cameras.append(camera)
    return Rig(path, tool, tuple(cameras), has_scale=False, counts_frames=True)


def _by_camera(
    images: list[_PosedImage], frame_rate: float
) -> dict[tuple[PurePosixPath, str], list[_PosedImage]]:
    """By folder, and by name without the frame number. That is the longest number that varies."""
    alike = defaultdict(list)
    for image in sorted(images, key=lambda image: natural_order(image.file)):
        parts = NUMBER_IN_NAME.split(image.file.stem)  # text and numbers in turn
        alike[image.file.parent, tuple(parts[::2])].append((parts, image))
    groups = defaultdict(list)
    for (folder, _), members in alike.items():
        columns = list(zip(*(parts for parts, _ in members), strict=True))
        counters = [
            k for k in range(1, len(columns), 2) if _counts_frames(columns[k - 1][0], columns[k], frame_rate)
        ]
        counter = max(counters, key=lambda k: (len(columns[k][-1]), k), default=None)
        for parts, image in members:
            stem = "".join(part for k, part in enumerate(parts) if k != counter)
            groups[folder, stem.strip(" ._-")].append(image)
    return groups


def _counts_frames(before: str, digits: Sequence[str], frame_rate: float) -> bool:
    """Numbers after a word for a camera do not, and nor do serial numbers."""
    numbers = np.unique(np.array(digits, float))
    if len(numbers) < 2 or re.search(r"(?i)(^|[\W_])(cam|camera|gopro|gp|view)[\W_]?$", before):
        return False
    is_serial = numbers[0] >= MIN_SERIAL_NUMBER and len(numbers) < MIN_STEPS and np.diff(numbers).min() > 1
    if is_serial and numbers[0] < MAX_FRAME_NUMBER:
        return False
    step_s = np.median(np.diff(times_of_numbers(numbers, frame_rate)))
    return bool(step_s < MAX_FRAME_STEP_S)


def _usual_lens(path: Path, images: list[_PosedImage]) -> Lens:
    lenses = sorted((image.lens for image in images), key=lambda lens: lens.focal)
    low, usual, high = (lenses[round(share * (len(lenses) - 1))] for share in (0.1, 0.5, 0.9))
    if high.focal[0] / low.focal[0] > 1 + MAX_FOCAL_SPREAD or any(lens.size != usual.size for lens in lenses):
        cause = f"the lens changes between the images numbered like {images[0].file}"
        raise InputError(path, cause, "Solve a video with one lens, or name fixed cameras' images cam1, cam2")
    return usual
