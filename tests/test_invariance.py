"""The order of labelled columns, and the units, origins and signs of objectives, decide nothing.

Each case states one problem in another way, and its answer in the original terms. Scales are powers
of two and values lie on a binary grid, so that a restatement is exact and ties stay ties.
"""

import inspect

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from jaxmoo import desirability, evolution, indicators, pareto, plot, scalarize, surrogate
from tests.results import result_with

KEY = jax.random.key(0)
ROWS = 14
CHANGES = ("order", "scale", "common scale", "shift", "sign")
IN_UNITS = ("order", "common scale", "shift", "sign")  # for what adds up different objectives


class View:
    """A seeded problem in `m` named objectives, with some changes to how it is stated."""

    def __init__(self, seed, m, changes):
        rng = np.random.default_rng(seed)
        self.names, self.m = list("abc")[:m], m
        # Every other problem has ties. Ranges are 1, so that scaling to them does not round.
        levels = 2**20 if seed % 2 else 16
        spread = np.abs(rng.normal(size=(3, ROWS, m))) ** rng.choice([0.5, 1, 3])
        spread *= rng.uniform(0.8, 1, (3, ROWS, 1)) / spread.sum(axis=2, keepdims=True)
        self.y, self.other, self.third = (np.floor(spread * (levels - 2)) + 1) / levels
        self.weights = rng.integers(1, 9, m) + rng.random(m)
        self.violation, self.mask = rng.normal(size=ROWS) - 1, rng.random(ROWS) < 0.9
        self.rng, self.shuffles = np.random.default_rng([seed, 1]), "order" in changes
        self.order = np.roll(np.arange(m), self.rng.integers(1, m) if self.shuffles else 0)
        self.scale, self.shift, self.sign = np.ones(m), np.zeros(m), np.ones(m)
        if "scale" in changes:
            self.scale *= 2.0 ** self.rng.integers(-100, 100, m)
        if "common scale" in changes:
            self.scale *= 2.0 ** self.rng.choice([-90, 90])
        if "shift" in changes:
            self.shift += self.rng.integers(-(2**30), 2**30, m)
        if "sign" in changes:
            self.sign[self.rng.permutation(m)[: self.rng.integers(1, m + 1)]] = -1

    def stated(self, values):
        return (values + self.shift) * self.scale * self.sign

    def named(self, values):
        """A series or a frame whose labels come in an order of their own."""
        values = np.broadcast_to(values, (*np.shape(values)[:-1], self.m))
        order = list(self.rng.permutation(self.names)) if self.shuffles else self.names
        if values.ndim == 1:
            return pd.Series(values, self.names)[order]
        return pd.DataFrame(values, columns=self.names)[order]

    def point(self, values):
        return self.named(self.stated(values))

    def table(self, values):
        return self.point(values)[[self.names[i] for i in self.order]]

    def per_row(self, values):
        return pd.Series(values).iloc[self.rng.permutation(ROWS) if self.shuffles else slice(None)]

    @property
    def costs(self):
        return self.table(self.y)

    @property
    def minimize(self):
        return self.named(self.sign > 0)

    @property
    def options(self):
        rows = {"mask": self.per_row(self.mask), "violation": self.per_row(self.violation)}
        return {"minimize": self.minimize, **rows}

    @property
    def result(self):
        return result_with(self.costs, list(self.costs), self.sign[self.order] > 0)

    def columns(self, values):
        return np.asarray(values)[..., np.argsort(self.order)]

    def moves(self, values):
        return self.columns(values) / self.scale * self.sign

    def points(self, values):
        return self.moves(values) - self.shift

    def volume(self, values):
        return values / self.scale.prod()


def of_rows(function, *arguments, **settings):
    return lambda v: function(v.costs, *arguments, **v.options, **settings)


def volume(function):
    return lambda v: v.volume(function(v.costs, v.point(1), **v.options))


def distance(function):
    return lambda v: function(v.costs, v.point(v.other), **v.options) / v.scale[0]


def scores(rule, origin=None, changes=CHANGES):
    def case(v):
        weights = v.named(v.weights / v.scale if changes is CHANGES else v.weights)
        settings = {origin: v.point(0.25 * (origin == "aspiration"))} if origin else {}
        each = [rule(weights, v.minimize, **settings)(v.costs), rule(weights, **settings)(v.result)]
        return np.argsort(each, kind="stable")

    return case, changes


def ramp(function, mirrored):
    def case(v):
        low, high = (v.stated(end) for end in (0.125, 0.75))
        ends = v.named(np.minimum(low, high)), v.named(np.maximum(low, high))
        each = (f(v.costs, *ends, exponent=v.named(v.weights)) for f in (function, mirrored))
        return np.where(v.sign > 0, *map(v.columns, each))

    return case


def on_target(v):
    low, high = np.sort([v.stated(0.125), v.stated(0.75)], axis=0)
    return v.columns(desirability.target(v.costs, v.named(low), v.point(0.25), v.named(high)))


def knees(v):
    found = pareto.knee(v.costs, **v.options)
    return [found.index, found.clear]


def knee_of_models(v):
    found = pareto.knee(v.stated(v.y), complexity=0)
    return [found.index, found.clear]


def attained(v):
    found = indicators.attainment([v.costs, v.point(v.other), v.point(v.third)], v.minimize)
    return in_any_order(np.concatenate([v.points(found.surface(i)) for i in range(3)]))


def estimated(v):
    found = indicators.estimate_hypervolume(v.costs, v.point(1), key=KEY, **v.options)
    exact = indicators.hypervolume(v.costs, v.point(1), **v.options)
    # Which directions are drawn depends on the order of the columns.
    return v.volume(np.where(abs(found.value - exact) < 6 * found.standard_error, exact, 0))


def expected_gain(v):
    mean, deviation = v.stated(v.y[:, :1])[:, 0], v.other[:, 0] * v.scale[0]
    mean, deviation = pd.Series(mean), v.per_row(np.where(v.mask, deviation, 0))
    logs = surrogate.log_expected_improvement(mean, deviation, v.stated(0.3)[0], v.sign[0] > 0)
    return np.exp(logs) / v.scale[0]


def expected_volume(v):
    mean, deviation = v.point(v.other), v.named(v.third * v.scale)
    gain = surrogate.log_expected_hypervolume_improvement
    logs = gain(mean, deviation, v.result, v.point(1))
    assert_allclose(gain(mean, deviation, v.costs, v.point(1), v.minimize), logs)
    return v.volume(np.exp(logs))


def in_any_order(points):
    return points[np.lexsort(points.T)]


def marked(v, ax, label):
    [artist] = (child for child in ax.get_children() if child.get_label() == label)
    points = artist.get_offsets() if hasattr(artist, "get_offsets") else artist.get_xydata()
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(v.costs)
    return in_any_order(v.points(points))


def drawn_knee(v):
    ax = plot.knee(v.costs, **v.options)
    return [] if ax.get_title() else marked(v, ax, "Knee")


def drawn_depth(v):
    mesh = plot.domination_depth(v.costs, v.minimize).collections[-1]
    return np.sort(mesh.get_array(), axis=None)


def drawn_inputs(v):
    x = pd.DataFrame(v.other).loc[v.per_row(v.mask).index]
    return plot.efficient_inputs(x, v.costs, v.minimize)[0, 0].collections[1].get_offsets()


def drawn_attainment(v):
    ax = plot.attainment([v.costs, v.point(v.other)], v.minimize, percentiles=[100])
    return marked(v, ax, "Every run")


class Plane:
    def __init__(self, slopes):
        self.columns, self.slopes = tuple(slopes.index), slopes.to_numpy()

    def predict(self, x):
        return x @ self.slopes


def drawn_models(draw):
    def case(v):
        seen, models = [], [Plane(v.named(v.weights)) for _ in range(2)]
        models[1].predict = lambda x: seen.append(Plane.predict(models[1], x)) or seen[-1]
        bounds = v.named(np.stack([v.y[0], v.y[0] + v.weights])).set_axis(["min", "max"])
        draw(models, bounds, at=v.named(v.y[1]), resolution=2)
        return np.sort(np.concatenate(seen))

    return case, ("order",), 2


CASES = {
    "pareto.is_pareto_efficient": of_rows(pareto.is_pareto_efficient, keep_duplicates=False),
    "pareto.rank": of_rows(pareto.rank),
    "pareto.domination_count": of_rows(pareto.domination_count),
    "pareto.dominates": lambda v: pareto.dominates(v.costs, v.point(v.other + 0.25), v.minimize),
    "pareto.crowding_distance": of_rows(pareto.crowding_distance),
    "pareto.thin": lambda v: [of_rows(pareto.thin, n)(v) for n in (1, 2, 3, 6)],
    "pareto.shortlist": lambda v: pareto.shortlist(v.result, 4).front_x,
    "pareto.knee": knees,
    "pareto.knee, of models": (knee_of_models, ("scale", "common scale"), 2),
    "pareto.choose": lambda v: pareto.choose(v.costs, v.named(v.weights), **v.options),
    "pareto.improvement_direction": lambda v: v.moves(
        pareto.improvement_direction(v.costs, scale=v.named(v.weights * v.scale), **v.options)
    ),
    "indicators.hypervolume": volume(indicators.hypervolume),
    "indicators.hypervolume_history": (volume(indicators.hypervolume_history), CHANGES, 2),
    "indicators.hypervolume_contributions": (
        volume(indicators.hypervolume_contributions),
        CHANGES,
        2,
    ),
    "indicators.estimate_hypervolume": (estimated, CHANGES, 2),
    "indicators.reference_point": lambda v: v.points(
        indicators.reference_point(v.costs, margin=0.5, **v.options)
    ),
    "indicators.attainment": (attained, CHANGES, 2),
    **{
        f"indicators.{name}": (distance(getattr(indicators, name)), IN_UNITS)
        for name in ("igd", "igd_plus", "gd", "epsilon")
    },
    "scalarize.weighted_sum": scores(scalarize.weighted_sum),
    "scalarize.chebyshev": scores(scalarize.chebyshev, "ideal"),
    "scalarize.achievement": scores(scalarize.achievement, "aspiration"),
    "scalarize.pbi": scores(scalarize.pbi, "ideal", IN_UNITS),
    "desirability.larger_is_better": ramp(
        desirability.larger_is_better, desirability.smaller_is_better
    ),
    "desirability.smaller_is_better": ramp(
        desirability.smaller_is_better, desirability.larger_is_better
    ),
    "desirability.target": on_target,
    "desirability.overall": (
        lambda v: desirability.overall(v.costs, v.named(v.weights)),
        ("order",),
    ),
    "evolution.select": of_rows(evolution.select, 8),
    "evolution.select, by directions": lambda v: np.sort(
        evolution.select(v.costs, 8, directions=v.named(v.other * v.weights), **v.options)
    ),
    "evolution.tournament": (
        lambda v: evolution.tournament(KEY, v.stated(v.y)[:, 0], 16),
        ("scale", "shift"),
    ),
    # Its columns are cases in one unit, so they change together.
    "evolution.novelty": lambda v: evolution.novelty(
        v.named((v.y + v.shift[0]) * v.scale[0] * v.sign[0]), mask=v.per_row(v.mask)
    ),
    "surrogate.log_expected_improvement": expected_gain,
    "surrogate.log_expected_hypervolume_improvement": (expected_volume, CHANGES, 2),
    "plot.front": (lambda v: marked(v, plot.front(v.result), "Pareto front"), CHANGES, 2),
    "plot.knee": (drawn_knee, CHANGES, 2),
    "plot.domination_depth": (drawn_depth, CHANGES, 2),
    "plot.efficient_inputs": (drawn_inputs, CHANGES, 2),
    "plot.attainment": (drawn_attainment, CHANGES, 2),
    "plot.contours": drawn_models(plot.contours),
    "plot.surfaces": drawn_models(plot.surfaces),
}
# These take no table of objectives, or draw what they are given and decide nothing.
UNDECIDED = {"hypervolume_limit", "bezier", "history", "progress", "uncertain_front"}
UNDECIDED |= {"effects", "leave_one_out"}  # these take a model, and no table of costs


@pytest.mark.parametrize("name", CASES)
def test_another_statement_of_a_problem_has_the_same_answer(name):
    entry = CASES[name] if isinstance(CASES[name], tuple) else (CASES[name],)
    case, changes, m = entry + (CHANGES, 3)[len(entry) - 1 :]
    is_plot = name.startswith("plot")  # slow to draw, so all changes come at once
    for seed in range(1 if is_plot else 6):
        expected = case(View(seed, m, ()))
        for some in [changes] if is_plot else [*zip(changes), changes]:
            found = case(View(seed, m, some))
            assert_allclose(found, expected, 1e-6, 1e-6, err_msg=f"seed {seed}, {some}")
    pyplot.close("all")


def test_no_function_is_left_out():
    for module in (pareto, indicators, scalarize, desirability, plot):
        functions = {name for name in module.__all__ if not inspect.isclass(getattr(module, name))}
        prefix = module.__name__.removeprefix("jaxmoo.")
        assert {f"{prefix}.{name}" for name in functions - UNDECIDED} <= set(CASES)


def test_expected_improvement_follows_small_units_in_float32():
    mean, deviation = np.float32([0.5, 1.5, 0.5]), np.float32([1, 0.5, 0])
    usual, small = (
        surrogate.log_expected_improvement(unit * mean, unit * deviation, unit)
        for unit in np.float32([1, 2**-45])
    )
    assert_allclose(np.exp(small) * 2**45, np.exp(usual), rtol=1e-4)
