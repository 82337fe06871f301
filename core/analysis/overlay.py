"""Pictures through the rig's cameras: footage, detected keypoints and reprojected bodies.

All is drawn in the image with the camera's own lens, so it lines up for fisheyes too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from ..arrays import Floats, Image, norm
from ..body.skeleton import JOINTS, KEYPOINT_NAMES, KEYPOINT_POINTS, KEYPOINTS, POINT_NAMES
from ..capture import Camera
from ..colors import GHOST, REJECTED, UNKNOWN, display_color
from ..errors import InputError
from ..footage import Footage
from ..formats.footage import open_footage
from ..geometry.timing import SAME_TIME_S
from ..take import Take
from .evidence import in_view
from .ownership import REACH_STEPS
from .positions import BONES, Positions
from .residuals import frame_step, nearest_rows, points_at, view_residuals

Color: TypeAlias = tuple[float, float, float]
BACKGROUND, GRID, WHITE, BLACK = (0.11, 0.115, 0.13), (0.24, 0.25, 0.28), (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)
GRID_M = 5  # how far the floor's grid reaches, where there is no footage
CLOSE_UP_M = 2.4  # the height of a close-up, at the person
# The flesh around the bone that ends at each joint, as a radius. The top of the head follows the joints.
_LIMB_RADII_M = (
    np.array([8, 8, 11, 7, 7, 12, 5, 5, 13, 4, 4, 8, 7, 7, 5, 6, 6, 4.5, 4.5, 3.5, 3.5, 3, 3, 9]) / 100
)
_LIMB_BONES = np.array([*BONES[JOINTS], (POINT_NAMES.index("left_ear"), POINT_NAMES.index("right_ear"))])
_IS_RIGHT = np.array([name.startswith("right") for name in KEYPOINT_NAMES])
_SHIFT = 4  # OpenCV draws to 1/16 of a pixel
_FAR_PX = 20_000  # further out than this, a point is as good as behind the camera


@dataclass(frozen=True)
class _Canvas:
    """An image of part of a camera's view at one time."""

    image: Image
    camera: Camera
    time: float
    corner: Floats  # the camera's pixel coordinates of the image's top-left corner
    scale: float

    @property
    def line_px(self) -> int:
        return max(1, round(min(self.image.shape[:2]) / 500))

    def at(self, pixels: Floats) -> Floats:
        """Where the camera's pixels are in the image."""
        return (pixels - self.corner) * self.scale - 0.5

    def project(self, points: Floats) -> Floats:
        pixels = self.camera.project(np.array([self.time]), points.reshape(1, -1, 3))
        return self.at(pixels).reshape(*points.shape[:-1], 2)

    def curves(self, ends: Floats, pieces: int = 4) -> Floats:
        """[N, pieces, 2, 2] the segments that straight lines [N, 2, 3] in the world become."""
        along = np.linspace(0, 1, pieces + 1)[:, None]
        path = self.project(ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * along)
        return np.stack([path[:, :-1], path[:, 1:]], 2)

    def lines(self, segments: Floats, color: Color, width_px: float, image: Image | None = None) -> None:
        segments = segments.reshape(-1, 2, 2)
        fixed = (segments[(abs(segments) < _FAR_PX).all((1, 2))] * 2**_SHIFT).round().astype(np.int32)
        target, style = (self.image, cv2.LINE_AA) if image is None else (image, cv2.LINE_8)
        width = int(np.clip(width_px, 1, 1000))
        cv2.polylines(target, list(fixed), False, _bytes(color), width, style, _SHIFT)

    def dots(self, pixels: Floats, color: Color, size_px: float) -> None:
        self.lines(np.stack([pixels, pixels], 1), color, size_px)


class Overlay:
    """Makes pictures of a take. `ghosts` are other motions to draw, on the take's clock."""

    def __init__(self, take: Take, ghosts: Sequence[tuple[Positions, Color]] = ()) -> None:
        self.take, self.ghosts = take, ghosts
        self.problems: dict[int, str] = {}  # why a view's footage cannot be shown
        self._footage: dict[int, Footage] = {}
        self._steps_s = [frame_step(view.detections.time) for view in take.views]

    @classmethod
    def with_truth(cls, take: Take, truth: Positions | None) -> "Overlay":
        return cls(take, [] if truth is None else [(truth, GHOST)])

    def picture(self, view: int, time: float, size: tuple[int, int], around: Floats | None = None) -> Image:
        """A view's frame nearest to `time`, upright, as large as fits in `size` (width, height).

        With a point `around` [3] that the camera sees, it is a close-up of that place.
        """
        camera, detections = self.take.views[view].camera, self.take.views[view].detections
        row = nearest_rows(detections.time, np.array([time]), REACH_STEPS * self._steps_s[view])[0]
        time = float(detections.time[row]) if row >= 0 else time
        frame, time = self._frame(view, time, keep_time=row >= 0)
        turns = _quarter_turns(camera)
        canvas = _blank(camera, time, size[::-1] if turns % 2 else size, around)
        if frame is None:
            canvas.lines(canvas.curves(self._grid(), 24), GRID, 1)
        else:
            _paste(canvas, frame)
        if camera.is_posed(np.array([time]))[0]:
            self._draw_bodies(canvas)
        rows = slice(*np.searchsorted(detections.time, [time - SAME_TIME_S, time + SAME_TIME_S]))
        self._draw_detections(canvas, view, rows)
        image = np.ascontiguousarray(np.rot90(canvas.image, turns))
        _label(image, camera.name + (" (footage cannot be read)" if view in self.problems else ""))
        return image

    def sheet(self, time: float, size: tuple[int, int], around: Floats | None = None) -> Image:
        """All the views in a grid that fits in `size`. Its sides are even, as video codecs want.

        Close-ups `around` a point are of the views that hold it, if any does.
        """
        views = [] if around is None else self.views_of(time, around)
        views = views or list(range(len(self.take.views)))
        count, camera = len(views), self.take.views[views[0]].camera
        aspect = (camera.lens.size[0] / camera.lens.size[1]) ** (-1 if _quarter_turns(camera) % 2 else 1)
        aspect = aspect if around is None else 0.75
        layouts = [(columns, -(-count // columns)) for columns in range(1, count + 1)]
        heights = [min(size[0] / columns / aspect, size[1] / rows) for columns, rows in layouts]
        columns, rows = layouts[int(np.argmax(heights))]
        width, height = (max(2, 2 * int(side / 2)) for side in (max(heights) * aspect, max(heights)))
        sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
        for index, view in enumerate(views):
            tile = self.picture(view, time, (width - 2, height - 2), around)
            top = index // columns * height + (height - tile.shape[0]) // 2
            left = index % columns * width + (width - tile.shape[1]) // 2
            sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        return sheet

    def views_of(self, time: float, place: Floats) -> list[int]:
        """The views whose image holds a point [3] at one time."""
        seen = (in_view(view.camera, np.array([time]), place[None, None]) for view in self.take.views)
        return [view for view, inside in enumerate(seen) if inside.all()]

    def _frame(self, view: int, time: float, keep_time: bool) -> tuple[Image | None, float]:
        """The footage at a time, and that frame's own time. Lost footage does not stop the rest."""
        camera = self.take.views[view].camera
        if camera.video is None or view in self.problems:
            return None, time
        try:
            if view not in self._footage:
                self._footage[view] = open_footage(camera)
            footage = self._footage[view]
            if (index := footage.index_at(time)) is None:
                return None, time
            image = footage.frame(index)
            if (zoom := camera.zoom_at(np.array([time]))[0]) != 1:
                shrink = cv2.getRotationMatrix2D(camera.lens.center, 0, 1 / zoom)
                image = np.asarray(cv2.warpAffine(image, shrink, camera.lens.size), np.uint8)
            return image, time if keep_time else footage.times[index] + camera.time_offset_s
        except InputError as error:
            self.problems[view] = str(error)
            return None, time

    def _grid(self) -> Floats:
        """[N, 2, 3] lines a metre apart on the floor, around where the take begins."""
        starts = [track.pelvis[0] for track in self.take.tracks] or [np.zeros(3)]
        marks = np.arange(-GRID_M, GRID_M + 1.0)
        lines = np.array([[(at, -GRID_M, 0), (at, GRID_M, 0)] for at in marks])
        middle = np.append(np.median(starts, 0)[:2].round(), self.take.floor_height)
        return np.concatenate([lines, lines[..., [1, 0, 2]]]) + middle

    def _draw_bodies(self, canvas: _Canvas) -> None:
        time = np.array([canvas.time])
        eye, everything = canvas.camera.T_world_cam(time)[0, :3, 3], list(range(len(POINT_NAMES)))
        places = ((track.person, *points_at(track, time, everything)) for track in self.take.tracks)
        bodies = [(who, points[0]) for who, points, known in places if known[0]]
        bodies.sort(key=lambda body: -norm(body[1][0] - eye))
        flesh = canvas.image.copy()
        for who, points in bodies:
            ends = points[_LIMB_BONES]
            widths = 2 * _LIMB_RADII_M * canvas.camera.lens.focal[0] * canvas.scale / norm(ends.mean(1) - eye)
            for segments, width in zip(canvas.curves(ends, 1), widths, strict=True):
                canvas.lines(segments, display_color(who), width, flesh)
        cv2.addWeighted(flesh, 0.3, canvas.image, 0.7, 0, canvas.image)
        for who, points in bodies:
            bones = canvas.curves(points[KEYPOINT_POINTS][BONES[KEYPOINTS]])
            canvas.lines(bones, display_color(who), 1 + canvas.line_px)
        for ghost, color in self.ghosts:
            for points in ghost.poses_at(canvas.time).values():
                canvas.lines(canvas.curves(points[BONES[len(points)]]), color, canvas.line_px)

    def _draw_detections(self, canvas: _Canvas, view: int, rows: slice) -> None:
        """Dots on the left side and rings on the right, each tied to where the body has that keypoint."""
        residuals = view_residuals(self.take, view, rows)
        detected = canvas.at(self.take.views[view].detections.keypoints[rows, :, :2])
        detected[residuals.score <= 0] = np.nan
        fitted = canvas.project(residuals.fitted)
        owned, size = residuals.person >= 0, np.clip(canvas.image.shape[0] / 110, 2, 10)
        canvas.lines(detected[~owned][:, BONES[KEYPOINTS]], UNKNOWN, canvas.line_px)
        for chosen, color in ((~residuals.rejected, WHITE), (residuals.rejected, REJECTED)):
            canvas.lines(np.stack([detected[chosen], fitted[chosen]], 1), color, canvas.line_px)
            canvas.dots(detected[chosen], color, size)
        canvas.dots(detected[:, _IS_RIGHT].reshape(-1, 2), BLACK, size / 2)


def _blank(camera: Camera, time: float, size: tuple[int, int], around: Floats | None) -> _Canvas:
    corner, extent = np.full(2, -0.5), np.array(camera.lens.size, float)
    if around is not None:
        middle = camera.project(np.array([time]), around[None, None])[0, 0]
        if camera.lens.contains(middle):
            distance = norm(around - camera.T_world_cam(np.array([time]))[0, :3, 3])
            reach = min(CLOSE_UP_M * camera.lens.focal[0] / max(distance, 1e-3), extent.max())
            extent = np.array(size) * reach / max(size)
            corner = middle - extent / 2
    scale = float((size / extent).min())
    width, height = (extent * scale).round().clip(1).astype(int)
    image = np.empty((height, width, 3), np.uint8)
    cv2.rectangle(image, (0, 0), (width, height), _bytes(BACKGROUND), cv2.FILLED)
    return _Canvas(image, camera, time, corner, scale)


def _paste(canvas: _Canvas, frame: Image) -> None:
    """Footage of another resolution than the calibration's is taken to cover the same view."""
    stretch = np.divide(canvas.camera.lens.size, frame.shape[1::-1])
    to_canvas = np.column_stack([np.diag(stretch * canvas.scale), canvas.at(stretch / 2 - 0.5)])
    size = canvas.image.shape[1::-1]
    cv2.warpAffine(frame, to_canvas, size, canvas.image, borderMode=cv2.BORDER_TRANSPARENT)


def _quarter_turns(camera: Camera) -> int:
    """How often to turn a camera's image anticlockwise for people to stand upright."""
    time = np.zeros(1) if camera.trajectory is None else camera.trajectory.time
    x, y, _ = camera.T_world_cam(time[:: len(time) // 8 + 1])[:, 2, :3].mean(0)
    return round(np.arctan2(x, -y) / (np.pi / 2)) % 4 if np.hypot(x, y) > 0.5 else 0


def _label(image: Image, text: str) -> None:
    size = float(np.clip(image.shape[0] / 900, 0.42, 0.8))
    for color, weight in ((BLACK, 3), (WHITE, 1)):
        where = round(14 * size), round(34 * size)
        cv2.putText(image, text, where, cv2.FONT_HERSHEY_SIMPLEX, size, _bytes(color), weight, cv2.LINE_AA)


def _bytes(color: Color) -> list[int]:
    return [round(255 * channel) for channel in color]
