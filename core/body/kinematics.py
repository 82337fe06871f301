"""Forward and inverse kinematics. Loops run over joints, never frames; torch tensors work too.

`turns` [..., 24, 3, 3] are the joints' global rotations: each takes the body frame at rest into the world.
"""

from ..arrays import AnyArray, Floats, cross, dot, library_of, like, norm, unit
from ..geometry.rotations import compose, matrix_from_axes, matrix_from_rotvec, rotate, rotvec_from_matrix
from .skeleton import ANCESTRY, PARENTS, POINT_PARENTS

CARRIERS = [max(parent, 0) for parent in POINT_PARENTS]


def turns_from_local(local: AnyArray) -> AnyArray:
    """Global rotations from rotations [..., 24, 3, 3] relative to each joint's parent."""
    turns = [local[..., 0, :, :]]
    for joint, parent in enumerate(PARENTS[1:], 1):
        turns.append(compose(turns[parent], local[..., joint, :, :]))
    return library_of(local).stack(turns, -3)


def local_turns(turns: Floats) -> Floats:
    """Each joint's rotation relative to its parent, from global rotations."""
    local = turns[..., CARRIERS[: len(PARENTS)], :, :].swapaxes(-1, -2) @ turns
    local[..., 0, :, :] = turns[..., 0, :, :]
    return local


def turns_from_poses(pose_rotvecs: AnyArray) -> AnyArray:
    """Global rotations from local axis-angle poses [..., 24, 3]."""
    return turns_from_local(matrix_from_rotvec(pose_rotvecs))


def poses_from_turns(turns: Floats) -> Floats:
    """Local axis-angle poses [..., 24, 3] from global rotations."""
    return rotvec_from_matrix(local_turns(turns))


def posed_points(rest_points: AnyArray, turns: AnyArray, pelvis: AnyArray) -> AnyArray:
    """World joints and markers [..., 35, 3] of rest points [..., 35, 3] with the pelvis at [..., 3]."""
    bones = rotate(turns[..., CARRIERS, :, :], rest_points - rest_points[..., CARRIERS, :])
    # With the table on the right, torch makes one matrix product in place of one for each frame.
    return pelvis[..., None, :] + (bones.swapaxes(-1, -2) @ like(ANCESTRY.T, bones)).swapaxes(-1, -2)


def rest_from_posed(points: Floats, turns: Floats) -> Floats:
    """The rest points [..., 35, 3] that `posed_points` turned into `points`."""
    return ANCESTRY @ rotate(turns[..., CARRIERS, :, :].swapaxes(-1, -2), points - points[..., CARRIERS, :])


def reach(upper: AnyArray, lower: AnyArray, goal: AnyArray, hinge: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Two-bone IK: the world rotations to apply to the upper and to the lower bone so that they span `goal`.

    All are world vectors [..., 3]: `upper` hip to knee, `lower` knee to ankle, `goal` hip to where the ankle
    should be, and `hinge` the axis about which the knee bends (the thigh's X), which settles the bend of a
    straight leg. A goal out of reach leaves the leg straight and pointing at it.
    """
    a, b = norm(upper), norm(lower)
    axis = unit(cross(upper, lower) + hinge * (0.05 * a * b)[..., None])
    along = unit(upper + lower)
    swing = _between(along, axis, goal, axis - _shift_of_normal(axis, along, unit(goal)))
    new_axis, forward = rotate(swing, axis), unit(goal)
    span = norm(goal).clip(abs(a - b) + 1e-6, a + b)
    near = (span**2 + a**2 - b**2) / (2 * span)
    out = (a**2 - near**2).clip(0, None) ** 0.5
    knee = forward * near[..., None] + unit(cross(forward, new_axis)) * out[..., None]
    ankle = forward * span[..., None]
    return _between(upper, axis, knee, new_axis), _between(lower, axis, ankle - knee, new_axis)


def _shift_of_normal(normal: AnyArray, start: AnyArray, end: AnyArray) -> AnyArray:
    """What a normal of the unit vector `start` loses when the shortest turn takes `start` to `end`."""
    return (start + end) * (dot(normal, end) / (1 + dot(start, end)).clip(1e-6, None))[..., None]


def _between(x: AnyArray, y: AnyArray, new_x: AnyArray, new_y: AnyArray) -> AnyArray:
    """The rotation that lays `x` along `new_x`, with `y` as near to `new_y` as that allows."""
    return compose(matrix_from_axes(new_x, new_y), matrix_from_axes(x, y).swapaxes(-1, -2))
