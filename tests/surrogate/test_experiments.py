"""Searches on rules, conditions and tables, with earlier data and limits on outputs."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxmoo
from jaxmoo import Status, pareto, space, surrogate

KEY = jax.random.key(0)


def run(state, f):
    return jaxmoo.run_python(state, f, batched=False, errors="record", progress=False)


def test_no_configuration_is_repeated_and_the_space_runs_out():
    variables = {
        "kind": space.categorical(["tree", "linear", "svm"]),
        "depth": space.integer(1, 9, when={"kind": "tree"}),
        "kernel": space.categorical(["rbf", "poly"], when={"kind": "svm"}),
        "degree": space.integer(2, 5, when={"kernel": "poly"}),
    }
    seen = []

    def f(x):
        seen.append(tuple(x.items()))
        return x.get("depth", 3), 1 / x.get("depth", x.get("degree", 1))

    design = surrogate.design(variables, 2, budget=30, n_initial=4)
    state = run(jaxmoo.initialize(design, KEY), f)
    assert state.status == Status.EXHAUSTED
    assert len(set(seen)) == len(seen) == 9 + 1 + 1 + 4


@pytest.mark.parametrize("n", [60, pytest.param(20_000, marks=pytest.mark.slow)])
def test_descriptors_lead_to_the_efficient_rows_of_a_table(n):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((n, 3)), [f"m{i}" for i in range(n)], ["a", "b", "c"])
    frame["family"] = rng.choice(["oxide", "metal"], n)

    def f(x):
        return x["a"] + x["c"], (1 - x["a"]) ** 2 + x["b"] + 0.2 * (x["family"] == "metal")

    best = set(frame.index[pareto.is_pareto_efficient(np.column_stack(f(frame)))])
    design = surrogate.design(space.table(frame), 2, budget=24 if n == 60 else 60)
    result = jaxmoo.summarize(run(jaxmoo.initialize(design, KEY), f))
    assert len(set(result.evaluated_x["row"])) == design.budget
    assert len(best & set(result.table()["row"])) >= (len(best) if n == 60 else 0.7 * len(best))


def test_earlier_data_teach_the_model_and_an_equality_is_met():
    def f(x):
        return {
            "cost": x["a"] + x["b"],
            "loss": (2 - x["a"]) ** 2,
            "pH": 5 + x["a"] + 3 * x["b"] ** 2,
        }

    earlier = pd.DataFrame(np.random.default_rng(0).uniform(-1, 2, (20, 2)), columns=["a", "b"])
    earlier = earlier[(abs(earlier - 0.5) > 0.5).any(axis=1)]
    limits = {"pH": jaxmoo.equal_to(7, tolerance=0.02)}
    budget = len(earlier) + 12
    design = surrogate.design(
        {"a": (0, 1), "b": (0, 1)}, ["cost", "loss"], budget=budget, constraints=limits
    )
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), earlier.assign(**f(earlier)))
    assert not len(jaxmoo.summarize(state).front_y)
    mean, _ = surrogate.model(state).predict({"a": [0.5], "b": [0.5]})
    assert_allclose(mean, [[1, 2.25, 6.25]], atol=0.1)

    table = pd.DataFrame(jaxmoo.summarize(run(state, f)).evaluations())
    assert set(table.status[: len(earlier)]) == {"outside"}
    new = table[len(earlier) :]
    assert list(new.status == "ok") == list(abs(new.pH - 7) <= 0.02)
    assert (new.status == "ok").sum() >= 6
    assert set(table.status[table.efficient]) == {"ok"}
