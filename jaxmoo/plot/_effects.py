"""What a Gaussian process has learned, and how well it predicts."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxmoo import gp, sampling
from jaxmoo._inputs.bounds import as_bounds, variables_of
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.settings import as_instance, as_list
from jaxmoo._inputs.tables import in_order
from jaxmoo._tracing.arrays import ArrayLike
from jaxmoo.plot._axes import BLUE, GREY, ORANGE, column_labels, escape_math, get_axes_grid
from jaxmoo.space import Space, as_space

_N_STEPS = 21
_N_OTHERS = 48  # settings of the other inputs that an effect is averaged over
_N_DRAWS = 400
_MOST_PANELS = 128
_MOST_CHOICES = 64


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
    shown = list(space.names) if variables is None else [*map(str, as_list(variables, "variables"))]
    if not shown or any(name not in space.names for name in shown):
        raise ValueError(f"variables must be some of {listing(space.names)}, not {listing(shown)}.")
    columns = [space.names.index(name) for name in shown]
    most_choices = max(len(space.kinds[i].choices) for i in columns)
    if len(shown) * len(labels) > _MOST_PANELS or most_choices > _MOST_CHOICES:
        raise ValueError(
            f"The limits are {_MOST_PANELS} panels and {_MOST_CHOICES} choices. Set variables=."
        )
    key = jax.random.key(0)
    others = np.asarray(sampling.latin_hypercube(key, _N_OTHERS, len(space.names)), float)
    if at is not None:
        others = np.asarray(space.read(at, name="at")[0].unit, float)
        if len(others) != 1:
            raise ValueError(f"at must be one point, not {len(others)}.")

    panels = get_axes_grid(ax, len(labels), len(shown))
    for i, name, column in zip(columns, shown, panels.T, strict=True):
        count = len(space.kinds[i].choices)
        steps = (np.arange(count) + 0.5) / count if count else np.linspace(0, 1, _N_STEPS)
        unit = np.tile(others, (len(steps), 1))
        unit[:, i] = steps.repeat(len(others))
        x = space.decode(unit)
        draws = model.sample(key, x, _N_DRAWS).reshape(_N_DRAWS, len(steps), len(others), -1)
        bands = np.quantile(draws.mean(axis=2), [0.025, 0.5, 0.975], axis=0)
        values = (x[name] if space.named else x[:, i])[:: len(others)]
        for panel, label, band in zip(column, labels, bands.transpose(2, 0, 1), strict=True):
            _draw_effect(panel, values, band, is_choice=bool(count))
            panel.set(xlabel=escape_math(name), ylabel=label)
            if space.kinds[i].log:
                panel.set_xscale("log")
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
    space = as_space(bounds)
    expected = len(model.inputs.unit) if model.space is None else len(model.space.names)
    if len(space.names) != expected:
        raise ValueError(f"bounds has {len(space.names)} inputs, but the model has {expected}.")
    if model.columns and not space.named and all(isinstance(c, str) for c in model.columns):
        pairs = dict(zip(space.names, as_bounds(bounds), strict=True))
        named = variables_of(bounds) is not None
        ends = in_order(pairs, model.columns, "bounds") if named else pairs.values()
        return as_space(dict(zip(model.columns, ends, strict=True)))
    return space


def _draw_effect(panel: Any, values: Any, band: np.ndarray, is_choice: bool) -> None:
    low, middle, high = band
    if is_choice:
        places = np.arange(len(values))
        panel.errorbar(
            places, middle, [middle - low, high - middle], fmt="o", color=BLUE, capsize=4
        )
        panel.set_xticks(places, map(escape_math, values), rotation=30 * (len(values) > 4))
        panel.set_xlim(-0.5, len(values) - 0.5)
    else:
        panel.fill_between(values, low, high, color=BLUE, alpha=0.2, linewidth=0)
        panel.plot(values, middle, color=BLUE)
