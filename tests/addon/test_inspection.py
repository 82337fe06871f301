import json
import time

import bpy
import numpy as np
import pytest
from pytest import approx

import lamp_mocap
from lamp_mocap.addon import studies
from lamp_mocap.addon.animation.keys import fcurves_of
from lamp_mocap.addon.inspect.inspect_settings import ranking, shown, study
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.lookup import FLOOR, PERSON, active_person, active_take, members, placement_of
from lamp_mocap.core.formats.result import write_result
from support.planted import observed_take, plant
from support.takes import moved
from support.user_work import add_layer, add_offset

operators = bpy.ops.lamp_mocap


@pytest.fixture(scope="module")
def planted():
    return plant(observed_take(seconds=3), "occlusion", seed=1)


@pytest.fixture
def take(planted):
    return build_take(planted.take)


@pytest.fixture
def truth(planted, tmp_path):
    write_result(moved(planted.take, (0.03, 0.04, 0), shift_s=0.4), tmp_path / "truth.npz")
    return str(tmp_path / "truth.npz")


def run_timer():
    while (pause := studies._work()) is not None:
        time.sleep(pause)


def world_error(take):
    return studies.inspection_of(take).evaluation.metrics["w_mpjpe_mm"]


def test_a_click_on_a_finding_goes_there(scene, take, planted):
    shown(scene).camera = "0"
    operators.diagnose()
    findings = studies.inspection_of(take).findings
    assert len(ranking(bpy.context).rows) == len(findings)
    ranking(bpy.context).chosen = chosen = [planted.is_found_by(finding) for finding in findings].index(True)
    assert planted.start <= placement_of(take).time(scene.frame_current) <= planted.end
    assert active_person(bpy.context) == planted.person
    assert planted.take.views[int(shown(scene).camera)].camera.name == findings[chosen].camera
    assert study(take).first_frame < scene.frame_current < study(take).last_frame


def test_the_panel_and_the_command_give_the_same_metrics(take, planted, truth, cli, tmp_path):
    operators.load_truth(filepath=truth, align_clocks=True)
    write_result(planted.take, tmp_path / "result.npz")
    printed = json.loads(cli("eval", tmp_path / "result.npz", truth, "--json", "--offset", "auto")[1])
    ours = studies.inspection_of(take).evaluation.metrics
    for key in ("mpjpe_mm", "w_mpjpe_mm", "wa_mpjpe100_mm", "pck_percent", "recall_percent"):
        assert ours[key] == approx(printed[key], abs=0.1)
    assert printed["clock_offset_s"] == approx(-0.4, abs=0.02)
    assert ("3D-PCK", "100.0 %") in studies.analyzed(take, "metrics").parts["metrics"]
    operators.write_report(filepath=str(tmp_path / "r.html"))
    operators.write_table(filepath=str(tmp_path / "r.csv"))
    assert "<svg" in (tmp_path / "r.html").read_text("utf-8")
    assert len((tmp_path / "r.csv").read_text("utf-8").splitlines()) == 1 + 180


def test_truth_that_does_not_fit_is_refused_and_the_old_one_stays(take, planted, truth, tmp_path):
    operators.load_truth(filepath=truth, align_clocks=True)
    write_result(moved(planted.take, shift_s=500), tmp_path / "other.npz")
    with pytest.raises(RuntimeError, match="shares no time"):
        operators.load_truth(filepath=str(tmp_path / "other.npz"))
    assert study(take).truth_name == "truth.npz"
    operators.load_truth(filepath=str(tmp_path / "other.npz"), offset="-500")
    assert world_error(take) == approx(0, abs=0.1)


def test_it_all_comes_back_when_the_file_is_opened_again(scene, take, truth, tmp_path):
    operators.load_truth(filepath=truth, align_clocks=True)
    shown(scene).rays = True
    before, rays = world_error(take), len(studies.inspection_of(take).residuals)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "study.blend"))
    (tmp_path / "truth.npz").unlink()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "study.blend"))
    take = active_take(bpy.context)
    assert shown(bpy.context.scene).rays and studies.ready(take, "rays") is None
    run_timer()
    assert len(studies.ready(take, "rays").parts["rays"]) == rays > 0
    assert world_error(take) == approx(before)


def test_the_analysis_follows_changes_to_the_take(planted, take):
    other = build_take(moved(planted.take, (0.02, 0, 0)))
    operators.compare_takes(other=take.name)
    assert world_error(other) == approx(20, abs=0.1)
    members(other, PERSON)[0].location.x -= 0.02
    assert world_error(other) == approx(10, abs=0.1)
    for armature in members(other, PERSON).values():
        bpy.data.objects.remove(armature)
    assert "holds nobody" in studies.analyzed(other, "findings", "metrics", "rays").problem


@pytest.mark.parametrize("edit", ["key", "layer", "target", "floor", "nothing"])
def test_what_is_drawn_follows_edits_by_hand(take, edit):
    armature = members(take, PERSON)[0]
    target = add_offset(armature).target
    old = studies.analyzed(take, "take")
    if edit == "key":
        fcurves_of(armature)[0].keyframe_points[9].co.y += 0.2
    elif edit == "layer":
        add_layer(armature)
    elif edit in ("target", "floor"):
        (target if edit == "target" else members(take, FLOOR)[0]).location.z += 0.1
    else:
        armature.update_tag()
    bpy.context.view_layer.update()
    assert studies.ready(take, "take") is old
    run_timer()
    new = studies.ready(take, "take")
    assert (new is old) == (edit == "nothing") and new.touched is None
    now = read_take(take)
    assert np.array_equal(new.parts["take"][0], now.tracks[0].points)
    assert new.inspection.take.floor_height == now.floor_height


def test_solving_a_range_again_adds_a_take_beside_the_original(scene, take):
    kept = study(take)
    kept.has_range, kept.first_frame, kept.last_frame, kept.stage_refinement = True, 20, 50, False
    bpy.context.view_layer.objects.active = members(take, PERSON)[0]
    for _ in range(2):
        operators.exclude(camera="cam2")
        operators.exclude(camera="cam1", what="RANGE")
    assert len(kept.exclusions) == 2
    operators.solve_again()
    again = active_take(bpy.context)
    solved = read_take(again)
    assert again != take and len(read_take(take).views) == 4
    assert [view.camera.name for view in solved.views] == ["cam1", "cam3", "cam4"]
    assert 0 not in solved.owners[0]
    assert placement_of(again).frame(np.array(solved.time_range)) == approx([20, 50], abs=0.01)
    assert study(again).truth_name == take.name and world_error(again) > 0


def test_looking_through_the_chosen_camera(scene, take):
    shown(scene).camera = "2"
    operators.look_through()
    assert scene.camera.name == "cam3"


def test_the_overlay_video(scene, take, tmp_path):
    scene.frame_end = 3
    operators.render_overlay(filepath=str(tmp_path / "all.mp4"))
    assert (tmp_path / "all.mp4").stat().st_size > 10_000


def test_disabling_leaves_no_timer(take):
    assert studies.ready(take, "rays") is None and bpy.app.timers.is_registered(studies._work)
    lamp_mocap.unregister()
    assert not bpy.app.timers.is_registered(studies._work)
