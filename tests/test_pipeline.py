"""Each step's result is the next step's input."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, bezier, evolution, identification, indicators, pareto, plot, space

KEY, NAMES, MINIMIZE = jax.random.key(0), ["cost in $ or k$", "_yield"], [True, False]
VARIABLES = {"time": space.real(1e9, 1e9 + 1), "cost": space.categorical(["cheap", "dear"])}


def process(x):
    time = x["time"] - 1e9
    return np.column_stack([time + (x["cost"] == "dear"), np.sqrt(time)])


@pytest.fixture(scope="module")
def found():
    design = evolution.nsga2(VARIABLES, NAMES, minimize=MINIMIZE, budget=200, population=20)
    state = jaxmoo.run_python(jaxmoo.initialize(design, KEY), process, progress=False)
    return jaxmoo.summarize(state)


def test_a_result_stands_for_its_front_with_its_directions_and_names(found):
    y, reference = found.front_y, {NAMES[1]: 0, NAMES[0]: 2}
    assert pareto.is_pareto_efficient(found).all()
    assert indicators.hypervolume(found, reference) == indicators.hypervolume(y, [2, 0], MINIMIZE)
    assert pareto.choose(found, {NAMES[1]: 1, NAMES[0]: 0}) == y[:, 1].argmax()
    better = pd.DataFrame(y[:, ::-1] + [[1, 0]], columns=NAMES[::-1])
    assert indicators.igd_plus(better, found) == 0
    assert pareto.dominates(better, found).all()
    assert_array_equal(indicators.attainment([found, found]).surface(0), y)
    curve = bezier.fit_front(found, 2)
    assert_array_equal(curve.params, bezier.fit_front(y, 2, minimize=MINIMIZE).params)
    for ax in (plot.front(found), plot.knee(found), plot.bezier(curve, found)):
        ax.figure.canvas.draw()
        assert (ax.get_xlabel(), ax.get_ylabel()) == (r"cost in \$ or k\$", "_yield")
    pyplot.close("all")


def test_a_subset_is_a_result(found):
    assert found.subset(3).table()["time"] == found.front_x["time"][3]
    with pytest.raises(ValueError, match=r"rows\[1\] is 99"):
        found.subset([0, 99])


def test_a_shortlist_is_certified_with_the_function_of_the_search(found, tmp_path):
    short, rng = pareto.shortlist(found, 3), np.random.default_rng(0)
    assert_array_equal(short.front_y[[0, -1]], found.front_y[[0, -1]])
    assert repr(short).splitlines()[1].split()[:2] == ["time", "cost"]
    fresh = jaxmoo.initialize(identification.design(short, noise_scale=0.05, epsilon=0.05))

    def noisy(x):
        return process(x) + 0.05 * rng.normal(size=(len(x["time"]), 2))

    jaxmoo.run_python(fresh, noisy, checkpoint=tmp_path / "run", progress=False)
    result = jaxmoo.summarize(jaxmoo.load(tmp_path / "run"))
    assert result.status == Status.IDENTIFIED
    assert result.certified_optimal.all()
    assert ((result.lower < short.front_y) & (short.front_y < result.upper)).all()
    assert_array_equal(result.x["time"], short.front_x["time"])
    assert list(result.table()["cost_input"]) == list(short.front_x["cost"])
    assert "_yield: maximised" in result.report()
    with pytest.raises(TypeError, match="run_python"):
        jaxmoo.run(fresh, noisy)
    with pytest.raises(ValueError, match="x must be the proposal"):
        jaxmoo.update(fresh, jaxmoo.choose_next(fresh).x, np.zeros((5, 2)))


def test_a_whole_constrained_pipeline_runs_under_vmap():
    def f(x):
        return jnp.hstack([x, 1 - x]), 0.5 - x

    def noisy(key, x):
        y, g = f(x)
        return y + 0.01 * jax.random.normal(key, y.shape, y.dtype), g

    def pipeline(key):
        design = evolution.nsga2([(0, 1)], 2, constraints=1, budget=200, population=10)
        short = pareto.shortlist(jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design, key), f)), 3)
        design = identification.design(short, noise_scale=0.01, epsilon=0.01)
        return jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design), noisy, key=key))

    results = jax.jit(jax.vmap(pipeline))(jax.random.split(KEY, 2))
    assert results.certified_optimal.all()
    assert_allclose(np.sort(results.mean[..., 0]), [[0.5, 0.75, 1]] * 2, atol=0.08)


def test_any_points_can_be_alternatives():
    x = pd.DataFrame({"n": [5, 7], "rate": [0.1, 0.2]})
    state = jaxmoo.initialize(identification.design(["a", "b"], 1, x=x, bounds=(0, 9), epsilon=1))
    state = jaxmoo.run(state, lambda x: x["n"].astype(x["rate"].dtype) + x["rate"])
    assert_allclose(jaxmoo.summarize(state).mean, [[5.1], [7.2]], rtol=1e-6)
    with pytest.raises(ValueError, match="x has 2 rows, but there are 3"):
        identification.design(3, 1, x=x, bounds=(0, 9), epsilon=1)
