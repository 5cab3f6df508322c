"""Predictions of fitted models, over pairs of inputs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxmoo import gp
from jaxmoo._inputs.bounds import as_bounds, variables_of
from jaxmoo._inputs.checks import as_floats, one_per, require
from jaxmoo._inputs.settings import as_count
from jaxmoo._inputs.tables import as_columns, in_order
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo._tracing.pytree import callable_pytree
from jaxmoo.plot._axes import column_labels, get_axes_grid, label_axes
from jaxmoo.plot._inputs import input_pairs
from jaxmoo.plot._variables import Axis, columns_to_show, steps_along, with_active
from jaxmoo.space import Space, as_space

# From a pair of inputs to their axes, and the points of their grid with the first running fastest.
_Grid = Callable[[list[int]], tuple[list[Axis], Any]]


def contours(
    models: Any,
    bounds: ArrayLike | None = None,
    *,
    at: ArrayLike | None = None,
    variables: Iterable[str] | None = None,
    resolution: int = 60,
    input_names: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Contours of the predictions, for each pair of inputs and each objective.

    Args:
        models: A model, or a list of them: anything with `predict`, or a function, of (B, D)
            points.
        bounds: `(low, high)` for each input. Named ones, like `at`, follow the models' columns.
            Or a space, with its choices; by default that of a search's model.
        at: (D,) where the other inputs are held; by default at their centres.
        variables: The names of those in a space to show; by default all.
        resolution: Grid points along each input.
        input_names, names: Of the inputs and of the objectives.
        ax: An array of axes with a row for each pair of inputs and a column for each objective.

    Returns:
        That array of axes.
    """
    settings = at, variables, resolution, input_names, names, ax
    panels, slices = _slices(models, bounds, *settings, three_d=False)
    for panel, axes, values, labels in slices:
        places = [axis.places for axis in axes]
        if any(axis.choices for axis in axes):  # nothing lies between two choices
            shading = panel.pcolormesh(*places, values, shading="nearest")
        else:
            shading = panel.contourf(*places, values, levels=16)
        panel.figure.colorbar(shading, ax=panel, label=labels[2])
        label_axes(panel, labels[:2])
        for axis, which in zip(axes, "xy", strict=True):
            axis.format_axis(panel, which)
    return panels


def surfaces(
    models: Any,
    bounds: ArrayLike | None = None,
    *,
    at: ArrayLike | None = None,
    variables: Iterable[str] | None = None,
    resolution: int = 40,
    input_names: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Like `contours`, as 3-D surfaces."""
    settings = at, variables, resolution, input_names, names, ax
    panels, slices = _slices(models, bounds, *settings, three_d=True)
    for panel, axes, values, labels in slices:
        # Matplotlib has no logarithmic axis in three dimensions.
        mesh = np.meshgrid(*(np.log10(axis.places) if axis.log else axis.places for axis in axes))
        panel.plot_surface(*mesh, values, cmap="viridis", linewidth=0)
        label_axes(
            panel, [*("log10 " * a.log + n for a, n in zip(axes, labels, strict=False)), labels[2]]
        )
        for axis, which in zip(axes, "xy", strict=True):
            axis._replace(log=False).format_axis(panel, which)
    return panels


def _slices(
    models: Any,
    bounds: ArrayLike | None,
    at: ArrayLike | None,
    variables: Iterable[str] | None,
    resolution: int,
    input_names: Iterable[str] | None,
    names: Iterable[str] | None,
    ax: Any,
    three_d: bool,
) -> tuple[np.ndarray, Iterator[tuple[Any, list[Axis], np.ndarray, list[str]]]]:
    """The array of panels, and for each of them its two axes, predictions and three labels."""
    size = as_count(resolution, "resolution", least=2, most=1000)
    models = models if isinstance(models, list | tuple) else [models]
    if bounds is None and (bounds := getattr(models[0], "space", None)) is None:
        raise TypeError("Give bounds. Only the model of a search knows its own.")
    if isinstance(bounds, Mapping | Space) or variables is not None:
        grid, shown, point = _grid_in_space(as_space(bounds).without_rules(), at, variables, size)
        columns, count = None, len(shown)
    else:
        grid, shown, point = _grid_in_box(models, bounds, at, size)
        columns, count = shown, point.shape[1]
    n_objectives = _predictions(models, point, columns).shape[1]
    input_labels = column_labels(
        None, shown if input_names is None else input_names, count, inputs=True
    )
    if names is None and all(isinstance(one, gp.Model) and one.names for one in models):
        names = [name for one in models for name in one.names]
    labels = column_labels(None, names, n_objectives)
    pairs = input_pairs(count, n_objectives, "bounds")
    panels = get_axes_grid(ax, len(pairs), n_objectives, three_d=three_d)

    def slices() -> Iterator[tuple[Any, list[Axis], np.ndarray, list[str]]]:
        for pair, row in zip(pairs, panels, strict=True):
            axes, x = grid(pair)
            for panel, values, label in zip(
                row, _predictions(models, x, columns).T, labels, strict=True
            ):
                axis_labels = [*(input_labels[i] for i in pair), label]
                yield panel, axes, values.reshape(-1, len(axes[0].places)), axis_labels

    return panels, slices()


def _grid_in_box(
    models: Sequence[Any], bounds: ArrayLike, at: ArrayLike | None, size: int
) -> tuple[_Grid, Any, Any]:
    """The grids, the names of the inputs if they have any, and the point that is held."""
    box, variables = as_bounds(bounds), variables_of(bounds)
    fitted_columns = (getattr(one, "columns", None) for one in models)
    columns = next(filter(None, fitted_columns), None) or variables
    if variables and columns:
        box = np.array(in_order(dict(zip(variables, box, strict=True)), columns, "bounds"))
    at = in_order(at, columns, "at") if columns else at
    held = box.mean(axis=1) if at is None else one_per(as_floats(at, "at"), len(box), "at", "input")
    require(np.isfinite(held), held, "at", "finite")

    def grid(pair: list[int]) -> tuple[list[Axis], Any]:
        steps = list(np.linspace(box[pair, 0], box[pair, 1], size).T)
        return list(map(Axis, steps)), _over(held, pair, steps)

    return grid, columns, held[None]


def _grid_in_space(
    space: Space, at: ArrayLike | None, variables: Iterable[str] | None, size: int
) -> tuple[_Grid, Any, Any]:
    """Likewise for a space."""
    shown = columns_to_show(space, variables)
    held = np.full((1, len(space.names)), 0.5) if at is None else space.read(at, name="at")[0].unit
    if len(held) != 1:
        raise ValueError(f"at must be one point, not {len(held)}.")

    def grid(pair: list[int]) -> tuple[list[Axis], Any]:
        columns = [shown[i] for i in pair]
        steps, axes = zip(*(steps_along(space, i, size) for i in columns), strict=True)
        return list(axes), space.decode(with_active(space, _over(held[0], columns, steps), columns))

    return (
        grid,
        [space.names[i] for i in shown],
        space.decode(with_active(space, np.asarray(held), [])),
    )


def _over(held: Array, pair: list[int], steps: Sequence[np.ndarray]) -> np.ndarray:
    """A point, with two of its columns running over a grid."""
    mesh = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
    x = np.tile(np.asarray(held, float), (len(mesh), 1))
    x[:, pair] = mesh
    return x


def _predictions(models: Sequence[Any], x: Any, names: Sequence[Any] | None) -> np.ndarray:
    """(B, M) the predictions of all models side by side. `names` are the columns of an array."""
    columns = []
    for model in models:
        expected, inputs = getattr(model, "columns", None), x
        if expected and names and len(names) == x.shape[1]:  # the models may differ in their order
            inputs = as_columns(dict(zip(names, x.T, strict=True)), expected, "The first model")
        predicted = callable_pytree(getattr(model, "predict", model), "models")(inputs)
        columns.append(predicted.mean if isinstance(predicted, gp.Prediction) else predicted)
    return np.column_stack(columns)
