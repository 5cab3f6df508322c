import itertools

import jax
import jax.numpy as jnp
import moocore
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxmoo import indicators
from jaxmoo.indicators import hypervolume, hypervolume_contributions, hypervolume_history
from tests.platforms import assert_lowers
from tests.point_sets import SHAPES, sphere

KEY = jax.random.key(0)


def sets_with_ties(n, m):
    rng = np.random.default_rng(m)
    for make in SHAPES.values():
        costs = make(rng, n, m)
        yield costs, np.quantile(costs, 0.97, axis=0)
    yield sphere(rng, n, m).round(1), np.ones(m)


def count_cells(costs, size):
    cells = np.array(list(itertools.product(range(size), repeat=costs.shape[1])))
    return (costs[:, None] <= cells[None]).all(axis=2).any(axis=0).sum()


@pytest.mark.parametrize(("n", "m"), [(30, 1), (30, 2), (900, 2), (3000, 3), (200, 4), (60, 6)])
def test_agrees_with_moocore(n, m):
    for costs, reference in sets_with_ties(n, m):
        expected = moocore.hypervolume(costs, reference)
        assert_allclose(hypervolume(costs, reference), expected, rtol=1e-12)
        signs = np.resize([-1, 1], m)
        assert_allclose(
            hypervolume(signs * costs, signs * reference, signs > 0), expected, rtol=1e-12
        )


@pytest.mark.parametrize("m", [2, 3, 5])
@pytest.mark.parametrize("ignore_dominated", [True, False])
def test_contributions_agree_with_moocore(m, ignore_dominated):
    for costs, reference in sets_with_ties(50, m):
        found = hypervolume_contributions(costs, reference, ignore_dominated=ignore_dominated)
        counted = moocore.is_nondominated(costs, keep_weakly=True) | (not ignore_dominated)
        whole = moocore.hypervolume(costs[counted], reference)
        others = (costs[counted & (np.arange(50) != i)] for i in range(50))
        losses = [whole - moocore.hypervolume(rows, reference) for rows in others]
        assert_allclose(found, losses, atol=1e-12 * whole)
        theirs = moocore.hv_contributions(costs, reference, ignore_dominated=ignore_dominated)
        visible = found > 2e-8  # moocore rounds smaller contributions to 0
        assert_allclose(found[visible], theirs[visible], atol=1e-12 * whole)


@pytest.mark.usefixtures("each_platform")
def test_three_objectives_by_sweep_agree_with_the_walk():
    rng = np.random.default_rng(0)
    t = rng.random(300)
    on_a_plane = rng.multinomial(30, [1 / 3] * 3, 300) / 30  # with many ties and repeats
    one_covers_all = np.vstack([np.column_stack([t, 1 - t, t / 2])[1:], [-1, -1, 1]])
    for costs in (sphere(rng, 300, 3), 1 - sphere(rng, 300, 3), on_a_plane, one_covers_all):
        for order in itertools.permutations(range(3)):
            walked = hypervolume_contributions(costs[:, order], 1.1, ignore_dominated=False)
            assert_allclose(hypervolume_contributions(costs[:, order], 1.1), walked, rtol=1e-12)
        assert_allclose(hypervolume(costs, 1.1), moocore.hypervolume(costs, [1.1] * 3), rtol=1e-12)


@pytest.mark.usefixtures("each_platform")
@pytest.mark.parametrize("m", [1, 2, 3])
def test_the_history_counts_the_dominated_cells(m):
    costs = np.random.default_rng(m).integers(0, 7, (300, m))
    costs = costs[np.argsort(-costs.sum(axis=1) + np.arange(300) % 5)]
    expected = [count_cells(costs[: i + 1], 6) for i in range(300)]
    assert_array_equal(hypervolume_history(costs, 6), expected)


def test_a_walk_that_outgrows_its_stack():
    costs = sphere(np.random.default_rng(0), 40, 10)
    assert_allclose(hypervolume(costs, 1.1), moocore.hypervolume(costs, [1.1] * 10), rtol=1e-12)


def test_published_sets(public_data):
    for path in sorted(
        set((public_data / "point-sets").iterdir()) - {public_data / "point-sets/LICENSE"}
    ):
        costs = np.loadtxt(path)
        known = {"input1.dat": 93.55331425585321, "ran.10pts.9d.10": 116400070.67925}.get(path.name)
        reference = np.full(costs.shape[1], 10) if known else costs.max(axis=0) + 0.1
        expected = known or moocore.hypervolume(costs, reference)
        assert_allclose(hypervolume(costs, reference), expected, rtol=1e-9)
        for name in ("igd", "igd_plus"):
            ours, theirs = (
                getattr(of, name)(costs[::2], costs[1::2]) for of in (indicators, moocore)
            )
            assert_allclose(ours, theirs, rtol=1e-9)


def test_known_traps():
    assert hypervolume(np.array([[1, 3], [2, 2]]), [3.5, 3.5]) == 2.75
    for rows in itertools.permutations([[-3, -3, -1], [-3, -1, -3], [-1, -3, -3]]):
        assert hypervolume(rows, 0) == 19
    assert hypervolume([[1, 1], [0, 5], [3, 0], [np.inf, 0], [np.nan, 0]], [3, 3]) == 4
    assert (
        hypervolume([[1, 1], [0, 0], [0, 0]], 3, mask=[True, False, True], violation=[0, 0, 1]) == 4
    )
    assert hypervolume([[1, 1], [-np.inf, 2]], 3) == np.inf
    assert hypervolume(np.empty((0, 4)), 1) == 0
    assert hypervolume(1e9 + np.array([[0.25, 0.5]]), 1e9 + 1) == 0.375
    assert hypervolume(pd.DataFrame({"a": [1], "b": [2]}), {"b": 5, "a": 2}) == 3


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(("n", "m"), [(10, 2), (300, 2), (10, 3), (10, 4)])
def test_gradients_match_differences(n, m):
    rng = np.random.default_rng(0)
    costs, weights = np.vstack([sphere(rng, n, m), np.full(m, np.nan)]), rng.random(n + 1)
    moves = (1e-7 * rng.normal(size=costs.shape), 1e-7 * rng.normal(size=m))
    for function in (hypervolume, lambda *args: (hypervolume_contributions(*args) * weights).sum()):
        slopes = jax.jit(jax.grad(function, (0, 1)))(costs, np.full(m, 1.1))
        ends = [function(costs + sign * moves[0], 1.1 + sign * moves[1]) for sign in (1, -1)]
        predicted = sum(np.vdot(*pair) for pair in zip(slopes, moves, strict=True))
        assert_allclose(predicted, (ends[0] - ends[1]) / 2, rtol=1e-5)


@pytest.mark.parametrize("m", [2, 3, 4])
def test_under_jit_and_vmap(m):
    rng = np.random.default_rng(0)
    costs, mask = sphere(rng, 40, m).reshape(2, 20, m).astype(np.float32), rng.random((2, 20)) < 0.8

    def measures(costs, mask):
        functions = (hypervolume, hypervolume_contributions, hypervolume_history)
        return [function(costs, 1.1, mask=mask) for function in functions]

    volumes, contributions, histories = jax.jit(jax.vmap(measures))(costs, mask)
    expected = [
        moocore.hypervolume(c[rows], [1.1] * m) for c, rows in zip(costs, mask, strict=True)
    ]
    assert_allclose([volumes, histories[:, -1]], [expected] * 2, rtol=1e-5)
    assert_allclose(
        contributions[0][mask[0]], moocore.hv_contributions(costs[0][mask[0]], [1.1] * m), atol=1e-6
    )
    assert_lowers(measures, costs, mask)


@pytest.mark.parametrize("m", [3, 4])
def test_the_gradient_of_a_stack_is_that_of_each_set(m):
    costs = sphere(np.random.default_rng(0), 1200, m).reshape(2, 600, m).astype(np.float32)
    slopes = jax.jit(jax.grad(lambda costs: hypervolume(costs, 1.1).sum()))
    assert_allclose(slopes(costs)[1], slopes(costs[1]), atol=1e-6)


def test_past_the_limit_it_names_the_estimator():
    rng = np.random.default_rng(0)
    for call in (hypervolume, jax.jit(hypervolume)):
        with pytest.raises(ValueError, match="estimate_hypervolume"):
            call(sphere(rng, 200, 12), 1.1)
    chain = np.arange(200.0)[:, None] + np.zeros(12)  # dominated rows do not count
    assert hypervolume(chain, 2) == 2**12


@pytest.mark.parametrize("m", [1, 3, 7])
def test_the_estimate_is_within_its_standard_error(m):
    costs = sphere(np.random.default_rng(0), 30, m) * np.arange(1, m + 1)
    reference = 1.1 * np.arange(1, m + 1)

    def estimate(key):
        return indicators.estimate_hypervolume(-costs, -reference, False, key=key, n_samples=2**13)

    values, errors = map(np.asarray, jax.vmap(estimate)(jax.random.split(KEY, 100)))
    exact = moocore.hypervolume(costs, reference)
    assert (np.abs(values - exact) < 3.5 * errors + 1e-6 * exact).mean() >= 0.95
    assert m == 1 or 0.7 < np.sqrt(np.mean((values - exact) ** 2) / np.mean(errors**2)) < 1.4
    assert errors.max() < 0.01 * exact
    assert_lowers(lambda c: indicators.estimate_hypervolume(c, 9, key=KEY), jnp.asarray(costs))


def test_the_estimate_of_nothing_is_zero():
    assert tuple(indicators.estimate_hypervolume([[2, 2]], 1, key=KEY)) == (0, 0)


def test_an_inferred_reference_is_worse_than_the_nadir_and_mirrors():
    costs = np.array([[1, 4], [2, 2], [4, 1], [9, 9], [np.inf, 0]])
    assert_allclose(indicators.reference_point(costs), [4.3, 4.3])
    assert_array_equal(
        indicators.reference_point(-costs, False), -indicators.reference_point(costs)
    )
    assert_allclose(jax.jit(indicators.reference_point)(jnp.array([[-5.0, 0]])), [-4.5, 0.1])
