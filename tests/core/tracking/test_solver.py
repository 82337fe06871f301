"""Each cost term and Jacobian against finite differences, and the fits on exact input."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lamp_mocap.core.arrays import cross, unit
from lamp_mocap.core.body.kinematics import local_turns
from lamp_mocap.core.body.skeleton import BUILD_NAMES
from lamp_mocap.core.tracking.fit import Build
from lamp_mocap.core.tracking.solver import refine, terms
from lamp_mocap.core.tracking.solver.linearise import UNKNOWNS, chained, fitted_points, jacobian, turned
from lamp_mocap.core.tracking.solver.proportions import measure_build
from support.motions import exact_rays, walking_motion

SEEDS = range(3)


def slope(function, values, direction, step=1e-6):
    return (function(values + step * direction) - function(values - step * direction)) / (2 * step)


def cost_terms(rng):
    precision, mask = rng.uniform(10, 2000, (6, 4, 3)), rng.random((6, 4, 3)) < 0.6
    return {
        "gaussian": lambda x: terms.gaussian_term(x, precision),
        "prior": lambda x: terms.prior_term(x, precision[..., 0]),
        "step": lambda x: terms.step_term(x, precision[1:]),
        "limit": lambda x: terms.limit_term(x, 0.01),
        "floor": lambda x: refine.floor_term(x, mask),
        "standing": lambda x: refine.standing_term(x, mask),
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", cost_terms(np.random.default_rng(0)))
def test_a_terms_gradient_is_the_slope_of_its_cost(name, seed):
    rng = np.random.default_rng(seed)
    term, (values, direction) = cost_terms(rng)[name], rng.normal(0, 0.05, (2, 6, 4, 3))
    expected = slope(lambda x: term(x).cost, values, direction)
    assert np.vdot(term(values).gradient, direction) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_joint_terms_derivatives(seed):
    rng = np.random.default_rng(seed)
    (change, direction), knees = rng.normal(0, 0.1, (2, 8, UNKNOWNS)), rng.normal(0, 0.1, (8, 2))
    term = refine.joint_term(change, knees)
    cost, gradient = (slope(lambda x, k=k: refine.joint_term(x, knees)[k], change, direction) for k in (0, 1))
    assert np.vdot(term.gradient, direction) == pytest.approx(cost, rel=1e-4)
    assert_allclose(term.hessian * direction, gradient, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ray_terms_derivatives_across_the_lines_of_sight(seed):
    rng, motion = np.random.default_rng(seed), walking_motion(0.2)
    rays, rows = exact_rays(motion, [(4, -3, 2)]), np.arange(len(motion.frames))
    exact = fitted_points(motion.rest_points, motion.turns, motion.pelvis)[1]
    points = exact + rng.normal(0, 0.04, exact.shape)

    def term(x):
        return terms.ray_term(rays, rows, x)

    downhill = -unit(term(points).gradient)
    expected = slope(lambda x: term(x).cost, points, downhill, 1e-3)
    assert np.vdot(term(points).gradient, downhill) == pytest.approx(expected, rel=0.01)
    direction = unit(cross(exact - rays.origins[:, None], rng.normal(size=exact.shape)))
    curvature = slope(lambda x: term(x).gradient, exact, direction, 1e-3)
    assert_allclose(
        (term(exact).hessian @ direction[..., None])[..., 0], curvature, atol=0.01 * curvature.max()
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_jacobian_and_the_chain_rule(seed):
    rng, motion = np.random.default_rng(seed), walking_motion(0.3)
    local, direction = local_turns(motion.turns), rng.normal(size=(len(motion.frames), UNKNOWNS))

    def points(change):
        return fitted_points(motion.rest_points, turned(local, change), motion.pelvis + change[:, :3])[1]

    derivatives = jacobian(motion.turns, *fitted_points(motion.rest_points, motion.turns, motion.pelvis))
    moved = slope(points, 0 * direction, direction)
    assert_allclose((derivatives @ direction[:, None, :, None])[..., 0], moved, atol=1e-6)
    gradient, hessian = chained(derivatives, terms.gaussian_term(points(0 * direction), 3.0))
    cost = slope(lambda x: terms.gaussian_term(points(x), 3.0).cost, 0 * direction, direction)
    assert np.vdot(gradient, direction) == pytest.approx(cost, rel=1e-5)
    assert np.vdot(direction, hessian @ direction[..., None]) == pytest.approx(3 * np.vdot(moved, moved))


def test_the_banded_solver_agrees_with_a_dense_one():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(20, 20)) * np.kron(np.eye(5) + np.eye(5, k=1), np.ones((4, 4)))
    dense, right = factor.T @ factor, rng.normal(size=(5, 4))
    blocks, steps = dense.reshape(5, 4, 5, 4).swapaxes(1, 2), np.arange(5)
    found = refine.solve_block_tridiagonal(
        blocks[steps, steps], blocks[steps[:-1], steps[1:]], np.ones((5, 4)), right
    )
    assert_allclose(found.ravel(), np.linalg.solve(dense + np.eye(20), right.ravel()))


def test_a_build_is_measured_on_rays_that_cross():
    true = 0.1 * (np.array(BUILD_NAMES) == "forearm") - 0.05 * (np.array(BUILD_NAMES) == "size")
    motion = walking_motion(4, true)
    guess = replace(motion, build=Build(0 * true, np.full(len(true), 0.1**-2)))
    found = measure_build(guess, exact_rays(motion, [(5, 0, 2), (0, 5, 2), (-4, -3, 1)]))
    assert abs(replace(motion, build=found).points - motion.points).max() < 0.012
    assert abs(guess.points - motion.points).max() > 0.04
    assert found.precision[0] > guess.build.precision[0]


def test_refinement_moves_a_misplaced_body_onto_its_rays():
    motion = walking_motion(1)
    rays = exact_rays(motion, [(5, 0, 2), (0, 5, 2), (-4, -3, 1)])
    misplaced = replace(motion, pelvis=motion.pelvis + np.array([0.05, -0.04, 0.03]))
    found = refine.refine(misplaced, rays, np.zeros(len(motion.frames)), motion.rest_points)
    assert abs(found.pelvis - motion.pelvis).max() < 0.01
