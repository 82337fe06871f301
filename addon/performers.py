"""Reading the people of a take, or a character, as figures, and keying figures back on them."""

from collections.abc import Callable
from dataclasses import dataclass

from bpy.types import Collection, Object, Scene

from ..core.body.skeleton import JOINT_NAMES
from ..core.quality.figure import Figure
from ..core.quality.ground import Ground, Plane
from ..core.take import Track
from .armatures import key_track, read_track
from .flag_list import Subject, flag_settings
from .ground import MeshGround, floor_plane
from .placement import Placement
from .storage import stored_take
from .takes import FLOOR, PERSON, members, placement_of


@dataclass(frozen=True)
class Performer:
    armature: Object
    figure: Figure
    bones: dict[int, str]  # the bone that shows each joint
    key: Callable[[Figure], None]  # gives the armature a new action that plays a figure


@dataclass(frozen=True)
class Stage:
    """A subject as it now is, in metres and seconds."""

    performers: list[Performer]
    ground: Ground
    placement: Placement

    @property
    def figures(self) -> list[Figure]:
        return [performer.figure for performer in self.performers]


def read_stage(scene: Scene, subject: Subject) -> Stage:
    performers, floor, placement = _read_take(subject)
    mesh = flag_settings(scene).ground
    is_there = mesh is not None and mesh.name in scene.objects
    return Stage(performers, MeshGround(mesh, floor, placement) if is_there else floor, placement)


def _read_take(take: Collection) -> tuple[list[Performer], Plane, Placement]:
    placement, floor = placement_of(take), members(take, FLOOR).get(0)

    def performer(armature: Object, track: Track) -> Performer:
        was = Figure.of_track(track)
        return Performer(
            armature,
            was,
            dict(enumerate(JOINT_NAMES)),
            lambda figure: key_track(armature, figure.onto(track, was), placement),
        )

    tracks = ((armature, read_track(armature, placement)) for armature in members(take, PERSON).values())
    performers = [performer(armature, track) for armature, track in tracks if track is not None]
    plane = floor_plane(floor, placement) if floor else Plane.level(stored_take(take).floor_height)
    return performers, plane, placement
