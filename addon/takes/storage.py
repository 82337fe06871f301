"""What a take keeps inside the .blend besides its animation: cameras, detections, owners and point cloud.

They are the bytes of a result file without people, so they share its format, its version and its checks.
"""

import io
import os
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection

from ...core.arrays import Ints
from ...core.formats.result import result_arrays, take_from_arrays
from ...core.take import Take
from .lookup import properties


def store_take(collection: Collection, take: Take) -> None:
    """Keep all of `take` but its tracks."""
    videos = [view.camera.video.resolve() for view in take.views if view.camera.video]
    folders = [video.parent for video in videos if video.drive == videos[0].drive]
    properties(collection).footage_folder = folder = os.path.commonpath(folders) if folders else ""
    _store(collection, take, Path(folder))


def store_owners(collection: Collection, owners: tuple[Ints, ...]) -> None:
    """Change only whose each detection is."""
    _store(collection, replace(stored_take(collection), owners=owners), _footage_folder(collection).resolve())


def _store(collection: Collection, take: Take, folder: Path) -> None:
    archive = io.BytesIO()
    np.savez(archive, **result_arrays(replace(take, tracks=()), folder))
    properties(collection).data, properties(collection).revision = archive.getvalue(), uuid.uuid4().hex


def _footage_folder(collection: Any) -> Path:
    source = collection.override_library.reference if collection.override_library else collection
    return Path(bpy.path.abspath(properties(collection).footage_folder, library=source.library))


def stored_take(collection: Collection) -> Take:
    """What `store_take` kept: a take with no tracks, in the capture's world and on its clock."""
    label = _footage_folder(collection) / bpy.path.clean_name(collection.name)
    with np.load(io.BytesIO(properties(collection).data), allow_pickle=False) as arrays:
        return replace(take_from_arrays(dict(arrays), label), name=collection.name)
