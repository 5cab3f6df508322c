"""Gaussian processes, Bézier simplices and formulas, against their equations."""

import math

import jax
import numpy as np
from numpy.testing import assert_array_equal

from jaxmoo import bezier
from tests.calls import Data, regression
from tests.oracles.fronts import evaluated, finite
from tests.oracles.registry import (
    ANY_NUMBER,
    ANY_ROWS,
    NOT_FINITE,
    OTHER_ROWS,
    POSITIVE,
    SAME_VECTOR,
    close,
    oracle,
)

REVERSED, STEPS = {"reversed"}, {"absurd"}


def posterior(x, y, settings, points):
    """The means and variances of a Matérn 5/2 process with one output."""
    lengthscale, variance, noise, mean = (np.ravel(setting) for setting in settings)

    def kernel(a, b):
        r = np.sqrt(5) * np.linalg.norm((a[:, None] - b[None]) / lengthscale, axis=-1)
        return variance * np.where(r == np.inf, 0, (1 + r + r * r / 3) * np.exp(-r))

    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    across = kernel(points, x)
    weights = across @ np.linalg.inv(kernel(x, x) + noise**2 * np.eye(len(x)))
    return mean + weights @ (y - mean), variance - (weights * across).sum(axis=1)


def check_posterior(model, x, y, settings):
    points = x[::-1] / 2
    for found, expected in zip(
        model.predict(points), posterior(x, y, settings, points), strict=True
    ):
        close(found, expected, rtol=1e-5, atol=1e-7)


@oracle("gp.fit", x=REVERSED, y=SAME_VECTOR | {"NaN"}, noise={"number"})
def _(found, a):
    check_posterior(found, a.x, a.y, found.hyperparameters)
    if a.noise is not None:
        close(found.hyperparameters.noise, a.noise, rtol=1e-3)


@oracle(
    "gp.condition",
    x=REVERSED,
    y=SAME_VECTOR | {"NaN"},
    lengthscale=POSITIVE,
    variance=POSITIVE,
    noise=POSITIVE,
    mean=ANY_NUMBER,
)
def _(found, a):
    check_posterior(found, a.x, a.y, np.float64([a.lengthscale, a.variance, a.noise, a.mean]))


def fixed_posterior(model, points):
    return posterior(*regression(Data(100)).values(), model.hyperparameters, points)


@oracle("gp.Model.predict", x=ANY_ROWS)
def _(found, a):
    found, rows = np.array(found), finite(a.x)
    close(found[:, rows], np.array(fixed_posterior(a.self, a.x[rows])))
    assert np.isnan(found[:, ~rows]).all()


@oracle("gp.Model.interval", x=ANY_ROWS)
def _(found, a):
    mean, variance = fixed_posterior(a.self, a.x[rows := finite(a.x)])
    close(np.array(found)[:, rows], mean + 1.959964 * np.outer([-1, 1], variance**0.5), atol=1e-7)


@oracle("gp.Model.covariance", x=OTHER_ROWS)
def _(found, a):
    close(np.diag(found), fixed_posterior(a.self, a.x)[1])
    close(found, found.T)


@oracle("gp.Model.sample", x=OTHER_ROWS)
def _(found, a):
    mean, variance = fixed_posterior(a.self, a.x)
    assert found.shape == (a.n, len(a.x))
    assert 0 < np.abs((found - mean) / np.sqrt(variance)).max() < 5


@oracle("symbolic.fit", x=REVERSED, y=SAME_VECTOR)
def _(found, a):
    for formula in found.front:
        close(formula.error, np.sqrt(np.mean((formula.predict(a.x) - a.y) ** 2)))


@oracle("symbolic.search", x=REVERSED, y=SAME_VECTOR)
def _(found, a):
    design, objective = found
    assert design.budget == a.budget
    # It may work in units of its own.
    pairs = zip([*np.asarray(objective.x), np.asarray(objective.y)], [*a.x.T, a.y], strict=True)
    close([np.corrcoef(held, given)[0, 1] for held, given in pairs], 1, rtol=1e-5)


@oracle("symbolic.Result.predict", x=ANY_ROWS | {"flat"})
def _(found, a):
    symbol = a.self.best.to_sympy()
    [x] = symbol.free_symbols
    values = a.x.ravel()
    rows = np.isfinite(values)
    close(found[rows], [float(symbol.subs(x, value)) for value in values[rows]])
    assert not np.isfinite(found[~rows]).any()


def basis(params, degree):
    powers = bezier.indices(degree, params.shape[1])
    counts = [math.factorial(degree) / math.prod(map(math.factorial, row)) for row in powers]
    return counts * (params[:, None] ** powers).prod(axis=-1)


def surface(model, params):
    return basis(params, model.degree) @ np.asarray(model.control_points)


@oracle("bezier.basis", params=OTHER_ROWS)
def _(found, a):
    close(found, basis(a.params, a.degree))


@oracle("bezier.Model.__call__", params=OTHER_ROWS)
def _(found, a):
    close(found, surface(a.self, a.params))


@oracle("bezier.model", control_points=REVERSED | NOT_FINITE)
def _(found, a):
    assert_array_equal(found.control_points, a.control_points)


@oracle(
    "bezier.fit",
    params=REVERSED,
    values=REVERSED | {"NaN"},
    weights=POSITIVE,
    smoothness=POSITIVE,
    max_steps=STEPS,
)
def _(found, a):
    params, values = a.params[evaluated(a.values)], a.values[evaluated(a.values)]

    def least_squares(degree):
        terms = basis(params, degree)
        return terms @ np.linalg.lstsq(terms, values)[0]

    fitted, flat = surface(found.model, params), least_squares(1)
    least, error, most = (
        np.square(one - values).sum(axis=1).mean()
        for one in (least_squares(a.degree), fitted, flat)
    )
    close(found.mse, error, rtol=1e-4)
    assert least <= error <= 1.01 * most  # so few samples are smoothed, and the slopes restrained
    if a.smoothness > 1e6:
        close(fitted, flat, atol=0.01)
    clean = bezier.fit(params, values, a.degree, smoothness=a.smoothness)
    close(fitted, surface(clean.model, params), atol=1e-5)


@oracle("bezier.fit_front", values=ANY_ROWS, stiffness=POSITIVE, max_rounds=STEPS)
def _(found, a):
    rows = finite(a.values)
    gaps = surface(found.model, found.params[rows]) - a.values[rows]
    assert np.abs(gaps).max() < (0.3 if a.stiffness > 1 else 0.03)
    if not rows.all():
        clean = bezier.fit_front(a.values[rows], a.degree)
        close(found.model.control_points, clean.model.control_points, atol=1e-4)


@oracle("bezier.project", points=ANY_ROWS)
def _(found, a):
    rows = finite(a.points)
    assert np.isnan(found[~rows]).all()
    close(found[rows].sum(axis=1), 1)
    close(found[rows], bezier.project(a.model, a.points[rows]))
    vertices = np.linalg.norm(a.points[rows, None] - surface(a.model, np.eye(3)), axis=-1)
    gaps = np.linalg.norm(a.points[rows] - surface(a.model, found[rows]), axis=-1)
    assert (gaps <= vertices.min(axis=1) + 1e-9).all()


@oracle("bezier.choose_degree", params=REVERSED, values=REVERSED | {"NaN"}, weights=POSITIVE)
def _(found, a):
    # Neither the order of the vertices nor that of the outputs matters.
    rows = evaluated(a.values)
    values = np.where(rows[:, None], a.values[:, ::-1], 0)
    clean = bezier.choose_degree(a.params[:, ::-1], values, weights=rows * 1.0)
    assert found.degree == clean.degree
    close(found.errors[1], clean.errors[1])


@oracle("bezier.suggest", params=OTHER_ROWS)
def _(found, a):
    assert found.shape == (a.n, 3)
    close(found.sum(axis=1), 1)
    before, after = (basis(t, a.degree) for t in (a.params, np.vstack([a.params, found])))
    known = np.linalg.matrix_rank(before) if len(before) else 0
    assert np.linalg.matrix_rank(after) == min(known + a.n, after.shape[1])


@oracle("bezier.simpliciality", x=REVERSED, costs=REVERSED | NOT_FINITE)
def _(found, a):
    rows = finite(a.costs)
    assert repr(found) == repr(bezier.simpliciality(a.x[rows], a.costs[rows], key=a.key))


def nearest_point(weights, start):
    """The minimum of the weighted squared distances to the corners; one variable serves all."""
    return weights if len(start) == 3 else np.full((len(weights), 1), 1 / 3)


@oracle(
    "bezier.solve_weighted_sums",
    weights=OTHER_ROWS,
    start=SAME_VECTOR | {"one row"},
    max_steps=STEPS,
)
def _(found, a):
    x, y, converged = found
    close(x, nearest_point(a.weights, a.start), atol=1e-4)
    close(y, jax.vmap(a.objectives)(np.float32(x)), atol=1e-5)
    assert converged.all()


@oracle(
    "bezier.solution_map",
    weights=OTHER_ROWS | {"none"},
    start=SAME_VECTOR | {"one row"},
    max_steps=STEPS,
)
def _(found, a):
    weights = np.eye(3) if a.weights is None else a.weights
    close(found.x(weights), nearest_point(weights, a.start), atol=1e-3)
    elsewhere = np.abs(found.x(np.eye(3)) - nearest_point(np.eye(3), a.start)).max()
    assert elsewhere < 1e-2 or found.x_error > 1e-2


@oracle("bezier.elastic_net.solve", x=REVERSED, y=SAME_VECTOR, weights=OTHER_ROWS, max_steps=STEPS)
def _(found, a):
    assert len(found.converged) == len(a.weights)
    assert found.converged[a.weights[:, 2] > 0].all()
    for (fit, lasso, ridge), b, intercept, converged in zip(a.weights, *found, strict=True):
        # At the optimum the slope of the smooth part is within the lasso's kink.
        slope = fit * a.x.T @ (a.x @ b + intercept - a.y) / len(a.y) + ridge * b
        excess = np.where(b == 0, np.abs(slope) - lasso, np.abs(slope + lasso * np.sign(b)))
        assert excess.max() < 1e-4 or not converged


@oracle("bezier.elastic_net.to_penalties", weights=OTHER_ROWS)
def _(found, a):
    fit, lasso, ridge = a.weights.T
    close(found, [(lasso + ridge) / fit, lasso / (lasso + ridge)])


@oracle(
    "bezier.elastic_net.to_weights",
    alpha=OTHER_ROWS | {"7 x 7 x 7", "scalar", "flat", "no columns", "infinity"},
)
def _(found, a):
    fit = 1 / (1 + np.asarray(a.alpha))
    close(found, np.stack([fit, (1 - fit) * a.l1_ratio, (1 - fit) * (1 - a.l1_ratio)], axis=-1))
