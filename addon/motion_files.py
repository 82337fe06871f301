"""Opening any motion, with the FBX and glTF animations that only Blender's importers can read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..core.body.model import BodyModel
from ..core.errors import InputError
from ..core.formats import motions
from ..core.formats.export_kinds import ANIMATION_SUFFIXES
from ..core.formats.motion.bvh_take import with_sloping_feet
from ..core.formats.motion.source import Source
from ..core.take import Take
from .animation.keys import BAKED_STEP, SAME_FRAME, assign_action, fcurves_of, read_keys
from .character_files import import_file
from .characters.baking import open_scratch_scene
from .characters.character import character_of, read_character_track
from .cleanup.performers import units_of
from .takes.placement import Placement, frame_rate, set_frame_rate

# glTF counts seconds, not frames. Keys that are not evenly spaced are sampled at this rate.
GLTF_FPS = 30


def read_motion(
    path: Path,
    body: BodyModel | None = None,
    fps: float | None = None,
    up: str | None = None,
    animation: str | None = None,
) -> Take:
    """As `lamp_mocap.read_motion`. Of an FBX or glTF file it reads the named `animation`, or else the
    longest. The open file stays as it was."""
    if path.suffix.lower() not in ANIMATION_SUFFIXES:
        return motions.read_motion(path, body, fps, up)
    source, before = Source(path, body, fps, up), set(bpy.data.actions)
    with open_scratch_scene("Import", np.eye(3), 1):
        scene: Any = bpy.context.scene
        set_frame_rate(scene, GLTF_FPS)
        armature: Any = import_file(path)
        found = _animations(armature, [action for action in bpy.data.actions if action not in before])
        if not found:
            raise source.error("holds no animation of its skeleton", "For a character, use Import Character")
        names = ", ".join(found)
        if animation and animation not in found:
            raise source.error(f"has no animation {animation!r}", f"Choose one of {names}")
        name = animation or max(found, key=lambda name: np.ptp(found[name][1]))
        if len(found) > 1 and not animation:
            source.notes.append(f"{name!r} was read, as the longest animation. The file has {names}.")
        action, frames = found[name]
        assign_action(armature.animation_data, action)
        source.check_people([len(frames)])
        try:
            character = character_of(armature)
        except InputError as error:
            raise source.error(error.cause, "Choose a file with a two-legged, two-armed skeleton") from error
        placement = Placement(0.0, frame_rate(scene), units_per_m=units_of(scene, character))
        track = read_character_track(character, placement, frames)
    track = replace(track, rest_points=with_sloping_feet(track.rest_points)).shifted(-track.time[0])
    take = source.take([track], "z")
    return replace(take, name=animation or take.name)


def _animations(armature: Any, actions: list[Any]) -> dict[str, tuple[Any, Any]]:
    """Those that move the armature's bones, by their names in the file, each with the frames to read."""
    data, found = armature.animation_data_create(), {}
    tracks = {strip.action: track.name for track in data.nla_tracks for strip in track.strips}  # of glTF
    data.use_nla = False
    for action in actions:
        assign_action(data, action)
        keys = [
            read_keys(c)[:, 0].astype(float) for c in fcurves_of(armature) if c.data_path.startswith("pose")
        ]
        if len(densest := max(keys, key=len, default=np.zeros(0))) > 1:
            steps, (first, last) = np.diff(densest), (min(map(min, keys)), max(map(max, keys)))
            step = steps.mean() if np.ptp(steps) < SAME_FRAME and steps[0] < BAKED_STEP else 1
            stack = action.name.removeprefix(f"{armature.name}|").removesuffix("|Layer0")  # of FBX
            frames = np.linspace(first, last, round((last - first) / step) + 1)
            found[tracks.get(action, stack)] = action, frames
    return found
