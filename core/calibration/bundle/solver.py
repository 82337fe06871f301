"""Robust non-linear least squares whose unknowns are many independent blocks and a few shared ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...arrays import Floats, Ints, dot
from ...geometry.rays import cauchy_loss, cauchy_weight

# Steps end when one lowers the cost by less than this: one standard deviation of one unknown.
MIN_GAIN = 1.0
DAMPINGS = (1e-9, 1e-5, 1e-2, 1.0, 100.0)


@dataclass(frozen=True)
class ResidualBlock:
    """M residual vectors of one kind, in standard deviations. Each depends on k unknowns."""

    values: Floats  # [M, d]
    columns: Ints  # [M, k] where those unknowns are in the vector of all
    jacobian: Floats  # [M, d, k]
    outlier: float  # the scale of the Cauchy loss
    weight: Floats | float = 1.0  # [M] below one for residuals that repeat each other's errors

    @property
    def cost(self) -> float:
        return float((self.weight * cauchy_loss(dot(self.values, self.values), self.outlier)).sum())

    def linearised(self, unknowns: int) -> tuple[sparse.csr_array, Floats]:
        """The Jacobian [M d, unknowns] and the values [M d], scaled by the roots of their IRLS weights."""
        root = np.sqrt(self.weight * cauchy_weight(dot(self.values, self.values), self.outlier))[:, None]
        count, size, width = self.jacobian.shape
        columns = np.broadcast_to(self.columns[:, None], self.jacobian.shape).ravel()
        entries = (self.jacobian * root[..., None]).ravel(), columns, width * np.arange(count * size + 1)
        return sparse.csr_array(entries, (count * size, unknowns)), (self.values * root).ravel()


@dataclass(frozen=True)
class Prior:
    mean: Floats
    sigma: Floats  # 0 holds a shared unknown where it starts


@dataclass(frozen=True)
class Estimate:
    x: Floats
    sigma: Floats  # of each shared unknown, by Laplace's approximation; 0 for those of the blocks
    cost: float


def solve(
    terms: Callable[[Floats], Sequence[ResidualBlock]],
    start: Floats,
    prior: Prior,
    blocks: tuple[int, int],
    max_steps: int,
) -> Estimate:
    """Minimise  sum of weight * cauchy(|residual|^2)  +  |(x - prior.mean) / prior.sigma|^2.

    The method is Levenberg-Marquardt on IRLS weights. The vector x starts with `blocks` = (count, size)
    blocks of which no residual touches two, and these are eliminated by a Schur complement.
    """
    count, size = blocks
    own = count * size
    precision = np.divide(1, prior.sigma**2, out=np.zeros(len(start)), where=prior.sigma > 0)
    free = own + np.flatnonzero(prior.sigma[own:] > 0)

    def evaluate(x: Floats) -> tuple[Sequence[ResidualBlock], float]:
        residuals = terms(x)
        return residuals, sum(part.cost for part in residuals) + float(precision @ (x - prior.mean) ** 2)

    x, level, (residuals, cost) = start, 0, evaluate(start)
    for _ in range(max_steps):
        matrices, values = zip(*(part.linearised(len(x)) for part in residuals), strict=True)
        jacobian = sparse.vstack(matrices, "csr")
        gradient = jacobian.T @ np.concatenate(values) + precision * (x - prior.mean)
        normal = (jacobian.T @ jacobian + sparse.diags_array(precision)).tocsr()
        diagonal = normal[:own, :own].tobsr((size, size)).data
        shared = normal[free].toarray()
        coupling, shared = shared[:, :own].T.reshape(count, size, -1), shared[:, free]
        gain = 0.0
        for level in range(max(level - 1, 0), len(DAMPINGS)):  # noqa: B020
            sides = np.concatenate([coupling, gradient[:own].reshape(count, size, 1)], -1)
            solved = np.linalg.solve(_damped(diagonal, DAMPINGS[level]), sides).reshape(own, -1)
            removed = coupling.reshape(own, -1).T @ solved
            reduced = _damped(shared, DAMPINGS[level]) - removed[:, :-1]
            step = np.zeros(len(x))
            step[free] = np.linalg.solve(reduced, removed[:, -1] - gradient[free])
            step[:own] = -solved[:, -1] - solved[:, :-1] @ step[free]
            trial, trial_cost = evaluate(x + step)
            if not level:  # as the first step is
                information = reduced
            if trial_cost < cost:
                x, residuals, cost, gain = x + step, trial, trial_cost, cost - trial_cost
                break
        if gain < MIN_GAIN:
            break
    sigma = np.zeros(len(x))
    sigma[free] = np.sqrt(abs(np.linalg.inv(information).diagonal()))
    return Estimate(x, sigma, cost)


def _damped(matrices: Floats, damping: float) -> Floats:
    return matrices * (1 + damping * np.eye(matrices.shape[-1]))
