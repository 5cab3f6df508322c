"""A score of modelled objectives."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxmoo
from jaxmoo import surrogate

SLOPES = np.array([[3, -1], [1, 2], [0.5, 1]])
CUBE = [(0, 1)] * 3


def near(target, width=0.05):
    """Minus a desirability that is 0 on all but a thousandth of the box. It cannot be traced."""
    return lambda y: (
        -np.sqrt(np.clip(1 - np.abs(np.asarray(y) - target) / width, 0, 1).prod(axis=1))
    )


def minimize(score, seed=0, offset=0):
    options = {"key": jax.random.key(seed), "budget": 30, "progress": False}
    return surrogate.minimize(lambda x: x @ SLOPES + offset, CUBE, scalarize=score, **options)


@pytest.mark.optimized
def test_a_narrow_desirability_is_met_and_a_new_one_compiles_nothing(compilations):
    for seed, offset in enumerate([0, 0, 0, 1e9]):
        target = np.random.default_rng(seed).uniform(0.2, 0.8, 3) @ SLOPES + offset
        result = minimize(near(target), seed, offset)
        assert (result.scores[:8] == 0).all()
        assert result.fun < -0.99
        assert not (seed and compilations)
        compilations.clear()


@pytest.mark.optimized
def test_a_huge_constant_in_the_score_does_not_blunt_it():
    result = minimize(lambda y: np.where(abs(y[:, 0] - 2) < 0.5, y[:, 1], 1e9))
    assert result.fun < -0.82  # the least is -5 / 6


@pytest.mark.optimized
def test_a_score_need_not_take_impossible_values():
    def log_of_first(y):
        return [math.log(first) for first in y[:, 0]]

    assert minimize(log_of_first, offset=0.01).fun < math.log(0.011)


@pytest.mark.optimized
def test_a_score_that_refuses_a_prediction_loses_nothing():
    def one_at_a_time(y):
        [[first, second]] = y
        return [first + second]

    with pytest.raises(ValueError, match="predictions too") as caught:
        minimize(one_at_a_time)
    assert caught.value.state.n_evaluations == 8


@pytest.mark.slow
def test_a_compiled_noisy_run_with_a_constraint_and_a_maximised_objective():
    def f(key, x):
        y = jnp.hstack([x, 1 - x**2]) + 0.02 * jax.random.normal(key, (len(x), 2))
        return y, 0.6 - x

    def score(y):
        return jnp.square(y[:, 0] - 0.3) - 0.1 * y[:, 1]

    settings = {"budget": 20, "minimize": [True, False], "constraints": 1, "noisy": True}
    design, key = surrogate.design([(0, 1)], 2, scalarize=score, **settings), jax.random.key(0)
    result = jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design, key), f, key=key))
    assert_allclose(result.x, 0.6, atol=0.02)
    assert_allclose(result.fun, 0.09 - 0.064, atol=0.015)
    assert_allclose(result.front_y, np.hstack([result.front_x, 1 - result.front_x**2]), atol=0.03)
