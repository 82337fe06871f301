"""Work on several people or windows side by side. NumPy and ONNX Runtime let other threads run."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 8
LOT = 64  # items handed out at once, so that an interrupt is prompt


_libraries = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS threads gain nothing on blocks as small as ours, and on a busy machine they spin for minutes."""
    return _libraries().limit(limits=1, user_api="blas")


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, on every core."""
    with one_blas_thread(), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for done in range(0, len(items), LOT):
            yield from pool.map(function, items[done : done + LOT])
