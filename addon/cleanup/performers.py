"""Reading the people of a take, or a character, as figures, and keying figures back on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Collection, Object, Scene

from ...core.body.skeleton import JOINT_NAMES
from ...core.quality.figure import Figure
from ...core.quality.floor import lowest_level
from ...core.quality.ground import Ground, Plane
from ...core.retarget.humanoid import leg_length
from ...core.take import Track
from ..characters.character import Character, character_of, read_figure
from ..characters.character_keys import key_figure
from ..takes.armatures import key_track, read_track
from ..takes.lookup import FLOOR, PERSON, members, placement_of
from ..takes.placement import Placement, frame_rate, units_per_metre
from ..takes.storage import stored_take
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
    key: Callable[[Figure], None]  # gives the armature a new action that plays an edit of `figure`


@dataclass(frozen=True)
class Stage:
    """A subject as it now is, in metres and seconds."""

    performers: list[Performer]
    ground: Ground
    placement: Placement

    @property
    def figures(self) -> list[Figure]:
        return [performer.figure for performer in self.performers]


def read_stage(scene: Scene, subject: Subject, known: Sequence[Track] = ()) -> Stage:
    """`known` are tracks that were just keyed, and so need not be read back."""
    if isinstance(subject, Collection):
        placement, floor_object = placement_of(subject), members(subject, FLOOR).get(0)
        performers = _people(subject, placement, {track.person: track for track in known})
    else:
        character = character_of(subject)
        placement = Placement(0.0, frame_rate(scene), units_per_m=_units_per_metre(scene, character))
        performers, floor_object = (
            [_character(character, placement)],
            _present(scene, flags_in(subject).floor),
        )
    if floor_object:
        floor = floor_plane(floor_object, placement)
    elif isinstance(subject, Collection):
        floor = Plane.level(stored_take(subject).floor_height)
    else:
        floor = Plane.level(_standing_level(performers[0], placement))
    mesh = _present(scene, flag_settings(scene).ground)
    return Stage(performers, MeshGround(mesh, floor, placement) if mesh else floor, placement)


def _present(scene: Scene, obj: Object | None) -> Object | None:
    """A setting that points at an object keeps it in the file after the user has deleted it."""
    return obj if obj and obj.name in scene.objects else None


def _people(take: Collection, placement: Placement, known: dict[int, Track]) -> list[Performer]:
    def performer(armature: Object, track: Track) -> Performer:
        was, bones = Figure.of_track(track), dict(enumerate(JOINT_NAMES))
        return Performer(
            armature, was, bones, lambda new: key_track(armature, new.onto(track, was), placement)
        )

    people = members(take, PERSON).items()
    tracks = ((armature, known.get(person) or read_track(armature, placement)) for person, armature in people)
    return [performer(armature, track) for armature, track in tracks if track]


def _units_per_metre(scene: Scene, character: Character) -> float:
    """The scene's, unless it gives the character legs that nobody has, as with a BVH file in centimetres."""
    leg = leg_length(character.humanoid.joints) * character.armature.matrix_world.median_scale
    shortest, usual, longest = LEGS_M
    return units_per_metre(scene) if shortest < leg / units_per_metre(scene) < longest else leg / usual


def _character(character: Character, placement: Placement) -> Performer:
    figure = read_figure(character, placement)
    return Performer(
        character.armature, figure, character.joint_bones, lambda new: key_figure(character, new, placement)
    )


def _standing_level(performer: Performer, placement: Placement) -> float:
    """The floor of an action from elsewhere."""
    level = lowest_level(performer.figure.sole_points[..., 2].min((1, 2)))
    origin = float(placement.to_world(np.array(performer.armature.matrix_world.translation))[2])
    return next((meant for meant in (0.0, origin) if abs(meant - level) < MEANT_LEVEL_M), level)
