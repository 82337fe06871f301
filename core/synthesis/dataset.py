"""Making a synthetic data set: plan the take, render its frames, and write it all as a capture.

Whatever needs Blender runs in child processes (`lamp-mocap synth --step`), so a scene that is open stays as
it is, and the frames can be shared out among workers.
"""

import hashlib
import math
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..arrays import Bools, Floats
from ..body.skeleton import KEYPOINT_POINTS, KEYPOINTS
from ..capture import Capture, View
from ..errors import InputError
from ..files import replacing
from ..formats.native import write_capture
from ..formats.npz import write_npz
from ..formats.result import read_result, result_arrays
from ..processes import JobError
from ..progress import Progress, part, silent
from ..simulation.detector import MIN_KEYPOINTS
from ..simulation.observe import observe
from ..take import Take
from ..workers import Workers, open_workers, run_command
from .layout import Dataset
from .plan import Inputs, plan, read_inputs, stream
from .recipe import DEFAULT_PEOPLE, Recipe

# Upper estimates of bytes: a pixel of each layer, a file's overhead, a person in a frame, and in an image.
PIXEL_BYTES = {"images": 0.4, "depth": 1.0, "masks": 0.02}
FILE_BYTES, POSE_BYTES, DETECTION_BYTES, LABEL_BYTES, BODY_BYTES = 4096, 1600, 700, 3000, 4_000_000
# Images for a worker at a time: enough to pay for starting Blender, and little to wait for at the end.
TASK_IMAGES = {"draft": 800, "cycles": 40}


def make_dataset(
    recipe: Recipe,
    folder: Path | str,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda text: None,
) -> Take:
    """Write a data set to `folder`, or finish the same one there. Returns its truth.

    `announce` is told how much disk is needed, before anything is written.
    """
    progress("Reading", 0)
    folder, inputs = Path(folder), read_inputs(recipe)
    names = tuple(camera.name for camera in inputs.cameras)
    dataset = Dataset(folder.resolve(), recipe, names, len(inputs.time), _digest(recipe, inputs))
    if _is_started(dataset):
        return resume_dataset(folder, workers, scheduler, progress, announce)
    people = recipe.people or sum(len(clip.tracks) for clip in inputs.clips) or DEFAULT_PEOPLE
    sizes = [camera.lens.size for camera in inputs.cameras]
    _check_disk(dataset, disk_bytes(dataset, sizes, people, dataset.frames), announce)
    if not recipe.needs_blender:
        take = plan(recipe, inputs)[0]
        _begin(dataset)
        return _finish(dataset, take, progress)
    with open_workers(workers or _usual_workers(recipe), scheduler) as pool:
        progress("Building the scene", 0.02)
        _stage(dataset)
        return _render_and_finish(dataset, read_result(dataset.plan), range(dataset.frames), pool, progress)


def resume_dataset(
    folder: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda text: None,
) -> Take:
    """Render the frames that `folder` lacks, from the scene that it holds."""
    dataset = Dataset.open(folder.resolve())
    take = read_result(dataset.plan)
    missing = [frame for frame in range(dataset.frames) if not dataset.is_rendered(frame)]
    sizes = [view.camera.lens.size for view in take.views]
    _check_disk(dataset, disk_bytes(dataset, sizes, len(take.tracks), len(missing)), announce)
    with open_workers(workers or _usual_workers(dataset.recipe), scheduler) as pool:
        return _render_and_finish(dataset, take, missing, pool, progress)


def _usual_workers(recipe: Recipe) -> int | None:
    """Cycles uses every core by itself."""
    return 1 if recipe.quality == "cycles" else None


def _digest(recipe: Recipe, inputs: Inputs) -> str:
    digest = hashlib.sha256(inputs.mount.encode())
    for take in (Take("", (), 0, views=tuple(map(View, inputs.cameras))), *inputs.clips):
        for value in result_arrays(replace(take, views=take.views * (not take.tracks)), Path()).values():
            digest.update(np.asarray(value).tobytes())
    for name in filter(None, (recipe.scene, *recipe.characters)):
        try:
            with Path(name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(name, f"cannot be read ({error.strerror})", "Check the path") from error
    return digest.hexdigest()


def _is_started(dataset: Dataset) -> bool:
    """Whether this very job has begun rendering. Refuses a folder in which something would be lost."""
    folder = dataset.folder
    if not any(folder.glob("[!.]*")):
        return False
    if not (folder / "recipe.json").exists():
        raise InputError(folder, "is not empty, and holds no synthetic data set", "Choose an empty folder")
    earlier = Dataset.open(folder)
    is_same = (earlier.recipe.without_paths, earlier.digest) == (dataset.recipe.without_paths, dataset.digest)
    if not is_same and any(folder.glob("labels/*.json")):
        remedy = "Choose an empty folder, or finish that one with --resume"
        raise InputError(folder, "holds frames rendered with other settings or files", remedy)
    return is_same and dataset.recipe.has_images and dataset.plan.exists()


def disk_bytes(dataset: Dataset, sizes: Sequence[tuple[int, int]], people: int, frames_to_render: int) -> int:
    """An upper estimate of what is still to be written, for cameras with images of these sizes."""
    total: float = (
        dataset.frames * (people + 1) * (POSE_BYTES + DETECTION_BYTES * len(sizes)) + 20 * FILE_BYTES
    )
    if dataset.recipe.has_images:
        pictures = [
            math.prod(size) * PIXEL_BYTES[layer] + FILE_BYTES for size in sizes for layer in dataset.layers
        ]
        total += frames_to_render * (sum(pictures) + FILE_BYTES + 2 * LABEL_BYTES * people * len(sizes))
        total += people * (BODY_BYTES + 6 * POSE_BYTES * dataset.frames)
    return int(total)


def _check_disk(dataset: Dataset, needed: int, announce: Callable[[str], None]) -> None:
    free = shutil.disk_usage(
        next(path for path in (dataset.folder, *dataset.folder.parents) if path.exists())
    ).free
    need = f"needs up to {math.ceil(needed / 1e6):,} MB of disk, and {free // 10**6:,} MB are free"
    if needed > free:
        raise InputError(
            dataset.folder, need, "Choose another disk, fewer seconds, a smaller --scale or --no-depth"
        )
    announce(f"The data set {need}.")


def _begin(dataset: Dataset) -> None:
    """Claim the folder. An earlier job's plan and capture.toml would mark this one as staged, or as done."""
    for path in (dataset.plan, dataset.folder / "capture.toml"):
        with suppress(OSError):  # if the folder cannot be written, saving says so
            path.unlink()
    dataset.save()


def _stage(dataset: Dataset) -> None:
    """Build the scene elsewhere first, so that a bad scene or character leaves the folder untouched."""
    with TemporaryDirectory(prefix="lamp-mocap-") as scratch:
        staged = replace(dataset, folder=Path(scratch))
        staged.save()
        if failure := run_command(["synth", "-o", scratch, "--step", "stage"], needs_blender=True):
            raise JobError(failure)
        _begin(dataset)
        for source in (staged.scene, staged.plan):
            with replacing(dataset.folder / source.name) as copy:
                shutil.move(source, copy)


def _render_and_finish(
    dataset: Dataset, take: Take, frames: Sequence[int], pool: Workers, progress: Progress
) -> Take:
    if dataset.recipe.has_images and frames:
        tasks = max(len(frames) * len(take.views) // TASK_IMAGES[dataset.recipe.quality], 1)
        shares = np.array_split(frames, min(math.ceil(tasks / pool.count) * pool.count, len(frames)))
        command = ["synth", "-o", str(dataset.folder), "--step", "render", "--frames"]
        commands = [[*command, str(share[0]), str(share[-1] + 1)] for share in shares]
        rendering = part(progress, 0.05, 0.95)
        for _, failure in pool.run(commands, lambda share: rendering("Rendering", share), needs_blender=True):
            if failure:
                raise JobError(f"{failure} The frames that were finished are kept.")
    return _finish(dataset, take, part(progress, 0.95, 1))


def _finish(dataset: Dataset, take: Take, progress: Progress) -> Take:
    """Simulate the detections and write everything but the frames. capture.toml comes last."""
    progress("Writing labels", 0)
    recipe, folder, time = dataset.recipe, dataset.folder, dataset.time
    cameras = [view.camera for view in take.views]
    in_sight = np.ones((len(cameras), len(take.tracks), len(time)), bool)
    if recipe.has_images:
        from .labels import write_coco
        from .sheet import write_sheet

        in_sight = write_coco(dataset, take) >= MIN_KEYPOINTS
        write_sheet(dataset)
        videos = [dataset.picture("images", index, 0).parent for index in range(len(cameras))]
        cameras = [
            replace(c, video=video, frame_rate=recipe.fps) for c, video in zip(cameras, videos, strict=True)
        ]
        for unfinished in list(folder.rglob(".writing-*")):  # left by a worker that was killed
            shutil.rmtree(unfinished, ignore_errors=True)
    truth, is_seen = detect(
        replace(take, views=tuple(map(View, cameras))), time, stream(recipe, "detector"), in_sight
    )
    progress("Writing labels", 0.5)
    write_npz(folder / "truth.npz", result_arrays(truth, folder) | {"visible": is_seen})
    write_capture(Capture(truth.name, truth.views), folder)
    progress("Writing labels", 1)
    return truth


def detect(
    take: Take, time: Floats, rng: np.random.Generator, in_sight: Bools | None = None
) -> tuple[Take, Bools]:
    """The take with simulated detections at `time`, and for each of its rows whether any camera has one.

    Nobody is detected where `in_sight` [cameras, people, frames] is false.
    """
    keypoints = np.full((len(take.tracks), len(time), KEYPOINTS, 3), np.nan)
    for track in take.tracks:
        keypoints[track.person, np.searchsorted(time, track.time - 1e-6)] = track.points[:, KEYPOINT_POINTS]
    views, owners, is_seen = [], [], np.zeros(keypoints.shape[:2], bool)
    for index, view in enumerate(take.views):
        found, owner = observe(view.camera, time, keypoints, rng)
        frames, real = np.searchsorted(time, found.time), owner >= 0
        keep = view.camera.is_posed(found.time)
        if in_sight is not None:
            keep[real] &= in_sight[index, owner[real], frames[real]]
        is_seen[owner[keep & real], frames[keep & real]] = True
        views.append(View(view.camera, found[keep]))
        owners.append(owner[keep])
    return replace(take, views=tuple(views), owners=tuple(owners)), is_seen[~np.isnan(keypoints[..., 0, 0])]
