"""Repairing tracks. The people are those selected in the viewport, and the frame is the current one."""

from functools import partial
from typing import TYPE_CHECKING, Any

from bpy.props import EnumProperty
from bpy.types import Collection, Context, Object

from ..addon.takes.lookup import person_of, placement_of, take_holding
from .base import TakeOperator

if TYPE_CHECKING:
    from ..core.take import Take


def selected_people(context: Context) -> list[Object]:
    """The armatures of the selected people, the active one first. With none selected, the active one."""
    found = (person_of(context, obj) for obj in context.selected_objects or ())
    people, active = list(dict.fromkeys(filter(None, found))), person_of(context, context.active_object)
    if not people:
        return [active] if active and not context.selected_objects else []
    return sorted(people, key=lambda armature: armature != active)


class RepairOperator(TakeOperator):
    people = 1

    @classmethod
    def poll(cls, context: Context) -> bool:
        takes = [take_holding(context, armature) for armature in selected_people(context)]
        if cls.people == 1:
            return cls.requires(any(takes), "Select a person of the take")
        is_pair = len(takes) == 2 and takes[0] and takes[0] == takes[1]
        return cls.requires(is_pair, "Select two people of the take (Shift-click the second)")

    def take(self, context: Context) -> Collection:
        take = take_holding(context, selected_people(context)[0])
        assert take
        return take

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        """The repaired take. `repair` is core/quality/repair.py, which is slow to import, and `free` is an id
        that nobody has."""
        raise NotImplementedError

    def run(self, context: Context) -> None:
        from ..addon.takes.repair import repair_people
        from ..core.quality import repair

        assert context.scene
        take, armatures = self.take(context), selected_people(context)[: self.people]
        change = partial(self.change, repair, time=placement_of(take).time(context.scene.frame_current))
        self.warn(repair_people(take, armatures, change, self.bl_label))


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

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        return repair.trim(take, people[0], **{"start" if self.side == "BEFORE" else "end": time})


class LAMP_MOCAP_OT_split_person(RepairOperator):
    """Make the selected person's motion, from the current frame on, a new person's"""

    bl_idname = "lamp_mocap.split_person"
    bl_label = "Split"

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        return repair.split(take, people[0], time, free)


class LAMP_MOCAP_OT_merge_people(RepairOperator):
    """Join two tracks of one person. The active one keeps its body, and its motion where both have some"""

    bl_idname = "lamp_mocap.merge_people"
    bl_label = "Merge"
    people = 2

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        return repair.merge(take, *people)


class LAMP_MOCAP_OT_swap_people(RepairOperator):
    """Let two people trade their motion from the current frame on"""

    bl_idname = "lamp_mocap.swap_people"
    bl_label = "Swap"
    people = 2

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        return repair.swap(take, *people, time)


class LAMP_MOCAP_OT_fill_gap(RepairOperator):
    """Blend across the selected person's gap that is nearest to the current frame"""

    bl_idname = "lamp_mocap.fill_gap"
    bl_label = "Fill Gap"

    def change(self, repair: Any, take: "Take", people: list[int], free: int, time: float) -> "Take":
        return repair.fill_gap(take, people[0], time)


class LAMP_MOCAP_OT_delete_person(RepairOperator):
    """Remove the selected person from the take"""

    bl_idname = "lamp_mocap.delete_person"
    bl_label = "Delete Person"

    def run(self, context: Context) -> None:
        from ..addon.takes.repair import delete_person

        delete_person(self.take(context), selected_people(context)[0])


CLASSES = (
    LAMP_MOCAP_OT_trim_person,
    LAMP_MOCAP_OT_split_person,
    LAMP_MOCAP_OT_merge_people,
    LAMP_MOCAP_OT_swap_people,
    LAMP_MOCAP_OT_fill_gap,
    LAMP_MOCAP_OT_delete_person,
)
