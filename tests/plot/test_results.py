"""Plots of results with all their evaluations, of histories, and of choices."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import evolution, plot, space

VARIABLES = {
    "kind": space.categorical(["$a$", "b"]),
    "rate": space.real(0.01, 1, log=True, when={"kind": "b"}),
    "x": (0, 1),
}


def f(x):
    return np.column_stack([x["x"], 1 - x["x"] + np.where(x["kind"] == "b", x["rate"], 0.5)])


@pytest.fixture(scope="module")
def history():
    options = {"budget": 40, "population": 8, "constraints": 1, "keep_evaluations": True}
    state = jaxmoo.initialize(evolution.nsga2(VARIABLES, 2, **options), jax.random.key(0))
    return jaxmoo.run_python(state, lambda x: (f(x), x["x"] - 0.7), at=[8, 24, 40], progress=False)


def ticks(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("of_history", [False, True])
def test_every_evaluation_is_drawn_as_what_it_is(history, of_history):
    result = jaxmoo.summarize(history[0])
    table, given = pd.DataFrame(result.evaluations()), history[1] if of_history else result
    drawn = {one.get_label(): one.get_offsets() for one in plot.front(given).collections}
    dominated = (table.status == "ok") & ~table.efficient
    assert_array_equal(drawn["Dominated"], table[dominated][["f1", "f2"]])
    assert_array_equal(drawn["Infeasible or outside"], table[table.g1 > 0][["f1", "f2"]])
    assert sorted(drawn["Pareto front"].tolist()) == sorted(result.front_y.tolist())

    panel = plot.efficient_inputs(given)[1, 0]
    assert ticks(panel.get_xticklabels()) == [r"\$a\$", "b"]
    best = np.column_stack([result.front_x["kind"] == "b", result.front_x["x"]])
    assert sorted(panel.collections[1].get_offsets().tolist()) == sorted(best.tolist())
    assert len(panel.collections[0].get_offsets()) == (~table.efficient).sum()

    counts, volumes = plot.progress(given).lines[0].get_data()
    assert list(counts) == ([8, 24, 40] if of_history else list(range(1, 41)))
    assert (np.diff(volumes) >= 0).all()
    assert volumes[-1] > volumes[0]
    assert plot.knee(given).collections
    assert plot.domination_depth(given).collections


def test_contours_take_choices_logarithms_and_conditions():
    panels = plot.contours(f, VARIABLES, resolution=5)
    assert ticks(panels[1, 1].get_xticklabels()) == [r"\$a\$", "b"]
    x = np.linspace(0, 1, 5)[:, None]
    assert_allclose(panels[1, 1].collections[0].get_array(), 1 - x + [[0.5, 0.1]], atol=1e-6)
    assert panels[2, 1].get_xscale() == "log"
    assert panels[2, 1].collections[0].zmax == pytest.approx(2)  # the rate is active there
    assert plot.surfaces(f, VARIABLES, variables=["rate", "x"])[0, 0].get_xlabel() == "log10 rate"
