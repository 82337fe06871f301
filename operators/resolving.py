"""Solving part of a take again, without some cameras, detections or stages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Context

from ..addon import studies
from ..addon.inspect.inspect_settings import study
from ..addon.takes.lookup import active_person, takes_in
from ..core.errors import InputError
from .base import TakeOperator
from .inspection import CameraJobOperator, CameraOperator


class LAMP_MOCAP_OT_exclude(CameraOperator):
    """Leave this camera out when solving again, or only its detections of the active person"""

    bl_idname = "lamp_mocap.exclude"
    bl_label = "Exclude"
    __annotations__ = {
        "camera": StringProperty(name="Camera"),
        "what": EnumProperty(
            name="What",
            items=[
                ("CAMERA", "Whole Camera", "Leave this camera out"),
                ("FRAME", "Active Person in This Frame", "Leave out one detection"),
                ("RANGE", "Active Person in the Range", "Leave out their detections in the range to solve"),
            ],
        ),
    }

    def run(self: Any, context: Any) -> None:
        from ..addon.inspect.resolving import exclude

        person, frame = active_person(context), context.scene.frame_current
        if self.what != "CAMERA" and person is None:
            raise InputError(self.bl_label, "no person is active", "Select one of the take's people first")
        frames = (frame, frame) if self.what == "FRAME" else None
        exclude(self.take(context), self.camera, None if self.what == "CAMERA" else person, frames)


class LAMP_MOCAP_OT_include(TakeOperator):
    """Use this again when solving"""

    bl_idname = "lamp_mocap.include"
    bl_label = "Remove Exclusion"
    __annotations__ = {"index": IntProperty(min=0)}

    def run(self: Any, context: Context) -> None:
        from ..addon.animation.editing import require_saved

        require_saved(self.take(context), overrides=False)
        study(self.take(context)).exclusions.remove(self.index)


class LAMP_MOCAP_OT_solve_again(CameraJobOperator):
    """Track the range again without what is excluded, as a new take beside this one"""

    bl_idname = "lamp_mocap.solve_again"
    bl_label = "Solve Again"

    def arguments(self, context: Context, folder: Path) -> Sequence[str | Path]:
        from ..addon.inspect.resolving import to_solve_again
        from ..core.formats.result import write_result

        self.original = self.take(context).session_uid
        take, options = to_solve_again(self.take(context))
        write_result(take, folder / "before.npz")
        return ["retrack", folder / "before.npz", "-o", folder / "after.npz", *options]

    def finish(self, context: Any, folder: Path) -> None:
        from ..addon.inspect.resolving import build_beside
        from ..core.formats.result import read_result

        original = next((take for take in takes_in(context.scene) if take.session_uid == self.original), None)
        build_beside(original, read_result(folder / "after.npz"))
        studies.ask("findings")


CLASSES = (LAMP_MOCAP_OT_exclude, LAMP_MOCAP_OT_include, LAMP_MOCAP_OT_solve_again)
