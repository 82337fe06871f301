from dataclasses import replace

import cv2
import numpy as np
import pytest

from lamp_mocap.core.calibration.lenses import usual_lens, with_focal
from lamp_mocap.core.calibration.lines import find_edges, fit_room
from lamp_mocap.core.calibration.tilts import Tilt
from lamp_mocap.core.capture import Camera, Detections, View
from lamp_mocap.core.footage import Footage
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec

TRUE, ROUGH = Tilt(np.radians(-15), np.radians(2)), Tilt(np.radians(-10), 0.0, 0.1, 0.05)


class Drawn(Footage):
    """Sticks along the axes of a room, or along anything, with black bars `bar` wide at the sides."""

    times = np.zeros(1)

    def __init__(self, size, focal, is_room=True, bar=0):
        super().__init__(Camera("phone", with_focal(usual_lens(size), focal), TRUE.T_world_cam), None)
        rng, self.image = np.random.default_rng(0), np.full((*size[::-1], 3), 150, np.uint8)
        ways = (
            matrix_from_rotvec(np.array([0, 0, 0.6])).T[np.arange(60) % 3]
            if is_room
            else rng.normal(0, 0.6, (60, 3))
        )
        starts = rng.uniform((-3, 5, -3), (3, 9, 0), (60, 3))
        for ends in self.camera.project(np.zeros(60), np.stack([starts, starts + 1.5 * ways], 1)):
            cv2.line(self.image, *np.round(16 * ends).astype(int), (40, 40, 40), 3, cv2.LINE_AA, 4)
        self.image[:, :bar] = self.image[:, size[0] - bar :] = 0

    def frame(self, index):
        return self.image

    def fitted(self):
        lens = usual_lens(self.size)
        view = View(replace(self.camera, lens=lens), Detections(np.zeros(1), np.zeros((1, 21, 3))))
        return fit_room(find_edges(view, self), lens, 0.3, ROUGH)


@pytest.mark.parametrize(
    ("size", "focal", "bar"), [((1280, 720), 750, 0), ((720, 1280), 1400, 0), ((1280, 720), 800, 280)]
)
def test_a_rooms_edges_give_the_lens_and_the_tilt(size, focal, bar):
    room = Drawn(size, focal, bar=bar).fitted()
    assert room.lens.focal[0] == pytest.approx(focal, rel=0.04) and room.focal_sigma < 0.1
    assert np.degrees(np.arccos(room.tilt.up_cam @ TRUE.up_cam)) < 1


def test_edges_that_run_anywhere_are_no_room():
    assert Drawn((1280, 720), 900, is_room=False).fitted() is None
