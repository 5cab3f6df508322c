import jax
import jax.numpy as jnp
import moocore
import numpy as np
import pytest
from jmetal.problem.multiobjective import re as jmetal_re
from numpy.testing import assert_allclose

from jaxmoo import pareto, problems
from tests.peers import IN_PYMOO, SCALABLE, in_pymoo, inside
from tests.platforms import assert_lowers


def objectives_and_violation(problem, x):
    y, g = problem(x) if problem.n_constraints else (problem(x), np.zeros((len(x), 1)))
    return y, g.max(axis=1)


@pytest.mark.parametrize(
    ("name", "n_variables", "n_objectives"),
    [(name, None, None) for name in IN_PYMOO]
    + [(name, None, 5) for name in SCALABLE]
    + [("wfg6", 60, 3)],
)
def test_agrees_with_pymoo(name, n_variables, n_objectives):
    problem = problems.get(name, n_variables, n_objectives)
    peer, x = in_pymoo(problem), inside(problem, np.random.default_rng(0), 500)
    ours, theirs = (np.column_stack(jax.tree.leaves(f(x))) for f in (problem, peer.evaluate))
    assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    assert_allclose(problem.bounds.T, peer.bounds(), atol=1e-9)
    assert (problem.n_objectives, problem.n_constraints) == (peer.n_obj, peer.n_ieq_constr)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (problems.kursawe, [2, 0, 0], [-16.7032005, 6.6878924]),
        (problems.schaffer_n1, [3], [9, 1]),
        (problems.fonseca_fleming, [0.5] * 4, [0, 1 - np.exp(-4)]),
        (problems.viennet1, [1, 2], [2, 11, 6]),
        (problems.viennet2, [1, 2], [3.5 + 9 / 13, 9 / 8 - 17, 16 / 175 + 9 / 17 - 13]),
        (problems.viennet3, [1, 0], [0.5 + np.sin(1), 49 / 8 + 4 / 27 + 15, 0.5 - 1.1 / np.e]),
        (problems.med, [0, 0, 0], 0.5 ** (np.exp([-1, 0, 1]) / 2)),
        # At a minimum of Branin's function.
        (problems.branin_currin, [(np.pi + 5) / 15, 2.275 / 15], [0.39788736, 11.0234621]),
        (problems.vehicle_safety, [1] * 5, [1661.7078225, 8.3046, 0.0708]),
    ],
)
def test_values_from_the_papers(function, x, expected):
    assert_allclose(function(x), expected, atol=1e-6)


@pytest.mark.parametrize("name", [f"re{n}" for n in (21, 24, 25, 31, 32, 34, 35, 36, 37, 42, 61)])
def test_the_re_suite_agrees_with_jmetalpy(name):
    problem, peer = problems.get(name), getattr(jmetal_re, name.upper())()
    x, theirs = inside(problem, np.random.default_rng(0), 50), []
    for point in x:
        solution = peer.create_solution()
        solution.variables = list(point)
        theirs.append(peer.evaluate(solution).objectives)
    # For these two jMetalPy adds up the slack of the constraints, and not their violation.
    columns = slice(-1 if name in ("re42", "re61") else None)
    assert_allclose(problem(x)[:, columns], np.array(theirs)[:, columns], rtol=1e-6)
    assert_allclose(problem.bounds.T, [peer.lower_bound, peer.upper_bound])


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        # Corners that attain the suite's published ideal and nadir values.
        ("re22", [0.2, 1e-9, 0], [5.88, None]),
        ("re23", [1, 1, 10, 10], [15.9018007813, 1288669.78054]),
        ("re33", [80, 75, 3000, 20], [-0.721525, None, 25]),
        ("re33", [80, 110, 3000, 20], [5.3067, 1.13907203907, 0]),
        ("re41", [0.5, 0.45, 0.5, 0.5, 0.875, 0.4, 0.4], [15.576004, 4.42725, 13.09138125, None]),
        ("re91", [0.5, 0.45, 0.5, 0.5, 0.875, 0.4, 0.4], [15.549754, *[None] * 8]),
        # From BoTorch 0.18.
        ("penicillin", [90, 9, 298, 9, 0.25, 600, 5.75], [-11.457334144, 46.911010541, 314.0]),
    ],
)
def test_engineering_values_from_elsewhere(name, x, expected):
    known = [value is not None for value in expected]
    assert_allclose(problems.get(name)(x)[known], np.array(expected, float)[known], rtol=1e-8)


@pytest.mark.parametrize(
    ("folded", "constrained"),
    [("re25", "coil_spring"), ("re33", "cre23"), ("re41", "cre31"), ("re61", "cre51")],
)
def test_the_last_objective_is_the_violation_of_the_constrained_form(folded, constrained):
    x = inside(problem := problems.get(constrained), np.random.default_rng(0), 50)
    y, g = problem(x)
    assert g.shape[1] == problem.n_constraints
    assert_allclose(problems.get(folded)(x), np.column_stack([y, g.clip(0).sum(axis=1)]))


def test_ranges_of_random_samples():
    y = problems.zdt1(np.random.RandomState(0).rand(50, 30))
    assert_allclose([y.min(axis=0), y.max(axis=0)], [[0.003, 2.256], [0.990, 6.221]], atol=5e-4)
    y = problems.fonseca_fleming(np.random.RandomState(0).uniform(-4, 4, (500, 3)))
    assert_allclose([y.min(axis=0), y.max(axis=0)], [[0.026, 0.499], [1, 1]], atol=5e-4)


@pytest.mark.parametrize("name", problems.names())
def test_gradients_are_finite_and_float32_is_close(name):
    problem = problems.get(name)
    low, high = problem.bounds.T
    special = low + np.array([[0], [0.35], [0.5], [1]]) * (high - low)
    x = np.concatenate([inside(problem, np.random.default_rng(0), 9), special]).astype(np.float32)
    x = np.concatenate([x, np.eye(3, len(low), dtype=np.float32).clip(low, high, dtype="f4")])
    if name in ("re22", "concrete_beam"):  # they divide by a width that can be 0
        x[:, 1] = x[:, 1].clip(0.01)

    def total(x):
        values = jnp.concatenate(jax.tree.leaves(problem(x)))
        return values.sum(), values

    gradients, values = jax.jit(jax.vmap(jax.grad(total, has_aux=True)))(x)
    assert np.isfinite(gradients).all()
    expected = np.column_stack(jax.tree.leaves(problem(x.astype(float))))
    assert_allclose(values[:9], expected[:9], rtol=2e-3, atol=2e-3)
    assert_lowers(problem, x)


def near_the_pareto_set(problem, rng, n):
    """Random points whose distance variables are optimal."""
    x, name = inside(problem, rng, n), problem.name
    if "zdt" in name:
        x[:, 1:] = 0
    elif "dtlz" in name:
        x[:, problem.n_objectives - 1 :] = 0 if name in ("dtlz6", "dtlz7") else 0.5
        x[:, : problem.n_objectives - 1] **= 0.01 if name == "dtlz4" else 1
    elif "wfg" in name:
        unit = rng.random((n, 2)).repeat(2, axis=1) ** (50 if name == "wfg1" else 1)
        if name in ("wfg6", "wfg9"):  # their positions interact, and span the front when unequal
            unit[:, ::2] = rng.choice([0.35, 0], (n, 2))
        x[:, :4], x[:, 4:] = unit * problem.bounds[:4, 1], 0.35 * problem.bounds[4:, 1]
    elif name == "med":
        x = rng.dirichlet([0.3] * 3, n)
    elif name == "osy":
        x[:, [3, 5]], x[:, 4] = 0, rng.choice([1, 5], n)
        x[:, 0] = rng.uniform(-2, 7, n).clip(0, 5)
        x[:, 1] = np.maximum(2 - x[:, 0], (x[:, 0] - 2) / 3)
        x[:, 2] = rng.uniform(-1, 5, n).clip(1)
    return x


@pytest.mark.parametrize(
    "name", [name for name in problems.names() if problems.get(name).has_front]
)
def test_fronts_are_reached_and_never_beaten(name):
    problem, rng = (
        problems.get(name, n_variables=6 if "wfg" in name else None),
        np.random.default_rng(0),
    )
    front = problem.front(200)
    assert front.shape == (200, problem.n_objectives)
    assert (front < problem.reference).all()
    x = np.concatenate([near_the_pareto_set(problem, rng, 2**16), inside(problem, rng, 2**16)])
    y, violation = objectives_and_violation(problem, x)
    feasible = y[violation <= 1e-12]
    assert pareto.is_pareto_efficient(np.concatenate([front - 1e-9, feasible]))[:200].all()
    found = feasible[pareto.is_pareto_efficient(feasible)]
    scale = np.ptp(front, axis=0)
    assert moocore.igd(found / scale, front / scale) < (0.1 if name in ("wfg8", "wfg9") else 0.02)


@pytest.mark.parametrize(
    ("name", "file", "size"),
    [("med", "3-MED", 3), ("viennet2", "Viennet2", 3), ("med", "5-MED", 5)],
)
def test_fronts_match_published_ones(public_data, name, file, size):
    published = np.loadtxt(public_data / f"fronts/{file}.pf")
    front = problems.get(name, n_objectives=size).front(5000)
    front = (front - front.min(axis=0)) / np.ptp(front, axis=0)
    assert moocore.igd(front, published) < 0.01 * size


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: problems.zdt1([[0.5]]), "zdt1 needs at least 2 variables"),
        (lambda: problems.kursawe(1.0), "kursawe needs at least 2"),
        (lambda: problems.schaffer_n1([1, 2]), "schaffer_n1 needs 1 var"),
        (lambda: problems.dtlz2([0.5] * 3, 4), "4 objectives need at least 4"),
        (lambda: problems.get("wfg2", 9), "come in pairs"),
        (lambda: problems.get("wfg4", n_position=3), "multiple of"),
        (lambda: problems.get("zdt1", n_objectives=3), "has 2 objectives"),
        (lambda: problems.get("zdt1")([0.5, 0.5]), r"shape \(..., 30\)"),
        (lambda: problems.get("zdt5"), "no problem 'zdt5'"),
        (lambda: problems.get("kursawe").front(), "not known"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
