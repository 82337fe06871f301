"""A whole rig's sampled motion, and what is done to it on its way into a file. Z is up."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..geometry.rotations import (
    matrix_from_quat_xyzw,
    matrix_from_rotvec,
    quat_xyzw_from_matrix,
    rigid,
    rotate,
    slerp,
)
from .bones import Bones
from .humanoid import rotations_of, shortest_turn
from .mapping import words_of
from .slots import LEG, ROOT, SIDES

# Matrices that differ by less than this, with lengths in legs, are the same.
SAME = 1e-4
# A foot that goes less far than this between two samples, in legs, is held; less and less up to twice that.
HELD_STEP = 0.005
# Of the knee's least-squares step, in legs a radian. Undamped, a straight knee would pop for a millimetre.
KNEE_DAMPING = 0.02
# An IK bone that rests this near to a wrist or an ankle, in legs, belongs to it.
IK_NEAR = 0.02


@dataclass(frozen=True)
class Clip:
    bones: Bones  # at rest
    rests: Floats  # [B, 4, 4] without scale
    poses: Floats  # [T, B, 4, 4] in the world
    slots: dict[str, int]  # the bone of each mapped slot; empty unless the rig is a humanoid

    def leg(self, side: str) -> list[int]:
        """Thigh, shin and foot."""
        return [self.slots[f"{side}_{part}"] for part in LEG]

    @property
    def leg_length(self) -> float:
        return float(norm(np.diff(self.bones.heads[self.leg(SIDES[0])], axis=0)).sum())

    def carried(self, bone: int, by: int) -> Floats:
        """[T, 4, 4] where a bone would be if it were fixed to another as at rest."""
        return self.poses[:, by] @ np.linalg.solve(self.rests[by], self.rests[bone])

    def rests_on_parent(self, bone: int) -> bool:
        """Whether the bone has no motion of its own."""
        parent, units = self.bones.parents[bone], (1, 1, 1, self.leg_length)
        return parent >= 0 and abs((self.carried(bone, parent) - self.poses[:, bone]) / units).max() < SAME


def with_held_feet(clip: Clip, side: str, before: Floats, after: Floats, mix: Floats) -> Clip:
    """A resampled clip in which a foot that is still at the original samples is still between them too.
    Interpolating each joint's rotation, as keys do, moves it by up to a few centimetres a second.

    `before` and `after` [T, 4, 4] are the foot's matrices at the samples around each frame, which lies `mix`
    of the way. The foot is interpolated in the world instead, about its ankle or its ball, whichever is
    slower. One damped least-squares step bends the knee to that distance, and the leg swings onto it.
    """
    thigh, shin, foot = leg = clip.leg(side)
    ball = np.linalg.solve(clip.rests[foot], clip.rests[clip.slots.get(f"{side}_foot", foot)])[:, 3]
    steps = norm(np.stack([(after - before)[:, :3, 3], (after - before)[:, :3] @ ball])) / clip.leg_length
    weight = ((2 - steps.min(0) / HELD_STEP).clip(0, 1) * (mix > 0))[:, None]
    pivot = np.append(np.zeros(3), 1) + (steps[0] > steps[1])[:, None] * (ball * (1, 1, 1, 0))
    hip, knee, ankle = (clip.poses[:, bone, :3, 3] for bone in leg)
    was = rotations_of(clip.poses[:, foot])
    start, end, now = (quat_xyzw_from_matrix(rotations_of(each)) for each in (before, after, was))
    turn = matrix_from_quat_xyzw(slerp(now, slerp(start, end, mix), weight[:, 0])) @ was.swapaxes(1, 2)
    held = rotate(before + (after - before) * mix[:, None, None], pivot)[:, :3]
    goal = ankle + weight * (held - rotate(turn @ clip.poses[:, foot, :3, :3], pivot[:, :3]) - ankle)

    hinge, span = cross(knee - hip, ankle - knee), norm(ankle - hip)
    slope = -norm(hinge) / span  # of the span, as the knee bends
    angle = slope * (norm(goal - hip) - span) / (slope**2 + (KNEE_DAMPING * clip.leg_length) ** 2)
    bend = matrix_from_rotvec(unit(hinge) * angle[:, None])
    bent = knee + rotate(bend, ankle - knee) - hip
    swing = shortest_turn(bent, goal - hip)
    changes = {thigh: _about(hip, swing, hip), foot: _about(ankle, turn, hip + rotate(swing, bent))}
    changes[shin] = changes[thigh] @ _about(knee, bend, knee)
    poses = clip.poses.copy()
    for bone in range(len(clip.rests)):
        if line := [up for up in clip.bones.lineage(bone) if up in changes]:
            poses[:, bone] = changes[line[-1]] @ poses[:, bone]
    return replace(clip, poses=poses)


def _about(pivot: Floats, turn: Floats, place: Floats) -> Floats:
    """[T, 4, 4] a turn about `pivot` that also takes it to `place`."""
    return rigid(turn, place - rotate(turn, pivot))


def lowered(clip: Clip, ground: float) -> Clip:
    """The clip with `ground` at zero. A root that stays at one height goes to the height at which it rests,
    and so do the helper bones that it carries."""
    drops = np.full(len(clip.rests), ground)
    root = clip.slots.get(ROOT)
    if root is not None and np.ptp(heights := clip.poses[:, root, 2, 3]) < SAME * clip.leg_length:
        carried = [root]
        for bone in carried:
            helpers = (child for child in clip.bones.children[bone] if child not in clip.slots.values())
            carried += [
                child for child in helpers if clip.rests_on_parent(child) and not _leads_to_joint(clip, child)
            ]
        drops[carried] = heights[0] - clip.rests[root, 2, 3]
    poses = clip.poses.copy()
    poses[..., 2, 3] -= drops
    return replace(clip, poses=poses)


def _leads_to_joint(clip: Clip, bone: int) -> bool:
    return any(bone in clip.bones.lineage(joint) for joint in clip.slots.values())


def idle_ik_bones(clip: Clip) -> dict[int, int]:
    """IK bones that nothing animates, such as Unreal's `ik_foot_l`, each with its hand or foot."""
    ends = [clip.slots[f"{side}_{part}"] for side in SIDES for part in ("wrist", "ankle")]
    found = {}
    for bone, name in enumerate(clip.bones.names):
        distances = norm(clip.bones.heads[ends] - clip.bones.heads[bone]) / clip.leg_length
        is_ik = "ik" in words_of(name) and distances.min() < IK_NEAR and not _leads_to_joint(clip, bone)
        if is_ik and clip.rests_on_parent(bone):
            found[bone] = ends[distances.argmin()]
    return found


def with_followers(clip: Clip, followers: dict[int, int]) -> Clip:
    """The clip with each of these bones fixed to its leader. What hangs from them goes along."""
    poses = clip.poses.copy()
    for bone in range(len(clip.rests)):
        parent = clip.bones.parents[bone]
        if bone in followers:
            poses[:, bone] = clip.carried(bone, followers[bone])
        elif not followers.keys().isdisjoint(clip.bones.lineage(bone)):
            poses[:, bone] = poses[:, parent] @ np.linalg.solve(clip.poses[:, parent], clip.poses[:, bone])
    return replace(clip, poses=poses)
