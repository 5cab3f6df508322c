import random

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, evolution, indicators, pareto, problems, space
from jaxmoo._precision import ordering
from tests.instances import against_the_trap

KEY = jax.random.key(0)


def evolve(design, f, **options):
    return jaxmoo.run(jaxmoo.initialize(design, KEY), f, **options)


@pytest.mark.parametrize(
    ("algorithm", "name", "options"),
    [
        (evolution.nsga2, "zdt1", {}),
        (evolution.nsga2, "tnk", {"selection": "count", "constraints": 2, "archive": 300}),
        (evolution.nsga3, "dtlz1", {}),
        (evolution.front_only, "zdt3", {}),
        (evolution.nsga2, "zdt2", {"population": 300}),
    ],
)
def test_the_front_is_found(algorithm, name, options):
    problem = problems.get(name)
    result = jaxmoo.summarize(
        evolve(algorithm(problem.bounds, problem.n_objectives, budget=60_000, **options), problem)
    )
    assert indicators.igd_plus(result.front_y, problem.front()) < (
        0.02 if name == "dtlz1" else 0.005
    )
    assert_allclose(jax.tree.leaves(problem(result.front_x))[0], result.front_y, atol=1e-3)
    assert len(result.front_y) > options.get("archive", 100) / 2


def test_odd_sizes_equal_bounds_offsets_directions_and_failures():
    seen = []

    def f(x):
        seen.append(x)
        u = x[:, 0] - 1e9
        return 1e9 + np.column_stack([np.where(u > 0.9, np.nan, u), -np.square(u - 1)])

    design = evolution.nsga2(
        [(1e9, 1e9 + 1), (2, 2)], 2, budget=22, population=7, minimize=[True, False]
    )
    result = jaxmoo.summarize(jaxmoo.run_python(jaxmoo.initialize(design, KEY), f, progress=False))
    assert [len(x) for x in seen] == [7, 7, 7, 1]
    assert (result.status, result.n_evaluations, len(result.front_y)) == (Status.BUDGET, 22, 7)
    assert (np.concatenate(seen)[:, 1] == 2).all()
    assert_array_equal(f(result.front_x), result.front_y)


def test_mixed_variables_and_given_points():
    variables = {"u": (0, 1), "n": space.integer(0, 4), "kind": space.categorical(["a", "b", "c"])}

    def f(x):
        penalty = np.abs(x["n"] - 3) + (x["kind"] != "b")
        return np.column_stack([x["u"] + penalty, 1 - x["u"] + penalty])

    given = pd.DataFrame({"kind": ["c", "a"], "u": [0.25, 0.5], "n": [0, 4]})
    state = jaxmoo.initialize(
        evolution.nsga2(variables, 2, budget=600, population=20, initial=given), KEY
    )
    assert pd.DataFrame(jaxmoo.choose_next(state).x)[:2].to_dict("list") == given.to_dict("list")
    state = jaxmoo.update(state, given, f(given))
    result = jaxmoo.summarize(jaxmoo.run_python(state, f, progress=False))
    assert (set(result.front_x["n"]), set(result.front_x["kind"])) == ({3}, {"b"})
    beyond = jaxmoo.update(state, given.assign(n=9), f(given) - 100)
    assert jaxmoo.summarize(beyond).front_x["n"].tolist() == [4]
    with pytest.raises(ValueError, match=r"Row 0 of x has n = 2\.5"):
        jaxmoo.update(state, given.assign(n=2.5), f(given))


def test_the_front_only_population_grows_and_shrinks_within_its_capacity():
    problem = problems.get("zdt1", 5)

    def census(state):
        people = state.population
        return people.alive.sum(), pareto.is_pareto_efficient(people.y, mask=people.alive).sum()

    design = evolution.front_only(problem.bounds, 2, budget=3000, population=30)
    alive, efficient = evolve(design, problem, at=np.arange(30, 3000, 10), record=census)[1].values
    assert_array_equal(alive, efficient)
    assert (alive[0] < 15, alive.max(), (np.diff(alive) < 0).any()) == (True, 30, True)


def test_age_beats_fitness_alone_on_a_trap_and_never_loses_its_best():
    with_age, alone = (
        against_the_trap(algorithm) for algorithm in (evolution.age_fitness, evolution.nsga2)
    )
    assert (np.diff(with_age, axis=1) <= 0).all()
    assert (with_age[:, -1] < alone[:, -1]).sum() > 2 * (with_age[:, -1] > alone[:, -1]).sum()
    assert np.median(with_age[:, -1]) < np.median(alone[:, -1])


def test_a_pytree_genome_with_ages_and_novelty():
    def sample(key):
        return {"bits": jax.random.bernoulli(key, shape=(12,)), "depth": jnp.int32(0)}

    def vary(key, mother, father):
        flips = jax.random.bernoulli(key, 0.1, (12,))
        return {
            "bits": mother["bits"] ^ flips,
            "depth": jnp.maximum(mother["depth"], father["depth"]) + 1,
        }

    def f(x):
        misses = 1 - x["bits"].astype(float)
        return misses.sum(axis=1), misses

    design = evolution.age_fitness(
        evolution.genome(sample, vary), budget=2000, population=20, newcomers=2, novelty_cases=12
    )
    state = evolve(design, f, until=1000)
    genomes, births = jaxmoo.choose_next(state).context
    ages = state.parts.variation.generation - births
    assert_array_equal(ages[:2], 0)
    assert (ages[2:] >= genomes["depth"][2:]).all()
    assert jaxmoo.summarize(jaxmoo.run(state, f)).front_x["bits"].all()


def test_a_run_in_which_everything_fails_has_no_front():
    result = jaxmoo.summarize(
        evolve(evolution.front_only([(0, 1)], 1, budget=50, population=8), lambda x: x * jnp.nan)
    )
    assert (result.n_evaluations, result.front_y.shape) == (50, (0, 1))


def test_a_genome_that_could_not_evolve_is_refused():
    rng, fixed = np.random.default_rng(0), np.random.default_rng
    sound = {"sample": jax.random.normal, "vary": lambda key, mother, father: mother}
    for functions, message in (
        ({"sample": lambda key: rng.random(3)}, "sample draws random numbers outside JAX"),
        ({"vary": lambda key, a, b: a + rng.normal()}, "vary draws random numbers outside JAX"),
        ({"vary": lambda key, a, b: a if random.random() < 2 else b}, "outside JAX"),
        ({"sample": lambda key: fixed(0).random(3)}, "Neither sample nor vary uses its key"),
    ):
        with pytest.raises(ValueError, match=message):
            evolution.genome(**sound | functions)
    with pytest.raises(ValueError, match="leave out mutation_eta"):
        evolution.nsga3(evolution.genome(**sound), 3, budget=9, mutation_eta=5)
    whole = evolution.genome(lambda key: jax.random.randint(key, (), 0, 9), sound["vary"])
    with pytest.raises(ValueError, match=r"initial\[1\] is 0.7"):
        evolution.nsga2(whole, 1, budget=9, initial=np.array([1, 0.7]))


@hypothesis.given(
    arrays(float, (9, 2), elements=st.floats(allow_subnormal=False)), st.floats(-1e9, 1e9)
)
def test_narrowed_costs_keep_every_order(values, offset):
    values[:4] = offset + np.clip(values[:4], -1, 1)
    costs = ordering.standardized(values).astype(float)
    assert_array_equal(costs[:, None] < costs[None], values[:, None] < values[None])
    assert_array_equal(np.isnan(costs), np.isnan(values))


def test_named_directions_follow_the_objectives():
    rays = pd.DataFrame({"b": [1, 0.25], "a": [0, 0.75]})
    design = evolution.nsga3([(0, 1)], ["a", "b"], budget=9, directions=rays)
    assert_array_equal(design.survival.directions, [[0, 1], [0.75, 0.25]])
