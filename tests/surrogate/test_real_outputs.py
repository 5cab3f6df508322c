"""With default settings: heavy tails, penalties, fronts in pieces and small feasible regions."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxmoo
from jaxmoo import indicators, problems, surrogate
from jaxmoo._precision import exact
from jaxmoo.surrogate._penalties import find_penalties

pytestmark = pytest.mark.optimized
CUBE = [(0, 1)] * 4


def search(f, seed, bounds=CUBE, budget=60, **settings):
    design = surrogate.design(bounds, 2, budget=budget, **settings)
    state = jaxmoo.initialize(design, jax.random.key(seed))
    return jaxmoo.summarize(jaxmoo.run_python(state, f, progress=False))


def test_a_heavy_tail_does_not_hide_the_front():
    problem, largest = problems.get("re23"), 8.7513570e9
    fronts = [search(problem, seed, problem.bounds).front_y for seed in range(5)]
    volumes = [indicators.hypervolume(front, problem.reference) for front in fronts]
    assert np.median(volumes) > 0.99 * largest


@pytest.mark.parametrize("penalty", [np.nan, 1000, 1e6, 1e300])
@pytest.mark.parametrize("columns", [[True, True], [False, True]])
def test_a_penalty_is_as_good_as_nan(penalty, columns):
    def f(x):
        return np.where((x[:, 1:2] > 0.8) & [columns], penalty, problems.zdt1(x))

    result = search(f, 0)
    assert indicators.hypervolume(result.front_y, 1.1) > 0.855
    assert (result.reference < 10).all()
    assert_array_equal(result.evaluated_y, f(result.evaluated_x))


SPREAD = [0, 0.31, 0.52, 0.77, 1.13, 1.4]


@pytest.mark.parametrize(
    ("rest", "last", "are_penalties"),
    [
        (SPREAD, [1000], True),
        (SPREAD, [12.5, 12.5], True),
        (SPREAD, [1000.3, 1000.9], True),
        (SPREAD, [1e3, 1e3, 1e6], True),
        (SPREAD[:2], [1e3] * 6, True),
        (SPREAD, [1e20 / 3], True),
        (SPREAD, [3.1, 9.7, 410.3], False),
        (SPREAD, [3, 3], False),
        ([0, 31, 52, 77, 113], [1000], False),
        ([0, 0, 1, 1, 1, 2, 2], [50, 50], False),
        ([0, 0, 0], [1000, 1000], False),
    ],
)
def test_penalties_are_told_from_tails_and_levels(rest, last, are_penalties):
    values = np.pad(np.array([*rest, *last], float), (0, 12), constant_values=np.nan)[:12, None]
    found = jax.jit(find_penalties)(values, exact.split(values, exact.float_type()))
    assert_array_equal(found.nonzero()[0], len(rest) + np.arange(len(last) * are_penalties))


@pytest.mark.slow
def test_a_front_on_the_edge_of_failure_is_approached():
    def f(x):
        return np.where(x[:, 1:2] < 0.3, np.nan, problems.zdt1(x))

    on_edge = np.linspace([0, 0.3, 0, 0], [1, 0.3, 0, 0], 1000)
    largest = indicators.hypervolume(problems.zdt1(on_edge), [1.1, 2])
    volumes = [indicators.hypervolume(search(f, seed).front_y, [1.1, 2]) for seed in range(3)]
    assert np.median(volumes) > 0.9 * largest


@pytest.mark.slow
def test_every_piece_of_a_front_is_found():
    starts, ends = np.array([[0, 0.18, 0.4, 0.61, 0.82], [0.09, 0.26, 0.46, 0.66, 0.86]])

    def has_all_pieces(seed):
        x = search(problems.zdt3, seed).front_x
        first = x[x[:, 1:].mean(axis=1) < 0.02, :1]
        return ((starts <= first) & (first <= ends)).any(axis=0).all()

    assert sum(map(has_all_pieces, range(10))) >= 9


@pytest.mark.slow
def test_a_small_feasible_ball_is_found():
    for seed in range(10):
        centre = np.random.default_rng(seed).uniform(0.1, 0.9, 3)

        def f(x, centre=centre):
            return x[:, :2], np.linalg.norm(x - centre, axis=1, keepdims=True) - 0.08

        assert (search(f, seed, CUBE[:3], budget=20, constraints=1).evaluated_g <= 0).any()
