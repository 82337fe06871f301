"""Random draws, and random processes over time. Training swaps in a sampler that runs on the GPU."""

from collections.abc import Sequence

import numpy as np

from ..arrays import AnyArray, library_of


class Sampler:
    """In every process, axis 1 is time, and parameters are numbers or arrays that broadcast to the shape."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def normal(self, *shape: int) -> AnyArray:
        return self.rng.standard_normal(shape, np.float32)

    def uniform(self, *shape: int) -> AnyArray:
        """Between 0 and 1."""
        return self.rng.random(shape, np.float32)

    def between(self, low: float, high: float, *shape: int) -> AnyArray:
        return low + (high - low) * self.uniform(*shape)

    def log_between(self, low: float, high: float, *shape: int) -> AnyArray:
        return low * (high / low) ** self.uniform(*shape)

    def chance(self, share: AnyArray, *shape: int) -> AnyArray:
        return self.uniform(*shape) < share

    def drift(self, shape: Sequence[int], memory_steps: AnyArray) -> AnyArray:
        """Noise of unit variance that forgets its past over `memory_steps` (first-order autoregression)."""
        keep = np.e ** (-1 / memory_steps)
        noise = self.normal(*shape)
        noise[:, 1:] *= (1 - keep**2) ** 0.5
        for lag in _doublings(shape[1]):
            noise[:, lag:] += keep**lag * noise[:, :-lag]
        return noise

    def bursts(self, shape: Sequence[int], share: AnyArray, mean_steps: float) -> AnyArray:
        """True for about `share` of the time, in runs of about `mean_steps`."""
        draw = self.uniform(*shape)
        xp = library_of(draw)
        draw[:, 1:] *= max(mean_steps, 1.0)  # a run may be under way at the first step
        left = xp.where(draw < share, -mean_steps * xp.log(self.uniform(*shape) + 1e-9), 0.0)
        for lag in _doublings(shape[1]):
            left[:, lag:] = xp.maximum(left[:, lag:], left[:, :-lag] - lag)
        return left > 0


def _doublings(length: int) -> list[int]:
    """Lags that carry a recurrence along `length` steps in log(length) whole-array operations."""
    return [1 << power for power in range((length - 1).bit_length())]
