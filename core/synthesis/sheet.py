"""The contact sheet: a few frames of each camera with their labels drawn on, to see what was made."""

from typing import Any

import cv2
import numpy as np

from ..arrays import Ints
from .labels import HIDDEN, OUTSIDE, SKELETON, read_labels
from .layout import Dataset
from .pictures import read_picture, write_picture

MAX_CAMERAS, MAX_FRAMES, CELL_PX = 8, 4, 400
WHITE, GREEN, RED = (255, 255, 255), (80, 230, 60), (60, 60, 255)


def write_sheet(dataset: Dataset) -> None:
    """A row for each camera. Visible keypoints are green and hidden ones red."""
    frames = np.unique(np.linspace(0, dataset.frames - 1, MAX_FRAMES).round().astype(int)).tolist()
    labels = {frame: read_labels(dataset, frame) for frame in frames}
    rows = [
        np.hstack(
            [
                _cell(
                    read_picture(dataset.picture("images", index, frame)),
                    labels[frame][index],
                    f"{name}  {frame}",
                )
                for frame in frames
            ]
        )
        for index, name in enumerate(dataset.cameras[:MAX_CAMERAS])
    ]
    write_picture(dataset.folder / "contact-sheet.jpg", np.vstack(rows))


def _cell(image: Ints, annotations: list[dict[str, Any]], caption: str) -> Ints:
    scale = CELL_PX / image.shape[1]
    cell = cv2.resize(image, (CELL_PX, max(round(image.shape[0] * scale), 1)), interpolation=cv2.INTER_AREA)
    for annotation in annotations:
        table = np.reshape(annotation["keypoints"], (-1, 3))
        points, states = ((table[:, :2] + 0.5) * scale).astype(int).tolist(), table[:, 2]
        cv2.rectangle(cell, [round(value * scale) for value in annotation["bbox"]], WHITE)
        for a, b in np.array(SKELETON) - 1:
            if OUTSIDE not in (states[a], states[b]):
                cv2.line(cell, points[a], points[b], WHITE, 1, cv2.LINE_AA)
        for point, state in zip(points, states, strict=True):
            if state != OUTSIDE:
                cv2.circle(cell, point, 1, RED if state == HIDDEN else GREEN, -1, cv2.LINE_AA)
    cell[:18] = cell[:18] // 3
    cv2.putText(cell, caption, (5, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.42, WHITE, 1, cv2.LINE_AA)
    return np.pad(cell, ((1, 1), (1, 1), (0, 0)))
