"""Evolution of permutations, booleans and the rows of a table, against the known best."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxmoo
from jaxmoo import evolution, space


def test_a_tour_a_subset_and_a_row_are_all_found():
    angles = np.random.default_rng(0).permutation(12) * 2 * np.pi / 12
    cities = jnp.asarray(np.column_stack([np.cos(angles), np.sin(angles)]))
    rows = np.random.default_rng(1).random((2000, 2))
    wanted = np.arange(20) % 3 == 0

    def f(x):
        legs = cities[x["tour"]] - cities[jnp.roll(x["tour"], 1, axis=1)]
        wrong = (x["take"] != wanted[None]).sum(axis=1, dtype=legs.dtype)
        return (
            jnp.linalg.norm(legs, axis=2).sum(axis=1) + wrong + 9 * jnp.hypot(x["u"] - 0.3, x["v"])
        )

    variables = {
        "tour": space.permutation(12),
        "take": space.boolean(20),
        "row": space.table({"u": rows[:, 0], "v": rows[:, 1]}),
    }
    design = evolution.nsga2(variables, 1, budget=8000, population=50)
    best = jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design, jax.random.key(0)), f))
    distances = np.hypot(rows[:, 0] - 0.3, rows[:, 1])
    assert best.front_x["row"][0] == distances.argmin()
    assert sorted(best.front_x["tour"][0]) == list(range(12))
    assert abs(best.front_y[0, 0] - 24 * np.sin(np.pi / 12) - 9 * distances.min()) < 1e-4


def test_an_evolution_that_keeps_its_evaluations_does_not_repeat_them():
    variables = {
        "kind": space.categorical(["tree", "svm"]),
        "depth": space.integer(1, 9, when={"kind": "tree"}),
        "c": space.real(0.01, 1, log=True, when={"kind": "svm"}),
        "n": space.integer(1, 30),
    }

    def f(x):
        return x["n"] + x.get("depth", 20), 1 / x["n"] + 1 / x.get("depth", 1) + x.get("c", 0)

    result = jaxmoo.optimize(f, variables, 2, budget=600, key=jax.random.key(0), progress=False)
    assert pd.DataFrame(result.evaluations()).iloc[:, :4].duplicated().sum() <= 6
