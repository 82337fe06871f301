"""Checking, stepping through flags, and cleaning up."""

from bpy.types import Context

from ..addon.cleanup.flag_list import Subject, active_subject, clear_flags, flags_in, step_flag
from .base import Operator


class SubjectOperator(Operator):
    """Works on the active character, or else on the active take."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.requires(
            active_subject(context), "Track or import a take, or select an animated character"
        )

    def subject(self, context: Context) -> Subject:
        subject = active_subject(context)
        assert subject
        return subject


class LAMP_MOCAP_OT_check(SubjectOperator):
    """Flag sinking, sliding and other faults in the animation and the ground as they now are"""

    bl_idname = "lamp_mocap.check"
    bl_label = "Check"

    def run(self, context: Context) -> None:
        from ..addon.cleanup.flags import check

        check(self.subject(context))
        self.report({"INFO"}, flags_in(self.subject(context)).status)


class FlagsOperator(SubjectOperator):
    @classmethod
    def poll(cls, context: Context) -> bool:
        subject = active_subject(context)
        return cls.requires(subject and flags_in(subject).entries, "There is no flag in the list")


class LAMP_MOCAP_OT_next_flag(FlagsOperator):
    """Go to the worst frame of the next flag"""

    bl_idname = "lamp_mocap.next_flag"
    bl_label = "Next Flag"
    bl_options = {"UNDO_GROUPED"}

    def run(self, context: Context) -> None:
        assert context.scene
        step_flag(context.scene, self.subject(context), 1)


class LAMP_MOCAP_OT_previous_flag(FlagsOperator):
    """Go to the worst frame of the previous flag"""

    bl_idname = "lamp_mocap.previous_flag"
    bl_label = "Previous Flag"
    bl_options = {"UNDO_GROUPED"}

    def run(self, context: Context) -> None:
        assert context.scene
        step_flag(context.scene, self.subject(context), -1)


class LAMP_MOCAP_OT_clear_flags(FlagsOperator):
    """Empty the list and remove its markers. Your own markers stay"""

    bl_idname = "lamp_mocap.clear_flags"
    bl_label = "Clear Flags"

    def run(self, context: Context) -> None:
        assert context.scene
        clear_flags(context.scene, self.subject(context))


CLASSES = (
    LAMP_MOCAP_OT_check,
    LAMP_MOCAP_OT_next_flag,
    LAMP_MOCAP_OT_previous_flag,
    LAMP_MOCAP_OT_clear_flags,
)
