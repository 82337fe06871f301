"""The simulator's sampler, in torch on the training device."""

import math

import torch
from torch import Tensor

from ..arrays import AnyArray
from ..simulation.sampler import Sampler
from ..tracking.network.contract import RATE_HZ, WINDOW_FRAMES


class TorchSampler(Sampler):
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self.generator = device, torch.Generator(device).manual_seed(seed)
        self.seconds = torch.arange(WINDOW_FRAMES, device=device) / RATE_HZ

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def sway(self, period_s: AnyArray, count: int, *shape: int) -> Tensor:
        """[count, T, *shape] smooth motion of unit variance over a window: three waves near `period_s`."""
        waves = (3, count, 1, *shape)
        cycles = self.seconds.reshape(-1, *[1] * len(shape)) / (period_s * self.log_between(0.6, 1.7, *waves))
        return torch.sin(2 * math.pi * (cycles + self.uniform(*waves))).sum(0) * math.sqrt(2 / 3)
