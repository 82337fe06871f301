"""Muon (Jordan et al., 2024): momentum, with each matrix's update orthogonalised by Newton-Schulz iterations.

torch's own works on one matrix at a time, always in bfloat16, which most processors only emulate.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.95, 0.05
ITERATIONS, COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)
UPDATE_RMS = 0.2  # about AdamW's, so that one learning rate serves both


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[Tensor], rate: Tensor, dtype: torch.dtype) -> None:
        shapes = sorted({matrix.shape for matrix in matrices})
        super().__init__([{"params": [m for m in matrices if m.shape == shape]} for shape in shapes], {})
        self.rate, self.dtype = rate, dtype
        for matrix in matrices:
            self.state[matrix]["momentum"] = torch.zeros_like(matrix)

    def step(self) -> None:
        for group in self.param_groups:
            if matrices := [m for m in group["params"] if m.grad is not None]:
                gradients, momenta = [m.grad for m in matrices], [self.state[m]["momentum"] for m in matrices]
                torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
                ahead = torch.stack(gradients).lerp(torch.stack(momenta), MOMENTUM)  # Nesterov's
                update = (
                    orthogonalised(ahead.to(self.dtype)).float() * UPDATE_RMS * max(ahead.shape[1:]) ** 0.5
                )
                values = [m.detach() for m in matrices]
                torch._foreach_sub_(
                    values, (self.rate * (WEIGHT_DECAY * torch.stack(values) + update)).unbind(0)
                )


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices [N, R, C] with the same singular vectors, and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    (a, b, c), x = COEFFICIENTS, matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
