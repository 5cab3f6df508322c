"""A table of objective values: its front, knee, domination depth and efficient inputs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmoo import pareto
from jaxmoo._inputs.points import finite_rows
from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo.loop import History
from jaxmoo.pareto.kernels import front_of
from jaxmoo.plot._axes import (
    BLUE,
    GREY,
    ORANGE,
    as_one_set,
    column_labels,
    draw_legend,
    get_axes,
    label_axes,
    legend_entry,
)
from jaxmoo.plot._results import latest, off_the_front, snapshots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EDGES = 600


def front(
    costs: ArrayLike,
    minimize: ArrayLike = True,
    *,
    mask: ArrayLike | None = None,
    violation: ArrayLike | None = None,
    names: Iterable[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The Pareto front among the other points.

    Two objectives get a staircase that bounds the dominated region, three a 3-D view, and any
    other number parallel coordinates.

    Args:
        costs: (N, M) objective values; a search's result, with any other evaluations that it has
            kept; or a `History` of results, with the earlier fronts.
        minimize, mask, violation: As for `pareto.is_pareto_efficient`.
        names: Of the objectives; by default a data frame's columns.
        ax: Where to draw; by default a new figure.
    """
    history, costs = costs if isinstance(costs, History) else None, latest(costs)
    points = as_one_set(costs, minimize, mask, violation)
    values, n_objectives = points.costs, points.costs.shape[1]
    labels = column_labels(costs, names, n_objectives)
    efficient, shown = front_of(points).mask, finite_rows(points).mask
    best, rest = values[shown & efficient], values[shown & ~efficient]
    others = {
        name: np.asarray(costs.evaluated_y)[rows] for name, rows in off_the_front(costs).items()
    }
    rest_name = "Dominated" if violation is None else "Dominated or infeasible"
    others[rest_name] = np.vstack([others.get(rest_name, rest[:0]), rest])
    target = get_axes(ax, three_d=n_objectives == 3)
    if n_objectives in (2, 3):
        for name, rows in others.items():
            marks = (
                {"linewidths": 0} if name.startswith("Dom") else {"marker": "x", "linewidths": 1}
            )
            if len(rows):
                target.scatter(*rows.T, s=14, color=GREY, **marks, **legend_entry(name))
        if history is not None:
            _draw_earlier_fronts(target, history, points.minimize)
        draw_front(target, best, points.minimize)
        label_axes(target, labels)
    else:
        _parallel_coordinates(target, {rest_name: others[rest_name], "Pareto front": best}, labels)
    draw_legend(target)
    return target


def domination_depth(
    costs: ArrayLike,
    minimize: ArrayLike = True,
    *,
    mask: ArrayLike | None = None,
    names: Iterable[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Shade the plane of two objectives by how many points dominate it: darker is worse.

    Args:
        costs: (N, 2) objective values. Past 600 distinct values, the shading's edges are rounded.
        minimize, mask, names, ax: As for `front`.
    """
    from matplotlib import colors, ticker

    points = as_one_set(result := latest(costs), minimize, mask, objectives=[2])
    values = points.costs[finite_rows(points).mask]
    if dominated := off_the_front(result):
        values = np.vstack([values, np.asarray(result.evaluated_y)[dominated["Dominated"]]])
    target = front(costs, minimize, mask=mask, names=names, ax=ax)
    if not len(values):
        return target
    limits = target.get_xlim(), target.get_ylim()
    edges = [_edges(column, ends) for column, ends in zip(values.T, limits, strict=True)]
    signs = np.where(points.minimize, 1, -1)
    mirrored = [(sign * edge)[::sign] for sign, edge in zip(signs, edges, strict=True)]
    corners, _ = np.histogramdd(values * signs, mirrored)
    depth = corners.cumsum(axis=0).cumsum(axis=1)[:: signs[0], :: signs[1]]
    shades = colors.LinearSegmentedColormap.from_list("depth", ["white", "#9cc3e4", "#123f68"])
    norm = colors.PowerNorm(0.5, vmin=0)
    mesh = target.pcolormesh(*edges, depth.T, cmap=shades, norm=norm, zorder=0, rasterized=True)
    ticks = ticker.MaxNLocator(integer=True)
    target.figure.colorbar(mesh, ax=target, ticks=ticks, label="Number of points that dominate")
    target.set(xlim=limits[0], ylim=limits[1])
    # Put the legend opposite the front. Finding the best spot would test every cell of the mesh.
    right, upper = points.minimize
    draw_legend(target, f"{'upper' if upper else 'lower'} {'right' if right else 'left'}")
    return target


def knee(
    costs: ArrayLike,
    minimize: ArrayLike = True,
    *,
    complexity: int | None = None,
    mask: ArrayLike | None = None,
    violation: ArrayLike | None = None,
    names: Iterable[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A front in two or three objectives with its knee circled, or titled "No clear knee".

    Args:
        costs, minimize, complexity, mask, violation: As for `pareto.knee`.
        names, ax: As for `front`.
    """
    values = as_one_set(last := latest(costs), minimize, mask, objectives=[2, 3]).costs
    found = pareto.knee(last, minimize, complexity=complexity, mask=mask, violation=violation)
    target = front(costs, minimize, mask=mask, violation=violation, names=names, ax=ax)
    if complexity is not None:
        errors = values[:, 1 - complexity]
        least, greatest = extremes(errors, np.isfinite(errors))
        if 0 < 10 * least < greatest:
            target.set(**{"xscale" if complexity else "yscale": "log"})
    if not found:
        target.set_title("No clear knee")
        return target
    point = values[[int(found.index)]].T
    target.plot(
        *point, "o", markersize=15, fillstyle="none", mew=2, color=ORANGE, **legend_entry("Knee")
    )
    draw_legend(target)
    return target


def draw_front(ax: "Axes", best: Array, minimize: Array) -> None:
    """Draw efficient points, and for two objectives their staircase."""
    size = 36 if len(best) <= 60 else 12
    style: Any = legend_entry("Pareto front") | {"s": size, "linewidths": size / 60}
    ax.scatter(*best.T, color=BLUE, edgecolors="white", zorder=3, **style)
    if best.shape[1] == 2:
        draw_staircase(ax, sort_along_front(best, minimize), color=BLUE, linewidth=1.2)


def sort_along_front(best: Array, minimize: Array) -> Array:
    """Efficient points from the best first objective to the worst."""
    return best[np.argsort(best[:, 0])[:: 1 if minimize[0] else -1]]


def draw_staircase(ax: "Axes", corners: Array, **style: Any) -> None:
    """Draw the boundary of the region that these points dominate. They must be sorted."""
    ax.step(*corners.T, where="post", **style)


def _draw_earlier_fronts(ax: "Axes", history: History, minimize: Array) -> None:
    from matplotlib import cm, colors

    *earlier, (total, _) = snapshots(history)
    shades = cm.ScalarMappable(colors.Normalize(0, total), "YlGnBu")
    for count, result in earlier:
        best = np.asarray(result.front_y)[np.asarray(result.front_mask)]
        style: Any = {"color": shades.to_rgba(count)}  # type: ignore[arg-type]
        ax.scatter(*best.T, **style | {"s": 10, "zorder": 2})
        if best.shape[1] == 2:
            draw_staircase(ax, sort_along_front(best, minimize), linewidth=1, **style)
    ax.figure.colorbar(shades, ax=ax, label="Evaluations")


def _edges(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Cell edges along one axis of the shading: the distinct values, and the axis limits."""
    inner = np.unique(values)
    if len(inner) > _MOST_EDGES:
        inner = np.linspace(inner[0], inner[-1], _MOST_EDGES)
    return np.unique(np.concatenate([inner, limits]))


def _parallel_coordinates(ax: "Axes", groups: dict[str, Array], labels: list[str]) -> None:
    from matplotlib.collections import LineCollection

    everything = np.concatenate(list(groups.values()))
    if not len(everything):
        everything = np.zeros((1, len(labels)))
    low, high = everything.min(axis=0), everything.max(axis=0)
    positions = np.arange(len(labels))
    for (name, rows), colour in zip(groups.items(), (GREY, BLUE), strict=True):
        heights = (rows - low) / np.where(high > low, high - low, 1)
        lines = np.stack(np.broadcast_arrays(positions, heights), axis=-1)
        opacity = float(np.clip(20 / max(len(rows), 1), 0.25, 1))
        if len(rows):
            style: Any = legend_entry(name) | {"colors": colour, "alpha": opacity, "linewidths": 1}
            ax.add_collection(LineCollection(list(lines), **style))
    for position in range(len(labels)):
        ax.plot([position, position], [0, 1], color="k", linewidth=0.8)
        ax.text(position, -0.02, f"{low[position]:.3g}", ha="center", va="top", size="small")
        ax.text(position, 1.02, f"{high[position]:.3g}", ha="center", va="bottom", size="small")
    ax.set_xticks(positions, labels)
    ax.set(yticks=[], ylim=(-0.08, 1.25), frame_on=False)
