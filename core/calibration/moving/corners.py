"""Corners of the background, followed from frame to frame by pyramidal Lucas-Kanade."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from ...arrays import Bools, Floats, Ints, norm
from ...progress import Progress
from .cuts import find_cuts
from .pictures import Box, Edges, Grey, Pictures, find_edges, is_central

CELL_PX = 32  # one corner a cell, so that a logo or a bush cannot outvote a faint floor
MIN_CORNER_STRENGTH = 3e-5  # OpenCV's least eigenvalue: a slope of under one grey level a pixel
EDGE_RATIO = 0.06  # Harris's k. A point on a painted line would slide along it
WINDOW_PX, PYRAMID_LEVELS = 13, 3
MAX_ROUND_TRIP_PX = 0.4  # tracked forwards and then back
KEYFRAME_S, EDGES_S = 0.16, 1.0  # between keyframes, and between looks for straight edges
KEYFRAME_SURVIVAL = 0.65  # or sooner, when only this share of the last one's corners is left
MIN_CORNERS = 12  # fewer say nothing of the camera
# A caption's corners creep by under this share of how far the picture behind it moves, once that is so far.
CAPTION_CREEP, BEHIND_CAPTION_PX, CAPTION_CELL_PX = 0.03, 6.0, 12


@dataclass(frozen=True)
class Corners:
    """A row for each sighting of a corner, sorted by frame."""

    time: Floats  # [F] of each frame
    is_keyframe: Bools  # [F] new corners start only in these
    frame: Ints  # [N]
    corner: Ints  # [N]
    pixels: Floats  # [N, 2]

    def between(self, start: int, stop: int) -> "Corners":
        """Those frames alone, numbered from zero."""
        rows = slice(*np.searchsorted(self.frame, [start, stop]))
        frames = self.time[start:stop], self.is_keyframe[start:stop]
        return Corners(*frames, self.frame[rows] - start, self.corner[rows], self.pixels[rows])

    def where(self, rows: Bools) -> "Corners":
        return replace(self, frame=self.frame[rows], corner=self.corner[rows], pixels=self.pixels[rows])

    def keyframes(self) -> "Corners":
        """The keyframes alone."""
        kept, number = self.where(self.is_keyframe[self.frame]), self.is_keyframe.cumsum() - 1
        time = self.time[self.is_keyframe]
        return replace(kept, time=time, is_keyframe=np.ones(len(time), bool), frame=number[kept.frame])

    def steps(self) -> tuple[Ints, Ints]:
        """The rows before and after each step of a corner from one frame to the next, corner by corner."""
        order = np.argsort(self.corner, kind="stable")
        same = np.diff(self.corner[order]) == 0
        return order[:-1][same], order[1:][same]

    def first_rows(self) -> Ints:
        """[N] the row in which each row's corner was first seen."""
        _, first, inverse = np.unique(self.corner, return_index=True, return_inverse=True)
        return first[inverse]

    def quantiles(self, rows: Ints, values: Floats, share: float) -> Floats:
        """[F] a quantile in each frame of the `values` of `rows`; NaN where there are too few."""
        return frame_quantiles(self.frame[rows], values, share, len(self.time))


def frame_quantiles(frame: Ints, values: Floats, share: float, count: int) -> Floats:
    """[count] a quantile of each frame's values; NaN where there are too few."""
    counts = np.bincount(frame, minlength=count)
    ordered = np.concatenate([values[np.lexsort((values, frame))], [np.nan]])
    places = counts.cumsum() - counts + (share * counts).astype(int)
    return np.where(counts >= MIN_CORNERS, ordered[places], np.nan)


def find_corners(picture: Grey, mask: Grey, taken: Floats) -> Floats:
    """[N, 2] the strongest corner of each cell that holds none of the points `taken`."""
    strength = cv2.cornerMinEigenVal(picture, 5)
    is_peak = strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))
    is_peak &= cv2.cornerHarris(picture, 9, 3, EDGE_RATIO) > 0
    free = mask.copy()
    for x, y in taken.astype(int).tolist():
        cv2.circle(free, (x, y), CELL_PX // 3, (0,), -1)
    y, x = np.nonzero(is_peak & (free > 0) & (strength > MIN_CORNER_STRENGTH))
    found = np.column_stack([x, y])[np.argsort(-strength[y, x])].astype(np.float32)
    points = np.concatenate([taken, found])
    first = np.unique((points // CELL_PX) @ (1, 1000), return_index=True)[1]
    return points[first[first >= len(taken)]]


def flow(
    before: Grey, after: Grey, points: Floats, guess: Floats, levels: int = PYRAMID_LEVELS
) -> tuple[Floats, Bools]:
    """Where points [N, 2] went, starting from a `guess`, and whether each was found."""
    if not len(points):
        return points, np.zeros(0, bool)

    def follow(a: Grey, b: Grey, start: Floats, end: Floats, levels: int) -> tuple[Floats, Bools]:
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            *(a, b, start, end.astype(np.float32)),
            winSize=(WINDOW_PX, WINDOW_PX),
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            minEigThreshold=1e-5,
        )
        return np.asarray(moved, np.float32), status[:, 0] > 0

    there, is_found = follow(before, after, points, guess, levels)
    back, is_back = follow(after, before, there, points, 0)
    return there, is_found & is_back & (norm(back - points) < MAX_ROUND_TRIP_PX)


def follow_corners(
    pictures: Pictures, indices: Ints, box: Box, progress: Progress
) -> tuple[list[Corners], Edges]:
    """The background's corners in the frames at `indices`, shot by shot, and its edges in some of them."""
    time = pictures.time[indices]
    points: Floats = np.zeros((0, 2), np.float32)
    speeds, ids = points, np.zeros(0, np.int32)
    seen_ids, seen_points, keys, survival, thumbnails = [], [], [], [], []
    edges = dict[float, Floats]()
    previous, next_id, key_time, key_count = None, 0, -np.inf, 0
    for number, picture in enumerate(pictures.read(indices)):
        progress("Following the background", number / len(indices))
        mask, count = pictures.background(indices[number], box), len(points)
        if previous is not None:
            moved, kept = flow(previous, picture, points, points + speeds)
            x, y = moved.clip(0, np.subtract(pictures.size, 1)).astype(int).T
            kept &= (mask[y, x] > 0) & _moves_like_neighbours(points, moved - points)
            points, speeds, ids = moved[kept], (moved - points)[kept], ids[kept]
        survival.append(len(points) / max(count, 1))
        keys.append(time[number] - key_time >= KEYFRAME_S or len(points) < KEYFRAME_SURVIVAL * key_count)
        if keys[-1]:
            new = find_corners(picture, mask, points)
            usual = np.median(speeds, axis=0) if len(speeds) else np.zeros(2, np.float32)
            points, speeds = np.concatenate([points, new]), np.concatenate([speeds, 0 * new + usual])
            ids = np.concatenate([ids, next_id + np.arange(len(new), dtype=np.int32)])
            next_id, key_time, key_count = next_id + len(new), time[number], len(points)
        if time[number] >= next(reversed(edges), -np.inf) + EDGES_S:
            edges[time[number]] = find_edges(picture, mask)
        seen_ids.append(ids)
        seen_points.append(points)
        inside = picture[box[1] : box[3], box[0] : box[2]]
        thumbnails.append(cv2.resize(inside[::4, ::4], (16, 16), interpolation=cv2.INTER_AREA).ravel())
        previous = picture

    frame = np.repeat(np.arange(len(keys), dtype=np.int32), [len(each) for each in seen_ids])
    sightings = frame, np.concatenate(seen_ids), np.concatenate(seen_points)
    corners = Corners(time[: len(keys)], np.array(keys), *sightings)
    starts = [0, *find_cuts(np.array(thumbnails, np.float32), np.array(survival)), len(keys)]
    shots = [corners.between(start, stop) for start, stop in pairwise(starts)]
    for shot in shots:
        shot.is_keyframe[[0, -1]] = True
    edge_time = np.repeat(list(edges), [len(ends) for ends in edges.values()])
    return [_without_captions(shot, box) for shot in shots], Edges(
        edge_time, np.concatenate([*edges.values()])
    )


def _moves_like_neighbours(points: Floats, shifts: Floats) -> Bools:
    """Whether each shift is near the median of the nearest points'. It catches jumps to a like corner."""
    if len(points) < MIN_CORNERS:
        return np.ones(len(points), bool)
    places = points[:, 0] + 1j * points[:, 1]
    nearest = np.argpartition(abs(places[:, None] - places), 6, axis=1)[:, :7]
    usual = np.sort(shifts[nearest], axis=1)[:, 3]
    return norm(shifts - usual) < 3 + 0.5 * norm(usual)


def _without_captions(corners: Corners, box: Box) -> Corners:
    """Without the corners of logos, scores and subtitles, which stay put while the picture moves."""
    before, after = corners.steps()
    is_inner = is_central(corners.pixels, box)
    before, after = before[is_inner[after]], after[is_inner[after]]
    speeds = corners.quantiles(after, norm(corners.pixels[after] - corners.pixels[before]), 0.3)
    # Shake under a tenth of a pixel a frame is noise, and would add up.
    travelled = np.cumsum(np.where(speeds > 0.1, speeds, 0))
    first = corners.first_rows()
    strayed, behind = np.zeros(len(first)), np.zeros(len(first))
    np.maximum.at(strayed, first, norm(corners.pixels - corners.pixels[first]))
    np.maximum.at(behind, first, travelled[corners.frame] - travelled[corners.frame[first]])
    is_caption = ~is_inner & (behind > BEHIND_CAPTION_PX) & (strayed < CAPTION_CREEP * behind)
    # They are still there when too little else is followed to tell.
    cells = (corners.pixels // CAPTION_CELL_PX).astype(int) @ (1, 1000)
    return corners.where(~np.isin(cells, cells[is_caption & (first == np.arange(len(first)))])[first])
