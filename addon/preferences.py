"""The extension's preferences."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty

from .registration import PACKAGE
from .settings import path_property, user_path

if TYPE_CHECKING:
    from ..core.body.model import BodyModel


class Preferences(bpy.types.AddonPreferences):
    bl_idname = PACKAGE
    __annotations__ = {
        "body_file": path_property(
            "SMPL File", "Dress new takes with your own licensed SMPL, SMPL-H or SMPL-X file (.pkl or .npz)"
        ),
        "pose_correctives": BoolProperty(
            name="Pose Correctives",
            description="Add the file's 207 corrective shape keys: better joints, slower playback",
        ),
        "rtmpose_folder": path_property(
            "RTMPose Folder",
            "Take YOLOX and RTMPose from this folder instead of downloading them",
            "DIR_PATH",
        ),
    }

    def draw(self: Any, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        layout.prop(self, "body_file", placeholder="Built-in body")
        row = layout.row()
        row.active = bool(preference("body_file"))
        row.prop(self, "pose_correctives")
        layout.prop(self, "rtmpose_folder", placeholder="Download on first use")


CLASSES = (Preferences,)


def preference(name: str) -> Any:
    """None where the package runs from a script, not as an installed extension."""
    assert bpy.context.preferences
    addon: Any = bpy.context.preferences.addons.get(PACKAGE)
    return addon and getattr(addon.preferences, name)


def cache_folder() -> Path | None:
    """The extension's own place for downloads and detections; None outside an installed extension."""
    return (
        Path(bpy.utils.extension_path_user(PACKAGE, create=True)) if PACKAGE.startswith("bl_ext.") else None
    )


def licensed_body() -> "BodyModel | None":
    if not preference("body_file"):
        return None
    path = user_path(preference("body_file"))
    return _read_body(path, path.exists() and path.stat().st_mtime, preference("pose_correctives"))


def body_model() -> "BodyModel":
    """The body that new people are dressed in."""
    from ..core.body.model import default_body

    return licensed_body() or default_body()


@lru_cache(maxsize=1)
def _read_body(path: Path, modified: float, correctives: bool) -> "BodyModel":
    from ..core.formats.smpl_model import read_body

    return read_body(path, correctives)
