"""The flags of a take or a character, which are kept with it, and their markers on the timeline."""

import uuid
from collections.abc import Sequence
from typing import Any, TypeAlias

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Collection, Context, Object, Scene, TimelineMarker
from mathutils import Vector

from ...core.quality.settings import THRESHOLD_HELP, Thresholds
from ..takes.lookup import (
    PERSON,
    Properties,
    active_take,
    is_original,
    kept_for,
    members,
    properties,
    take_holding,
    takes_in,
)

# What is checked and cleaned: a take, or the armature of a character.
Subject: TypeAlias = Collection | Object
# With more markers than this the timeline is unreadable, so the longest flags get them.
MAX_MARKERS = 300
THRESHOLD_LABELS = {
    "penetration_m": "Depth (m)",
    "sliding_m_s": "Slide (m/s)",
    "floating_m": "Float (m)",
    "support_m": "Lowest Step (m)",
    "pop_m": "Pop (m)",
    "jitter_m": "Jitter (m)",
    "deepest_m": "Deepest (m)",
}
# The middle of the viewport, as a share of its size: the sidebar covers an edge.
IN_SIGHT = 0.55


class FlagItem(bpy.types.PropertyGroup):
    """Its `name` is the flag's title."""

    __annotations__ = {
        **{name: StringProperty() for name in ("kind", "part", "size")},
        "bones": StringProperty(),  # of a foot's flag, a line each: its ankle and ball, then the other foot's
        **{name: FloatProperty() for name in ("start", "end", "worst")},  # frames
        "spot": FloatVectorProperty(),  # where the part is in its worst frame
        "person": IntProperty(),
        "slight": BoolProperty(),
    }


def _go_to_flag(flags: Properties, context: Any) -> None:
    """Show the flag's worst frame, and pan the viewport if its spot is out of sight."""
    if not 0 <= flags.index < len(flags.entries):
        return
    item, view = flags.entries[flags.index], getattr(context.space_data, "region_3d", None)
    context.scene.frame_set(round(item.worst))
    if view and view.view_perspective != "CAMERA":
        x, y, _, depth = view.perspective_matrix @ Vector((*item.spot, 1))
        if max(abs(x), abs(y)) > IN_SIGHT * depth:
            view.view_location = item.spot


class FlagList(bpy.types.PropertyGroup):
    __annotations__ = {
        "token": StringProperty(),  # empty until the first check
        "entries": CollectionProperty(type=FlagItem),
        "index": IntProperty(
            name="Flag", description="Go to this flag's worst frame", default=-1, update=_go_to_flag
        ),
        "floor": PointerProperty(
            name="Floor",
            description="Plane that this character stands on. Without one, the level is found from its feet",
            type=Object,
        ),
        "status": StringProperty(),
        "figures": StringProperty(),  # of the last clean-up: a line each, with label, before and after
    }


def _is_ground(settings: Any, obj: Any) -> bool:
    return obj.type == "MESH" and obj.find_armature() is None


class FlagSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "borrowed": CollectionProperty(type=FlagList),  # see `kept_for`
        "ground": PointerProperty(
            name="Ground",
            description="Mesh that people stand on, such as stairs or terrain. The floor applies around it",
            type=Object,
            poll=_is_ground,
        ),
        "list_slight": BoolProperty(
            name="Slight Flags",
            description="List faults that are hard to see, too. Clean Up fixes them either way",
        ),
        "tint": BoolProperty(name="Tint Feet", description="Tint a foot while it is flagged", default=True),
        # Plain metres, so that they mean the same at any unit scale.
        **{
            field: FloatProperty(
                name=THRESHOLD_LABELS[field],
                description=text,
                default=getattr(Thresholds, field),
                min=1e-4,
                step=0.1,
                precision=3,
            )
            for field, text in THRESHOLD_HELP.items()
        },
    }


def flags_in(subject: Any, to_change: bool = False) -> Properties:
    return kept_for(subject, subject.lamp_mocap_flags, flag_settings(bpy.context.scene).borrowed, to_change)


def flag_settings(scene: Any) -> Properties:
    return scene.lamp_mocap_flag_settings


def marker_owner(marker: Any) -> str:
    """The token of the list that made the marker; empty for the user's own."""
    return marker.lamp_mocap_owner


def thresholds_of(scene: Scene) -> Thresholds:
    return Thresholds(**{field: getattr(flag_settings(scene), field) for field in THRESHOLD_HELP})


def active_subject(context: Context) -> Subject | None:
    """The active object's armature if that is an animated character or the user's copy of a person; the take
    of a selected person; or else the active take."""
    obj: Any = context.active_object
    armature = obj and (obj if obj.type == "ARMATURE" else obj.find_armature())
    if (
        armature
        and properties(armature).role
        and is_original(take := take_holding(context, armature), armature)
    ):
        return take if obj.select_get() else active_take(context)
    animation = armature and armature.animation_data
    return armature if animation and (animation.action or animation.nla_tracks) else active_take(context)


def armature_of(subject: Subject, person: int) -> Object | None:
    return members(subject, PERSON).get(person) if isinstance(subject, Collection) else subject


def subjects_in(scene: Scene) -> list[Subject]:
    """Those that have been checked."""
    candidates: list[Subject] = [*takes_in(scene), *scene.objects]
    return [subject for subject in candidates if flags_in(subject).token]


def write_markers(scene: Scene, subject: Subject, names: Sequence[str]) -> None:
    """Mark the start of the subject's flags. Its old markers go, as do those of subjects that are gone."""
    flags = flags_in(subject)
    others = {flags_in(other).token for other in subjects_in(scene) if other != subject}
    for marker in [marker for marker in scene.timeline_markers if marker_owner(marker) not in {"", *others}]:
        scene.timeline_markers.remove(marker)
    flags.token = uuid.uuid4().hex  # anew, as a duplicate of the subject has the old one
    longest = sorted(
        zip(flags.entries, names, strict=True), key=lambda pair: (pair[0].slight, pair[0].start - pair[0].end)
    )
    for item, name in longest[:MAX_MARKERS]:
        marker = scene.timeline_markers.new(name, frame=round(item.start))
        marker.select = False
        setattr(marker, "lamp_mocap_owner", flags.token)


def clear_flags(scene: Scene, subject: Subject) -> None:
    """Empty the subject's list, and take its markers off the timeline."""
    flags = flags_in(subject, to_change=True)
    flags.entries.clear()
    write_markers(scene, subject, [])
    flags.token = flags.status = flags.figures = ""


def step_flag(scene: Scene, subject: Subject, direction: int) -> None:
    """Go to the next (1) or the previous (-1) flag, from the playhead if that was moved. It wraps around."""
    flags = flags_in(subject)
    frames = [round(item.worst) for item in flags.entries]
    if 0 <= flags.index < len(frames) and frames[flags.index] == scene.frame_current:
        flags.index = (flags.index + direction) % len(frames)
    else:
        order = list(range(len(frames)))[::direction]
        flags.index = next((i for i in order if (frames[i] - scene.frame_current) * direction >= 0), order[0])


CLASSES = (FlagItem, FlagList, FlagSettings)


def register() -> None:
    setattr(TimelineMarker, "lamp_mocap_owner", StringProperty())
    setattr(Scene, "lamp_mocap_flag_settings", PointerProperty(type=FlagSettings))
    for owner in (Collection, Object):
        setattr(owner, "lamp_mocap_flags", PointerProperty(type=FlagList))


def unregister() -> None:
    delattr(TimelineMarker, "lamp_mocap_owner")
    delattr(Scene, "lamp_mocap_flag_settings")
    for owner in (Collection, Object):
        delattr(owner, "lamp_mocap_flags")
