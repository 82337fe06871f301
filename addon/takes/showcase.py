"""The demo's scene and picture. This replaces the open file."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Scene
from mathutils import Matrix, Vector

from ...core.arrays import Floats, norm
from ...core.files import replacing
from ...core.progress import Progress
from ...core.take import Take
from ..importing import add_take
from .files import new_file, rate_of, save_blend
from .lookup import FLOOR, members, placement_of
from .materials import new_material, person_color

SIZE, SAMPLES = (1280, 640), 4
SKY = (0.62, 0.66, 0.76, 1.0)
# Rays are drawn to the nose, the wrists and the ankles.
RAY_KEYPOINTS = [0, 9, 10, 15, 16]


def write_showcase(take: Take, blend: Path, picture: Path, progress: Progress) -> None:
    """The take with a light and a camera, and a render that adds the people's paths and the rig's rays."""
    progress("Building the scene", 0)
    scene = new_file(rate_of(take))
    collection = add_take(take)
    time, turn, subjects = _best_view(take)
    scene.frame_set(round(placement_of(collection).frame(time)))
    _add_camera_and_light(scene, turn, subjects)
    save_blend(blend)

    progress("Rendering the picture", 0.15)
    floor: Any = members(collection, FLOOR)[0].data
    floor.transform(Matrix.Diagonal((100, 100, 1, 1)))
    _annotate(collection, take, time)
    with replacing(picture) as scratch:
        scene.render.filepath = str(scratch.absolute())
        bpy.ops.render.render(write_still=True)


def _best_view(take: Take) -> tuple[float, float, Floats]:
    """The time and the compass angle at which people are lively, face us, and hide neither each other nor
    the rig; and where they and the rig then stand [N, 2]."""
    time = np.linspace(*take.time_range, 61)[20:]
    people = [track.at(time) for track in take.tracks]
    rig = take.views[0].camera.T_world_cam(time)[:, :3, 3]
    places = np.stack([*(person.pelvis for person in people), rig], 1)[..., :2]
    turns = np.radians(np.arange(0, 360, 5))
    across = np.sort(places @ [-np.sin(turns), np.cos(turns)], 1)
    score = 6 * np.diff(across, axis=1).min(1).clip(max=0.9)
    for track, person in zip(take.tracks, people, strict=True):
        reach = norm(person.joints[:, [20, 7]] - person.joints[:, [21, 8]]).sum(1)
        facing = person.turns()[:, 0, :2, 2] @ [np.cos(turns), np.sin(turns)]
        score += facing.clip(max=0.6) + (2 * reach + 10 * track.covers(time))[:, None]
    row, column = np.unravel_index(score.argmax(), score.shape)
    return float(time[row]), float(turns[column]), places[row]


def _add_camera_and_light(scene: Any, turn: float, subjects: Floats) -> None:
    toward, side = np.array([np.cos(turn), np.sin(turn), 0.2]), np.array([-np.sin(turn), np.cos(turn), 0])
    across, depth = subjects @ side[:2], subjects @ toward[:2]
    centre = side * (across.min() + across.max()) / 2 + toward * (1, 1, 0) * depth.mean() + (0, 0, 0.85)
    distance = depth.max() - depth.mean() + max(6.6, 1.4 * np.ptp(across) + 1.5)
    lens = bpy.data.cameras.new("Overview")
    scene.camera = _aimed(scene, lens, centre + toward * distance, toward)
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
    obj: Any = bpy.data.objects.new(data.name, data)
    obj.location, obj.rotation_euler = location, Vector(backward.tolist()).to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(obj)
    return obj


def _annotate(collection: Collection, take: Take, time: float) -> None:
    now, dark = np.array([time]), (0.02, 0.02, 0.03, 1.0)
    poses = [view.camera.T_world_cam(now)[0] for view in take.views]
    rig = np.mean(poses, 0)[:3, 3]
    for track in take.tracks:
        path = track.pelvis * (1, 1, 0) + (0, 0, take.floor_height)
        _add_lines(collection, [path], 0.008, person_color(track.person))
        ends = track.at(now).keypoints[0, RAY_KEYPOINTS]
        _add_lines(collection, [np.array([rig, end]) for end in ends], 0.0025, person_color(track.person))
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
