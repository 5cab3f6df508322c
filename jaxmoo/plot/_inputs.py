"""Where the efficient points lie among the inputs."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxmoo._inputs.checks import as_floats
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.settings import as_list
from jaxmoo._inputs.tables import column_names, in_order, like_rows
from jaxmoo._tracing.arrays import ArrayLike
from jaxmoo.loop.kit import FrontResult, as_table
from jaxmoo.pareto.kernels import front_of
from jaxmoo.plot._axes import GREY, as_one_set, column_labels, get_axes_grid, label_axes
from jaxmoo.plot._results import latest, off_the_front
from jaxmoo.plot._variables import Axis

_MOST_PANELS = 100
_MOST_CHOICES = 20


def efficient_inputs(
    x: ArrayLike,
    costs: ArrayLike = None,
    minimize: ArrayLike = True,
    *,
    mask: ArrayLike | None = None,
    variables: Iterable[str] | None = None,
    input_names: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Where the efficient points lie in input space, coloured by each objective.

    Args:
        x: (N, D) inputs or a table of numbers and text, with D at least 2. Or with no `costs`, a
            search's result or a `History` of them.
        costs, minimize, mask, names: As for `front`.
        variables: The columns of a table or a result to show. Of a result, by default the first
            five that are numbers, or have up to 20 choices.
        input_names: By default a data frame's columns.
        ax: An array of axes with a row for each pair of inputs and a column for each objective.

    Returns:
        That array of axes.
    """
    if is_result := costs is None:
        if not isinstance(costs := latest(x), FrontResult):
            raise TypeError("Give costs, or as x the result of a search.")
        x = _inputs_of(costs := costs.subset(costs.front_mask))
        if variables is None:
            variables = [n for n in x if len(Axis.of(x[n], n).choices) <= _MOST_CHOICES][:5]
    if variables is not None:
        shown = as_list(variables, "variables")
        if not set(map(str, shown)) <= set(column_names(x) or ()):
            raise ValueError(f"variables must be some of {listing(column_names(x) or ())}.")
        x = dict(zip(shown, in_order(x, shown, "x"), strict=True))
    points, axes = as_one_set(costs, minimize, mask), _as_axes(like_rows(x, costs, "x"))
    inputs, n = np.array([axis.places for axis in axes]).T, len(points.costs)
    if inputs.ndim != 2 or (len(inputs) != n and not is_result):
        raise ValueError(f"x must have shape ({n}, D), not {inputs.shape}.")
    input_labels = column_labels(x, input_names, inputs.shape[1], inputs=True)
    labels = column_labels(costs, names, points.costs.shape[1])
    pairs = input_pairs(inputs.shape[1], len(labels), "x")
    if is_result:  # conditional variables may never meet
        pairs = [pair for pair in pairs if np.isfinite(inputs[:, pair]).all(axis=1).any()] or pairs
        axes = [axis.on_fitting_scale() for axis in axes]
    efficient = front_of(points).mask
    inputs, rest = inputs[:n], np.vstack([inputs[:n][points.mask & ~efficient], inputs[n:]])
    panels = get_axes_grid(ax, len(pairs), len(labels))
    for pair, row in zip(pairs, panels, strict=True):
        for panel, values, label in zip(row, points.costs.T, labels, strict=True):
            panel.scatter(*rest[:, pair].T, s=10, color=GREY)
            best = inputs[efficient][:, pair].T
            dots = panel.scatter(*best, c=values[efficient], s=36, edgecolors="k", linewidths=0.5)
            panel.figure.colorbar(dots, ax=panel, label=label)
            label_axes(panel, [input_labels[i] for i in pair])
            for i, which in zip(pair, "xy", strict=True):
                axes[i].format_axis(panel, which)
    return panels


def input_pairs(n_inputs: int, n_objectives: int, name: str) -> list[list[int]]:
    """Every pair of inputs. It refuses too many panels, at one for each pair and objective."""
    n_panels = n_inputs * (n_inputs - 1) // 2 * n_objectives
    if not 0 < n_panels <= _MOST_PANELS:
        raise ValueError(
            f"{name} has {n_inputs} inputs. With a panel for each pair and each of {n_objectives} "
            f"objectives, that is {n_panels:,} panels. Choose inputs for 1 to {_MOST_PANELS}."
        )
    return [list(pair) for pair in itertools.combinations(range(n_inputs), 2)]


def _inputs_of(result: FrontResult) -> dict[str, Any]:
    """The inputs of the front, and then those of any other evaluations."""
    table = as_table(result.front_x, {}, result.layout)
    if not (others := off_the_front(result)):
        return table
    rows, every = (
        np.any(list(others.values()), axis=0),
        as_table(result.evaluated_x, {}, result.layout),
    )
    return {name: np.concatenate([table[name], every[name][rows]]) for name in table}


def _as_axes(x: ArrayLike) -> list[Axis]:
    if (names := column_names(x)) and not isinstance(x, list | tuple):
        return [Axis.of(column, "x") for column in in_order(x, names, "x")]
    inputs = np.asarray(as_floats(x, "x"))
    return [Axis(column) for column in inputs.T] if inputs.ndim == 2 else []
