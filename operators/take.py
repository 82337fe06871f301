"""Retiming and deleting the active take."""

from bpy.types import Context

from .base import TakeOperator


class LAMP_MOCAP_OT_delete_take(TakeOperator):
    """Delete this take's people, floor, cameras and markers"""

    bl_idname = "lamp_mocap.delete_take"
    bl_label = "Delete Take"

    def run(self, context: Context) -> None:
        from ..addon.importing import delete_take
        from ..addon.takes.armatures import leave_edit_modes

        leave_edit_modes()
        delete_take(self.take(context))


class LAMP_MOCAP_OT_retime_take(TakeOperator):
    """Move the take's keys so that it plays at its true speed at the scene's frame rate"""

    bl_idname = "lamp_mocap.retime_take"
    bl_label = "Match Frame Rate"

    def run(self, context: Context) -> None:
        from ..addon.cleanup.flags import check_again
        from ..addon.scene import retime_take

        retime_take(self.take(context))
        check_again(self.take(context))


CLASSES = (LAMP_MOCAP_OT_delete_take, LAMP_MOCAP_OT_retime_take)
