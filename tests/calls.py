"""A valid call of every public function, at any size and on any shape of data.

`tests/test_bad_input.py` spoils their arguments, and `tests/benchmarks/functions.py` times them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxmoo
from jaxmoo import (
    bezier,
    desirability,
    evolution,
    gp,
    indicators,
    pareto,
    problems,
    sampling,
    scalarize,
    study,
    surrogate,
    symbolic,
)
from tests.point_sets import SHAPES, sphere

KEY = jax.random.key(0)


class Data:
    """Arrays with `n` rows, made from one of the `SHAPES`."""

    def __init__(self, n, shape="cloud", seed=0):
        self.n, self.shape, self.rng = n, shape, np.random.default_rng(seed)

    def points(self, m, n=None):
        return SHAPES[self.shape](self.rng, n or self.n, m)

    def unit(self, m, n=None):
        points = self.points(m, n)
        return (points - points.min()) / np.ptp(points)

    def simplex(self, m):
        weights = self.unit(m) + 1e-3
        return weights / weights.sum(axis=1, keepdims=True)

    def front(self, m, n=None):
        return sphere(self.rng, n or self.n, m)

    def smooth(self, x, m):
        noise = 0.01 * self.rng.normal(size=(len(x), m))
        return np.sin(x @ self.rng.normal(size=(x.shape[1], m))) + noise


class Call(NamedTuple):
    function: Callable
    usual: int  # rows
    arguments: Callable  # of a `Data`; the first array among them is what `vmap` maps over
    traceable: bool = True


def costs(m, **more):
    return lambda data: {"costs": data.points(m), **more}


def boxed(m, **more):
    return lambda data: {"costs": data.unit(m), "reference": np.full(m, 1.1), **more}


def beside_front(data):
    return {"costs": data.points(3), "front": data.front(3, 1000)}


def regression(data, d=4, **more):
    x = data.unit(d)
    return {"x": x, "y": data.smooth(x, 1)[:, 0], **more}


def samples(data, **more):
    params = data.simplex(3)
    return {"params": params, "values": data.smooth(params, 4), **more}


def ramp(data):
    return {"y": data.points(3), "low": np.full(3, 0.2), "high": np.full(3, 0.8)}


def parents(data):
    return {"mothers": data.unit(30), "fathers": data.unit(30), "key": KEY}


def scored(rule, **settings):
    def score(y, weights, **options):
        return rule(weights, **options)(y)

    return Call(score, 10_000, lambda data: {"y": data.points(3), "weights": [1, 2, 3], **settings})


def distances(x):
    return jnp.square(x[None] - jnp.eye(3, dtype=x.dtype)).sum(axis=1)


def fixed_gp():
    return gp.condition(**regression(Data(100)), lengthscale=0.5, noise=0.01)


def fixed_simplex():
    return bezier.model(Data(10).front(3), degree=3, n_vertices=3)


def fixed_formula():
    return jaxmoo.load(Path(__file__).parent / "loop/format_1.npz")["symbolic"]


CALLS = {
    "pareto.is_pareto_efficient": Call(pareto.is_pareto_efficient, 10_000, costs(3)),
    "pareto.rank": Call(pareto.rank, 10_000, costs(3)),
    "pareto.rank, M = 2": Call(pareto.rank, 10_000, costs(2)),
    "pareto.domination_count": Call(pareto.domination_count, 10_000, costs(3)),
    "pareto.dominates": Call(
        pareto.dominates, 10_000, lambda data: {"a": data.points(3), "b": data.points(3)}
    ),
    "pareto.crowding_distance": Call(pareto.crowding_distance, 10_000, costs(3)),
    "pareto.thin": Call(pareto.thin, 10_000, costs(3, n=50)),
    "pareto.knee": Call(pareto.knee, 10_000, costs(3)),
    "pareto.choose": Call(pareto.choose, 10_000, costs(3, weights=[1, 2, 3])),
    "pareto.improvement_direction": Call(pareto.improvement_direction, 1000, costs(3)),
    "indicators.hypervolume, M = 2": Call(indicators.hypervolume, 10_000, boxed(2)),
    "indicators.hypervolume": Call(indicators.hypervolume, 10_000, boxed(3)),
    "indicators.hypervolume, M = 5": Call(indicators.hypervolume, 200, boxed(5)),
    "indicators.hypervolume_contributions, M = 2": Call(
        indicators.hypervolume_contributions, 10_000, boxed(2)
    ),
    "indicators.hypervolume_contributions": Call(
        indicators.hypervolume_contributions, 1000, boxed(3)
    ),
    "indicators.hypervolume_history": Call(indicators.hypervolume_history, 10_000, boxed(2)),
    "indicators.hypervolume_history, M = 3": Call(indicators.hypervolume_history, 1000, boxed(3)),
    "indicators.estimate_hypervolume": Call(
        indicators.estimate_hypervolume, 200, boxed(8, key=KEY)
    ),
    "indicators.igd": Call(indicators.igd, 1000, beside_front),
    "indicators.igd_plus": Call(indicators.igd_plus, 1000, beside_front),
    "indicators.gd": Call(indicators.gd, 1000, beside_front),
    "indicators.epsilon": Call(indicators.epsilon, 1000, beside_front),
    "indicators.reference_point": Call(indicators.reference_point, 10_000, costs(3)),
    "indicators.attainment": Call(
        indicators.attainment,
        1000,
        lambda data: {"costs": np.stack([data.points(2) for _ in range(30)])},
    ),
    "problems.zdt1": Call(problems.zdt1, 10_000, lambda data: {"x": data.unit(30)}),
    "problems.wfg9": Call(problems.wfg9, 10_000, lambda data: {"x": data.unit(24)}),
    "problems.Problem.front": Call(
        lambda n: problems.get("dtlz2").front(n), 1000, lambda data: {"n": data.n}, False
    ),
    "sampling.latin_hypercube": Call(
        sampling.latin_hypercube,
        10_000,
        lambda data: {"key": KEY, "n": data.n, "bounds": np.tile([0.0, 2.0], (10, 1))},
    ),
    "sampling.halton": Call(
        sampling.halton,
        10_000,
        lambda data: {"key": KEY, "n": data.n, "bounds": np.tile([0.0, 2.0], (10, 1))},
    ),
    "sampling.random_simplex": Call(
        sampling.random_simplex, 10_000, lambda data: {"key": KEY, "n": data.n, "n_vertices": 3}
    ),
    "sampling.simplex_grid": Call(
        sampling.simplex_grid,
        10_000,
        lambda data: {"n_vertices": 3, "divisions": int((2 * data.n) ** 0.5)},
        False,
    ),
    "scalarize.weighted_sum": scored(scalarize.weighted_sum),
    "scalarize.chebyshev": scored(scalarize.chebyshev, ideal=0.0, rho=0.05),
    "scalarize.achievement": scored(scalarize.achievement, aspiration=0.5, rho=0.05),
    "scalarize.pbi": scored(scalarize.pbi, ideal=0.0, penalty=5.0),
    "desirability.larger_is_better": Call(desirability.larger_is_better, 10_000, ramp),
    "desirability.smaller_is_better": Call(desirability.smaller_is_better, 10_000, ramp),
    "desirability.target": Call(
        desirability.target, 10_000, lambda data: ramp(data) | {"best": 0.5}
    ),
    "desirability.overall": Call(
        desirability.overall,
        10_000,
        lambda data: {"desirabilities": data.unit(3), "weights": [1, 2, 3]},
    ),
    "gp.fit": Call(gp.fit, 100, regression),
    "gp.condition": Call(
        gp.condition, 100, lambda data: regression(data, lengthscale=0.5, noise=0.01)
    ),
    "gp.Model.predict": Call(
        gp.Model.predict, 10_000, lambda data: {"self": fixed_gp(), "x": data.unit(4)}
    ),
    "gp.Model.interval": Call(
        gp.Model.interval, 10_000, lambda data: {"self": fixed_gp(), "x": data.unit(4)}
    ),
    "gp.Model.covariance": Call(
        gp.Model.covariance, 100, lambda data: {"self": fixed_gp(), "x": data.unit(4)}
    ),
    "gp.Model.sample": Call(
        gp.Model.sample, 100, lambda data: {"self": fixed_gp(), "x": data.unit(4), "key": KEY}
    ),
    "surrogate.log_expected_improvement": Call(
        surrogate.log_expected_improvement,
        10_000,
        lambda data: {"mean": data.points(1)[:, 0], "deviation": 0.1, "best": 0.0},
    ),
    "surrogate.log_expected_hypervolume_improvement": Call(
        surrogate.log_expected_hypervolume_improvement,
        1000,
        lambda data: {
            "mean": data.unit(3),
            "deviation": 0.1,
            "front": data.front(3, 30),
            "reference": np.full(3, 1.1),
        },
    ),
    "evolution.select": Call(
        evolution.select, 2000, lambda data: {"costs": data.points(3), "n": data.n // 2}
    ),
    "evolution.tournament": Call(
        evolution.tournament,
        2000,
        lambda data: {"scores": data.points(1)[:, 0], "n": data.n, "key": KEY},
    ),
    "evolution.novelty": Call(evolution.novelty, 2000, lambda data: {"errors": data.points(64)}),
    "evolution.simulated_binary_crossover": Call(
        evolution.simulated_binary_crossover, 2000, parents
    ),
    "evolution.polynomial_mutation": Call(
        evolution.polynomial_mutation, 2000, lambda data: {"x": data.unit(30), "key": KEY}
    ),
    "symbolic.fit": Call(
        symbolic.fit, 1000, lambda data: regression(data, key=KEY, budget=20_000), False
    ),
    "symbolic.Result.predict": Call(
        symbolic.Result.predict, 10_000, lambda data: {"self": fixed_formula(), "x": data.unit(1)}
    ),
    "bezier.basis": Call(
        bezier.basis, 10_000, lambda data: {"params": data.simplex(3), "degree": 3}
    ),
    "bezier.Model.__call__": Call(
        bezier.Model.__call__,
        10_000,
        lambda data: {"self": fixed_simplex(), "params": data.simplex(3)},
    ),
    "bezier.fit": Call(bezier.fit, 1000, lambda data: samples(data, degree=3)),
    "bezier.fit_front": Call(
        bezier.fit_front, 200, lambda data: {"values": data.simplex(3) ** 2, "degree": 3}
    ),
    "bezier.project": Call(
        bezier.project, 1000, lambda data: {"model": fixed_simplex(), "points": data.unit(3)}
    ),
    "bezier.choose_degree": Call(bezier.choose_degree, 1000, samples, False),
    "bezier.suggest": Call(
        bezier.suggest, 1000, lambda data: {"params": data.simplex(3), "degree": 3, "n": 5}, False
    ),
    "bezier.simpliciality": Call(
        bezier.simpliciality,
        100,
        lambda data: {"x": (x := data.simplex(3)), "costs": x**2, "key": KEY},
        False,
    ),
    "bezier.solve_weighted_sums": Call(
        bezier.solve_weighted_sums,
        100,
        lambda data: {"objectives": distances, "weights": data.simplex(3), "start": np.zeros(3)},
    ),
    "bezier.solution_map": Call(
        bezier.solution_map,
        100,
        lambda data: {
            "objectives": distances,
            "weights": data.simplex(3),
            "start": np.zeros(3),
            "degree": 2,
            "key": KEY,
        },
    ),
    "bezier.elastic_net.solve": Call(
        bezier.elastic_net.solve,
        1000,
        lambda data: regression(data, 20, weights=sampling.simplex_grid(3, 9)),
    ),
    "bezier.elastic_net.to_penalties": Call(
        bezier.elastic_net.to_penalties, 10_000, lambda data: {"weights": data.simplex(3)}
    ),
    "bezier.elastic_net.to_weights": Call(
        bezier.elastic_net.to_weights,
        10_000,
        lambda data: {"alpha": data.unit(2)[:, 0], "l1_ratio": 0.5},
    ),
    "study.compare": Call(
        study.compare,
        100,
        lambda data: {
            "values": dict(zip("abcd", data.points(4).T, strict=True)),
            "minimize": True,
            "key": KEY,
        },
        False,
    ),
}
