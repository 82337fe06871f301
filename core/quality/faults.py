"""How large each fault is in each frame. Figures here have no gap: see `Figure.spans`."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np
from scipy.ndimage import median_filter

from ..arrays import Bools, Floats, norm
from ..body.skeleton import ANKLES, BALLS, JOINTS
from .contacts import planted
from .figure import Figure
from .ground import Ground
from .settings import Thresholds
from .signals import lasting
from .support import grounded_stances

BODY_JOINTS = [joint for joint in range(JOINTS) if joint not in ANKLES + BALLS]
# In place, the pelvis stays within the first of these, in leg lengths, while each foot runs back the second.
IN_PLACE_RANGE, IN_PLACE_STRIDE = 0.3, 0.35
# Pops and jitter are judged at about this rate, whatever the motion's own.
FRAME_S = 1 / 30
# A step of a pop must also stand out by this much from how the joint's steps change before and after it:
# punches, kicks and landings turn sharply, but over several frames.
POP_CONTRAST = 2.0
# Jitter is shaking that lasts for most of this long. Impacts are shorter.
JITTER_WINDOW_S = 0.6
# Noise is as large by its sixth difference as by its second, once each is scaled. Fast movement is not.
JITTER_WHITENESS = 0.6


@dataclass(frozen=True)
class Faults:
    figure: Figure
    contacts: Bools  # [T, 4]
    ground: Ground
    thresholds: Thresholds

    @classmethod
    def of(cls, figure: Figure, ground: Ground, thresholds: Thresholds) -> "Faults":
        return cls(figure, planted(figure, ground), ground, thresholds)

    @cached_property
    def stance(self) -> Bools:
        """[T, 2] whether any part of each foot is planted."""
        return self.contacts[:, :2] | self.contacts[:, 2:]

    @cached_property
    def joint_clearance(self) -> Floats:
        """[T, 24] the height of each joint over the ground."""
        return self.ground.probe(self.figure.joints)[0]

    @cached_property
    def clearance(self) -> Floats:
        """[T, 2] the height of each foot's lowest point over the ground: of its sole, or of its joints."""
        soles = self.ground.probe(self.figure.sole_points)[0].min(2)
        return np.min([soles, self.joint_clearance[:, ANKLES], self.joint_clearance[:, BALLS]], 0)

    @cached_property
    def in_place(self) -> bool:
        """Whether this is a walk or a run with its travel taken out, whose planted feet are meant to move."""
        figure, lasts = self.figure, self.contacts[:-1] & self.contacts[1:]
        if norm(np.ptp(figure.joints[:, 0, :2], axis=0)) > IN_PLACE_RANGE * figure.leg_length:
            return False
        as_faced = (np.diff(figure.contact_points, axis=0) * lasts[..., None]) @ figure.turns[1:, 0]
        run_back = norm(as_faced.sum(0)).reshape(2, 2).max(0)
        return bool(run_back.min() > IN_PLACE_STRIDE * figure.leg_length)

    @cached_property
    def point_speed(self) -> Floats:
        """[T - 1, 4] each planted point's horizontal speed to the next frame; NaN if it is not planted."""
        moves = norm(np.diff(self.figure.contact_points[..., :2], axis=0)) * (not self.in_place)
        return np.where(
            self.contacts[:-1] & self.contacts[1:], moves / np.diff(self.figure.time)[:, None], np.nan
        )

    @cached_property
    def sliding(self) -> Floats:
        """[T, 2] the speed of each foot's fastest planted point, into or out of each frame."""
        speed = np.pad(np.nan_to_num(self.point_speed), ((1, 1), (0, 0)))
        return np.maximum(speed[:-1], speed[1:]).reshape(-1, 2, 2).max(1)

    @cached_property
    def grounded(self) -> Bools:
        """[T, 2] stances that belong on the ground: not on an unseen step, nor dangling from a chair."""
        return grounded_stances(self.figure, self.stance, self.clearance, self.thresholds)

    @cached_property
    def floating(self) -> Floats:
        """[T, 2] the height of each planted foot that belongs on the ground."""
        return np.where(self.grounded & np.isfinite(self.clearance), self.clearance, 0).clip(min=0)

    @cached_property
    def pops(self) -> Floats:
        """[T, 24] how far each joint's step into or out of each frame is from the steps around it."""
        joints, stride = self.figure.joints, self.figure.frames(FRAME_S)
        pops = np.zeros(joints.shape[:2])
        if len(joints) <= 5 * stride:
            return pops
        steps = joints[stride:] - joints[:-stride]
        turn = np.pad(norm(steps[stride:] - steps[:-stride]), ((stride, stride), (0, 0)))
        rows, which = np.nonzero(np.maximum(turn[stride:], turn[:-stride]) > self.thresholds.pop_m)
        near = np.pad(np.arange(len(steps)), 5 * stride, "reflect")[rows[:, None] + stride * np.arange(11)]
        around = steps[near, which[:, None]]
        size = norm(steps[rows, which] - np.median(around[:, 3:-3], axis=1))
        # A pop and its return upset four of these ten changes, so the sixth smallest is still honest.
        usual = np.sort(norm(np.diff(around, axis=1)))[:, 5]
        usual[(rows < stride) | (rows >= len(steps) - stride)] *= 3  # at the ends only one side is known
        size *= size > _slack(self.figure) * self.thresholds.pop_m + POP_CONTRAST * usual
        for frame in (rows, rows + stride):
            np.maximum.at(pops, (frame, which), size)
        return pops

    @cached_property
    def jitter(self) -> Floats:
        """[T] the worst lasting shake of any joint, as the size of the noise that would cause it."""
        return shaking(self.figure, self.figure.joints, self.thresholds.jitter_m).max(1)


def shaking(figure: Figure, curves: Floats, least: float) -> Floats:
    """[T, J] the lasting noise in the figure's curves [T, J, C], where it is over `least`; elsewhere 0."""
    noise, stride = np.zeros(curves.shape[:2]), figure.frames(FRAME_S)
    if len(curves) <= 20 * stride or figure.step_s > 1.5 * FRAME_S:
        return noise
    least *= _slack(figure)
    second = _differences(curves, stride, 2)
    slow = norm(second[2 * stride : -2 * stride]) / comb(4, 2) ** 0.5
    fast = norm(_differences(second, stride, 4)) / comb(12, 6) ** 0.5
    half = min(figure.frames(JITTER_WINDOW_S), len(fast) - 1) // 2
    for column in np.flatnonzero(fast.max(0) > least):
        bends, size = (median_filter(each[:, column], 2 * half + 1)[half:-half] for each in (slow, fast))
        size = np.pad(size * (size > JITTER_WHITENESS * bends), half + 3 * stride, "edge")
        noise[:, column] = size * lasting(size > least, half)
    return noise


def _differences(curves: Floats, stride: int, order: int) -> Floats:
    for _ in range(order):
        curves = curves[stride:] - curves[:-stride]
    return curves


def _slack(figure: Figure) -> float:
    """Slow rates hide the curves between samples, which grow with the square of the step."""
    return max(1, figure.step_s / FRAME_S) ** 2
