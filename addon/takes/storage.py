"""What a take keeps inside the .blend besides its animation: cameras, detections, owners and point cloud.

They are the bytes of a result file without people, so they share its format, its version and its checks.
"""

import io
import os
import uuid
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Collection

from ...core.formats.result import result_arrays, take_from_arrays
from ...core.take import Take
from .lookup import properties


def store_take(collection: Collection, take: Take) -> None:
    """Keep all of `take` but its tracks."""
    videos = [view.camera.video.resolve() for view in take.views if view.camera.video]
    folders = [video.parent for video in videos if video.drive == videos[0].drive]
    folder = os.path.commonpath(folders) if folders else ""
    archive = io.BytesIO()
    np.savez(archive, **result_arrays(replace(take, tracks=()), Path(folder)))
    kept = properties(collection)
    kept.data, kept.revision = archive.getvalue(), uuid.uuid4().hex
    kept.footage_folder, kept.notes = folder, "\n".join(take.notes)


def stored_take(collection: Collection) -> Take:
    """What `store_take` kept: a take with no tracks, in the capture's world and on its clock."""
    kept = properties(collection)
    label = Path(bpy.path.abspath(kept.footage_folder), bpy.path.clean_name(collection.name))
    with np.load(io.BytesIO(kept.data), allow_pickle=False) as arrays:
        return replace(take_from_arrays(dict(arrays), label), name=collection.name)
