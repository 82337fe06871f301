"""RTMPose's processing against rtmlib's, on tiny models with the real ones' inputs and outputs."""

import http.server
import threading
import zipfile
from functools import partial

import cv2
import numpy as np
import onnx
import pytest

from lamp_mocap.core.capture import Camera
from lamp_mocap.core.detection import weights
from lamp_mocap.core.detection.rtmpose import RTMPose
from lamp_mocap.core.detection.videos import detect_people
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.geometry.lens import Lens

BOX = [250, 140, 370, 460]
# The box's score is the mean of the first channel, which should be blue.
YOLOX = f"""
<ir_version: 8, opset_import: ["": 17]> yolox (float[1, 3, 640, 640] input) => (float[1, 1, 5] dets) {{
    box = Constant<value = float[1, 1, 4] {{{str(BOX)[1:-1]}}}>()
    first = Constant<value = int64[1] {{0}}>()
    full = Constant<value = float {{100}}>()
    blue = Gather<axis = 1>(input, first)
    mean = ReduceMean<axes = [2], keepdims = 0>(blue)
    level = ReduceMean<axes = [2]>(mean)
    score = Div(level, full)
    dets = Concat<axis = 2>(box, score)
}}"""
# Keypoint k is where channel k % 3 is brightest, and its score grows with that normalised value.
RTMPOSE = f"""
<ir_version: 8, opset_import: ["": 17]>
rtmpose (float[1, 3, 256, 192] input) => (float[1, 17, 384] simcc_x, float[1, 17, 512] simcc_y) {{
    channels = Constant<value = int64[17] {{{", ".join(str(k % 3) for k in range(17))}}}>()
    twice = Constant<value = float[3] {{1, 1, 2}}>()
    gain = Constant<value = float {{0.35}}>()
    picked = Gather<axis = 1>(input, channels)
    maps = Mul(picked, gain)
    across = ReduceMax<axes = [2], keepdims = 0>(maps)
    down = ReduceMax<axes = [3], keepdims = 0>(maps)
    simcc_x = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(across, , twice)
    simcc_y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(down, , twice)
}}"""
SPOTS = np.array([(270, 180), (350, 300), (300, 430)])


@pytest.fixture
def models(tmp_path):
    for name, text in (("yolox_m", YOLOX), ("rtmpose-m", RTMPOSE)):
        (tmp_path / "models" / name).mkdir(parents=True)
        onnx.save(onnx.parser.parse_model(text), tmp_path / "models" / name / "end2end.onnx")
    return tmp_path / "models"


@pytest.fixture
def image():
    """RGB: a red, a green and a blue spot on blue."""
    y, x = np.indices((640, 640))
    spots = np.exp(-((x[..., None] - SPOTS[:, 0]) ** 2 + (y[..., None] - SPOTS[:, 1]) ** 2) / 200)
    return (spots * (250, 250, 55) + (0, 0, 200)).astype(np.uint8)


def detect(tmp_path, image, detector, online=True):
    cv2.imwrite(str(tmp_path / "0.png"), image[..., ::-1])
    camera = Camera(
        "a", Lens("pinhole", (640, 640), (5000, 5000), (319.5, 319.5)), np.eye(4), video=tmp_path / "0.png"
    )
    found, _ = detect_people([open_footage(camera)], (0, -1, 0), detector, tmp_path / "cache", online)
    return found["a"].detections.keypoints


def test_a_folder_of_models_gives_the_keypoints_in_the_image(tmp_path, models, image):
    (person,) = detect(tmp_path, image, detector=str(models))
    np.testing.assert_allclose(person[:3, :2], SPOTS, atol=1.5)


def test_boxes_keypoints_and_scores_are_rtmlibs(tmp_path, models, image):
    rtmlib = pytest.importorskip("rtmlib", reason="install it with pip's --no-deps")
    finder, landmarks = weights.rtmpose_files_in(models)
    boxes = rtmlib.YOLOX(str(finder))(image[..., ::-1].copy())
    # rtmlib leaves the channels as it gets them, and the model was trained on RGB.
    pixels, scores = rtmlib.RTMPose(str(landmarks), (192, 256))(image, boxes)
    center, scale = rtmlib.RTMPose(str(landmarks), (192, 256)).preprocess(image, boxes[0])[1:]
    (find,) = RTMPose(finder, landmarks, 1).finders
    (proposal,) = find(image)
    middle, top = (proposal.window + 1) * 320
    np.testing.assert_allclose([*middle, 2 * (middle - top)[1]], [*center, scale[1]], atol=1e-3)
    assert not find(image[..., ::-1])
    (person,) = detect(tmp_path, image, detector=str(models))
    np.testing.assert_allclose(person[:17, :2], pixels[0], atol=2)
    np.testing.assert_allclose(person[:17, 2], scores[0], atol=0.015)


def test_it_is_downloaded_once_and_only_when_online(tmp_path, models, image, monkeypatch):
    for name, model in zip(weights.RTMPOSE_MODELS, weights.rtmpose_files_in(models), strict=True):
        with zipfile.ZipFile(models / f"{name}.zip", "w") as archive:
            archive.write(model, "20230831/x/end2end.onnx")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=models)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(weights, "RTMPOSE_URL", f"http://127.0.0.1:{server.server_port}/gone/")
        with pytest.raises(InputError, match="has not been downloaded"):
            detect(tmp_path, image, detector="rtmpose", online=False)
        with pytest.raises(InputError, match=r"could not be downloaded.*404"):
            detect(tmp_path, image, detector="rtmpose")
        monkeypatch.setattr(weights, "RTMPOSE_URL", f"http://127.0.0.1:{server.server_port}/")
        assert len(detect(tmp_path, image, detector="rtmpose")) == 1
        server.shutdown()
    assert len(detect(tmp_path, image, detector="rtmpose", online=False)) == 1


def test_a_wrong_folder_or_model_is_named(tmp_path, models, image):
    with pytest.raises(InputError, match="is not a detector"):
        detect(tmp_path, image, detector="openpose")
    (models / "yolox_m/end2end.onnx").write_text("<html>")
    with pytest.raises(InputError, match="is not an ONNX model"):
        detect(tmp_path, image, detector=str(models))
