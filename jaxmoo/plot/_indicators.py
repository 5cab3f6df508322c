"""How runs performed: attainment surfaces, and indicators against evaluations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxmoo import indicators
from jaxmoo._inputs.checks import as_floats, one_per, require
from jaxmoo._inputs.points import as_directions, directions_for
from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import ArrayLike
from jaxmoo.loop import History
from jaxmoo.loop.kit import FrontResult
from jaxmoo.plot._axes import (
    column_labels,
    draw_legend,
    escape_math,
    get_axes,
    label_axes,
    legend_entry,
)
from jaxmoo.plot._fronts import draw_staircase

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def attainment(
    costs: ArrayLike,
    minimize: ArrayLike = True,
    *,
    percentiles: ArrayLike = (0, 25, 50, 75, 100),
    mask: ArrayLike | None = None,
    violation: ArrayLike | None = None,
    names: Iterable[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The attainment surfaces of many two-objective runs, from the best run's to the worst's.

    Args:
        costs, minimize, percentiles, mask, violation: As for `indicators.attainment`.
        names, ax: As for `front`.
    """
    from matplotlib import colormaps

    if isinstance(costs, History):  # that of several runs, whose last results are drawn
        index = (slice(None),) * (np.ndim(costs.n_evaluations) - 1) + (-1,)
        costs = jax.tree.map(lambda leaf: leaf[index], costs.values)
    options = {"percentiles": percentiles, "mask": mask, "violation": violation}
    found = indicators.attainment(costs, minimize, **options)
    labels, directions = column_labels(costs, names, 2), directions_for(costs, minimize)
    target = get_axes(ax)
    surfaces = [found.surface(i) for i in range(len(found.percentiles))]
    signs = np.where(as_directions(directions, 2), 1, -1)
    worst = signs * np.max(signs * np.concatenate(surfaces), axis=0, initial=-np.inf)
    for share, corners in zip(np.asarray(found.percentiles), surfaces, strict=True):
        if len(corners):
            corners = np.vstack([[corners[0, 0], worst[1]], corners, [worst[0], corners[-1, 1]]])
        name = {0: "Any run", 100: "Every run"}.get(share, f"{share:g}% of runs")
        draw_staircase(
            target, corners, color=colormaps["viridis"](0.9 * share / 100), **legend_entry(name)
        )
    label_axes(target, labels)
    draw_legend(target)
    return target


def history(
    values: ArrayLike,
    n_evaluations: ArrayLike | None = None,
    *,
    label: str | None = None,
    name: str = "Indicator",
    band: tuple[float, float] = (25, 75),
    ax: "Axes | None" = None,
) -> "Axes":
    """An indicator against evaluations: the median run, in a band of percentiles.

    Draw on the same axes again to compare methods.

    Args:
        values: (R, T) values of R runs, or (T,) of one, as from `indicators.hypervolume_history`.
            Or a `History`: of such values, or of results, which `progress` draws.
        n_evaluations: (T,) counts; by default 1 to T. The median is taken of (R, T) counts.
        label: The method's name, for the legend.
        name: The indicator's name, for the axis.
        band: The percentiles at its two edges.
        ax: Where to draw; by default a new figure.
    """
    if isinstance(values, History):
        if isinstance(values.values, FrontResult):
            return progress(values, label=label, ax=ax)
        values, n_evaluations = values.values, values.n_evaluations
    runs = np.atleast_2d(as_floats(values, "values"))
    counts = np.arange(1, runs.shape[-1] + 1) if n_evaluations is None else n_evaluations
    counts = np.atleast_2d(as_floats(counts, "n_evaluations"))
    if runs.ndim != 2 or not runs.size or counts.shape[1:] != runs.shape[1:]:
        raise ValueError(
            f"values must be (R, T) and n_evaluations (T,), not {runs.shape} and {counts.shape}."
        )
    edges = one_per(as_floats(band, "band"), 2, "band", "edge")
    require((edges >= 0) & (edges <= 100), edges, "band", "a percentile, from 0 to 100")
    shown = np.isfinite(runs).any(axis=0)
    # Interpolating between infinite values would give NaN, so take the nearest one.
    low, high = np.nanpercentile(runs[:, shown], edges, axis=0, method="nearest").reshape(2, -1)
    target, x = get_axes(ax), np.median(counts, axis=0)[shown]
    style = {} if label is None else legend_entry(label)
    [line] = target.plot(x, np.nanmedian(runs[:, shown], axis=0), **style)
    if len(runs) > 1:
        target.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    label_axes(target, ["Evaluations", escape_math(name)])
    if label is not None:
        draw_legend(target)
    return target


def progress(result: Any, *, label: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """The hypervolume of a search, or its best score, after each evaluation.

    Args:
        result: Of a search that keeps its evaluations, or a `History` of any search's results. A
            stack of runs is drawn as a band, under one reference point.
        label, ax: As for `history`.
    """
    counts = None
    if isinstance(result, History):
        result, counts = result.values, result.n_evaluations
    if not isinstance(result, FrontResult) or (counts is None and result.evaluated_y is None):
        raise TypeError(
            "result must come from a surrogate search or one with keep_evaluations=True, or be a "
            "History of results. Otherwise use plot.history."
        )
    m, scores = len(result.objectives), getattr(result, "scores", None)
    minimize = np.reshape(result.minimize, (-1, m))[0]
    if scores is not None:
        best = np.fmin.accumulate(np.asarray(scores), axis=-1)
        best = best if counts is None else best[..., -1]
        return history(best, counts, label=label, name="Lowest score", ax=ax)
    signs = np.where(minimize, 1, -1)
    reference = signs * _reference(result, signs)
    if counts is not None:
        volumes = indicators.hypervolume(result.front_y, reference, minimize)
    else:
        violation = np.where(result.outside, np.inf, result.violation)
        y = result.evaluated_y
        volumes = indicators.hypervolume_history(y, reference, minimize, violation=violation)
    return history(volumes, counts, label=label, name="Hypervolume", ax=ax)


def _reference(result: FrontResult, signs: np.ndarray) -> np.ndarray:
    """Minimised: the worst of the results' own, or a fifth of their range past the fronts."""
    own = getattr(result, "reference", None)
    points = signs * np.reshape(result.front_y if own is None else own, (-1, len(signs)))
    low, high = extremes(points, np.isfinite(points))
    margin = 0 if own is not None else np.where(high > low, (high - low) / 5, 1)
    return np.where(low <= high, high + margin, 0)
