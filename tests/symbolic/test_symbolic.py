import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

from jaxmoo import symbolic
from jaxmoo.symbolic import _formula
from jaxmoo.symbolic._operators import OPERATORS
from jaxmoo.symbolic._trees import Tree
from tests.platforms import assert_lowers

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-2, 2, (100, 2)), columns=["mass", "speed"])
NOISE = RNG.normal(size=100)


def as_printed(text, columns):
    with np.errstate(all="ignore"):
        return eval(
            text, vars(np) | {name: np.asarray(column) for name, column in columns.items()}
        ) + np.zeros(100)


def test_the_knee_of_a_noisy_formula_is_the_formula():
    truth = "2.5 * sin(1.7 * mass) + speed**2"
    result = symbolic.fit(X, as_printed(truth, X) + 0.05 * NOISE, key=KEY)
    assert result.knee
    assert result.n_evaluations <= 200_000
    assert_allclose(result.predict(2 * X[["speed", "mass"]]), as_printed(truth, 2 * X), atol=0.3)
    assert (np.diff(result.front_y, axis=0) * [1, -1] > 0).all()
    for formula in result.front:
        assert_allclose(formula.predict(X), as_printed(repr(formula), X), rtol=1e-9, atol=1e-9)
    exported = sympy.lambdify(list(X), result.best.to_sympy())
    assert_allclose(exported(*X.to_numpy().T), result.predict(X))


def test_pure_noise_has_no_clear_knee():
    result = symbolic.fit(X, NOISE, key=KEY, budget=30_000)
    assert "no clear knee" in repr(result)
    assert result.best.complexity == 0


def test_huge_values_and_constants():
    result = symbolic.fit(X, 1e20 * X.mass, key=KEY, budget=2000)
    assert result.expression == "1e+20*mass"
    assert result.best.error == np.sqrt(np.mean(np.square(result.predict(X) - 1e20 * X.mass)))
    assert symbolic.fit(X, np.full(100, 7), key=KEY, budget=2000).expression == "7"


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    "operators", [OPERATORS, ["-", "/", "**", "log", "square"], ["*"], ["sin", "exp"]]
)
def test_varied_trees_are_well_formed_and_the_interpreters_agree(operators):
    y = NOISE + X.mass.to_numpy()
    design, objective = symbolic.search(X, y, budget=1, operators=operators, max_size=16)

    def generation(trees, key):
        return design.genome.vary(key, trees, jax.tree.map(lambda a: a[::-1], trees)), None

    trees, _ = jax.jit(
        lambda: jax.lax.scan(generation, design.genome.sample(KEY, 200), jax.random.split(KEY, 12))
    )()
    depths = np.cumsum(
        (1 - np.asarray(objective.grammar.arities(trees.codes))) * (np.asarray(trees.codes) > 0),
        axis=1,
    )
    assert (depths >= 1).all()
    assert (depths[:, -1] == 1).all()
    expected = []
    for tree in zip(*map(np.asarray, trees), strict=True):
        node, x = _formula.from_tree(objective.grammar, Tree(*tree)), X.to_numpy()
        values = node(x)
        if np.isfinite(values).all():
            assert_allclose(as_printed(node.text(X.columns), X), values, rtol=1e-6)
            if objective.grammar.linear:
                columns = np.column_stack(
                    [np.ones(100), *(term(x) for term in _formula._terms(node))]
                )
                columns /= np.abs(columns).max(axis=0) + 1e-300
                values = columns @ np.linalg.lstsq(columns, y, rcond=1e-10)[0]
        with np.errstate(over="ignore"):
            expected.append(np.mean(np.square(values - y)) / y.var())
    found = np.asarray(jax.jit(objective)(trees)[0][:, 0])
    assert (
        np.isclose(found, expected, rtol=1e-6, equal_nan=True).mean() > 0.97
    )  # the rest are chaotic


def test_the_search_lowers_for_accelerators():
    design, objective = symbolic.search(X, NOISE, budget=1, population=8, max_size=8)
    assert_lowers(
        lambda objective: objective.tuned(
            design.genome.vary(KEY, *[design.genome.sample(KEY, 8)] * 2)
        ),
        objective,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operators": ["+", "gamma"]}, "gamma"),
        ({"criteria": ["beauty"]}, "beauty"),
        ({"y": [np.nan] * 100}, r"y\[0\] is nan"),
        ({"y": [1]}, "x and y must have a row for each"),
        ({"names": ["a"]}, "names has 1 entries, but x has 2"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        symbolic.fit(**{"x": X, "y": NOISE, "key": KEY} | options)
