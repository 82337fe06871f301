import json

import cv2
import numpy as np
import pytest

from lamp_mocap.core.body.dress import dress, posed_vertices
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.body.skeleton import COCO_NAMES, DEFAULT_REST, sole_level
from lamp_mocap.core.capture import Camera, View
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import look_along, rigid
from lamp_mocap.core.synthesis.labels import write_coco
from lamp_mocap.core.synthesis.layout import Dataset
from lamp_mocap.core.synthesis.pictures import FrameWriter, Surfaces
from lamp_mocap.core.synthesis.recipe import Recipe
from lamp_mocap.core.take import Take, Track

FRONT, BEHIND, CLOSE, AWAY = range(4)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Someone in a T-pose faces -Y, behind a board 0.7 m high that only the first camera has in its way."""
    pose = np.zeros((1, 24, 3))
    pose[0, 0, 0] = np.pi / 2
    track = Track(0, DEFAULT_REST, np.zeros(1), pose, np.array([[0, 0, -sole_level(DEFAULT_REST)]]))
    skin = dress(default_body(), DEFAULT_REST)
    board = [(-1, -1, 0), (1, -1, 0), (1, -1, 0.7), (-1, -1, 0.7)]
    vertices = np.vstack([posed_vertices(skin, DEFAULT_REST, track.turns()[0], track.joints[0]), board])
    quads = np.vstack([skin.faces, len(skin.vertices) + np.arange(4)])
    triangles, instances = (
        np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]),
        np.tile(np.arange(len(quads)) < len(skin.faces), 2),
    )
    surfaces = Surfaces(
        vertices, triangles, np.full((len(triangles), 3), 0.5), 1 * instances, np.eye(3)[2], np.ones(3)
    )
    lens = Lens("kannala-brandt", (240, 200), (200, 200), (120, 100), (0.02,))
    places = [((0, -3, 0.8), 1), ((0, 3, 1), -1), ((0, -0.8, 1.5), 1), ((0, 3, 1), 1)]
    views = [
        View(Camera(f"../{i}", lens, rigid(look_along(np.array([0.0, y, 0])), np.array(at))))
        for i, (at, y) in enumerate(places)
    ]
    take = Take("", (track,), 0, views=tuple(views))
    dataset = Dataset(tmp_path_factory.mktemp("set"), Recipe(), tuple(v.camera.name for v in views), 1, "")
    FrameWriter(dataset, take).write(0, surfaces)
    write_coco(dataset, take)
    return dataset


def keypoints_that_are(state, dataset, camera):
    (annotation,) = json.loads(dataset.labels(0).read_text())[camera]
    return {
        name.split("_")[-1]
        for name, v in zip(COCO_NAMES, annotation["keypoints"][2::3], strict=True)
        if v == state
    }


def test_keypoints_are_hidden_by_things_and_by_the_body_itself(dataset):
    assert keypoints_that_are(1, dataset, FRONT) - {"ear"} == {"knee", "ankle"}
    assert keypoints_that_are(1, dataset, BEHIND) - {"ear"} == {"nose", "eye"}
    assert keypoints_that_are(0, dataset, CLOSE) == {"wrist", "hip", "knee", "ankle"}
    assert json.loads(dataset.labels(0).read_text())[AWAY] == []


def test_depth_is_millimetres_along_the_ray(dataset):
    depth = cv2.imread(str(dataset.picture("depth", FRONT, 0)), cv2.IMREAD_UNCHANGED)
    angle = np.interp(50 / 200, (t := np.linspace(0, 1, 999)) + 0.02 * t**3, t)
    assert depth[150, 120] == pytest.approx(2000 / np.cos(angle), abs=1)
    assert depth[0, 0] == 0


def test_pycocotools_reads_the_same_masks_boxes_and_keypoints(dataset):
    pytest.importorskip("pycocotools")
    from pycocotools import coco, cocoeval, mask

    truth = coco.COCO(dataset.folder / "coco.json")
    assert (len(truth.imgs), len(truth.anns)) == (4, 3)
    for annotation in truth.anns.values():
        camera = annotation["image_id"] - 1
        assert cv2.imread(str(dataset.folder / truth.imgs[camera + 1]["file_name"])).shape == (200, 240, 3)
        np.testing.assert_array_equal(
            truth.annToMask(annotation), cv2.imread(str(dataset.picture("masks", camera, 0)), 0)
        )
        assert mask.toBbox(truth.annToRLE(annotation)).tolist() == annotation["bbox"]
    answers = [
        {key: a[key] for key in ("image_id", "category_id", "keypoints")} | {"score": 1}
        for a in truth.anns.values()
    ]
    scoring = cocoeval.COCOeval(truth, truth.loadRes(answers), "keypoints")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_a_cameras_name_cannot_lead_out_of_the_folder(dataset):
    assert dataset.picture("images", 0, 0).resolve().parent.parent == dataset.folder.resolve() / "images"
