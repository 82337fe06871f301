"""Names for arrays, and the few vector helpers that every package needs."""

import itertools
import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Image: TypeAlias = NDArray[np.uint8]  # [height, width, 3] RGB
# A NumPy array or a torch tensor: training runs the same geometry on the GPU.
AnyArray: TypeAlias = Any


def library_of(array: AnyArray) -> ModuleType:
    """The module, numpy or torch, that made `array`."""
    return np if isinstance(array, (np.ndarray, np.generic)) else sys.modules["torch"]


def like(values: Any, array: AnyArray) -> AnyArray:
    """`values` as an array of the same library, type and device as `array`."""
    if isinstance(array, np.ndarray):
        return np.asarray(values, array.dtype)
    return library_of(array).as_tensor(values, dtype=array.dtype).to(array.device, non_blocking=True)


def dot(a: AnyArray, b: AnyArray) -> AnyArray:
    """Dot products along the last axis."""
    return np.einsum("...i,...i->...", a, b) if isinstance(a, np.ndarray) else (a * b).sum(-1)


def norm(vectors: AnyArray) -> AnyArray:
    """Lengths along the last axis."""
    return dot(vectors, vectors) ** 0.5


def unit(vectors: AnyArray) -> AnyArray:
    """Vectors scaled to length one; zero stays zero."""
    return vectors / (dot(vectors, vectors)[..., None] + 1e-24) ** 0.5


def cross(a: AnyArray, b: AnyArray) -> AnyArray:
    """Cross products along the last axis, with broadcasting."""
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return library_of(a).stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def runs(mask: Bools) -> Ints:
    """[R, 2] start and stop (exclusive) of each run of True in a 1D mask."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def spans_between(breaks: Bools) -> list[slice]:
    """The slices of N rows that are left when those of the N - 1 steps between them in `breaks` are cut."""
    cuts = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]
