"""The demo's scene and picture. This replaces the open file."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Scene
from mathutils import Matrix, Vector

from ..core.arrays import Floats, norm, unit
from ..core.files import replacing
from ..core.progress import Progress
from ..core.take import Take
from .files import new_file, rate_of, save_blend
from .importing import add_take
from .materials import new_material, person_color
from .takes import FLOOR, members, placement_of

SIZE, SAMPLES = (1280, 640), 4
SKY = (0.62, 0.68, 0.8, 1.0)
# Rays are drawn to the nose, the wrists and the ankles.
RAY_KEYPOINTS = [0, 9, 10, 15, 16]


def write_showcase(take: Take, blend: Path, picture: Path, progress: Progress) -> None:
    """The take with a light and a camera, and a render that adds the people's paths and the rig's rays."""
    progress("Building the scene", 0)
    scene = new_file(rate_of(take))
    collection = add_take(take)
    time = _liveliest(take)
    scene.frame_set(round(placement_of(collection).frame(time)))
    rig = take.views[0].camera.T_world_cam(np.array([time]))[0, :3, 3]
    people = np.array([track.at(np.array([time])).pelvis[0] for track in take.tracks])
    _add_camera_and_light(scene, rig, people)
    save_blend(blend)

    progress("Rendering the picture", 0.15)
    floor: Any = members(collection, FLOOR)[0].data
    floor.transform(Matrix.Scale(100, 4))
    _annotate(collection, take, time)
    with replacing(picture) as scratch:
        scene.render.filepath = str(scratch.absolute())
        bpy.ops.render.render(write_still=True)


def _liveliest(take: Take) -> float:
    """The time at which everyone is tracked and stands out most, as the rig sees them."""
    time = take.tracks[0].time[len(take.tracks[0]) // 3 :]
    poses = [track.at(time) for track in take.tracks]
    spread = sum(
        norm(p.joints[:, 20] - p.joints[:, 21]) + norm(p.joints[:, 7] - p.joints[:, 8]) for p in poses
    )
    gaps = [norm(a.pelvis - b.pelvis) for index, a in enumerate(poses) for b in poses[:index]]
    present = sum(track.covers(time) for track in take.tracks)
    return float(time[np.argmax(10 * present + spread + np.min([*gaps, np.full(len(time), 1.5)], 0))])


def _add_camera_and_light(scene: Any, rig: Floats, people: Floats) -> None:
    """From the side and a little behind the rig, where fewest people hide each other."""
    subjects = np.vstack([people, rig])[:, :2]
    centre = np.append((subjects.min(0) + subjects.max(0)) / 2, 0.8)
    behind = np.arctan2(*(rig - centre)[1::-1])
    turns = behind + np.radians([*range(-100, -44, 5), *range(45, 101, 5)])
    across = np.sort(subjects @ [-np.sin(turns), np.cos(turns)], 0)
    turn = turns[np.diff(across, axis=0).min(0).argmax()]
    toward = unit(np.array([np.cos(turn), np.sin(turn), 0.25]))
    lens = bpy.data.cameras.new("Overview")
    scene.camera = _aimed(scene, lens, centre + toward * (5 + 1.2 * np.ptp(subjects, axis=0).max()), toward)
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle, sun.color = 3.2, 0.25, (1, 0.95, 0.88)
    to_sun = np.array([np.cos(turn + 0.9), np.sin(turn + 0.9), 1.1])
    _aimed(scene, sun, centre + 4 * to_sun, to_sun)
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = SKY[:3]
    if scene.world.node_tree:
        next(n for n in scene.world.node_tree.nodes if n.type == "BACKGROUND").inputs[0].default_value = SKY
    render = scene.render
    render.engine, (render.resolution_x, render.resolution_y) = "CYCLES", SIZE
    render.pixel_aspect_x = render.pixel_aspect_y = 1
    render.image_settings.color_mode, render.image_settings.compression, render.dither_intensity = (
        "RGB",
        90,
        0,
    )
    scene.cycles.samples, scene.cycles.max_bounces = SAMPLES, 2
    scene.view_settings.view_transform = "Standard"


def _aimed(scene: Scene, data: Any, location: Floats, backward: Floats) -> Any:
    obj = bpy.data.objects.new(data.name, data)
    obj.location, obj.rotation_euler = location, Vector(backward.tolist()).to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(obj)
    return obj


def _annotate(collection: Collection, take: Take, time: float) -> None:
    now, dark = np.array([time]), (0.02, 0.02, 0.03, 1.0)
    poses = [view.camera.T_world_cam(now)[0] for view in take.views]
    rig = np.mean(poses, 0)[:3, 3]
    for track in take.tracks:
        path = track.pelvis[(track.time <= time) & (track.time > time - 5)] * (1, 1, 0) + (
            0,
            0,
            take.floor_height,
        )
        _add_lines(collection, [path], 0.012, person_color(track.person))
        ends = track.at(now).keypoints[0, RAY_KEYPOINTS]
        _add_lines(collection, [np.array([rig, end]) for end in ends], 0.002, person_color(track.person))
    corners = 0.16 * np.array([(-0.6, -0.6, 1), (0.6, -0.6, 1), (0.6, 0.6, 1), (-0.6, 0.6, 1)])
    for pose in poses:
        rim = corners @ pose[:3, :3].T + pose[:3, 3]
        edges = [np.array([rim[i], end]) for i in range(4) for end in (rim[i - 1], pose[:3, 3])]
        _add_lines(collection, edges, 0.004, dark)


def _add_lines(collection: Collection, lines: list[Floats], radius: float, color: Any) -> None:
    curve: Any = bpy.data.curves.new("Lines", "CURVE")
    curve.dimensions, curve.bevel_depth = "3D", radius
    curve.materials.append(new_material("Lines", color, 1.0))
    for line in lines:
        points = curve.splines.new("POLY").points
        points.add(len(line) - 1)
        points.foreach_set("co", np.column_stack([line, np.ones(len(line))]).ravel())
    obj = bpy.data.objects.new("Lines", curve)
    obj.visible_shadow = False
    collection.objects.link(obj)
