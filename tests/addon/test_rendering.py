"""Pixels against labels, and the user's own scene."""

import bpy
import cv2
import numpy as np
import pytest

from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.synth.rendering import Cycles, render_frames
from lamp_mocap.addon.synth.staging import stage
from lamp_mocap.addon.synth.surfaces import SurfaceReader
from lamp_mocap.addon.takes.placement import Placement
from lamp_mocap.core.arrays import norm
from lamp_mocap.core.capture import Camera, View
from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import look_along, rigid, transform
from lamp_mocap.core.progress import silent
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.synthesis.labels import read_labels
from lamp_mocap.core.synthesis.layout import Dataset
from lamp_mocap.core.synthesis.pictures import FrameWriter
from lamp_mocap.core.synthesis.recipe import Recipe
from lamp_mocap.core.take import Take
from support import shared

# Off centre, with unequal focal lengths, and with terms that Blender's own lenses lack.
LENSES = [
    Lens("pinhole", (640, 480), (420, 430), (331.3, 228.6), (-0.25, 0.08, 0.003, -0.002)),
    Lens("kannala-brandt", (640, 480), (225, 221), (312.4, 247.9), (-0.007, 0.044, -0.041, 0.011)),
    Lens(
        "fisheye624",
        (512, 512),
        (245, 245),
        (259.2, 251.1),
        (0.03, -0.03, 0.02, -0.01, 0.002, 0, 0.004, -0.003, 0.003, 0, -0.004),
    ),
]
RADIUS_PX = 5


def add_markers(scene, camera):
    """Glowing discs on a grid that reaches the image's edges and corners. Returns their world centres."""
    lens, rng = camera.lens, np.random.default_rng(0)
    grid = np.stack(np.meshgrid(*(np.linspace(9, side - 10, 7) for side in lens.size)), -1).reshape(-1, 2)
    grid += rng.uniform(-0.5, 0.5, grid.shape)
    rays, ranges = lens.unproject(grid), rng.uniform(1, 4, (len(grid), 1, 1))
    across = np.stack(
        [(lens.unproject(grid + step) - lens.unproject(grid - step)) / 2 for step in np.eye(2)], 1
    )
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rims = ranges * (rays[:, None] + RADIUS_PX * np.column_stack([np.cos(turn), np.sin(turn)]) @ across)
    mesh = bpy.data.meshes.new("Markers")
    mesh.from_pydata(
        transform(camera.T_rig_cam, rims).reshape(-1, 3).tolist(),
        [],
        np.arange(24 * len(grid)).reshape(-1, 24).tolist(),
    )
    scene.collection.objects.link(bpy.data.objects.new("Markers", mesh))
    material = bpy.data.materials.new("Glow")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 1
    mesh.materials.append(material)
    scene.view_settings.view_transform, scene.cycles.max_bounces = "Raw", 0
    return transform(camera.T_rig_cam, rims.mean(1))


@pytest.mark.parametrize("quality", ["draft", "cycles"])
@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_markers_land_on_their_labels_out_to_the_edge(scene, tmp_path, lens, quality):
    camera = Camera("eye", lens, rigid(look_along(np.array([0.3, 1, -0.2])), np.array([1, -2, 1.5])))
    labels = camera.project(np.zeros(1), add_markers(scene, camera)[None])[0]
    placement, dataset = Placement(0, 30), Dataset(tmp_path, Recipe(quality=quality), ("eye",), 1, "")
    cycles = Cycles(scene, placement, 1, tmp_path) if quality == "cycles" else None
    FrameWriter(dataset, Take("", (), 0, views=(View(camera),)), cycles).write(
        0, SurfaceReader(placement).read()
    )
    misses = {}
    for layer in ("images", "depth"):
        picture = cv2.imread(str(dataset.picture(layer, 0, 0)), cv2.IMREAD_ANYDEPTH)
        found = []
        for left, top in labels.round().astype(int) - 8:
            moments = cv2.moments(picture[top : top + 17, left : left + 17].astype(float))
            found.append((left + moments["m10"] / moments["m00"], top + moments["m01"] / moments["m00"]))
        misses[layer] = norm(found - labels).max()
    print(f"{lens.model}, {quality}: worst of {len(labels)} markers in px: {misses}")
    assert max(misses.values()) < 0.5


def test_a_draft_takes_its_colours_from_textures_and_leaves_out_what_a_render_would(scene):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.hide_render = True
    bpy.ops.mesh.primitive_plane_add()
    material, image = bpy.data.materials.new("Red"), bpy.data.images.new("Red", 4, 4)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    image.generated_color = (1, 0, 0, 1)
    tree = material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = image
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.context.object.data.materials.append(material)
    bpy.ops.object.text_add()
    colors = SurfaceReader(Placement(0, 30)).read().colors
    assert (abs(colors - (1, 0, 0)).max(1) < 0.01).sum() == 2
    assert len(colors) > 50  # the text
    bpy.data.objects.remove(bpy.context.object)
    assert len(SurfaceReader(Placement(0, 30)).read().colors) == 2


def test_the_users_scene_keeps_its_people_and_its_furniture_clear(scene, tmp_path):
    """At another frame rate and first frame, with the floor off zero, and with a script that must not run."""
    scene.render.fps, rng = 24, np.random.default_rng(2)
    (own,) = perform(random_rests(1, rng), np.arange(240) / 30, rng)
    own.pelvis[:, 2] += 3
    build_take(Take("Own", (own,), 3.0))
    scene.frame_start = 25
    bpy.ops.mesh.primitive_cube_add(size=1, location=(1.5, 1.5, 3.5))
    script = bpy.data.texts.new("run.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "own.blend"), copy=True)

    recipe = Recipe("studio", people=1, seconds=6, fps=2, scale=0.25, scene=str(tmp_path / "own.blend"))
    dataset = Dataset(tmp_path / "set", recipe, ("a", "b", "c", "d"), 12, "")
    stage(dataset)
    render_frames(dataset, range(5, 6), silent)
    first, added = read_result(dataset.plan).tracks
    np.testing.assert_allclose(first.joints, own.joints[30:210:15] - (0, 0, 3), atol=1e-3)
    assert abs(added.joints[..., :2] - 1.5).max(-1).min() > 0.5
    annotations = [annotation for camera in read_labels(dataset, 5) for annotation in camera]
    assert {annotation["person"] for annotation in annotations} == {0, 1}
    for annotation in annotations:
        table, (x, y, w, h) = np.reshape(annotation["keypoints"], (-1, 3)), annotation["bbox"]
        assert (abs(table[table[:, 2] == 2, :2] - (x + w / 2, y + h / 2)) < (w / 2 + 3, h / 2 + 3)).all()
    assert not (tmp_path / "ran").exists()


def test_a_characters_labels_are_on_its_own_mesh(tmp_path):
    character = shared("data/characters/ue_mannequin_names/human-male.glb")
    recipe = Recipe(
        "studio", people=1, seconds=2, fps=10, scale=0.4, characters=(str(character),), occluders=0
    )
    dataset = Dataset(tmp_path, recipe, ("a", "b", "c", "d"), 20, "")
    stage(dataset)
    render_frames(dataset, range(19, 20), silent)
    for camera, (annotation,) in enumerate(read_labels(dataset, 19)):
        body = cv2.dilate(cv2.imread(str(dataset.picture("masks", camera, 19)), 0), np.ones((3, 3)))
        x, y, _ = np.reshape(annotation["keypoints"], (-1, 3)).round().astype(int).T
        assert body[y, x].all()
        _, top, _, height = annotation["bbox"]
        assert 0.03 < (y[1] - top) / height < 0.1  # the eyes
