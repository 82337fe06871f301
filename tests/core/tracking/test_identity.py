from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.body.skeleton import BUILD_NAMES
from lamp_mocap.core.tracking.association.identity import reidentify, rematch
from lamp_mocap.core.tracking.rays import Rays
from support.motions import exact_rays, walking_motion

CENTRES = [(6, 0, 2), (0, 6, 2)]
SIZE = 1.0 * (np.array(BUILD_NAMES) == "size")


def shifted(motion, x):
    return replace(motion, pelvis=motion.pelvis + np.array([x, x, 0]))


@pytest.fixture(scope="module")
def pair():
    """Two people's motions, their rays, and whose each row is."""
    motions = [walking_motion(3), shifted(walking_motion(3, seed=1), -3)]
    rays = Rays.join([exact_rays(motion, CENTRES) for motion in motions])
    order = np.argsort(rays.time, kind="stable")
    return motions, rays[order], order // (len(rays) // 2)


def test_detections_go_to_the_body_that_they_fit(pair):
    motions, rays, owner = pair
    draw = np.random.default_rng(0).random(len(owner))
    spoilt = np.where(draw < 0.1, 1 - owner, np.where(draw < 0.2, -1, owner))
    matched, label = rematch(rays, spoilt, motions)
    assert (matched == owner).all()
    assert label[0] != label[1]


def test_two_tracks_of_one_body_are_merged(pair):
    motions, rays, owner = pair
    split = np.where((owner == 0) & (rays.camera == 1), 2, owner)
    label = rematch(rays, split, [*motions, shifted(motions[0], 0.02)])[1]
    assert label[0] == label[2] != label[1]


def test_people_who_come_back_to_one_place_are_told_apart_by_build():
    small, tall = (walking_motion(8, size * SIZE) for size in (-0.1, 0.1))
    label = reidentify([small[:60], tall[:60], tall[180:], small[180:]], np.arange(4))
    assert label[0] == label[3] != label[1] == label[2]


def test_nobody_comes_back_faster_than_they_can_run():
    motion = walking_motion(3)
    assert len(set(reidentify([motion[:30], motion[50:]], np.arange(2)))) == 1
    assert len(set(reidentify([motion[:30], shifted(motion[50:], 8)], np.arange(2)))) == 2
