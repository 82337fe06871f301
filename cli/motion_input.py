"""Reading the motion file that a command is given."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.formats.export_kinds import ANIMATION_SUFFIXES
from .blender import require_blender

if TYPE_CHECKING:
    from ..core.body.model import BodyModel
    from ..core.take import Take


def load_motion(
    path: Path,
    body: "BodyModel | None" = None,
    fps: float | None = None,
    up: str | None = None,
    animation: str | None = None,
) -> "Take":
    """As `addon.motion_files.read_motion`. Only FBX and glTF need Blender."""
    if path.suffix.lower() in ANIMATION_SUFFIXES:
        require_blender(str(path))
        from ..addon import motion_files, registration

        registration.register()
        return motion_files.read_motion(path, body, fps, up, animation)
    if animation:
        raise InputError(path, "has no named animations", "Leave out --animation")
    from ..core.formats.motions import read_motion

    return read_motion(path, body, fps, up)
