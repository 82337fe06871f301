"""Reading the people of a take, or a character, as figures, and keying changes to those back on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene

from ...core.arrays import Floats
from ...core.body.skeleton import JOINT_NAMES, PELVIS
from ...core.errors import InputError
from ...core.geometry.rotations import rotate
from ...core.quality.figure import Figure
from ...core.quality.flags import Flag
from ...core.quality.floor import lowest_level
from ...core.quality.ground import Ground, Plane
from ...core.retarget.flesh import arm_flags
from ...core.retarget.humanoid import leg_length, rotations_of
from ...core.take import GAP_STEPS, Track
from ..animation.editing import Edit
from ..animation.keys import snapped
from ..animation.posing import Goal, matrices_by_name, reach
from ..characters.character import Character, character_of, read_figure
from ..characters.character_keys import Control, controls_in_use
from ..takes.armatures import read_person, tracked_frames
from ..takes.lookup import FLOOR, PERSON, members, placement_of, properties, take_holding
from ..takes.placement import Placement, frame_rate, units_per_metre
from ..takes.storage import stored_take
from ..takes.track_edits import SUPPORT, edit_contacts
from .flag_list import Subject, flag_settings, flags_in
from .ground import MeshGround, floor_plane

# A character that stands this near to zero, or to its own origin's height, was meant to stand there.
MEANT_LEVEL_M = 0.08
# The shortest, a usual and the longest leg that is taken at its size.
LEGS_M = (0.3, 0.85, 1.7)


@dataclass(frozen=True)
class Performer:
    armature: Object
    figure: Figure
    bones: dict[int, str]  # the bone that shows each joint
    character: Character | None = None  # unless it is a person of a take

    @property
    def parents(self) -> dict[str, str]:
        return self.character.parents if self.character else {}

    def frames(self, placement: Placement) -> Floats:
        return snapped(placement.frame(self.figure.time))

    def controls(self, frames: Floats) -> list[Control]:
        if self.character:
            return controls_in_use(self.character, frames)
        return [(name, joint, joint == PELVIS) for joint, name in enumerate(JOINT_NAMES)]

    def arm_flags(self) -> list[Flag]:
        if not self.character:
            return []
        flesh = self.character.flesh(self.figure.leg_length / leg_length(self.character.humanoid.rest_points))
        return list(arm_flags(self.figure, flesh)) if flesh else []

    def at(self, frames: Floats, placement: Placement) -> "Performer":
        """As they now play at these frames."""
        if self.character:
            return replace(self, figure=read_figure(self.character, placement, frames))
        return replace(self, figure=read_person(self.armature, placement, frames))

    def key(
        self,
        edit: Edit,
        figure: Figure,
        placement: Placement,
        others: dict[str, Goal] | None = None,
        is_new: bool = False,
    ) -> list[str]:
        """Move each bone as its joint moves from `self.figure` to `figure`, and `others` to their goals.
        If the figure's frames are new, all get keys. Returns notes for the user."""
        was, frames, goals = self.figure, self.frames(placement), dict(others or {})
        controls = self.controls(frames)
        names = [*goals, *(name for name, *_ in controls)]
        matrices = matrices_by_name(self.armature, names, frames, self.parents)
        for name, joint, is_placed in controls:
            now = matrices[name]
            turn = figure.turns[:, joint] @ was.turns[:, joint].swapaxes(1, 2)
            old, new = (placement.to_scene(each.joints[:, joint]) for each in (was, figure))
            head = new + rotate(turn, now[:, :3, 3] - old)
            goals[name] = Goal(turn @ rotations_of(now), head if is_placed else None)
        notes = self._reach(edit, goals, controls, matrices, placement, is_new)
        edit_contacts(edit, frames, figure.contacts)
        return notes

    def move(self, edit: Edit, move: Floats, placement: Placement, others: dict[str, Goal]) -> list[str]:
        """As `key`, for one rigid move [4, 4] of the whole body in the scene."""
        frames, goals = self.frames(placement), dict(others)
        controls = self.controls(frames)
        if not (self.character and self.character.shown_by):  # some of Rigify's limbs turn with its root
            # The rest goes along, though legs that a constraint keeps from that must be noticed.
            is_held = any(bone.constraints for bone in edit.obj.pose.bones)
            controls = [each for each in controls if each[2] or (is_held and each[1] in SUPPORT)]
        names = [*goals, *(name for name, *_ in controls)]
        matrices = matrices_by_name(self.armature, names, frames, self.parents)
        for name, _, is_placed in controls:
            moved = move @ matrices[name]
            goals[name] = Goal(rotations_of(moved), moved[:, :3, 3] if is_placed else None)
        return self._reach(edit, goals, controls, matrices, placement)

    def _reach(
        self,
        edit: Edit,
        goals: dict[str, Goal],
        controls: list[Control],
        matrices: dict[str, Floats],
        placement: Placement,
        is_new: bool = False,
    ) -> list[str]:
        support, frames = [name for name, joint, _ in controls if joint in SUPPORT], self.frames(placement)
        # A root jump ends one of the figure's spans, but its keys blend across it.
        ends = np.diff(self.figure.time, append=np.inf) > GAP_STEPS * self.figure.step_s
        return reach(
            edit,
            goals,
            frames,
            ends,
            support,
            placement.units_per_m,
            self.parents,
            np.full(len(frames), is_new),
            matrices,
        )


@dataclass(frozen=True)
class Ensemble:
    """A subject as it now is, in metres and seconds."""

    performers: list[Performer]
    ground: Ground
    placement: Placement

    @property
    def figures(self) -> list[Figure]:
        return [performer.figure for performer in self.performers]


def read_ensemble(scene: Scene, subject: Subject, known: Sequence[Track] = ()) -> Ensemble:
    """`known` are tracks that were just keyed, and so need not be read back."""
    take = subject if isinstance(subject, Collection) else None
    if isinstance(subject, Collection):
        placement, tracks = placement_of(subject), {track.person: track for track in known}
        people = [(obj, tracks.get(person)) for person, obj in members(subject, PERSON).items()]
        performers, chosen = _people(people, placement), None
    else:
        placement = Placement(0.0, frame_rate(scene), units_per_m=units_per_metre(scene))
        chosen = _present(scene, flags_in(subject).floor)
        if properties(subject).role == PERSON:  # the user's copy of one
            take = take_holding(bpy.context, subject)
            placement = placement_of(take) if take else placement
            if not (performers := _people([(subject, None)], placement)):
                raise InputError(subject.name, "has no motion", "Choose another person")
        else:
            character = character_of(subject)
            placement = replace(placement, units_per_m=units_of(scene, character))
            performers = [
                Performer(subject, read_figure(character, placement), character.joint_bones, character)
            ]
    if floor_object := chosen or (take and members(take, FLOOR).get(0)):
        floor = floor_plane(floor_object, placement)
    elif take:
        floor = Plane.level(stored_take(take).floor_height)
    else:
        floor = Plane.level(_standing_level(performers[0], placement))
    mesh = _present(scene, flag_settings(scene).ground)
    return Ensemble(performers, MeshGround(mesh, floor, placement) if mesh else floor, placement)


def _present(scene: Scene, obj: Object | None) -> Object | None:
    """A setting that points at an object keeps it in the file after the user has deleted it."""
    return obj if obj and obj.name in scene.objects else None


def _people(people: list[tuple[Object, Track | None]], placement: Placement) -> list[Performer]:
    performers, bones = [], dict(enumerate(JOINT_NAMES))
    for armature, known in people:
        if known:
            performers.append(Performer(armature, Figure.of_track(known), bones))
        elif len(frames := tracked_frames(armature)):
            performers.append(Performer(armature, read_person(armature, placement, frames), bones))
    return performers


def units_of(scene: Scene, character: Character) -> float:
    """The scene's, unless it gives the character legs that nobody has, as with a BVH file in centimetres."""
    leg = leg_length(character.humanoid.joints) * character.armature.matrix_world.median_scale
    shortest, usual, longest = LEGS_M
    return units_per_metre(scene) if shortest < leg / units_per_metre(scene) < longest else leg / usual


def _standing_level(performer: Performer, placement: Placement) -> float:
    """The floor of an action from elsewhere."""
    level = lowest_level(performer.figure.sole_points[..., 2].min((1, 2)))
    origin = float(placement.to_world(np.array(performer.armature.matrix_world.translation))[2])
    return next((meant for meant in (0.0, origin) if abs(meant - level) < MEANT_LEVEL_M), level)
