"""Follow the guides for animators and for synthetic data in a real window, and take the animators' pictures.

    blender --enable-event-simulate --python scripts/check_guides.py -- VIDEO CHARACTER_FILE PICTURES

It expects a 1600 by 1000 screen. See tests/support/window.py for how Blender finds the package.
"""

import sys
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
import window

VIDEO, CHARACTER, PICTURES = map(Path, sys.argv[sys.argv.index("--") + 1 :])
SCRATCH = Path(bpy.app.tempdir)
operators = bpy.ops.lamp_mocap


def choose(operator, **properties):
    """As a button does, once its file browser has been answered."""
    with window.in_viewport():
        assert operator("EXEC_DEFAULT", True, **properties) != {"CANCELLED"}
    yield from window.wait()


def look_at(spot):
    view = window.viewport().spaces.active.region_3d
    view.view_location, view.view_distance = (*spot[:2], spot[2] + 0.8), 4.5


def marked():
    return len(bpy.context.scene.timeline_markers)


def video():
    """In the startup file, with its sidebar closed."""
    yield from window.key("F19")  # does nothing, but the drop's menu opens where the pointer is
    with window.in_viewport():
        bpy.ops.wm.drop_import_file(
            "INVOKE_DEFAULT", directory=str(VIDEO.parent), files=[{"name": VIDEO.name}]
        )
    yield 1
    yield from window.key("T")  # Blender asks which of its uses for a video is meant
    assert window.module("addon.jobs").running
    yield from window.wait()
    scene = bpy.context.scene
    assert scene.camera.data.background_images[0].image.filepath == str(VIDEO)
    assert window.viewport().spaces.active.region_3d.view_perspective == "CAMERA"
    assert window.region("UI").active_panel_category == "LAMP Mocap"
    scene.lamp_mocap.capture = f"//{VIDEO.name}"  # for the picture
    scene.frame_set(scene.frame_end // 10)
    yield from window.picture(PICTURES / "animators-video.jpg")
    bpy.ops.wm.read_homefile()
    yield 1


def animators():
    bpy.context.scene.render.fps = 30
    yield from window.show_only("flags", "clean_up")
    yield from window.heighten_timeline()
    yield from window.press(operators.load_demo)
    assert (before := marked())
    flags = bpy.context.scene.lamp_mocap.take.lamp_mocap_flags
    while flags.index < 0 or flags.entries[flags.index].kind != "sliding":
        yield from window.press(operators.next_flag)
    look_at(flags.entries[flags.index].spot)
    yield from window.picture(PICTURES / "animators-flags.jpg")

    yield from window.press(operators.clean_up)
    assert marked() < before
    yield from window.picture(PICTURES / "animators-clean.jpg")

    yield from choose(operators.import_character, filepath=str(CHARACTER), retarget=True)
    yield from window.press(operators.clean_up)
    character = bpy.context.view_layer.objects.active
    look_at((character.matrix_world @ character.pose.bones[0].head)[:])
    window.viewport().spaces.active.overlay.show_bones = False
    yield from window.picture(PICTURES / "animators-character.jpg")
    for kind, name in (("UNREAL", "hero.fbx"), ("GLTF", "hero.glb")):
        yield from choose(operators.export, format=kind, filepath=str(SCRATCH / name))
        assert (SCRATCH / name).stat().st_size > 100_000


def synthetic_data():
    bpy.ops.wm.read_homefile()
    yield 1
    yield from window.show_only("synth", "synth_design")
    scene, output = bpy.context.scene, SCRATCH / "set 1"
    settings = scene.lamp_mocap_synth
    settings.rig, settings.output = "studio", str(output)
    settings.seconds, settings.fps, settings.people = 2, 10, 2
    yield from window.press(operators.add_rig)
    yield from window.press(operators.show_coverage)
    yield from choose(operators.save_rig, directory=str(SCRATCH / "my-rig"))
    assert (SCRATCH / "my-rig/capture.toml").exists()
    yield from window.press(operators.synthesize)
    assert (output / "contact-sheet.jpg").exists()
    scene.lamp_mocap.redetect = True
    yield from window.press(operators.track)
    takes = window.module("addon.takes.lookup")
    assert len(takes.members(scene.lamp_mocap.take, takes.PERSON)) == 2


def steps():
    yield from video()
    yield from animators()
    yield from synthetic_data()
    print("Both guides were followed to the end.")


window.run(steps())
