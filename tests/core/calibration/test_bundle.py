from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from lamp_mocap.core.calibration.bodies import Body, seen_by_all
from lamp_mocap.core.calibration.bundle import terms
from lamp_mocap.core.calibration.bundle.observations import observe
from lamp_mocap.core.calibration.bundle.solver import Prior, ResidualBlock, solve
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.simulation.procedural import perform, random_rests
from support.inputs import TIME, filmed, handheld, ring, walkers

FISHEYE = Lens("kannala-brandt", (1200, 1200), (380.0, 380.0), (600.0, 600.0), (0.02, 0.0, 0.0, 0.0))


@pytest.fixture(scope="module")
def bundle():
    rng = np.random.default_rng(3)
    fixed, wide = ring(2)
    views = (*filmed([fixed, replace(wide, lens=FISHEYE)], walkers()).views, *handheld().views)
    bodies = [seen_by_all(Body.of(track), views) for track in perform(random_rests(2, rng), TIME, rng)]
    return terms.Bundle([view.camera for view in views], observe(views, bodies, 12), [False, False, True])


TERMS = {
    **{f"reprojection {index}": partial(terms.reprojection, index=index) for index in range(3)},
    **{name: getattr(terms, name) for name in ("shape", "bone_lengths", "planted_feet", "balance", "levels")},
}


@pytest.mark.parametrize("name", TERMS)
def test_a_terms_jacobian_matches_finite_differences(bundle, name):
    rng, term = np.random.default_rng(0), partial(TERMS[name], bundle)
    x = bundle.start() + rng.normal(0, 0.02, bundle.at.count)
    found = term(x)
    assert len(found.values)
    # A direction for each kind of unknown, so that a small part is not hidden behind a large one.
    for where in (value for value in vars(bundle.at).values() if isinstance(value, np.ndarray)):
        direction = np.zeros(len(x))
        direction[where] = rng.normal(size=where.shape)
        slope = (term(x + 1e-6 * direction).values - term(x - 1e-6 * direction).values) / 2e-6
        expected = (found.jacobian @ direction[found.columns][..., None])[..., 0]
        np.testing.assert_allclose(expected, slope, atol=1e-3 * abs(slope).max() + 1e-5)


def test_the_solver_gives_a_linear_problems_answer_and_its_spread():
    rng, blocks, shared = np.random.default_rng(1), 20, 3
    columns = np.column_stack(
        [np.arange(2 * blocks).reshape(-1, 2), np.tile(2 * blocks + np.arange(shared), (blocks, 1))]
    )
    jacobian, goal = rng.normal(size=(blocks, 4, 5)), rng.normal(size=(blocks, 4))
    prior = Prior(rng.normal(size=2 * blocks + shared), np.full(2 * blocks + shared, 2.0))

    def residuals(x):
        return [ResidualBlock((jacobian @ x[columns][..., None])[..., 0] - goal, columns, jacobian, 1e4)]

    found = solve(residuals, np.zeros(len(prior.mean)), prior, (blocks, 2), 5)
    dense = np.zeros((blocks, 4, len(prior.mean)))
    np.put_along_axis(dense, np.repeat(columns[:, None], 4, 1), jacobian, 2)
    dense = dense.reshape(4 * blocks, -1)
    covariance = np.linalg.inv(dense.T @ dense + np.eye(len(prior.mean)) / 4)
    np.testing.assert_allclose(found.x, covariance @ (dense.T @ goal.ravel() + prior.mean / 4), atol=1e-4)
    np.testing.assert_allclose(found.sigma[-shared:], np.sqrt(covariance.diagonal()[-shared:]), rtol=1e-3)
