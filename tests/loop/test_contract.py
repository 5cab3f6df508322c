"""What every design promises."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxmoo
from examples.own_algorithm import DifferentialEvolution
from jaxmoo import Status, evolution, loop, problems, scalarize, space, surrogate
from jaxmoo.loop import files
from tests.instances import simulate_six, six_alternatives
from tests.platforms import assert_lowers

NOISE, CALLS = jax.random.key(2), itertools.count()


class Case(NamedTuple):
    design: Callable  # of one numeric setting
    settings: tuple[float, float]
    f: Callable  # of a key and a batch
    tolerance: float = 1e-5


def noisy_schaffer(key, x):
    return problems.schaffer_n1(x) + 0.01 * jax.random.normal(key, (len(x), 2))


def evolved(algorithm, **options):
    def design(high):
        return algorithm([(-4, high)], 2, budget=60, population=8, **options)

    return Case(design, (5.0, 6.0), noisy_schaffer, tolerance=1e-3)


def on_a_line(key, x):
    """The second variable is conditional, and the constraint is an equality."""
    y = noisy_schaffer(key, (x["a"] + jnp.where(x["on"], x["b"], 0))[:, None])
    return y, x["a"][:, None]


@functools.cache
def ruled():
    variables = {"a": (-4, 4), "on": space.boolean(), "b": space.real(0, 2, when={"on": True})}
    return space.define(variables, where=space.linear({"a": 1, "b": 2}, high=3))


CASES = {
    "NSGA-II": evolved(evolution.nsga2, archive=10),
    "NSGA-III": evolved(evolution.nsga3),
    "front only": evolved(evolution.front_only),
    "age and fitness": evolved(evolution.age_fitness),
    "rules and a journal": Case(
        lambda tolerance: evolution.nsga2(
            ruled(),
            2,
            budget=30,
            population=8,
            constraints={"near": jaxmoo.equal_to(0, tolerance=tolerance)},
            keep_evaluations=True,
        ),
        (2.0, 3.0),
        on_a_line,
        tolerance=1e-3,
    ),
    "own algorithm": Case(
        lambda high: loop.design(DifferentialEvolution(8), [(-4, high)], 2, budget=60, archive=10),
        (5.0, 6.0),
        noisy_schaffer,
        tolerance=1e-3,
    ),
    "surrogate": Case(
        lambda high: surrogate.design([(-4, high)], 2, budget=9, n_initial=4, batch=2),
        (5.0, 6.0),
        noisy_schaffer,
        tolerance=0.02,
    ),
    "composite surrogate": Case(
        lambda high: surrogate.design(
            [(-4, high)], 2, budget=6, n_initial=4, scalarize=scalarize.weighted_sum([1, 2])
        ),
        (5.0, 6.0),
        noisy_schaffer,
        tolerance=0.1,
    ),
    "identification": Case(
        lambda epsilon: six_alternatives(epsilon=epsilon, budget=203), (0.05, 0.07), simulate_six
    ),
    "sub-Gaussian identification": Case(
        lambda scale: six_alternatives(bounds=None, noise_scale=scale, batch=3),
        (0.06, 0.1),
        simulate_six,
    ),
}


@functools.cache
def contract(case):
    return loop.Contract(case.design(case.settings[0]), case.f, key=NOISE, tolerance=case.tolerance)


SLOW = {"composite surrogate": [pytest.mark.slow]}


@pytest.fixture(params=[pytest.param(n, marks=SLOW.get(n, ())) for n in CASES], scope="module")
def case(request):
    return CASES[request.param]


# The last check is lowering, which a test below does more strictly.
@pytest.mark.parametrize("check", loop.Contract.CHECKS[:-1])
def test_the_contract_holds(case, check):
    getattr(contract(case), check)()


def test_a_design_can_be_made_under_vmap(case):
    traced = jax.vmap(case.design)(jnp.array(case.settings))
    for i, setting in enumerate(case.settings):
        one = jax.tree.map(operator.itemgetter(i), traced)
        for found, given in zip(*map(jax.tree.leaves, (one, case.design(setting))), strict=True):
            assert_allclose(found, given, atol=1e-6)


def test_a_changed_leaf_does_not_compile_again(case, compilations):
    assert contract(case).finished.status != Status.RUNNING
    other_key = jax.random.key(3)
    compilations.clear()
    jaxmoo.run(jaxmoo.initialize(case.design(case.settings[1]), other_key), case.f, key=other_key)
    assert not compilations


def test_a_state_loads_with_nothing_passed_again(case, tmp_path):
    jaxmoo.save(tmp_path / "state", state := contract(case).finished)
    loaded = jaxmoo.load(tmp_path / "state")
    assert jax.tree.structure(loaded) == jax.tree.structure(state)
    assert files.fingerprint(loaded) == files.fingerprint(state)


def test_the_step_keeps_its_precision_on_accelerators(case):
    def whole(state):
        return jaxmoo.summarize(jaxmoo.run(state, case.f, key=NOISE))

    assert_lowers(whole, contract(case).start)


@loop.pytree
class Drifting(DifferentialEvolution):
    """Its proposals depend on how often it has been asked."""

    def ask(self, key, memory, pending):
        return super().ask(key, memory, pending) + jax.pure_callback(
            lambda: np.float32(next(CALLS) / 1000), jax.ShapeDtypeStruct((), np.float32)
        ).astype(float)


def test_the_contract_fails_an_algorithm_that_is_not_pure():
    design = loop.design(Drifting(size=4), [(-4, 5)], 2, budget=12)
    with pytest.raises(AssertionError, match="differ"):
        loop.check_contract(design, problems.schaffer_n1)
