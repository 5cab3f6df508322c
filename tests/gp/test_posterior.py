"""Noise for each row, joint covariances, drawn functions and leave-one-out checks."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from jaxmoo import gp, plot
from jaxmoo.gp import inference
from tests.gp.test_gp import QUERIES, X, smooth
from tests.gp.test_kernels import RationalQuadratic
from tests.platforms import assert_lowers

KEY, RNG = jax.random.key(0), np.random.default_rng(1)
ERRORS = RNG.uniform(0.02, 0.5, (30, 2))
Y = smooth(X) + ERRORS * RNG.normal(size=(30, 2))
SETTINGS = {"lengthscale": [0.3, 4], "variance": 2}


def scikit_learn(rows, output):
    kernel, alpha = 2 * kernels.Matern([0.3, 4], nu=2.5), ERRORS[rows, output] ** 2
    return GaussianProcessRegressor(kernel, alpha=alpha, optimizer=None).fit(
        X[rows], Y[rows, output]
    )


def test_a_noise_for_each_value_and_the_joint_covariance():
    y, errors = (pd.DataFrame(table, columns=["u", "v"]) for table in (Y, ERRORS))
    model = gp.condition(X, y, noise=errors.iloc[::-1, ::-1], **SETTINGS)
    for output in range(2):
        mean, covariance = scikit_learn(slice(None), output).predict(QUERIES, return_cov=True)
        assert_allclose(model.predict(QUERIES).mean[:, output], mean, rtol=1e-8)
        assert_allclose(model.covariance(QUERIES)[output], covariance, atol=1e-9)
    single = gp.condition(X, y.v, noise=errors.v, **SETTINGS)
    assert_allclose(single.covariance(QUERIES), covariance, atol=1e-9)
    assert_allclose(single.interval(QUERIES)[1], mean + 1.959964 * np.diag(covariance) ** 0.5)


def test_a_fit_learns_only_the_noise_that_is_not_given():
    y, errors = smooth(X)[:, 0] + 0.1 * RNG.normal(size=30), np.full(30, np.nan)
    y[:3], errors[:3] = 5, 10
    model = gp.fit(X, y, noise=errors)
    assert 0.05 < model.hyperparameters.noise[0] < 0.2
    assert_allclose(model.predict(X[:3]).mean, smooth(X)[:3, 0], atol=0.25)


def test_leaving_one_out_is_conditioning_on_the_rest():
    y = Y.copy()
    y[29, 1] = np.nan
    model = gp.condition(X, y, noise=ERRORS, **SETTINGS)
    check = model.leave_one_out()
    assert (np.isnan(check) == np.isnan(y)).all()
    for row in (0, 7):
        rest = np.delete(np.arange(29), row)
        [mean], [deviation] = scikit_learn(rest, 1).predict(X[[row]], return_std=True)
        deviation = np.hypot(deviation, ERRORS[row, 1])
        expected = Y[row, 1], mean, deviation**2, (Y[row, 1] - mean) / deviation
        assert_allclose(np.array(check)[:4, row, 1], expected, rtol=1e-7)
    panel = plot.leave_one_out(model)[1]
    assert_allclose(panel.collections[1].get_offsets().T, [Y[:29, 1], check.mean[:29, 1]])
    assert panel.get_title().startswith(f"{(abs(check.residual[:, 1]) < 1.96).sum()} of 29")


@pytest.mark.optimized
@pytest.mark.parametrize("kernel", ["matern52", 0.5 + gp.RBF() * gp.Matern52().stretched(2)])
def test_drawn_functions_have_the_models_moments(kernel):
    model = gp.condition(X, Y[:, 0], noise=ERRORS[:, 0], kernel=kernel, **SETTINGS)

    def draw(key):
        return model.sample_function(key)(QUERIES)

    draws = np.asarray(jax.jit(jax.vmap(draw))(jax.random.split(KEY, 1500)))
    mean, variance = model.predict(QUERIES)
    assert_allclose((draws.mean(axis=0) - mean) / variance**0.5, 0, atol=0.1)
    scale = np.outer(variance, variance) ** 0.5
    assert_allclose(np.cov(draws.T) / scale, model.covariance(QUERIES) / scale, atol=0.15)


def test_a_drawn_function_is_one_function_with_a_gradient():
    function = gp.condition(X, smooth(X), **SETTINGS).sample_function(KEY)
    assert_allclose(function(X), smooth(X), atol=1e-6)
    point, steps = QUERIES[0], 1e-6 * np.eye(2)
    differences = (function(point + steps) - function(point - steps)).T / 2e-6
    assert_allclose(jax.jacobian(function)(point), differences, rtol=0.02, atol=0.02)
    assert_lowers(lambda f, x: f(x), function, jnp.asarray(point))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gp.fit(X, Y, noise=-ERRORS), r"noise\[0, 0\] is -"),
        (lambda: gp.fit(X, Y, noise=ERRORS[1:]), r"\(30,\) or \(30, 2\)"),
        (lambda: gp.condition(X, Y, noise=ERRORS * np.nan, **SETTINGS), "must be known"),
        (
            lambda: gp.condition(X, Y, kernel=RationalQuadratic(), **SETTINGS).sample_function(KEY),
            "no spectrum",
        ),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_rows_that_are_drawn_together_have_the_posteriors_moments():
    model = gp.condition(X, Y[:, 0], noise=0.3, **SETTINGS)

    @jax.jit
    def draw(posterior):
        exact, whitened = inference.draw_rows(KEY, model.kernel, posterior, 20_000)
        shifts = whitened @ inference.project(model.kernel, exact, posterior.x)[1]
        return (exact.hyperparameters.mean[0] + shifts[0])[:, :30, None]

    draws = model.outputs.undo(np.asarray(draw(model.posterior)))[..., 0]
    assert_allclose(draws.mean(axis=0), model.predict(X).mean, atol=1e-3)
    assert_allclose(np.cov(draws.T), model.covariance(X), atol=0.004)


def test_many_inputs_give_the_same_distances_and_gradients():
    a, b, lengthscale = (jnp.asarray(RNG.random(shape)) for shape in ((9, 20), (4, 20), 20))

    def total(b, lengthscale, reused):
        return jnp.sin(gp.Pairs.of(a, b, reused=reused).squared_distances(0.5 + lengthscale)).sum()

    fused, stored = (
        jax.tree.leaves(
            jax.jit(jax.value_and_grad(total, (0, 1)), static_argnums=2)(b, lengthscale, r)
        )
        for r in (False, True)
    )
    for found, expected in zip(fused, stored, strict=True):
        assert_allclose(found, expected, atol=1e-4)
