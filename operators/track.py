"""Tracking videos or a capture, from the sidebar and by drag and drop, and the demo."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event

from ..addon.preferences import licensed_body
from ..addon.settings import user_path
from ..addon.takes.lookup import active_take, properties
from ..addon.takes.placement import Placement
from ..addon.tracking import (
    choose_videos,
    chosen_paths,
    is_about_cameras,
    person_arguments,
    selected_people,
    track_arguments,
)
from ..core.formats.footage_kinds import VIDEO_SUFFIXES
from .base import JobOperator, Status
from .file_choice import DropHandler, browse_unless_dropped, chosen_files, file_properties


class _ResultJob(JobOperator):
    """A job whose result becomes a take."""

    chosen = ""  # the sidebar's capture, if that is what is being tracked

    def command(self, context: Context, folder: Path) -> list[str]:
        raise NotImplementedError

    def track_chosen(self, context: Context, folder: Path) -> list[str]:
        settings = properties(context.scene)
        self.chosen = settings.capture
        return track_arguments(settings, chosen_paths(settings), folder / "result.npz")

    def arguments(self, context: Context, folder: Path) -> list[str]:
        licensed_body()  # a bad file must be refused now, not once the work is done
        return self.command(context, folder)

    def add(self, result: Path, placement: Placement | None = None) -> None:
        from ..addon.importing import add_take
        from ..addon.takes.backdrops import add_backdrops
        from ..addon.takes.presenting import hide_earlier_take, hide_startup_cube, show_over_footage
        from ..core.formats.result import read_result

        take, settings = read_result(result), properties(bpy.context.scene)
        collection = add_take(take, placement)
        hide_startup_cube(bpy.context)
        if self.chosen and self.chosen == settings.capture:
            hide_earlier_take(bpy.context, settings.tracked_token)
            settings.tracked_token = properties(collection).token
        if add_backdrops(collection) and placement is None:
            show_over_footage(bpy.context, collection)
        found = f"{collection.name}: {len(take.tracks)} {'person' if len(take.tracks) == 1 else 'people'}"
        if not take.tracks:
            self.report(
                {"WARNING"}, f"{collection.name}: nobody was found. Check the cameras that were added"
            )
        elif not all(map(is_about_cameras, take.notes)):
            self.report({"INFO"}, f"{found}. Read the notes under Track")
        else:
            self.report({"INFO"}, found)


class LAMP_MOCAP_OT_track(_ResultJob):
    """Turn the videos or the capture into animated bodies, with the floor and the cameras"""

    bl_idname = "lamp_mocap.track"
    bl_label = "Track"
    __annotations__ = {
        "capture": StringProperty(
            name="Capture",
            description="Video or folder to track in place of the sidebar's",
            options={"SKIP_SAVE"},
        )
    }
    placement = None

    def command(self: Any, context: Context, folder: Path) -> list[str]:
        settings, result = properties(context.scene), folder / "result.npz"
        if self.capture:
            return track_arguments(settings, [user_path(self.capture)], result)
        if settings.source == "FOLDER":
            return self.track_chosen(context, folder)
        from ..addon.takes.scene_rig import scene_capture
        from ..core.formats.native import write_capture

        assert context.scene
        shot, self.placement = scene_capture(context.scene)
        write_capture(shot, capture := folder / "capture" / shot.name)
        return track_arguments(settings, [capture], result, are_scene_cameras=True)

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "result.npz", self.placement)


class LAMP_MOCAP_OT_track_selected(_ResultJob):
    """Track the video again with only the people who are selected. Body Height is then theirs"""

    bl_idname = "lamp_mocap.track_selected"
    bl_label = "Track Only Selected"

    @classmethod
    def poll(cls, context: Context) -> bool:
        take = active_take(context)
        is_latest = take and properties(take).token == properties(context.scene).tracked_token
        return (
            super().poll(context)
            and cls.requires(is_latest, "Track the video first")
            and cls.requires(take and selected_people(context, take), "Click the people that you want")
        )

    def command(self, context: Context, folder: Path) -> list[str]:
        take = active_take(context)
        assert take
        return self.track_chosen(context, folder) + person_arguments(take, selected_people(context, take))

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "result.npz")


class LAMP_MOCAP_OT_track_video(_ResultJob):
    """Choose a video, or several of one performance, and track it. No calibration is needed"""

    bl_idname = "lamp_mocap.track_video"
    bl_label = "Track Video"
    __annotations__ = {
        **file_properties(),
        "filter_movie": BoolProperty(default=True, options={"HIDDEN"}),
        "filter_folder": BoolProperty(default=True, options={"HIDDEN"}),
    }
    is_interactive = False

    def invoke(self, context: Context, event: Event) -> Status:
        self.is_interactive = True
        return browse_unless_dropped(self, context)

    def execute(self, context: Context) -> Status:
        if self.is_interactive:
            from ..addon.takes.presenting import open_sidebar

            open_sidebar(context, "LAMP Mocap")
            return self.attempt(lambda: self.run_in_background(context))
        return super().execute(context)

    def cancel(self, context: Context) -> None:
        if hasattr(self, "job"):  # Blender also calls this when the file browser is closed
            super().cancel(context)

    def command(self, context: Context, folder: Path) -> list[str]:
        choose_videos(properties(context.scene), chosen_files(self))
        return self.track_chosen(context, folder)

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "result.npz")


class LAMP_MOCAP_FH_video(DropHandler):
    bl_label = "Track with LAMP Mocap"
    bl_import_operator = LAMP_MOCAP_OT_track_video.bl_idname
    bl_file_extensions = ";".join(VIDEO_SUFFIXES)


class LAMP_MOCAP_OT_load_demo(_ResultJob):
    """Track a built-in capture: three people, seen from a fourth person's glasses"""

    bl_idname = "lamp_mocap.load_demo"
    bl_label = "Load Demo"

    def command(self, context: Context, folder: Path) -> list[str]:
        return ["demo", "-o", str(folder), "--result-only"]

    def finish(self, context: Context, folder: Path) -> None:
        self.add(folder / "demo.npz")


CLASSES = (
    LAMP_MOCAP_OT_track,
    LAMP_MOCAP_OT_track_selected,
    LAMP_MOCAP_OT_track_video,
    LAMP_MOCAP_FH_video,
    LAMP_MOCAP_OT_load_demo,
)
