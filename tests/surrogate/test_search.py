import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, indicators, problems, sampling, space, surrogate

KEY = jax.random.key(0)


def search(f, *args, key=KEY, driver=jaxmoo.run, **settings):
    state = jaxmoo.initialize(surrogate.design(*args, **settings), key)
    return jaxmoo.summarize(driver(state, f))


def equal_weights(y):
    return np.sum(y * np.array([0.5, 0.5]), axis=1)


@pytest.mark.slow
def test_weighted_fonseca_fleming_in_thirty_evaluations():
    settings = {"budget": 30, "n_initial": 15, "scalarize": equal_weights, "progress": False}
    keys = jax.random.split(KEY, 20)
    results = [
        surrogate.minimize(problems.fonseca_fleming, [(-4, 4)] * 2, key=key, **settings)
        for key in keys
    ]
    assert sum(abs(result.fun - 0.490067) < 1e-4 for result in results) >= 19
    assert results[0].nfev == 30
    assert_allclose(
        results[0].evaluated_y, problems.fonseca_fleming(results[0].evaluated_x), rtol=1e-15
    )
    assert_allclose(equal_weights(problems.fonseca_fleming([results[0].x])), results[0].fun)


def test_offsets_equal_bounds_failures_and_the_first_column():
    def fun(x):
        u = x[:, 0] - 1e9
        return np.column_stack([np.where(u > 0.5, np.nan, 1e9 + (u - 0.4) ** 2), u])

    result = surrogate.minimize(
        fun, [(1e9, 1e9 + 1), (2, 2)], key=KEY, budget=30, n_initial=6, progress=False
    )
    assert abs(result.x[0] - 1e9 - 0.4) < 0.01
    assert (result.evaluated_x[:, 1] == 2).all()
    assert len(np.unique(result.evaluated_x, axis=0)) == 30
    assert result.failed[:6].sum() == 3
    assert result.failed[6:].sum() <= 3
    assert "first objective was minimised" in repr(result)


def test_a_small_space_is_exhausted():
    def f(x):
        return jnp.where(x["k"] == 1, jnp.nan, x["k"].astype(float))

    result = search(f, {"k": space.integer(0, 2)}, 1, budget=5, batch=2, minimize=False)
    assert (result.status, result.n_evaluations, result.failed.sum()) == (Status.EXHAUSTED, 3, 1)
    assert (sorted(result.evaluated_x["k"]), result.x, result.fun) == ([0, 1, 2], {"k": 2}, 2)


@pytest.mark.slow
def test_a_constrained_front_with_a_maximised_objective_and_an_inferred_reference():
    def f(x):
        y, g = problems.tnk(x)
        return y * jnp.array([[1.0, -1.0]]), g

    result = search(f, [(0, np.pi)] * 2, 2, budget=50, constraints=2, minimize=[True, False])
    assert (problems.tnk(result.front_x)[1] <= 1e-6).all()
    best = indicators.hypervolume(problems.get("tnk").front(), 1.2)
    assert indicators.hypervolume(result.front_y * [1, -1], 1.2) > 0.9 * best
    assert (result.front_y * [1, -1] < result.reference * [1, -1]).all()


@pytest.mark.parametrize("m", [4, 5])
@pytest.mark.slow
def test_many_objectives_beat_random_search(m):
    problem = problems.get("med", n_objectives=m)
    result = search(problem, [(-0.5, 1)] * m, m, budget=40, reference=1.1)
    random = problem(sampling.halton(KEY, 400, [(-0.5, 1)] * m))
    assert indicators.hypervolume(result.front_y, 1.1) > indicators.hypervolume(random, 1.1)


@pytest.mark.slow
def test_a_noisy_front_is_judged_on_posterior_means():
    def f(key, x):
        return problems.schaffer_n1(x) + 0.3 * jax.random.normal(key, (len(x), 2))

    design = surrogate.design([(-1, 3)], 2, budget=40, noisy=True)
    result = jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design, KEY), f, key=KEY))
    assert np.sqrt(np.mean((result.front_y - problems.schaffer_n1(result.front_x)) ** 2)) < 0.15


@pytest.fixture(scope="module")
def warm():
    """A mixed search with a large budget, started from a data frame."""
    variables = {"u": (0, 1), "n": space.integer(0, 9), "kind": space.categorical(["a", "b", "c"])}
    state = jaxmoo.initialize(surrogate.design(variables, ["f", "g"], budget=2000, batch=3), KEY)
    x = state.design.space.decode(sampling.latin_hypercube(KEY, 12, 3))
    return jaxmoo.update(state, pd.DataFrame(x | mixed(x)))


def mixed(x):
    penalty = 0.05 * (x["n"] - 3) ** 2 + (np.asarray(x["kind"]) != "c")
    return {"g": 1 - x["u"] + penalty, "f": x["u"] + penalty}


def test_a_mixed_space_by_hand_compiles_once(warm, compilations):
    state = jaxmoo.run_python(warm, mixed, until=15, progress=False)
    compilations.clear()
    table = jaxmoo.run_python(state, mixed, until=42, progress=False)
    assert not compilations
    table = pd.DataFrame(jaxmoo.summarize(table).table())
    assert list(table) == ["u", "n", "kind", "f", "g"]
    assert ((table.n == 3) & (table.kind == "c")).sum() >= 10


def test_pending_points_are_steered_around(warm):
    first = jaxmoo.choose_next(warm)
    second = jaxmoo.choose_next(warm, pending=[first])
    assert (
        len(pd.concat([pd.DataFrame(p.x).round(2) for p in (first, second)]).drop_duplicates()) == 6
    )
    assert_array_equal(jaxmoo.choose_next(warm, pending=first.x).x["u"], second.x["u"])


def test_an_exception_keeps_the_evaluations():
    calls = []

    def fun(x):
        calls.append(x)
        return x**2 if len(calls) < 5 else 1 // 0

    with pytest.raises(ZeroDivisionError) as caught:
        surrogate.minimize(fun, [(-5, 5)], key=KEY, budget=15, progress=False)
    assert_array_equal(jaxmoo.summarize(caught.value.state).evaluated_x, np.concatenate(calls[:4]))


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"budget": 10**6}, None, "limit is 2,048"),
        ({"reference": [1, np.nan]}, None, r"reference\[1\] is nan"),
        ({}, ([[np.inf]], [[0, 0]]), "Row 0 of x has x1 = inf"),
        ({}, ([[0.5]] * 6, [[0, 0]] * 6), "only 5 evaluations are left"),
        ({}, ([[0.5]], ([[0, 0]], [[0]])), "constraints="),
        ({"constraints": 1}, ([[0.5]], np.zeros((1, 2))), r"give \(y, g\)"),
        ({"scalarize": np.sum}, ([[0.5]], [[0, 0]]), "one score per row"),
    ],
)
def test_errors_name_the_cause(settings, data, message):
    with pytest.raises(ValueError, match=message):
        jaxmoo.update(
            jaxmoo.initialize(surrogate.design([(0, 1)], 2, **{"budget": 5} | settings), KEY), *data
        )


def test_a_failed_row_is_on_no_front():
    x, y = [[0.1], [0.2], [0.3]], np.array([[1, 2], [2, 1], [-np.inf, 0]])
    front, best = (
        jaxmoo.summarize(
            jaxmoo.update(
                jaxmoo.initialize(surrogate.design([(0, 1)], m, budget=9), KEY), x, y[:, :m]
            )
        )
        for m in (2, 1)
    )
    assert_array_equal(front.front_y, y[:2])
    assert (best.fun, best.x) == (1, 0.1)


def test_minimize_keeps_its_first_batch_as_proposed():
    def halving(x):
        seen.append(x.copy())
        x *= 0.5
        return x

    seen, settings = [], {"key": KEY, "budget": 2, "n_initial": 2, "progress": False}
    assert_array_equal(
        surrogate.minimize(halving, [(1, 2)], **settings).evaluated_x, np.vstack(seen)
    )
    with pytest.raises(TypeError, match="not text") as caught:
        surrogate.minimize(lambda x: ["failed"], [(1, 2)], **settings)
    assert (caught.value.state.n_evaluations, caught.value.x, caught.value.y) == (
        0,
        seen[0],
        ["failed"],
    )


def test_a_scalariser_follows_the_names_and_directions_of_its_search():
    score = jaxmoo.scalarize.weighted_sum({"gain": 1, "cost": 0})
    design = surrogate.design(
        [(0, 1)], ["cost", "gain"], budget=9, minimize=[True, False], scalarize=score
    )
    state = jaxmoo.update(
        jaxmoo.initialize(design, KEY), [[0.1], [0.2], [0.3]], [[0, 2], [9, 1], [5, 3]]
    )
    assert jaxmoo.summarize(state).x == 0.3


def test_a_larger_budget_does_not_revive_an_invalid_run():
    state = jaxmoo.initialize(surrogate.design([(0, 1)], 2, budget=5), KEY)
    ended = dataclasses.replace(state, status=np.int32(Status.INVALID_INPUT))
    assert jaxmoo.extend_budget(ended, 9).status == Status.INVALID_INPUT
