"""Hands that touch in the source touch on a body of other proportions."""

import numpy as np

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import (
    BUILD_NAMES,
    DEFAULT_REST,
    ELBOWS,
    HANDS,
    HEAD,
    JOINTS,
    SHOULDERS,
    rest_from_build,
)
from lamp_mocap.core.quality.figure import Figure, Soles
from lamp_mocap.core.retarget.arms import fit_arms
from lamp_mocap.core.retarget.flesh import Flesh, arm_flags
from lamp_mocap.core.retarget.transfer import copy_pose
from lamp_mocap.core.take import Track

TIME = np.arange(31) / 30


def copied(poses, pelvis, **factors):
    source = Figure.of_track(Track(0, DEFAULT_REST, TIME, poses, pelvis + np.zeros((len(TIME), 3))))
    rest = rest_from_build(np.log([factors.get(name, 1) for name in BUILD_NAMES]))
    return copy_pose(source, DEFAULT_REST, rest, Soles.of_body(rest), list(range(JOINTS)), 0), source


def clapping(raised=0.0):
    """Standing, with the hands meeting in front at the middle frame."""
    poses, closing = np.zeros((len(TIME), JOINTS, 3)), np.sin(np.pi * TIME)[:, None]
    poses[:, 0, 0], poses[:, SHOULDERS, 2] = np.pi / 2, closing * raised * np.array([1, -1])
    poses[:, SHOULDERS, 1], poses[:, ELBOWS, 1] = closing * (-1.2, 1.2), closing * (-1.1, 1.1)
    return poses


def gaps(figure):
    return norm(figure.joints[:, HANDS[0]] - figure.joints[:, HANDS[1]])


def test_a_clap_meets_across_broad_shoulders():
    figure, source = copied(clapping(), (0, 0, 1), shoulder_width=1.6)
    fitted = fit_arms(figure, source, 0, None)
    assert gaps(source)[15] < 0.11 and gaps(figure)[15] > 0.2 and abs(gaps(fitted) - gaps(source))[15] < 1e-3
    assert abs(fitted.joints - figure.joints)[[0, -1]].max() < 1e-9


def test_hands_stay_on_the_floor_under_long_arms():
    poses = np.zeros((len(TIME), JOINTS, 3))
    poses[:, 0, 0], poses[:, SHOULDERS, 1], poses[:, ELBOWS, 1] = np.pi, (-1.2, 1.2), (-0.6, 0.6)
    figure, source = copied(poses, (0, 0, 0.6), upper_arm=1.3, forearm=1.3)
    fitted = fit_arms(figure, source, 0, None)
    assert abs(source.joints[:, HANDS, 2]).max() < 0.07 and figure.joints[:, HANDS, 2].max() < -0.1
    assert abs(fitted.joints - source.joints)[:, HANDS].max() < 1e-3


def test_hands_stay_out_of_a_big_head_and_together():
    figure, source = copied(clapping(raised=0.3), (0, 0, 1))
    flesh = Flesh([HEAD], np.array([[0, 0.05, 0.05]]), np.full((1, 3), 0.38), 0.04)
    fitted = fit_arms(figure, source, 0, flesh)
    assert len(list(arm_flags(figure, flesh))) >= 2 and not list(arm_flags(fitted, flesh))
    assert abs(gaps(fitted) - gaps(source))[15] < 0.01
