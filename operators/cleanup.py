"""Clean Up, and the contacts that it holds."""

from typing import Any

from bpy.props import EnumProperty, IntProperty
from bpy.types import Context

from ..addon.cleanup.flag_list import active_subject, flags_in
from ..core.errors import InputError
from ..core.quality.settings import FIXABLE
from .flags import SubjectOperator


class CleanOperator(SubjectOperator):
    def clean(self, context: Context, **scope: Any) -> None:
        from ..addon.cleanup.fixes import clean_up

        before, after, notes = clean_up(self.subject(context), **scope)
        self.report({"INFO"}, f"Flags: {before.flags} before, {after.flags} after")
        self.warn(notes)


def shown_range(scene: Any) -> tuple[int, int]:
    if scene.use_preview_range:
        return scene.frame_preview_start, scene.frame_preview_end
    return scene.frame_start, scene.frame_end


def _kinds() -> Any:
    items = [(kind.upper(), kind.title(), f"Fix {kind} flags") for kind in FIXABLE]
    return EnumProperty(name="Fix", items=items, default={key for key, *_ in items}, options={"ENUM_FLAG"})


class LAMP_MOCAP_OT_clean_up(CleanOperator):
    """Lift feet out of the ground, lock planted ones and smooth jitter. The old action is kept"""

    bl_idname = "lamp_mocap.clean_up"
    bl_label = "Clean Up"
    kinds: _kinds()  # type: ignore[valid-type]

    def run(self, context: Context) -> None:
        self.clean(context, kinds=[kind.lower() for kind in self.kinds])


class LAMP_MOCAP_OT_clean_up_range(CleanOperator):
    """Clean up only the timeline's preview range (P), or else its playback range"""

    bl_idname = "lamp_mocap.clean_up_range"
    bl_label = "Clean Up Range"
    kinds: _kinds()  # type: ignore[valid-type]
    start: IntProperty(name="Start", options={"SKIP_SAVE"})  # type: ignore[valid-type]
    end: IntProperty(name="End", options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def run(self, context: Context) -> None:
        for name, frame in zip(("start", "end"), shown_range(context.scene), strict=True):
            if not self.properties.is_property_set(name):
                setattr(self, name, frame)
        if self.end < self.start:
            raise InputError("The range", "ends before it starts", "Give the earlier frame first")
        self.clean(context, kinds=[kind.lower() for kind in self.kinds], frames=(self.start, self.end))


class LAMP_MOCAP_OT_clean_up_flag(CleanOperator):
    """Fix only the flag that is chosen in the list"""

    bl_idname = "lamp_mocap.clean_up_flag"
    bl_label = "Clean Up Flag"

    @classmethod
    def poll(cls, context: Context) -> bool:
        flags: Any = (subject := active_subject(context)) and flags_in(subject)
        return cls.requires(
            flags and 0 <= flags.index < len(flags.entries), "Choose a flag in the list"
        ) and cls.requires(
            flags.entries[flags.index].kind in FIXABLE,
            "Clean Up leaves this: use Repair Tracks for people who were mixed up, and Retarget for arms",
        )

    def run(self, context: Context) -> None:
        flags = flags_in(self.subject(context))
        self.clean(context, item=flags.entries[flags.index])


class LAMP_MOCAP_OT_key_contacts(SubjectOperator):
    """Key when heels and balls are planted, as judged from the motion, so that you can correct it"""

    bl_idname = "lamp_mocap.key_contacts"
    bl_label = "Key Contacts"

    def run(self, context: Context) -> None:
        from ..addon.cleanup.fixes import judge_contacts

        judge_contacts(self.subject(context))


CLASSES = (
    LAMP_MOCAP_OT_clean_up,
    LAMP_MOCAP_OT_clean_up_range,
    LAMP_MOCAP_OT_clean_up_flag,
    LAMP_MOCAP_OT_key_contacts,
)
