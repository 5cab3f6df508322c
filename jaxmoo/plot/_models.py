"""Predictions of fitted models, over pairs of inputs."""

from collections.abc import Iterable, Iterator, Sequence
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
from jaxmoo.plot._fronts import input_pairs


def contours(
    models: Any,
    bounds: ArrayLike,
    *,
    at: ArrayLike | None = None,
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
        at: (D,) where the other inputs are held; by default at their centres.
        resolution: Grid points along each input.
        input_names, names: Of the inputs and of the objectives.
        ax: An array of axes with a row for each pair of inputs and a column for each objective.

    Returns:
        That array of axes.
    """
    panels, slices = _slices(models, bounds, at, resolution, input_names, names, ax, three_d=False)
    for panel, mesh, values, labels in slices:
        panel.figure.colorbar(panel.contourf(*mesh, values, levels=16), ax=panel, label=labels[2])
        label_axes(panel, labels[:2])
    return panels


def surfaces(
    models: Any,
    bounds: ArrayLike,
    *,
    at: ArrayLike | None = None,
    resolution: int = 40,
    input_names: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Like `contours`, as 3-D surfaces."""
    panels, slices = _slices(models, bounds, at, resolution, input_names, names, ax, three_d=True)
    for panel, mesh, values, labels in slices:
        panel.plot_surface(*mesh, values, cmap="viridis", linewidth=0)
        label_axes(panel, labels)
    return panels


def _slices(
    models: Any,
    bounds: ArrayLike,
    at: ArrayLike | None,
    resolution: int,
    input_names: Iterable[str] | None,
    names: Iterable[str] | None,
    ax: Any,
    three_d: bool,
) -> tuple[np.ndarray, Iterator[tuple[Any, list[np.ndarray], np.ndarray, list[str]]]]:
    """The array of axes, and for each of them its mesh, predictions and three axis labels."""
    box, size = as_bounds(bounds), as_count(resolution, "resolution", least=2, most=1000)
    variables = variables_of(bounds)
    models = models if isinstance(models, list | tuple) else [models]
    fitted_columns = (getattr(one, "columns", None) for one in models)
    columns = next(filter(None, fitted_columns), None) or variables
    if variables and columns:
        box = np.array(in_order(dict(zip(variables, box, strict=True)), columns, "bounds"))
    at = in_order(at, columns, "at") if columns else at
    held = box.mean(axis=1) if at is None else one_per(as_floats(at, "at"), len(box), "at", "input")
    require(np.isfinite(held), held, "at", "finite")
    n_objectives = _predictions(models, held[None], columns).shape[1]
    input_names = columns if input_names is None else input_names
    input_labels = column_labels(None, input_names, len(box), inputs=True)
    if names is None and all(isinstance(one, gp.Model) and one.names for one in models):
        names = [name for one in models for name in one.names]
    labels = column_labels(None, names, n_objectives)
    pairs = input_pairs(len(box), n_objectives, "bounds")
    panels = get_axes_grid(ax, len(pairs), n_objectives, three_d=three_d)

    def slices() -> Iterator[tuple[Any, list[np.ndarray], np.ndarray, list[str]]]:
        for pair, row in zip(pairs, panels, strict=True):
            mesh = list(np.meshgrid(*np.linspace(box[pair, 0], box[pair, 1], size).T))
            x = np.tile(held, (size * size, 1))
            x[:, pair] = np.stack(mesh, axis=-1).reshape(-1, 2)
            predicted = _predictions(models, x, columns)
            for panel, values, label in zip(row, predicted.T, labels, strict=True):
                axis_labels = [*(input_labels[i] for i in pair), label]
                yield panel, mesh, values.reshape(size, size), axis_labels

    return panels, slices()


def _predictions(models: Sequence[Any], x: Array, names: Sequence[Any] | None) -> np.ndarray:
    """(B, M) the predictions of all models side by side. `names` are the columns of `x`."""
    columns = []
    for model in models:
        expected, inputs = getattr(model, "columns", None), x
        if expected and names and len(names) == x.shape[1]:  # the models may differ in their order
            inputs = as_columns(dict(zip(names, x.T, strict=True)), expected, "The first model")
        predicted = callable_pytree(getattr(model, "predict", model), "models")(inputs)
        columns.append(predicted.mean if isinstance(predicted, gp.Prediction) else predicted)
    return np.column_stack(columns)
