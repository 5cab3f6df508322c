"""A search with the user's own kernel and acquisition."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxmoo
from jaxmoo import scalarize, surrogate
from tests.gp.test_kernels import RationalQuadratic

KEY = jax.random.key(0)


def toward_the_average(mean, deviation, progress):
    return -jnp.square(mean[:, 0])


def test_the_search_follows_both_parts_and_is_saved_with_them(tmp_path):
    parts = {"kernel": RationalQuadratic(), "acquisition": toward_the_average}
    design = surrogate.design([(0, 10)], 1, budget=9, n_initial=2, **parts)
    x = np.array([[0.0], [1], [2], [4], [7], [10]])
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), x, 1e9 + 5 * x)
    assert state.fit.learned.shape == (1, 1)
    assert state.fit.learned[0, 0] != 1
    jaxmoo.save(tmp_path / "state", state)
    loaded = jaxmoo.load(tmp_path / "state", acquisition=toward_the_average)
    assert_allclose(jaxmoo.choose_next(loaded).x, x.mean(), atol=0.05)


@pytest.mark.parametrize(
    ("objectives", "parts", "message"),
    [
        (2, {"acquisition": lambda mean, deviation, progress: mean}, "one score for each row"),
        (2, {"acquisition": surrogate.ExpectedImprovement()}, "one objective, not 2"),
        (5, {"acquisition": surrogate.HypervolumeImprovement()}, "Use SampledHypervolume"),
        (2, {"acquisition": lambda mean, _, p: p.costs.min() - mean[:, 0]}, "rows of NaN"),
        (2, {"kernel": lambda a, b: jnp.square(a - b).sum()}, "not a distance"),
        (2, {"kernel": lambda a, b: a - b}, "one number for two points"),
    ],
)
def test_a_faulty_part_is_refused_before_any_evaluation(objectives, parts, message):
    with pytest.raises(ValueError, match=message):
        surrogate.design([(0, 1)], objectives, budget=9, **parts)


def test_minimize_takes_a_scalariser_of_several_objectives():
    def f(x):
        return np.hstack([x, 1 - x])

    score = scalarize.weighted_sum([1, 3])
    options = {"key": KEY, "budget": 2, "n_initial": 2, "progress": False}
    result = surrogate.minimize(f, [(0, 1)], scalarize=score, **options)
    assert_allclose(result.fun, score(result.evaluated_y).min())
