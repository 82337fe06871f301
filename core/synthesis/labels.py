"""COCO's labels: keypoints with their true occlusion, boxes and masks."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, norm
from ..body.skeleton import COCO_NAMES
from ..capture import Camera
from ..errors import InputError
from ..files import replacing
from ..take import Take
from .layout import Dataset

# How deep each keypoint may lie under its owner's own surface and still count as seen: the face's are on the
# skin, and the others are inside limbs of these thicknesses.
BURIED_M = np.array([0.04, 0.03, 0.03, 0.04, 0.04, *np.repeat([0.15, 0.1, 0.1, 0.22, 0.12, 0.12], 2)])
OUTSIDE, HIDDEN, VISIBLE = 0, 1, 2
# COCO's own list of limbs, which counts keypoints from one.
SKELETON = (
    *((16, 14), (14, 12), (17, 15), (15, 13), (12, 13), (6, 12), (7, 13), (6, 7), (6, 8), (7, 9)),
    *((8, 10), (9, 11), (2, 3), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 7)),
)


def annotate(
    camera: Camera, time: Floats, people: dict[int, Floats], distance: Floats, mask: Ints
) -> list[dict[str, Any]]:
    """An annotation for each person who shows in the image. `people` are world keypoints [17, 3] by id."""
    annotations, origin = [], camera.T_world_cam(time)[0, :3, 3]
    for person, keypoints in people.items():
        own = mask == person + 1
        columns, rows = np.flatnonzero(own.any(0)), np.flatnonzero(own.any(1))
        if not len(rows):
            continue
        pixels = camera.project(time, keypoints[None])[0]
        is_inside = camera.lens.contains(pixels)
        x, y = (
            np.where(is_inside[:, None], pixels, 0)
            .round()
            .clip(0, np.array(camera.lens.size) - 1)
            .astype(int)
            .T
        )
        is_inside &= ~np.isnan(distance[y, x])
        is_clear = distance[y, x] > norm(keypoints - origin) - BURIED_M * own[y, x]
        state = np.where(is_inside, np.where(is_clear, VISIBLE, HIDDEN), OUTSIDE)
        pixels = np.where(is_inside[:, None], pixels.round(3), 0)
        changes = np.flatnonzero(np.diff(own.ravel("F"), prepend=False))
        annotations.append(
            {
                "person": person,
                "keypoints": [
                    value for xy, v in zip(pixels.tolist(), state.tolist(), strict=True) for value in (*xy, v)
                ],
                "num_keypoints": int(is_inside.sum()),
                "bbox": np.array([columns[0], rows[0], np.ptp(columns) + 1, np.ptp(rows) + 1]).tolist(),
                "area": int(own.sum()),
                "segmentation": {
                    "size": own.shape,
                    "counts": np.diff(changes, prepend=0, append=own.size).tolist(),
                },
            }
        )
    return annotations


def read_labels(dataset: Dataset, frame: int) -> list[list[dict[str, Any]]]:
    """Each camera's annotations."""
    try:
        return json.loads(dataset.labels(frame).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            dataset.labels(frame), "is damaged", "Delete it, and run the command again"
        ) from error


def write_coco(dataset: Dataset, take: Take) -> Ints:
    """Write coco.json a frame at a time. Returns how many keypoints are visible [cameras, people, frames]."""
    cameras, visible = len(take.views), np.zeros((len(take.views), len(take.tracks), dataset.frames), np.int8)

    def images() -> Iterator[dict[str, Any]]:
        for frame, index in np.ndindex(dataset.frames, cameras):
            camera, path = take.views[index].camera, dataset.picture("images", index, frame)
            yield {
                "id": frame * cameras + index + 1,
                "file_name": path.relative_to(dataset.folder).as_posix(),
                **dict(zip(("width", "height"), camera.lens.size, strict=True)),
                **{"camera": camera.name, "frame": frame, "time": frame / dataset.recipe.fps},
            }

    def annotations() -> Iterator[dict[str, Any]]:
        count = 0
        for frame in range(dataset.frames):
            for index, found in enumerate(read_labels(dataset, frame)):
                for annotation in found:
                    visible[index, annotation["person"], frame] = annotation["keypoints"][2::3].count(VISIBLE)
                    count += 1
                    yield {
                        "id": count,
                        "image_id": frame * cameras + index + 1,
                        "category_id": 1,
                        "iscrowd": 0,
                        **annotation,
                    }

    category = {
        "id": 1,
        "name": "person",
        "supercategory": "person",
        "keypoints": COCO_NAMES,
        "skeleton": SKELETON,
    }
    head = {"info": {"description": "LAMP Mocap synthetic data"}, "licenses": [], "categories": [category]}
    with replacing(dataset.folder / "coco.json") as scratch, scratch.open("w") as file:
        file.write(json.dumps(head)[:-1])
        for key, rows in (("images", images()), ("annotations", annotations())):
            file.write(f', "{key}": [')
            file.writelines(
                ",\n"[not index :] + json.dumps(row, separators=(",", ":")) for index, row in enumerate(rows)
            )
            file.write("]")
        file.write("}\n")
    return visible
