"""Other tools' files, as small as they can be."""

import json

import numpy as np

from support.inputs import FIXTURES

VIDEO = FIXTURES / "videos/variable-rate.mp4"
PERSON = np.column_stack([np.arange(17) + 10, np.arange(17) + 20, np.full(17, 0.5)])


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def calibrate(path, names, size=(64, 48)):
    lens = (
        f"size = {list(size)}\nmatrix = [[50, 0, 31.5], [0, 50, 23.5], [0, 0, 1]]\ndistortions = [0, 0, 0, 0]"
    )
    pose = "rotation = [1.5, 0, 0]\ntranslation = [{}, 1, 3]"
    put(path, "\n".join(f'[c{k}]\nname = "{name}"\n{lens}\n{pose.format(k)}' for k, name in enumerate(names)))


def openpose(folder, frames, name="x"):
    for frame in frames:
        people = [{}, {"pose_keypoints_2d": PERSON.ravel().tolist()}]
        put(folder / f"{name}_{frame:012d}_keypoints.json", json.dumps({"people": people}))
