"""Rotations as matrices [..., 3, 3], and rigid transforms [..., 4, 4]. Any leading axes.

Functions typed with AnyArray take torch tensors too.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import AnyArray, Floats, cross, dot, library_of, norm, unit


def rotate(matrices: AnyArray, vectors: AnyArray) -> AnyArray:
    """Each vector [..., 3] turned by its matrix, with broadcasting."""
    return dot(matrices, vectors[..., None, :])


def compose(a: AnyArray, b: AnyArray) -> AnyArray:
    """The product a @ b. A GPU's matrix routines are slow on millions of 3x3 matrices."""
    return a @ b if isinstance(a, np.ndarray) else (a[..., None] * b[..., None, :, :]).sum(-2)


def matrix_from_rotvec(rotvecs: AnyArray) -> AnyArray:
    """Rodrigues' formula."""
    xp = library_of(rotvecs)
    angle = (dot(rotvecs, rotvecs) + 1e-24) ** 0.5
    x, y, z = (rotvecs[..., axis] / angle for axis in range(3))
    c, s = xp.cos(angle), xp.sin(angle)
    v = 1 - c
    rows = [
        *(c + v * x * x, v * x * y - s * z, v * x * z + s * y),
        *(v * x * y + s * z, c + v * y * y, v * y * z - s * x),
        *(v * x * z - s * y, v * y * z + s * x, c + v * z * z),
    ]
    return xp.stack(rows, -1).reshape(*angle.shape, 3, 3)


def matrix_from_axes(x: AnyArray, y: AnyArray) -> AnyArray:
    """The rotation whose first column is along `x` and whose second is nearest to `y`: the 6D form."""
    x = unit(x)
    y = unit(y - x * dot(x, y)[..., None])
    return library_of(x).stack([x, y, cross(x, y)], -1)


def quat_xyzw_from_matrix(matrices: Floats) -> Floats:
    """Unit quaternions of matrices that are already rotations."""
    flat = Rotation.from_matrix(matrices.reshape(-1, 3, 3), assume_valid=True).as_quat()
    return flat.reshape(*matrices.shape[:-2], 4)


def matrix_from_quat_xyzw(quats: Floats) -> Floats:
    return Rotation.from_quat(quats.reshape(-1, 4)).as_matrix().reshape(*quats.shape[:-1], 3, 3)


def rotvec_from_quat_xyzw(quats: Floats) -> Floats:
    """Written out, since SciPy's takes five times as long and whole takes pass through here."""
    sine, cosine = np.maximum(norm(quats[..., :3]), 1e-30), quats[..., 3]
    return quats[..., :3] * np.copysign(2 * np.arctan2(sine, abs(cosine)) / sine, cosine)[..., None]


def quat_xyzw_from_rotvec(rotvecs: Floats) -> Floats:
    return Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_quat().reshape(*rotvecs.shape[:-1], 4)


def rotvec_from_matrix(matrices: Floats) -> Floats:
    return rotvec_from_quat_xyzw(quat_xyzw_from_matrix(matrices))


def continuous(quats: Floats) -> Floats:
    """Quaternions [T, ..., 4], in either order, with signs chosen so that none flips along T."""
    signs = np.cumprod(np.where(dot(quats[1:], quats[:-1]) < 0, -1, 1).astype(quats.dtype), axis=0)
    return np.concatenate([quats[:1], quats[1:] * signs[..., None]])


def slerp(a: Floats, b: Floats, mix: Floats) -> Floats:
    """Unit quaternions `mix` [...] of the way from `a` to `b` [..., 4], along the shorter arc."""
    cosine = dot(a, b)
    half_turns = np.arccos(np.abs(cosine).clip(max=1)) / np.pi
    from_a = (1 - mix) * np.sinc((1 - mix) * half_turns)
    from_b = np.where(cosine < 0, -mix, mix) * np.sinc(mix * half_turns)
    return unit(a * from_a[..., None] + b * from_b[..., None])


def rigid(rotation: Floats, translation: Floats) -> Floats:
    """The 4x4 transforms that rotate and then translate."""
    T = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = rotation, translation, 1
    return T


def invert(T_a_b: Floats) -> Floats:
    """T_b_a."""
    R_b_a = T_a_b[..., :3, :3].swapaxes(-1, -2)
    return rigid(R_b_a, -rotate(R_b_a, T_a_b[..., :3, 3]))


def transform(T_a_b: Floats, points_b: Floats) -> Floats:
    """Points [..., 3] in frame a, with broadcasting."""
    return rotate(T_a_b[..., :3, :3], points_b) + T_a_b[..., :3, 3]


def look_along(forward: Floats) -> Floats:
    """R_world_cam of a level camera (OpenCV's axes) that looks along `forward` in a Z-up world."""
    right = cross(forward, np.array([0.0, 1e-9, 1.0]))
    return matrix_from_axes(right, cross(forward, right))


def fit_similarity(source: Floats, target: Floats, scale: bool = True) -> Floats:
    """[N, 4, 4] the similarities T that minimise the sum of |T source - target|² over points [N, J, 3]
    (Umeyama's method); rigid without `scale`. NaN points take no part, and with none left T is NaN."""
    known = ~np.isnan(source + target)
    count = np.where(known.any(1), known.sum(1), np.nan)
    centres = [np.where(known, points, 0).sum(1) / count for points in (source, target)]
    a, b = (np.where(known, p - c[:, None], 0) for p, c in zip((source, target), centres, strict=True))
    U, S, Vt = np.linalg.svd(b.swapaxes(1, 2) @ a)
    proper = np.sign(np.linalg.det(U @ Vt))
    S[:, 2] *= proper
    U[:, :, 2] *= proper[:, None]
    factor = S.sum(1) / np.maximum((a * a).sum((1, 2)), 1e-12) if scale else np.ones(len(a))
    linear = factor[:, None, None] * U @ Vt
    return rigid(linear, centres[1] - rotate(linear, centres[0]))
