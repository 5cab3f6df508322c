import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxmoo import pareto, problems, sampling
from tests.platforms import assert_lowers

T = np.linspace(0, 1, 101)


def against_complexity(sizes, errors):
    return pareto.knee(np.column_stack([sizes, errors]), complexity=0)


def test_a_corner_is_a_knee_in_any_units():
    costs = np.column_stack([T, np.interp(T, [0, 0.2, 1], [1, 0.25, 0])])
    found = pareto.knee(np.vstack([costs * [-1000, 1] + 1e9, [np.nan, 0]]), [False, True])
    assert (found.index, bool(found)) == (20, True)
    assert pareto.knee(np.column_stack([0.01 + T, 1 / (0.01 + T)]))


def test_a_knee_in_three_objectives():
    weights = sampling.simplex_grid(3, 12)
    found = pareto.knee(weights - 0.6 * weights.min(axis=1, keepdims=True))
    assert found
    assert_allclose(weights[found.index], 1 / 3)


@pytest.mark.parametrize("name", ["zdt1", "zdt2", "schaffer_n1", "dtlz1", "dtlz2"])
def test_a_smooth_front_has_no_clear_knee(name):
    assert repr(pareto.knee(problems.get(name).front(100))) == "no clear knee"


@pytest.mark.parametrize("costs", [np.empty((0, 2)), [[1, 1]], [[0, 1], [1, 0]], [[1, 1]] * 3])
def test_too_few_rows_have_no_knee(costs):
    assert not pareto.knee(costs)


def test_a_steep_drop_does_not_pick_a_poor_model():
    for errors, expected in (([100, 4, 1, 0.9], 2), ([4, 0, 0, 0], 1), ([9, 4, 2, 1e-14], 3)):
        found = against_complexity([1, 3, 5, 9], errors)
        assert (found.index, bool(found)) == (expected, True)


@pytest.mark.parametrize("curve", [lambda c: 1 - c / 50, lambda c: np.exp(-c), lambda c: 1 / c])
def test_steady_gains_are_no_knee(curve):
    sizes = np.arange(1.0, 16)
    assert not against_complexity(sizes, curve(sizes))


def test_weights_choose_along_a_concave_front():
    front = np.column_stack([T, 1000 * (1 - T**2)])
    picks = [T[pareto.choose(front, weights)] for weights in ([1, 0], [3, 1], [1, 1], [0, 1])]
    assert_allclose(picks, [0, 0.3, 0.62, 1])
    with pytest.raises(ValueError, match="no feasible row"):
        pareto.choose(front, [1, 1], violation=np.ones(101))


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_the_improvement_is_the_shortest_way_out_of_the_dominated_region(m):
    rng = np.random.default_rng(m)
    costs, scale, signs = rng.integers(0, 9, (14, m)), rng.uniform(0.5, 2, m), np.resize([1, -1], m)
    moves = signs * pareto.improvement_direction(signs * costs, signs > 0, scale=scale)
    cells = np.array(list(itertools.product(range(9), repeat=m)))
    free = cells[~(costs[:, None] < cells[None]).all(axis=2).any(axis=0)]
    shortest = np.linalg.norm((free[None] - costs[:, None]) / scale, axis=2).min(axis=1)
    assert_allclose(np.linalg.norm(moves / scale, axis=1), shortest)
    assert not (costs[:, None] < (costs + moves)[None]).all(axis=2).any()


def test_the_improvement_of_a_large_cloud():
    costs = np.random.default_rng(0).random((30_000, 2))
    costs[0] = np.nan
    moves = pareto.improvement_direction(costs)
    assert np.isnan(moves[0]).all()
    assert_array_equal((moves == 0).all(axis=1), pareto.is_pareto_efficient(costs))


def test_under_jit_and_vmap():
    costs = np.random.default_rng(0).random((3, 30, 2), np.float32)

    def picks(costs):
        knees = (pareto.knee(costs), pareto.knee(costs, complexity=0))
        return knees, pareto.choose(costs, [2, 1]), pareto.improvement_direction(costs)

    jax.tree.map(
        lambda a, b: assert_allclose(a, b, atol=1e-6), jax.jit(jax.vmap(picks))(costs), picks(costs)
    )
    assert_lowers(picks, costs)


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 1e30), (np.float64, 1e300)])
def test_a_far_row_does_not_hide_the_shortest_move(dtype, far):
    costs = np.array([[0, 4], [4, 0], [5, 6], [far, far]], dtype)
    assert list(pareto.improvement_direction(costs)[2]) == [-1, -2]


def test_an_aspiration_is_met_if_it_can_be_and_is_otherwise_missed_least():
    t = np.linspace(0, 1, 101)
    frame = pd.DataFrame({"cost": 1e9 + 100 * t, "gain": t**2, "same": 1.0})
    hoped = {"same": 0, "gain": 0.25, "cost": 1e9 + 50}
    assert pareto.choose(frame, minimize=[True, False, True], aspiration=hoped) == 50
    for cost, gain in np.random.default_rng(0).uniform(-0.5, 1.5, (20, 2)):
        hoped = {"cost": 1e9 + 100 * cost, "gain": gain, "same": 5}
        found = pareto.choose(frame, [1, 3, 1], [True, False, True], aspiration=hoped)
        assert found == np.maximum(t - cost, 3 * (gain - t**2)).argmin()
