"""Inspecting a take in the scene: its truth and its findings."""

import io
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Context, Scene

from ...core.analysis.diagnosis import Finding
from ...core.analysis.inspection import Inspection
from ...core.analysis.matching import WITHIN_M, compare
from ...core.analysis.metrics import METRICS, figure
from ...core.analysis.positions import Positions
from ...core.analysis.runs import Run
from ...core.errors import InputError
from ...core.formats.result import write_result
from ...core.formats.truth import positions_arrays, positions_from_arrays
from ..scene import read_take
from ..studies import analyzed, forget
from ..takes.armatures import leave_edit_modes
from ..takes.lookup import CAMERA, PERSON, active_take, members, placement_of
from .inspect_settings import ALL_CAMERAS, ranking, shown, study

# After a jump the viewport stands this far from the person, and reaches about this far above and below them.
FRAMING_M, HALF_VIEW_M = 4.5, 1.8
SLACK_S = 0.5  # a finding's range is solved again with this much on either side


def _metric_rows(inspection: Inspection) -> list[tuple[str, str]]:
    values = inspection.evaluation.metrics if inspection.evaluation else {}
    known = ((METRICS[key], value) for key, value in values.items() if value is not None)
    return [(metric.label, f"{figure(value)} {metric.unit}") for metric, value in known]


# What the panels and overlays can ask `studies` for.
PARTS: dict[str, Callable[[Inspection], Any]] = {
    "take": lambda inspection: [track.points for track in inspection.take.tracks],
    "rays": lambda inspection: inspection.residuals,
    "findings": lambda inspection: inspection.findings,
    "residuals": lambda inspection: (inspection.cameras, inspection.keypoints),
    "metrics": _metric_rows,
    "evidence": lambda inspection: inspection.evidence,
}


def inspect(collection: Collection) -> tuple[Inspection, str]:
    """The take as it now is, and why its truth no longer fits it, if that is so."""
    take, kept = read_take(collection), study(collection)
    if not kept.truth_revision:
        return Inspection(take), ""
    with np.load(io.BytesIO(kept.truth), allow_pickle=False) as arrays:
        stored = dict(arrays)
    try:
        truth = positions_from_arrays(stored, Path(kept.truth_name))
        return Inspection(take, compare(Positions.of(take), truth, None, 0, kept.within)), ""
    except InputError as error:
        return Inspection(take), str(error)


def set_truth(
    collection: Collection,
    truth: Positions,
    name: str,
    offset_s: float | None = None,
    within_m: float = WITHIN_M,
) -> None:
    """Keep `truth` with a take, on its clock. Truth that does not fit the take is refused."""
    comparison = compare(Positions.of(read_take(collection)), truth, None, offset_s, within_m)
    archive = io.BytesIO()
    np.savez(archive, **positions_arrays(comparison.truth))
    kept = study(collection)
    kept.truth, kept.truth_revision, kept.truth_name = archive.getvalue(), uuid.uuid4().hex, name
    kept.truth_note = f"Added {comparison.offset_s:.3f} s to its clock." if comparison.offset_s else ""
    kept.within, kept.is_wanted = within_m, True


def as_run(collection: Collection) -> Run:
    """The take as it is this instant, measured against its truth."""
    forget(collection)
    analysis = analyzed(collection)
    if analysis.inspection is None or analysis.inspection.evaluation is None:
        raise InputError(collection.name, "cannot be measured", analysis.problem.removesuffix("."))
    return Run(collection.name, analysis.inspection.evaluation, analysis.inspection.take)


def jump_to_finding(context: Context) -> None:
    """Go to the chosen finding: its worst frame, its person, its camera, and its range for solving again."""
    take, chosen, scene = active_take(context), ranking(context).chosen, context.scene
    if take is None or scene is None or chosen < 0:
        return
    analysis, placement, kept = analyzed(take, "findings"), placement_of(take), study(take)
    if analysis.inspection is None or chosen >= len(analysis.inspection.findings):
        return
    finding: Finding = analysis.inspection.findings[chosen]
    scene.frame_set(round(placement.frame(finding.time)))
    kept.has_range = not finding.is_of_a_camera
    first, last = analysis.inspection.take.time_range
    kept.first_frame = round(placement.frame(min(finding.start, max(first, finding.start - SLACK_S))))
    kept.last_frame = round(placement.frame(max(finding.end, min(last, finding.end + SLACK_S))))
    views = analysis.inspection.take.views
    for index in members(take, CAMERA):
        if views[index].camera.name == finding.camera and shown(scene).camera != ALL_CAMERAS:
            shown(scene).camera = str(index)
    activate(context, take, finding.person)
    for window in getattr(context.window_manager, "windows", ()):
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                view = area.spaces.active.region_3d
                view.view_perspective = "PERSP"
                # The person stands in the middle of what the camera view leaves free.
                drop_m = shown(scene).picture * shown(scene).picture_size * HALF_VIEW_M
                up = np.array(view.view_rotation.to_matrix())[:, 1]
                view.view_location = placement.to_scene(finding.place - drop_m * up)
                view.view_distance = FRAMING_M * placement.units_per_m
            elif area.type == "DOPESHEET_EDITOR" and not bpy.app.background:
                _scroll_to_playhead(context, window, area)


def _scroll_to_playhead(context: Any, window: Any, area: Any) -> None:
    region = next(region for region in area.regions if region.type == "WINDOW")
    if not 0 <= region.view2d.view_to_region(context.scene.frame_current, 0, clip=False)[0] < region.width:
        with context.temp_override(window=window, area=area, region=region):
            bpy.ops.action.view_frame()


def activate(context: Context, take: Collection, person: int | None) -> None:
    """Select only this person, if they are in the scene."""
    layer, armature = context.view_layer, None if person is None else members(take, PERSON).get(person)
    if layer is None or armature is None or armature.name not in layer.objects:
        return
    leave_edit_modes()
    for other in list(layer.objects.selected):
        other.select_set(False)
    armature.select_set(True)
    layer.objects.active = armature


def overlay_arguments(scene: Scene, collection: Collection, folder: Path) -> list[str | Path]:
    """Write what `lamp-mocap overlay` needs to draw the scene's frame range, and return its arguments."""
    kept, time = study(collection), placement_of(collection).time
    write_result(read_take(collection), result := folder / "take.npz")
    arguments: list[str | Path] = [
        result,
        f"--start={time(scene.frame_start)!r}",
        f"--end={time(scene.frame_end)!r}",
    ]
    if kept.truth_revision and shown(scene).ghost:
        (truth := folder / "truth.npz").write_bytes(kept.truth)
        return [*arguments, "--truth", truth, "--offset=0", f"--within={kept.within}"]
    return arguments
