"""Repairing tracks. The people are those selected in the viewport, and the frame is the current one."""

from typing import TYPE_CHECKING, Any

from bpy.props import EnumProperty
from bpy.types import Context

from ..addon.takes.lookup import BODY, PERSON, active_person, active_take, placement_of, properties
from .base import TakeOperator

if TYPE_CHECKING:
    from ..core.take import Take


def selected_people(context: Context) -> list[int]:
    """The active person of the active take, then the others who are selected."""
    take, first = active_take(context), active_person(context)
    if take is None or first is None:
        return []
    bodies = (obj for obj in context.selected_objects or () if properties(obj).role in (PERSON, BODY))
    return [
        first,
        *{properties(obj).index for obj in bodies if take.all_objects.get(obj.name) == obj} - {first},
    ]


class RepairOperator(TakeOperator):
    people = 1

    @classmethod
    def poll(cls, context: Context) -> bool:
        count = len(selected_people(context))
        if cls.people == 1:
            return cls.requires(count, "Select a person of the take")
        return cls.requires(count == 2, "Select two people of the take (Shift-click the second)")

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        """The repaired take. `repair` is core/quality/repair.py, which is slow to import."""
        raise NotImplementedError

    def run(self, context: Context) -> None:
        from ..addon.takes.repair import repair_take
        from ..core.quality import repair

        assert context.scene
        people, time = (
            selected_people(context),
            placement_of(self.take(context)).time(context.scene.frame_current),
        )
        repair_take(self.take(context), lambda take: self.change(repair, take, people, time))


class LAMP_MOCAP_OT_trim_person(RepairOperator):
    """Remove the selected person's motion on one side of the current frame"""

    bl_idname = "lamp_mocap.trim_person"
    bl_label = "Trim Person"
    side: EnumProperty(  # type: ignore[valid-type]
        name="Remove",
        items=[
            ("BEFORE", "Before", "Remove the earlier frames"),
            ("AFTER", "After", "Remove the later frames"),
        ],
    )

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.trim(take, people[0], **{"start" if self.side == "BEFORE" else "end": time})


class LAMP_MOCAP_OT_split_person(RepairOperator):
    """Make the selected person's motion, from the current frame on, a new person's"""

    bl_idname = "lamp_mocap.split_person"
    bl_label = "Split"

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.split(take, people[0], time)


class LAMP_MOCAP_OT_merge_people(RepairOperator):
    """Join two tracks of one person. The active one keeps its body, and its motion where both have some"""

    bl_idname = "lamp_mocap.merge_people"
    bl_label = "Merge"
    people = 2

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.merge(take, *people)


class LAMP_MOCAP_OT_swap_people(RepairOperator):
    """Let two people trade their motion from the current frame on"""

    bl_idname = "lamp_mocap.swap_people"
    bl_label = "Swap"
    people = 2

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.swap(take, *people, time)


class LAMP_MOCAP_OT_fill_gap(RepairOperator):
    """Blend across the selected person's gap that is nearest to the current frame"""

    bl_idname = "lamp_mocap.fill_gap"
    bl_label = "Fill Gap"

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.fill_gap(take, people[0], time)


class LAMP_MOCAP_OT_delete_person(RepairOperator):
    """Remove the selected person from the take"""

    bl_idname = "lamp_mocap.delete_person"
    bl_label = "Delete Person"

    def change(self, repair: Any, take: "Take", people: list[int], time: float) -> "Take":
        return repair.delete(take, people[0])


CLASSES = (
    LAMP_MOCAP_OT_trim_person,
    LAMP_MOCAP_OT_split_person,
    LAMP_MOCAP_OT_merge_people,
    LAMP_MOCAP_OT_swap_people,
    LAMP_MOCAP_OT_fill_gap,
    LAMP_MOCAP_OT_delete_person,
)
