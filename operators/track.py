"""Tracking a capture, and the demo."""

from pathlib import Path
from typing import Any

from bpy.props import StringProperty
from bpy.types import Context

from ..addon.preferences import licensed_body
from ..addon.settings import user_path
from ..addon.takes.lookup import properties
from ..addon.takes.placement import Placement
from ..addon.tracking import track_arguments
from ..core.errors import InputError
from .base import JobOperator


class _ResultJob(JobOperator):
    """A job whose result becomes a take."""

    def command(self, context: Context, folder: Path) -> list[str]:
        raise NotImplementedError

    def arguments(self, context: Context, folder: Path) -> list[str]:
        licensed_body()  # a bad file must be refused now, not once the work is done
        return self.command(context, folder)

    def add(self, result: Path, placement: Placement | None = None) -> None:
        from ..addon.importing import add_take
        from ..core.formats.result import read_result

        take = read_result(result)
        name = add_take(take, placement).name
        if take.tracks:
            self.report({"INFO"}, f"{name}: {len(take.tracks)} {'people' if take.tracks[1:] else 'person'}")
        else:
            self.report({"WARNING"}, f"{name}: nobody was found. Check the cameras that were added")


class LAMP_MOCAP_OT_track(_ResultJob):
    """Turn the capture into animated bodies, with the floor and the cameras"""

    bl_idname = "lamp_mocap.track"
    bl_label = "Track"
    __annotations__ = {
        "capture": StringProperty(
            name="Capture", description="Folder to track in place of the sidebar's", options={"SKIP_SAVE"}
        )
    }
    placement = None

    def command(self: Any, context: Context, folder: Path) -> list[str]:
        settings = properties(context.scene)
        chosen = self.capture or (settings.source == "FOLDER" and settings.capture)
        if chosen:
            capture = user_path(chosen)
        elif settings.source == "SCENE":
            from ..addon.takes.scene_rig import scene_capture
            from ..core.formats.native import write_capture

            assert context.scene
            shot, self.placement = scene_capture(context.scene)
            write_capture(shot, capture := folder / "capture" / shot.name)
        else:
            raise InputError("Capture", "is empty", "Choose a folder above Track, or press Load Demo")
        return track_arguments(settings, capture, folder / "result.npz")

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "result.npz", self.placement)


class LAMP_MOCAP_OT_load_demo(_ResultJob):
    """Track a built-in capture: three people, seen from a fourth person's glasses"""

    bl_idname = "lamp_mocap.load_demo"
    bl_label = "Load Demo"

    def command(self, context: Context, folder: Path) -> list[str]:
        return ["demo", "-o", str(folder), "--result-only"]

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "demo.npz")


CLASSES = (LAMP_MOCAP_OT_track, LAMP_MOCAP_OT_load_demo)
