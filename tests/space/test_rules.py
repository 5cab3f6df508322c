"""No point that a space gives breaks one of its rules."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxmoo
from jaxmoo import evolution, space
from jaxmoo.space import linear

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
SHARES = dict.fromkeys("abcde", (0, 1))
SUM = dict.fromkeys(SHARES, 1)
NAMES = [f"x{i + 1}" for i in range(8)]
NORMALS, WEIGHTS = RNG.normal(size=(12, 8)), RNG.random(40)
CENTRE = NORMALS.sum(axis=1) / 2

# Variables, rules, and what must hold of the points in float64.
CASES = {
    "polytope": (
        [(0, 1)] * 8,
        [
            linear(
                dict(zip(NAMES, row, strict=True)), low=at if i < 2 else None, high=at + (i > 1) / 9
            )
            for i, (row, at) in enumerate(zip(NORMALS, CENTRE, strict=True))
        ],
        lambda x: (
            (abs(x @ NORMALS[:2].T - CENTRE[:2]) < 1e-12).all(axis=1)
            & (x @ NORMALS.T <= CENTRE + 1 / 9).all(axis=1)
        ),
    ),
    "whole percentages": (
        {name: space.integer(0, 100) for name in "abcde"},
        [linear(SUM, low=100, high=100), lambda x: x["a"] * x["b"] <= 200],
        lambda x: (sum(x.values()) == 100) & (x["a"] * x["b"] <= 200),
    ),
    "steps": (
        {n: space.real(0.05, 0.9, step=0.005, when={"on": True} if n == "e" else None) for n in SUM}
        | {"on": space.boolean()},
        [linear(SUM, low=1, high=1), lambda x: x["a"] * x["b"] <= 0.05],
        lambda x: (
            (abs(sum(x[n] for n in "abcd") + x["e"] * x["on"] - 1) < 1e-12)
            & (x["a"] * x["b"] <= 0.05)
            & (x["c"] == x["c"].round(3))
        ),
    ),
    "knapsack": (
        {"take": space.boolean(40)},
        linear({"take": WEIGHTS}, high=4),
        lambda x: x["take"] @ WEIGHTS <= 4,
    ),
    "a ball that no draw hits": (
        [(-1, 1)] * 10,
        lambda x: jnp.square(x - 0.3).sum() - 0.01,
        lambda x: np.square(x - 0.3).sum(axis=1) <= 0.01,
    ),
    "three ingredients of five, by two inequalities": (
        SHARES,
        [linear(SUM, low=1), linear(SUM, high=1), lambda x: sum(x[n] > 0 for n in SUM) <= 3],
        lambda x: (abs(sum(x.values()) - 1) < 1e-12) & (sum(v > 0 for v in x.values()) <= 3),
    ),
    "a switch, a logarithm and a condition": (
        {
            "on": space.boolean(),
            "x": (0, 5),
            "y": space.real(1e-4, 2, log=True),
            "z": space.real(0.1, 0.9, when={"on": True}),
            "w": (1000, 1001),
        },
        [linear({"x": 1, "on": -5}, high=0), linear({"y": 1, "z": 1, "w": 1}, low=1001, high=1001)],
        lambda x: (x["x"] <= 5 * x["on"]) & (abs(x["y"] + x["z"] * x["on"] + x["w"] - 1001) < 1e-9),
    ),
}


@jax.jit
def drawn_and_repaired(region):
    unit = jax.random.uniform(KEY, (1000, len(region.names)), region.ends.dtype)
    return region.repair(jnp.vstack([region.spread(KEY, unit), unit, jnp.round(unit)]))


@pytest.mark.parametrize("name", CASES)
def test_draws_and_repairs_keep_the_rules(name):
    variables, rules, holds = CASES[name]
    region = space.define(variables, where=rules)
    unit = np.asarray(drawn_and_repaired(region))
    x = region.decode(unit)
    assert holds(x).all()
    assert len(np.unique(unit[:1000], axis=0)) > 500
    assert not region.read_evaluated(x)[2].any()


@pytest.fixture(scope="module")
def mixture():
    return space.define(SHARES, where=[linear(SUM, low=1, high=1), lambda x: x["a"] <= 0.9])


def test_draws_fill_a_simplex_evenly(mixture):
    x = mixture.decode(np.asarray(drawn_and_repaired(mixture))[:1000])
    for column in x.values():
        assert stats.kstest(column, stats.beta(1, 4).cdf).statistic < 0.08


def test_told_points_are_outside_unless_only_weighed_out(mixture):
    rows = [[0.333, 0.333, 0.333, 0, 0], [0.33, 0.33, 0.33, 0, 0], [0.95, 0.05, 0, 0, 0]]
    frame = pd.DataFrame([*rows, [1.2, -0.2, 0, 0, 0], [0.9, 0.1, 0, 0, 0]], columns=list(SUM))
    coded, _, outside = mixture.read_evaluated(frame)
    assert_array_equal(outside, [False, True, True, True, False])
    assert_allclose(coded.unit, frame, atol=1e-6)
    with pytest.raises(ValueError, match="Row 1 of initial breaks a rule"):
        evolution.nsga2(mixture, 2, budget=9, initial=frame[:3])


def test_a_rule_compares_choices_and_passes_over_inactive_variables():
    variables = {
        "kind": space.categorical(["tree", "svm"]),
        "depth": space.integer(1, 9, when={"kind": "tree"}),
        "n": space.integer(1, 4),
    }
    rules = [lambda x: (x["kind"] != "svm") | (x["n"] < 3), lambda x: x["depth"] >= 7]
    region = space.define(variables, where=rules)
    found = pd.DataFrame(region.layout.flattened(region.decode(region.anchors.unit)))
    assert region.n_points == len(found.drop_duplicates()) == 3 * 4 + 2
    assert set(found.n[found.kind == "svm"]) == {1, 2}


def test_a_file_needs_the_same_rules_again(mixture, tmp_path):
    jaxmoo.save(path := tmp_path / "space", mixture)
    for loaded in (
        jaxmoo.load(path, where=[lambda x: x["a"] <= 0.9]),
        jaxmoo.load(path, like=mixture),
    ):
        assert_array_equal(loaded.anchors.unit, mixture.anchors.unit)
    with pytest.raises(ValueError, match="Pass it again as where="):
        jaxmoo.load(path)
    with pytest.raises(ValueError, match="forbid points that its own allowed"):
        jaxmoo.load(path, where=lambda x: x["a"] <= 0.1)


INTEGERS = {"a": space.integer(0, 9), "b": space.integer(0, 9), "c": space.categorical(["u", "v"])}


@pytest.mark.parametrize(
    ("variables", "rule", "message"),
    [
        (SHARES, linear({"a": 1, "b": 1}, low=2.01), "empty: no values of a, b"),
        (INTEGERS, linear({"a": 2, "b": 4}, low=7, high=7), "empty: no values of a, b"),
        (INTEGERS, lambda x: x["a"] > 9, "empty: each of its 200 points"),
        (SHARES, lambda x: x["a"] > 2, "empty: each point that was tried"),
        (SHARES, linear({"f": 1}, low=0), "names 'f'"),
        (SHARES, lambda x: x["f"] > 0, "reads 'f'"),
        (SHARES, lambda x: x["a"] + x["b"] == 1, "only in corners|each point that was tried"),
        (SHARES, lambda x: None, "returned None"),
        (SHARES, lambda x: x["a"] > 0 and x["b"] > 0, "in place of and"),
        (SHARES, lambda x: x["a"] > RNG.random(), "draws random numbers"),
        (INTEGERS, linear({"c": 1}, low=0), "c is none of them"),
        (INTEGERS, lambda x: x["c"] == "w", "compares c with 'w'"),
    ],
)
def test_a_bad_rule_is_named_at_once(variables, rule, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        space.define(variables, where=rule)
