"""Designs hold what they were given, and runs what they were told."""

import jax
import numpy as np
from numpy.testing import assert_array_equal

import jaxmoo
from jaxmoo import Status, study
from jaxmoo._precision import exact
from tests.calls import KEY
from tests.oracles.registry import ANY_NUMBER, ANYTHING, POSITIVE, SAME_VECTOR, close, oracle

NUMBER, NAME = {"number"}, {"text"}


def assert_same(found, expected):
    for one, other in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert_array_equal(one, other)


@oracle("update", x=SAME_VECTOR, y={"reversed"})
def _(found, a):
    close(jaxmoo.summarize(found).mean[a.x], a.y, atol=1e-6)


@oracle(
    "run", "run_python", until=NUMBER | POSITIVE, checkpoint=NAME, timeout=NUMBER, workers=NUMBER
)
def _(found, a):
    if getattr(a, "workers", None):  # each proposal then allows for those under way
        assert a.until <= found.n_evaluations < a.until + a.state.design.batch
        return
    # It pauses after the first batch that reaches the count, unless it stops before.
    state = a.state
    while state.n_evaluations < min(a.until, 10**6) and state.status == Status.RUNNING:
        state = jaxmoo.run_python(
            state, a.f, key=a.key, until=int(state.n_evaluations) + 1, progress=False
        )
    assert_array_equal(found.counts, state.counts)
    if getattr(a, "checkpoint", None):
        assert_array_equal(jaxmoo.load(a.checkpoint).counts, state.counts)


@oracle("save", path=NAME, value=ANYTHING)
def _(found, a):
    np.testing.assert_equal(jaxmoo.load(a.path), a.value)


@oracle("load", like=ANYTHING)
def _(found, a):
    # `like` only supplies the user's own code, of which this file needs none.
    assert repr(found) == repr(jaxmoo.load(a.path))


@oracle("space.real", "space.integer", low=ANY_NUMBER, high=POSITIVE, step=NUMBER)
def _(found, a):
    if step := getattr(a, "step", None):
        assert (found.grid, found.high) == ((a.low, step), (a.high - a.low) // step)
    else:
        assert (found.low, found.high) == (a.low, a.high)


@oracle("space.linear", low={"negative"}, high=POSITIVE)
def _(found, a):
    assert (found.low, found.high) == (a.low, a.high)


@oracle("space.define", variables={"one row"})
def _(found, a):
    close(exact.join(found.ends), a.variables)


@oracle("equal_to", value=ANY_NUMBER, tolerance=POSITIVE)
def _(found, a):
    assert found == (a.value - a.tolerance, a.value + a.tolerance)


@oracle(
    "optimize",
    bounds={"one row"},
    objectives=NAME,
    checkpoint=NAME,
    workers=NUMBER,
    patience=NUMBER,
    timeout=POSITIVE,
)
def _(found, a):
    assert found.status == (Status.BUDGET if a.timeout else Status.TIMEOUT)
    close(found.evaluated_y, np.sin(found.evaluated_x).reshape(found.evaluated_y.shape))


@oracle(
    "identification.design", alternatives=NAME, cost=POSITIVE, budget=POSITIVE, epsilon=POSITIVE
)
def _(found, a):
    named = isinstance(a.alternatives, str)
    assert found.alternatives == (a.alternatives,) if named else len(found.alternatives) == 3
    close(found.cost, a.cost)
    close(found.budget, a.budget or np.inf)
    close(found.epsilon, a.epsilon)


@oracle("extend_budget", "identification.extend_budget", budget=POSITIVE)
def _(found, a):
    close(found.design.budget, a.budget)


def check_problem(design, space, a):
    assert design.goals.objectives == (("f1", "f2") if a.objectives == 2 else (a.objectives,))
    close(exact.join(space.ends), a.bounds)


@oracle("surrogate.design", bounds={"one row"}, objectives=NAME, reference=NUMBER)
def _(found, a):
    check_problem(found, found.space, a)
    if a.reference is not None:
        close(jaxmoo.summarize(jaxmoo.initialize(found, KEY)).reference, [a.reference] * 2)


@oracle("surrogate.minimize", bounds={"one row"}, n_initial=NUMBER)
def _(found, a):
    assert found.nfev == a.budget
    assert ((a.bounds[:, 0] <= found.x) & (found.x <= a.bounds[:, 1])).all()
    close(found.fun, a.fun(found.x)[0])


@oracle(
    *(f"evolution.{name}" for name in ("nsga2", "nsga3", "front_only", "age_fitness")),
    bounds={"one row"},
    objectives=NAME,
    crossover_eta=NUMBER,
    mutation_eta=NUMBER,
)
def _(found, a):
    check_problem(found, found.domain, a)
    variation = getattr(found.variation, "variation", found.variation)
    for name in ("crossover_eta", "mutation_eta", "mutation_rate"):
        if getattr(a, name, None) is not None:
            assert getattr(variation, name) == getattr(a, name)


@oracle("evolution.design", "loop.design", bounds={"one row"}, objectives=NAME)
def _(found, a):
    check_problem(found, found.domain, a)


@oracle("study.run", memory={"absurd"}, lanes=NUMBER, checkpoint=NAME)
def _(found, a):
    assert_same(found, study.run(a.design, a.f, a.keys, progress=False))
