from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.cleanup.flags import check
from lamp_mocap.addon.cleanup.tint import flagged_now, foot_triangles
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.lookup import FLOOR, PERSON, members
from lamp_mocap.core.quality.flags import find_flags
from support.blender_flags import kinds, sunk_walker
from support.faults import moved, take_of, walker

ops = bpy.ops.lamp_mocap


@pytest.mark.parametrize("fps", [24, 30])
def test_the_list_and_the_markers_show_the_cores_flags(scene, fps):
    scene.render.fps = fps
    track = sunk_walker()
    take = take_of(replace(moved(track, (5000, 0, 0)), time=track.time + 1.8e9))
    collection, expected = build_take(take), find_flags(take)
    assert ops.check() == {"FINISHED"}
    starts = sorted(1 + (flag.start - 1.8e9) * fps for flag in expected)
    assert sorted(item.start for item in collection.lamp_mocap_flags.entries) == pytest.approx(
        starts, abs=0.01
    )
    assert sorted(marker.frame for marker in scene.timeline_markers) == pytest.approx(starts, abs=0.51)


def test_checking_again_reads_the_floor_and_keeps_other_markers(scene):
    scene.timeline_markers.new("Sink L", frame=7)
    first, second = build_take(take_of(sunk_walker())), build_take(take_of(sunk_walker(during=(3, 4))))
    for take in (first, second, second):
        check(take)
    assert len(scene.timeline_markers) == 1 + len(first.lamp_mocap_flags.entries) + len(
        second.lamp_mocap_flags.entries
    )
    members(second, FLOOR)[0].location.z = -0.5
    ops.check()
    assert not kinds(second) and len(scene.timeline_markers) == 1 + len(first.lamp_mocap_flags.entries)
    bpy.data.collections.remove(first)
    ops.check()
    assert [(marker.name, marker.frame) for marker in scene.timeline_markers] == [("Sink L", 7)]


def test_checking_again_reads_edited_keys_and_a_tilted_floor():
    take = build_take(take_of(walker(4)))
    assert check(take) == []
    armature, floor = members(take, PERSON)[0], members(take, FLOOR)[0]
    armature.location.z = 0.04
    ops.check()
    assert kinds(take) == {"floating"}
    armature.parent = floor
    armature.matrix_parent_inverse = floor.matrix_world.inverted()
    armature.location.z, floor.rotation_euler.x = 0, 0.2
    assert check(take) == []
    floor.rotation_euler.x = 1.4
    with pytest.raises(RuntimeError, match="tilted by 60 degrees"):
        ops.check()


def test_markers_are_still_known_in_a_reopened_file(tmp_path):
    count = len(check(build_take(take_of(sunk_walker()))))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "flags.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "flags.blend"))
    ops.check()
    assert len(bpy.context.scene.timeline_markers) == count > 0


def test_next_and_previous_go_round(scene):
    take = build_take(take_of(sunk_walker()))
    ops.check()
    frames, seen = [round(item.worst) for item in take.lamp_mocap_flags.entries], []
    for _ in range(len(frames) + 1):
        ops.next_flag()
        seen.append(scene.frame_current)
    assert len(frames) > 1 and seen == [*frames, frames[0]]
    ops.previous_flag()
    assert scene.frame_current == frames[-1]
    ops.clear_flags()
    assert not scene.timeline_markers and not ops.next_flag.poll()


def test_slight_flags_are_listed_on_request(scene):
    take = build_take(take_of(walker(3), floor=0.005))
    ops.check()
    assert not kinds(take) and "slight" in take.lamp_mocap_flags.status
    scene.lamp_mocap_flag_settings.list_slight = True
    ops.check()
    assert kinds(take) == {"penetration"}


def test_only_the_flagged_foot_is_tinted(scene):
    take = build_take(take_of(sunk_walker()))
    ops.check()
    assert flagged_now(scene, take.lamp_mocap_flags) == []
    ops.next_flag()
    item, armature = take.lamp_mocap_flags.entries[0], members(take, PERSON)[0]
    assert item in flagged_now(scene, take.lamp_mocap_flags)
    [triangles] = foot_triangles(armature, item)
    assert len(triangles) > 50 and triangles[..., 2].min() < -0.03
    assert np.linalg.norm(triangles.mean((0, 1)) - armature.pose.bones[item.part].head) < 0.07


def test_nothing_to_check_disables_the_buttons():
    assert not (ops.check.poll() or ops.clean_up.poll() or ops.split_person.poll())
