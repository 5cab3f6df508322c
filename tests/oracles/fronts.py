"""Dominance and indicators, straight from their definitions. All objectives are minimised."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal

from jaxmoo import pareto
from tests.oracles.registry import (
    ANY_ROWS,
    ANY_SETS,
    PER_OBJECTIVE,
    POSITIVE,
    close,
    each_set,
    oracle,
)


def beats(a, b):
    return (a <= b).all(axis=-1) & (a < b).any(axis=-1)


def evaluated(costs):
    return ~np.isnan(costs).any(axis=-1)


def finite(costs):
    return np.isfinite(costs).all(axis=-1)


def efficient(costs):
    return evaluated(costs) & ~beats(costs[:, None], costs[None]).any(axis=0)


def ranks(costs):
    levels, left = np.zeros(len(costs), int), evaluated(costs)
    while left.any():
        left[np.flatnonzero(left)[efficient(costs[left])]] = False
        levels += left | ~evaluated(costs)
    return levels


def crowding(costs):
    rows, distances = np.flatnonzero(evaluated(costs)), np.zeros(len(costs))
    for values in costs[rows].T if len(rows) > 1 else ():
        order = np.argsort(values, kind="stable")
        if values.min() < values.max():
            span = np.ptp(values[np.isfinite(values)])
            distances[rows[order]] += [
                np.inf,
                *(values[order[2:]] - values[order[:-2]]),
                np.inf,
            ] / span
    return distances if len(rows) != 1 else np.where(evaluated(costs), np.inf, 0)


def scaled_front(costs):
    rows = np.flatnonzero(finite(costs))
    rows = rows[efficient(costs[rows])]
    spans = np.ptp(costs[rows], axis=0)
    return rows, (costs[rows] - costs[rows].min(axis=0)) / np.where(spans > 0, spans, 1)


def volume(costs, reference):
    """The sum of the dominated cells of the grid through all the values."""
    reference = np.broadcast_to(reference, costs.shape[1])
    costs = costs[(costs < reference).all(axis=1)]
    lines = [np.unique([*values, end]) for values, end in zip(costs.T, reference, strict=True)]
    corners = np.stack(np.meshgrid(*(line[:-1] for line in lines)), axis=-1)
    sizes = np.prod(np.meshgrid(*map(np.diff, lines)), axis=0)
    return sizes[(costs <= corners[..., None, :]).all(axis=-1).any(axis=-1)].sum()


def attained(runs, percentile):
    """The corners of the region that this share of the runs reach."""
    level, rows = max(np.ceil(percentile * len(runs) / 100), 1), runs.reshape(-1, 2)
    xs = np.unique(rows[evaluated(rows), 0])
    reached = evaluated(runs) & (runs[..., 0] <= xs[:, None, None])
    ys = np.sort(np.where(reached, runs[..., 1], np.inf).min(axis=-1))[:, int(level) - 1]
    corners = np.column_stack([xs, ys])[ys < np.inf]
    return corners[efficient(corners)]


@oracle("pareto.is_pareto_efficient", costs=ANY_SETS)
@each_set
def _(found, costs, a):
    assert_array_equal(found, efficient(costs))


@oracle("pareto.rank", costs=ANY_SETS)
@each_set
def _(found, costs, a):
    assert_array_equal(found, ranks(costs))


@oracle("pareto.domination_count", costs=ANY_SETS)
@each_set
def _(found, costs, a):
    counts = beats(costs[:, None], costs[None]).sum(axis=0)
    assert_array_equal(found, np.where(evaluated(costs), counts, evaluated(costs).sum()))


@oracle("pareto.dominates", a=ANY_ROWS, b=ANY_ROWS)
def _(found, a):
    assert_array_equal(found, beats(a.a, a.b))


@oracle("pareto.crowding_distance", costs=ANY_SETS)
@each_set
def _(found, costs, a):
    close(found, crowding(costs))


@oracle("pareto.thin", costs=ANY_SETS, n={"absurd"})
@each_set
def _(found, costs, a):
    assert a.n >= len(costs)
    assert_array_equal(found, evaluated(costs))


@oracle("pareto.knee", costs=ANY_SETS)
def _(found, a):
    for index in np.ndindex(a.costs.shape[:-2]):
        costs, row = a.costs[index], found.index[index]
        if len(costs):
            rows, scaled = scaled_front(costs)
            assert row == rows[scaled.sum(axis=1).argmin()]
            assert found.clear[index] == pareto.knee(costs[rows]).clear
        else:
            assert (row, found.clear[index]) == (-1, False)


@oracle("pareto.choose", costs=ANY_ROWS, weights={"number"}, aspiration={"number"})
def _(found, a):
    rows, scaled = scaled_front(a.costs)
    if a.aspiration is not None:
        scaled = (a.costs[rows] - a.aspiration) / np.ptp(a.costs[rows], axis=0)[None]
    assert found == rows[(scaled * a.weights).max(axis=1).argmin()]


@oracle("pareto.improvement_direction", costs=ANY_SETS, scale={"number"})
@each_set
def _(found, costs, a):
    assert_array_equal(np.isnan(found).any(axis=1), ~evaluated(costs))
    front = costs[efficient(costs)]
    if not len(costs) or (front == costs[0]).all():
        assert not found.any()
        return
    # The points that no row beats in every objective lie below those of this grid that none does.
    grid = np.array(list(itertools.product(*np.vstack([front, front[0] + np.inf]).T)))
    corners = grid[~(front < grid[:, None]).all(axis=-1).any(axis=-1)]
    scale = a.scale or [np.ptp(values[np.isfinite(values)]) for values in costs[evaluated(costs)].T]
    for row, move in zip(costs[finite(costs)], found[finite(costs)], strict=True):
        moves = np.minimum(corners - row, 0)
        close(move, moves[np.linalg.norm(moves / scale, axis=1).argmin()])


@oracle("evolution.select", costs=ANY_SETS)
@each_set
def _(found, costs, a):
    levels, room = ranks(costs), np.zeros(len(costs))
    for level in set(levels):
        room[levels == level] = crowding(costs[levels == level])
    assert_array_equal(found, np.lexsort([-room, levels])[: a.n])


@oracle("indicators.hypervolume", costs=ANY_ROWS, reference=PER_OBJECTIVE)
def _(found, a):
    close(found, volume(a.costs, a.reference))


@oracle("indicators.hypervolume_history", costs=ANY_ROWS, reference=PER_OBJECTIVE)
def _(found, a):
    close(found, [volume(a.costs[: i + 1], a.reference) for i in range(len(a.costs))])


@oracle("indicators.hypervolume_contributions", costs=ANY_ROWS, reference=PER_OBJECTIVE)
def _(found, a):
    front = np.where(efficient(a.costs)[:, None], a.costs, np.nan)
    others = [volume(np.delete(front, i, axis=0), a.reference) for i in range(len(front))]
    close(found, volume(front, a.reference) - np.array(others))


@oracle("indicators.estimate_hypervolume", costs=ANY_ROWS, reference=PER_OBJECTIVE)
def _(found, a):
    reach, exact = np.fmax(a.reference - a.costs, 0), 0
    for size in range(1, len(reach) + 1):  # inclusion and exclusion
        boxes = reach[np.array(list(itertools.combinations(range(len(reach)), size)))]
        exact -= (-1) ** size * boxes.min(axis=1).prod(axis=1).sum()
    assert abs(found.value - exact) <= 6 * found.standard_error <= exact / 10


@oracle(
    *(f"indicators.{name}" for name in ("igd", "igd_plus", "gd", "epsilon")),
    costs=ANY_ROWS,
    front=ANY_ROWS,
)
def _(found, a):
    gaps = a.costs[evaluated(a.costs), None] - a.front[evaluated(a.front)]
    if not len(gaps):
        expected = np.inf
    elif a.function == "epsilon":
        expected = gaps.max(axis=2).min(axis=0).max()
    else:
        lengths = np.linalg.norm(gaps.clip(0) if a.function == "igd_plus" else gaps, axis=2)
        expected = lengths.min(axis=int(a.function == "gd")).mean()
    close(found, expected)


@oracle("indicators.reference_point", costs=ANY_SETS, margin=POSITIVE)
@each_set
def _(found, costs, a):
    if not len(costs):
        assert np.isnan(found).all()
        return
    front = costs[scaled_front(costs)[0]]
    spread = np.ptp(front, axis=0) if np.ptp(front, axis=0).all() else np.abs(front[0])
    close(found, front.max(axis=0) + a.margin * spread)


@oracle("indicators.attainment", costs=ANY_ROWS, percentiles={"number"})
def _(found, a):
    close(found.percentiles, np.ravel(a.percentiles))
    for i, percentile in enumerate(found.percentiles):
        assert_array_equal(found.surface(i), attained(a.costs, percentile))
