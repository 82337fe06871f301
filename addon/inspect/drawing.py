"""Drawing a take's analysis with the GPU module: in the viewport's world, over it, and on the timeline."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import blf
import bpy
import cv2
import gpu
import numpy as np
from bpy.types import Collection
from gpu_extras.batch import batch_for_shader
from gpu_extras.presets import draw_texture_2d

from ...core.analysis import sketch
from ...core.analysis.inspection import Inspection
from ...core.analysis.residuals import points_at
from ...core.analysis.strips import BACKDROP, BAR_ROWS, Lane, lanes_of, strip_image
from ...core.arrays import Floats
from ...core.body.skeleton import JOINT_NAMES
from ...core.colors import display_color
from ..cleanup.flag_list import flags_in
from ..studies import Analysis
from ..takes.lookup import BODY, active_person, members, placement_of
from ..takes.placement import Placement
from .inspect_settings import shown

T = TypeVar("T")
AMBIENT = 0.55  # how bright a tinted body is at its outline
MAX_POINTS = 300_000
# In pixels at an interface scale of 1.
MARGIN_PX, RULER_PX, SCROLLBAR_PX, MARKERS_PX, MAX_ROW_PX, TEXT_PX = 10, 24, 12, 30, 12, 10


def _kept(analysis: Analysis, name: Hashable, key: Hashable, make: Callable[[], T]) -> T:
    """What `make` returned last time, unless `key` has changed since.

    Keep arrays here, never the GPU's own objects: freeing one while Blender quits can crash it.
    """
    if name not in analysis.drawn or analysis.drawn[name][0] != key:
        analysis.drawn[name] = key, make()
    return analysis.drawn[name][1]


def _now(context: Any, placement: Placement) -> float:
    return placement.time(context.scene.frame_current_final)


def _floats(array: Floats, width: int) -> Any:
    return np.ascontiguousarray(array.reshape(-1, width), np.float32)


def draw_world(context: Any, take: Collection, analysis: Analysis) -> None:
    inspection, show, placement = analysis.inspection, shown(context.scene), placement_of(take)
    assert inspection
    time, person = _now(context, placement), active_person(context)
    people = [person] if show.only_active and person is not None else None
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_mask_set(False)
    gpu.state.depth_test_set("LESS_EQUAL")
    if show.point_cloud and (cloud := inspection.take.point_cloud) is not None:
        _draw_points(analysis, cloud, placement)
    if show.error:
        _tint_bodies(context, take, analysis, sketch.error_colors(inspection, time))
    gpu.state.depth_test_set("NONE")  # joints lie inside the body
    thin = [sketch.rays(inspection, time, show.ray_color, people)] if show.rays else []
    thin += [sketch.trails(inspection, time, show.trail_seconds, people)] if show.trails else []
    _draw_lines(context, sketch.Lines.joined(thin), placement, 1)
    if show.ghost:
        _draw_lines(context, sketch.ghost(inspection, time), placement, 2)
    gpu.state.blend_set("NONE")


def _draw_lines(context: Any, lines: sketch.Lines, placement: Placement, width_px: float) -> None:
    if len(lines.ends):
        shader: Any = gpu.shader.from_builtin("POLYLINE_SMOOTH_COLOR")
        shader.uniform_float("viewportSize", (context.region.width, context.region.height))
        shader.uniform_float("lineWidth", width_px * context.preferences.system.ui_scale)
        content = {"pos": _floats(placement.to_scene(lines.ends), 3), "color": _floats(lines.colors, 4)}
        batch_for_shader(shader, "LINES", content).draw(shader)


def _draw_points(analysis: Analysis, cloud: Floats, placement: Placement) -> None:
    shader: Any = gpu.shader.from_builtin(
        "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5) else "UNIFORM_COLOR"
    )
    step = len(cloud) // MAX_POINTS + 1
    points = _kept(analysis, "points", None, lambda: _floats(placement.to_scene(cloud[::step]), 3))
    shader.uniform_float("color", (0.75, 0.78, 0.85, 0.7))
    gpu.state.point_size_set(2)
    batch_for_shader(shader, "POINTS", {"pos": points}).draw(shader)


def _tint_bodies(context: Any, take: Collection, analysis: Analysis, colors: dict[int, Floats]) -> None:
    """Draw each body again, as Blender has posed it, a hair nearer to the eye and lit from there."""
    shader: Any = gpu.shader.from_builtin("SMOOTH_COLOR")
    nearer = gpu.matrix.get_projection_matrix()
    nearer[2][3] -= 0.002 * abs(nearer[2][3]) if context.region_data.is_perspective else 1e-5
    gpu.state.face_culling_set("BACK")
    gpu.state.depth_mask_set(True)
    for person, body in members(take, BODY).items():
        if person not in colors or body.mode != "OBJECT" or not body.visible_get():
            continue
        posed: Any = body.evaluated_get(context.evaluated_depsgraph_get())
        count = len(posed.data.vertices)
        weights, triangles = _kept(analysis, ("skin", person), count, partial(_skin, posed))
        (vertices, normals), tint = np.empty((2, count, 3), np.float32), np.ones((count, 4), np.float32)
        posed.data.attributes["position"].data.foreach_get("vector", vertices.ravel())
        posed.data.vertex_normals.foreach_get("vector", normals.ravel())
        eye = np.float32((context.region_data.view_matrix @ posed.matrix_world)[2].xyz.normalized())
        light = AMBIENT + (1 - AMBIENT) * abs(normals @ eye)
        tint[:, :3] = weights @ colors[person].astype(np.float32) * light[:, None]
        content: Any = {"pos": vertices, "color": tint}
        with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
            gpu.matrix.multiply_matrix(posed.matrix_world)
            gpu.matrix.load_projection_matrix(nearer)
            batch_for_shader(shader, "TRIS", content, indices=triangles).draw(shader)
    gpu.state.depth_mask_set(False)
    gpu.state.face_culling_set("NONE")


def _skin(posed: Any) -> tuple[Floats, Any]:
    """A body's weights [V, 24] and its triangles."""
    mesh, names = posed.data, [group.name for group in posed.vertex_groups]
    weights = np.zeros((len(mesh.vertices), len(names) + 1), np.float32)
    for vertex in mesh.vertices:
        for share in vertex.groups:
            weights[vertex.index, share.group] = share.weight
    corners = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("vertices", corners.ravel())
    return weights[:, [names.index(joint) if joint in names else -1 for joint in JOINT_NAMES]], corners


def _draw_image(rgba: Floats, left: float, bottom: float, texture_format: Any) -> None:
    """sRGB pixels [H, W, 4] from 0 to 1, bottom row first. Only the viewport wants them decoded to linear."""
    size, data = rgba.shape[1::-1], gpu.types.Buffer("FLOAT", rgba.size, _floats(rgba, 1).ravel())
    gpu.state.blend_set("ALPHA")
    draw_texture_2d(gpu.types.GPUTexture(size, format=texture_format, data=data), (left, bottom), *size)
    gpu.state.blend_set("NONE")


def draw_picture(context: Any, take: Collection, analysis: Analysis) -> None:
    """The camera view, in the lower left of the part of the viewport that no sidebar covers."""
    inspection, show = analysis.inspection, shown(context.scene)
    assert inspection
    if not inspection.take.views:
        return
    margin = round(MARGIN_PX * context.preferences.system.ui_scale)
    covered = {r.type: r for r in context.area.regions if context.preferences.system.use_region_overlap}
    left, right = (covered[side].width if side in covered else 0 for side in ("TOOLS", "UI"))
    top = sum(covered[bar].height for bar in ("HEADER", "TOOL_HEADER") if bar in covered)
    width = max(context.region.width - left - right - 2 * margin, 64)
    size = width, max(round((context.region.height - top - 2 * margin) * show.picture_size), 64)
    time, camera = _now(context, placement_of(take)), show.camera
    person = active_person(context) if show.only_active else None

    def pixels() -> Floats:
        overlay, around = inspection.overlay, _pelvis(inspection, person, time)
        if camera.isdigit():
            image = overlay.picture(int(camera), time, size if around is None else (min(size),) * 2, around)
        else:
            image = overlay.sheet(time, size, around)
        return np.multiply(cv2.cvtColor(image[::-1], cv2.COLOR_RGB2RGBA), 1 / 255, dtype=np.float32)

    picture = _kept(analysis, ("picture", context.region.as_pointer()), (time, camera, person, size), pixels)
    _draw_image(picture, left + margin, margin, "SRGB8_A8")


def _pelvis(inspection: Inspection, person: int | None, time: float) -> Floats | None:
    for track in inspection.take.tracks:
        if track.person == person and (found := points_at(track, np.array([time]), [0]))[1][0]:
            return found[0][0, 0]
    return None


def draw_strips(context: Any, take: Collection, analysis: Analysis) -> None:
    """From the markers up. Where there is little room, only the bar charts are drawn."""
    region, scale = context.region, context.preferences.system.ui_scale
    time, flags = placement_of(take).time, flags_in(take)

    def all_lanes() -> dict[int, list[Lane]]:
        assert analysis.inspection
        return lanes_of(analysis.inspection, [(f.person, time(f.start), time(f.end)) for f in flags.entries])

    first, last = (time(region.view2d.region_to_view(x, 0)[0]) for x in (0, region.width))
    person = active_person(context) if shown(context.scene).only_active else None
    strips = {
        who: lanes
        for who, lanes in _kept(analysis, "lanes", flags.token, all_lanes).items()
        if person in (None, who) and lanes[0].time[0] <= last and lanes[0].time[-1] >= first
    }
    bottom, room = round(SCROLLBAR_PX * scale), region.height - (RULER_PX + SCROLLBAR_PX) * scale
    if context.scene.timeline_markers and context.space_data.show_markers and room > 2 * MARKERS_PX * scale:
        bottom, room = bottom + round(MARKERS_PX * scale), room - MARKERS_PX * scale
    if _rows(strips) > room:
        strips = {
            who: lanes[-1:] for who, lanes in list(strips.items())[: max(int(room / (BAR_ROWS + 1)), 0)]
        }
    if not strips:
        return
    row_px = int(min(room / _rows(strips), MAX_ROW_PX * scale))

    def pixels() -> Floats:
        edges, gap = (
            np.linspace(first, last, region.width + 1),
            np.zeros((row_px, region.width, 4), np.float32),
        )
        images = (strip_image(lanes, edges, row_px) for lanes in reversed(strips.values()))
        return np.concatenate([part for image in images for part in (image, gap)])

    key = first, last, region.width, row_px, tuple(strips), _rows(strips), flags.token
    _draw_image(_kept(analysis, ("strips", region.as_pointer()), key, pixels), 0, bottom, "RGBA8")
    _label_lanes(strips, bottom, row_px, scale)


def _rows(strips: dict[int, list[Lane]]) -> int:
    return sum(lane.rows for lanes in strips.values() for lane in lanes) + len(strips)


def _label_lanes(strips: dict[int, list[Lane]], bottom: int, row_px: int, scale: float) -> None:
    """Each lane's name if it fits, and each person's if their whole strip has room for it."""
    size = TEXT_PX * scale
    blf.size(0, size)
    for who, lanes in reversed(strips.items()):
        for lane in reversed(lanes):
            text = lane.label if lane.color else f"Person {who}: {lane.label}"
            height = max(lane.rows * row_px, round(0.8 * size))
            if height <= row_px * (lane.rows if lane.color else _rows({who: lanes})):
                width = round(blf.dimensions(0, text)[0] + 8 * scale)
                _draw_image(np.full((height, width, 4), BACKDROP, np.float32), 0, bottom, "RGBA8")
                blf.color(0, *((0.9, 0.9, 0.9) if lane.color else display_color(who)), 1)
                blf.position(0, 4 * scale, bottom + (height - 0.7 * size) / 2, 0)
                blf.draw(0, text)
            bottom += lane.rows * row_px
        bottom += row_px
