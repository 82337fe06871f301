"""The Clip panel, with the list of kept clips."""

from typing import Any

from ..addon.characters.clip_list import clip_armature, clip_settings, kept_clips
from .base import Panel


class LAMP_MOCAP_PT_clip(Panel):
    bl_label = "Clip"
    bl_order = 4

    @classmethod
    def poll(cls, context: Any) -> bool:
        return clip_armature(context) is not None

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        scene, settings = context.scene, clip_settings(context.scene)
        row = layout.row(align=True)
        row.prop(scene, "frame_start", text="Start")
        row.prop(scene, "frame_end", text="End")
        layout.operator("lamp_mocap.start_at_origin", icon="OBJECT_ORIGIN")
        row = layout.row(align=True)
        row.operator("lamp_mocap.loop", icon="FILE_REFRESH")
        row.prop(settings, "at_origin", toggle=True)
        row.prop(settings, "in_place", toggle=True)
        row = layout.row(align=True)
        row.operator("lamp_mocap.reduce_keys", icon="IPO_BEZIER")
        row.prop(settings, "tolerance_mm", text="mm")


class LAMP_MOCAP_PT_several_clips(Panel):
    bl_label = "Several Clips"
    bl_parent_id = "LAMP_MOCAP_PT_export"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator("lamp_mocap.keep_clip", icon="ADD")
        clips = kept_clips(armature) if (armature := clip_armature(context)) else {}
        column = layout.column(align=True)
        for place, clip in clips.items():
            row = column.row(align=True)
            row.prop(clip, "name", text="")
            row.prop(clip, "action", text="")
            row.operator("lamp_mocap.remove_clip", text="", icon="X").place = place
        row = layout.row(align=True)
        row.enabled = bool(clips)
        for key, text in (("UNITY", "Unity"), ("UNREAL", "Unreal"), ("GLTF", "glTF")):
            button = row.operator("lamp_mocap.export", text=text, icon="EXPORT")
            button.format, button.clips = key, True
        layout.operator("lamp_mocap.folder_to_clips", text="Folder to Clips...", icon="FILE_FOLDER")


CLASSES = (LAMP_MOCAP_PT_clip, LAMP_MOCAP_PT_several_clips)
