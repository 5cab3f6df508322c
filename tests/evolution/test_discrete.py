"""Evolution of permutations, booleans and the rows of a table, against the known best."""

import jax
import jax.numpy as jnp
import numpy as np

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
