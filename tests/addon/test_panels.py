from dataclasses import replace

import bpy
import pytest

from lamp_mocap.addon.importing import add_take
from lamp_mocap.core.formats.result import write_result
from support.characters import made_up_rig
from support.layouts import Layout, draw_panel
from support.planted import observed_take, plant
from support.takes import moved


def ours(base):
    kinds = (getattr(bpy.types, name) for name in dir(bpy.types) if name.startswith("LAMP_MOCAP_"))
    return {kind for kind in kinds if issubclass(kind, base)}


def map_a_character():
    bpy.context.view_layer.objects.active = made_up_rig()
    return bpy.ops.lamp_mocap.guess_mapping()


def test_every_panel_draws_at_each_step_of_the_work(tmp_path, monkeypatch):
    drawn, timers = set(), []
    monkeypatch.setattr(bpy.app.timers, "register", lambda function, **_: timers.append(function))

    def draw():
        """Before and after the work that drawing asks a timer for."""
        for _ in range(2):
            for panel in ours((bpy.types.Panel, bpy.types.Menu)):
                draw_panel(panel, drawn)
            for function in {timers.pop() for _ in range(len(timers))}:
                function()

    draw()
    take = plant(observed_take(seconds=3), "occlusion", seed=1).take
    add_take(replace(take, floor_height=0.05, notes=("A note.", "Camera cam1 misses the others.")))
    draw()
    write_result(moved(take, (0.03, 0, 0)), tmp_path / "truth.npz")
    operators = bpy.ops.lamp_mocap
    for step in (
        operators.check,
        operators.diagnose,
        lambda: operators.load_truth(filepath=str(tmp_path / "truth.npz")),
        lambda: operators.exclude(camera="cam1"),
        operators.clean_up,
        map_a_character,
        operators.add_rig,
    ):
        assert step() == {"FINISHED"}
        draw()
    assert drawn == ours((bpy.types.Panel, bpy.types.Menu, bpy.types.UIList))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda layout: layout.prop(bpy.context.scene.lamp_mocap, "no_such_setting"),
        lambda layout: layout.label(text="Hello", icon="NO_SUCH_ICON"),
        lambda layout: layout.label(text=3),
        lambda layout: layout.row(aligned=True),
        lambda layout: layout.operator("lamp_mocap.no_such_button"),
        lambda layout: setattr(layout.operator("lamp_mocap.track"), "no_such_option", 1),
    ],
)
def test_the_stand_in_layout_notices_what_blender_would(mistake):
    with pytest.raises((AssertionError, KeyError, ValueError)):
        mistake(Layout(set()))
