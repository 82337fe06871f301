"""From a recipe to a take: who moves where, and how the rig is carried. The floor is at z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, norm
from ..capture import Camera, View
from ..errors import InputError
from ..geometry.lens import Lens
from ..geometry.rotations import matrix_from_rotvec, rotvec_from_matrix
from ..simulation.footsteps import about
from ..simulation.procedural import perform, random_rests
from ..simulation.rigs import carried, hand_path, head_path, rig_and_mount
from ..simulation.routes import Stage
from ..take import Take, Track
from .coverage import obstacles_at, stage_in_view
from .recipe import DEFAULT_PEOPLE, DEFAULT_SECONDS, MAX_DETECTIONS, MAX_IMAGE_PIXELS, Recipe

# Between the joints of two recorded people, seen from above: flesh, and a little air.
APART_M = 0.4
PLACING_TRIES = 400
OCCLUDER_RADIUS_M = (0.2, 0.5)
# Each use of chance has a stream of its own, so that one setting does not reshuffle the rest.
STREAMS = ("motion", "occluders", "detector", "looks", "room")


@dataclass(frozen=True)
class Inputs:
    """A recipe's files, read and checked."""

    cameras: tuple[Camera, ...]
    mount: str
    clips: tuple[Take, ...]
    time: Floats  # of each frame


def stream(recipe: Recipe, name: str) -> np.random.Generator:
    return np.random.default_rng([int(recipe.seed), STREAMS.index(name)])


def read_inputs(recipe: Recipe) -> Inputs:
    trajectory = Path(recipe.trajectory) if recipe.trajectory else None
    cameras, usual_mount = rig_and_mount(recipe.rig, recipe.floor, trajectory)
    mount, clips = recipe.mount or usual_mount, tuple(_read_clip(Path(name)) for name in recipe.motions)
    cameras = tuple(replace(camera, lens=_scaled(camera, recipe)) for camera in cameras)
    if mount == "still":
        cameras = tuple(Camera(c.name, c.lens, c.T_world_cam(np.zeros(1))[0]) for c in cameras)
    paths = [camera.trajectory for camera in cameras if camera.trajectory is not None and mount == "fixed"]
    recorded_s = min((path.time[-1] + 1 / recipe.fps for path in paths), default=np.inf)
    clip_s = max((np.ptp(clip.time_range) + 1 / recipe.fps for clip in clips), default=DEFAULT_SECONDS)
    seconds = recipe.seconds or min(clip_s, recorded_s)
    if seconds > recorded_s + 1e-6:
        cause = f"has a trajectory of {recorded_s:.2f} s, and {seconds:g} s were asked for"
        raise InputError(recipe.rig, cause, "Ask for fewer seconds, or choose another mount")
    frames = max(int(seconds * recipe.fps + 1e-3), 1)
    people = recipe.people or sum(len(clip.tracks) for clip in clips) or DEFAULT_PEOPLE
    if frames * people * len(cameras) > MAX_DETECTIONS:
        cause = (
            f"{frames:,} frames times {people} people times {len(cameras)} cameras is over {MAX_DETECTIONS:,}"
        )
        raise InputError("--seconds", cause, "Make several shorter data sets, each with its own seed")
    return Inputs(cameras, mount, clips, np.arange(frames) / recipe.fps)


def _read_clip(path: Path) -> Take:
    from ..formats.motions import read_motion  # slow to import, and often not needed

    if not (clip := read_motion(path)).tracks:
        raise InputError(path, "holds nobody", "Choose another motion")
    return clip


def _scaled(camera: Camera, recipe: Recipe) -> Lens:
    lens = camera.lens
    if recipe.scale != 1:
        width, height = (max(round(side * recipe.scale), 1) for side in lens.size)
        lens = lens.resized((width, height))
    if recipe.has_images and lens.size[0] * lens.size[1] > MAX_IMAGE_PIXELS:
        cause = f"camera {camera.name!r} has over {MAX_IMAGE_PIXELS:,} pixels"
        raise InputError(recipe.rig, cause, "Make the images smaller with --scale")
    return lens


def plan(
    recipe: Recipe, inputs: Inputs, present: Sequence[Track] = (), furniture: Floats | None = None
) -> tuple[Take, Floats]:
    """The take, without detections, and discs [N, 3] of floor that nobody treads, for occluders.

    The user's own scene brings the people who are `present` in it, and its `furniture` as discs.
    """
    rng, time, is_carried = stream(recipe, "motion"), inputs.time, inputs.mount in ("head", "hand")
    stage = Stage() if is_carried else stage_in_view(inputs.cameras, recipe.rig)
    if is_carried and present:
        stage = replace(stage, center=tuple(np.vstack([track.pelvis for track in present]).mean(0)[:2]))
    stage = _blocked(stage, np.zeros((0, 3)) if furniture is None else furniture, _footprint(present))
    count = recipe.people
    if count is None:
        count = sum(len(clip.tracks) for clip in inputs.clips) or (0 if present else DEFAULT_PEOPLE)
    tracks = [*present, *_place_clips(inputs.clips, count, time, rng, stage)]
    stage = _blocked(stage, _footprint(tracks[len(present) :]))
    occluders = _occluders(recipe.occluders * (recipe.scene is None), stream(recipe, "occluders"), stage)
    walkers = 0 if inputs.clips else count
    if walkers or is_carried:
        rests = random_rests(walkers + is_carried, rng)
        tracks += perform(rests, time, rng, _blocked(stage, occluders), onlookers=is_carried)
    if len(tracks) == is_carried:
        raise InputError("--people", "is 0, and the scene has nobody of its own", "Add at least one person")
    cameras = inputs.cameras
    if is_carried:
        carrier = tracks.pop()
        cameras = carried(
            cameras, hand_path(carrier, tracks[0]) if inputs.mount == "hand" else head_path(carrier)
        )
    people = tuple(replace(track, person=person) for person, track in enumerate(tracks))
    return Take("Synthetic", people, 0.0, "given", tuple(map(View, cameras))), occluders


def _blocked(stage: Stage, *discs: Floats) -> Stage:
    return replace(stage, obstacles=np.vstack([stage.obstacles, *discs]))


def _footprint(tracks: Sequence[Track]) -> Floats:
    """Discs over all the floor that these people ever reach."""
    return obstacles_at(
        np.vstack([np.zeros((0, 2)), *(t.joints[::3, :, :2].reshape(-1, 2) for t in tracks)]), 0.25
    )


def _occluders(count: int, rng: np.random.Generator, stage: Stage) -> Floats:
    """Discs near the stage's edge, where they come between the cameras and the people."""
    discs = np.zeros((0, 3))
    for _ in range(20 * count):
        angle, reach = rng.uniform(0, 2 * np.pi), stage.radius * rng.uniform(0.6, 1.4)
        xy = stage.center + reach * np.array([[np.cos(angle), np.sin(angle)]])
        if len(discs) < count and _blocked(stage, discs + np.array([0, 0, 0.8])).is_free(xy):
            discs = np.vstack([discs, np.append(xy, rng.uniform(*OCCLUDER_RADIUS_M))])
    return discs


def _place_clips(
    clips: Sequence[Take], count: int, time: Floats, rng: np.random.Generator, stage: Stage
) -> list[Track]:
    """`count` people from the clips in turn. The people of one clip keep their places among each other."""
    placed: list[tuple[Ints, Track]] = []
    furniture = KDTree(stage.obstacles[:, :2])
    for turn, clip in enumerate(cycle(clips)):
        if len(placed) >= count:
            break
        start_s = rng.uniform(0, np.ptp(clip.time_range)) if turn >= len(clips) else 0.0
        group = _replayed(clip, time, start_s)[: count - len(placed)]
        middle = np.vstack([track.pelvis for _, track in group]).mean(0) * (1, 1, 0)
        for attempt in range(PLACING_TRIES):
            R = about(2, np.array(rng.uniform(0, 2 * np.pi)))
            shift = (
                np.append(stage.center + rng.normal(0, 0.3 + 0.02 * attempt, 2), -clip.floor_height)
                - R @ middle
            )
            moved = [(frames, (track.joints @ R.T + shift)[..., :2]) for frames, track in group]
            clear = all(
                furniture.query(xy[::3], distance_upper_bound=APART_M + 0.1)[0].min() == np.inf
                for _, xy in moved
            )
            if clear and not any(_collide(*new, *old) for new in moved for old in placed):
                placed += [(frames, _moved(track, R, shift)) for frames, track in group]
                break
        else:
            raise InputError(
                clip.name, "does not fit among the other people", "Ask for fewer people or seconds"
            )
    return [track for _, track in placed]


def _replayed(clip: Take, time: Floats, start_s: float) -> list[tuple[Ints, Track]]:
    """Each person's frames and motion. A clip that is too short plays forwards and backwards in turn."""
    first, length = clip.time_range[0], max(np.ptp(clip.time_range), 1e-9)
    clock = first + length - abs((time + start_s) % (2 * length) - length)
    spans = [(np.flatnonzero(track.covers(clock)), track) for track in clip.tracks]
    return [
        (frames, replace(track.at(clock[frames]), time=time[frames]))
        for frames, track in spans
        if len(frames)
    ]


def _collide(frames: Ints, xy: Floats, other_frames: Ints, other: Track) -> bool:
    _, ours, theirs = np.intersect1d(frames, other_frames, return_indices=True)
    near = norm(xy[ours, 0] - other.pelvis[theirs, :2]) < 3
    return bool((norm(xy[ours[near], :, None] - other.joints[theirs[near], None, :, :2]) < APART_M).any())


def _moved(track: Track, R: Floats, shift: Floats) -> Track:
    poses = track.pose_rotvecs.copy()
    poses[:, 0] = rotvec_from_matrix(R @ matrix_from_rotvec(poses[:, 0]))
    return replace(track, pose_rotvecs=poses, pelvis=track.pelvis @ R.T + shift)
