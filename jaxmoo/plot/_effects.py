"""What a Gaussian process has learned, and how well it predicts."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxmoo import gp, sampling
from jaxmoo._inputs.bounds import as_bounds, variables_of
from jaxmoo._inputs.settings import as_instance
from jaxmoo._inputs.tables import in_order
from jaxmoo._tracing.arrays import ArrayLike
from jaxmoo.plot._axes import BLUE, GREY, ORANGE, column_labels, escape_math, get_axes_grid
from jaxmoo.plot._variables import Axis, columns_to_show, steps_along, with_active
from jaxmoo.space import Space, as_space

_N_STEPS = 21
_N_OTHERS = 48  # settings of the other inputs that an effect is averaged over
_N_DRAWS = 400
_MOST_PANELS = 128


def effects(
    model: gp.Model,
    bounds: ArrayLike | None = None,
    *,
    at: ArrayLike | None = None,
    variables: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """What each input does to each output, on average over the others, with a 95% band.

    Args:
        model: From `gp.fit` or `surrogate.model`.
        bounds: As for a design. By default they are the search's, or the range of the data.
        at: One point, at which the other inputs are held instead.
        variables: The names of the inputs to show; by default all.
        names: Of the outputs.
        ax: An array of axes with a row for each output and a column for each input.

    Returns:
        That array of axes.
    """
    space = _space_of(_as_model(model), bounds)
    labels = column_labels(None, model.names if names is None else names, len(model.outputs.unit))
    columns = columns_to_show(space, variables)
    if len(columns) * len(labels) > _MOST_PANELS:
        raise ValueError(f"The limit is {_MOST_PANELS} panels. Set variables=.")
    key = jax.random.key(0)
    others = np.asarray(sampling.latin_hypercube(key, _N_OTHERS, len(space.names)), float)
    if at is not None:
        others = np.asarray(space.read(at, name="at")[0].unit, float)
        if len(others) != 1:
            raise ValueError(f"at must be one point, not {len(others)}.")

    panels = get_axes_grid(ax, len(labels), len(columns))
    for i, column in zip(columns, panels.T, strict=True):
        steps, axis = steps_along(space, i, _N_STEPS)
        unit = np.tile(others, (len(steps), 1))
        unit[:, i] = steps.repeat(len(others))
        x = space.decode(with_active(space, unit, [i]))
        draws = model.sample(key, x, _N_DRAWS).reshape(_N_DRAWS, len(steps), len(others), -1)
        bands = np.quantile(draws.mean(axis=2), [0.025, 0.5, 0.975], axis=0)
        for panel, label, band in zip(column, labels, bands.transpose(2, 0, 1), strict=True):
            _draw_effect(panel, axis, band)
            panel.set(xlabel=escape_math(space.names[i]), ylabel=label)
    for row in panels if ax is None else ():  # one scale shows which inputs matter
        limits = np.array([panel.get_ylim() for panel in row])
        for panel in row:
            panel.set_ylim(limits.min(), limits.max())
    return panels


def leave_one_out(
    model: gp.Model, *, names: Iterable[str] | None = None, ax: Any = None
) -> np.ndarray:
    """Each observation against its prediction from the others, with the 95% interval.

    Args:
        model: From `gp.fit` or `surrogate.model`.
        names: Of the outputs.
        ax: An array of axes, one for each output.

    Returns:
        That array of axes. Observations outside their interval are orange.
    """
    m = len(_as_model(model).outputs.unit)
    labels = column_labels(None, model.names if names is None else names, m)
    checks = [np.reshape(field, (-1, m)).T for field in model.leave_one_out()]
    panels = get_axes_grid(ax, 1, m)[0]
    for panel, label, *fields in zip(panels, labels, *checks, strict=True):
        check = gp.LeaveOneOut(*(field[~np.isnan(fields[0])] for field in fields))
        inside = (check.low <= check.observed) & (check.observed <= check.high)
        panel.vlines(check.observed, check.low, check.high, color=GREY, linewidth=1)
        panel.scatter(check.observed, check.mean, 14, np.where(inside, BLUE, ORANGE), zorder=3)
        diagonal = np.sort(check.observed)
        panel.plot(diagonal, diagonal, color="black", linewidth=0.8)
        title = f"{inside.sum()} of {len(inside)} inside their 95% interval"
        panel.set(xlabel=f"{label}, observed", ylabel="predicted from the others")
        panel.set_title(title, fontsize="medium")
    return panels


def _as_model(model: Any) -> gp.Model:
    return as_instance(model, gp.Model, "model", "gp.fit or surrogate.model")


def _space_of(model: gp.Model, bounds: ArrayLike | None) -> Space:
    """The variables to vary, in the order of the model's inputs."""
    if bounds is None and model.space is not None:
        return model.space
    if bounds is None:
        x = model.inputs.undo(model.posterior.x[~np.isnan(model.observed).all(axis=1)])
        bounds = np.column_stack([x.min(axis=0), x.max(axis=0)])
    space = as_space(bounds).without_rules()
    expected = len(model.inputs.unit) if model.space is None else len(model.space.names)
    if len(space.names) != expected:
        raise ValueError(f"bounds has {len(space.names)} inputs, but the model has {expected}.")
    if model.columns and not space.named and all(isinstance(c, str) for c in model.columns):
        pairs = dict(zip(space.names, as_bounds(bounds), strict=True))
        named = variables_of(bounds) is not None
        ends = in_order(pairs, model.columns, "bounds") if named else pairs.values()
        return as_space(dict(zip(model.columns, ends, strict=True)))
    return space


def _draw_effect(panel: Any, axis: Axis, band: np.ndarray) -> None:
    low, middle, high = band
    if axis.choices:
        errors = [middle - low, high - middle]
        panel.errorbar(axis.places, middle, errors, fmt="o", color=BLUE, capsize=4)
    else:
        panel.fill_between(axis.places, low, high, color=BLUE, alpha=0.2, linewidth=0)
        panel.plot(axis.places, middle, color=BLUE)
    axis.format_axis(panel, "x")
