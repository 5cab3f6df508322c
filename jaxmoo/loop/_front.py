"""The result of a search: a front."""

import collections
import dataclasses
import itertools
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxmoo._inputs.checks import as_numbers, in_brief, require
from jaxmoo._inputs.fronts import Front
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.points import per_row
from jaxmoo._inputs.tables import with_inputs
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace, to_host
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as
from jaxmoo.loop._sheets import free_name
from jaxmoo.loop._status import Status, as_status, require_one_run, tally
from jaxmoo.space import Layout

_MOST_ROWS_SHOWN = 10
_MOST_COLUMNS_SHOWN = 10


@saved_as("loop.LeastViolating")
class LeastViolating(NamedTuple):
    """The evaluated design that comes nearest to being feasible; NaN if none was evaluated."""

    x: Any
    """Its input."""
    y: Array
    """(M,) its objective values."""
    violation: Array
    """The sum of its constraints' positive parts: 0 once anything is feasible."""


@pytree
class FrontResult(Front):
    """The efficient points that a search has found, in the user's names, signs and units.

    A single concrete run has only real rows, from the best first objective to the worst. Traced or
    stacked runs have a fixed number of rows, with `front_y` NaN on the padding. Any function that
    takes `costs` takes the result, with its names and directions.
    """

    objectives: tuple[str, ...] = static()
    status: Any
    """A `Status`; an integer array for stacked or traced runs."""
    n_evaluations: Array
    """The evaluations made, failed ones too."""
    front_x: Any
    """(F, D) inputs, or a dict of (F,) arrays for a space."""
    front_y: Array
    """(F, M) their objective values."""
    least_violating: LeastViolating | None = dataclasses.field(default=None, kw_only=True)
    """With constraints, the `x`, `y` and `violation` of the design nearest to being feasible."""
    evaluated_x: Any = dataclasses.field(default=None, kw_only=True)
    """Every input, in order and in the form of `front_x`. Like the fields down to `efficient`, it
    is None unless the search keeps its evaluations."""
    evaluated_y: Any = dataclasses.field(default=None, kw_only=True)
    """(N, M) every objective value, as it was given."""
    evaluated_g: Any = dataclasses.field(default=None, kw_only=True)
    """(N, C) every constraint value."""
    violation: Any = dataclasses.field(default=None, kw_only=True)
    """(N,) by how much each misses its constraints in all."""
    failed: Any = dataclasses.field(default=None, kw_only=True)
    """(N,) those that gave a NaN; in a surrogate search, an infinity too."""
    outside: Any = dataclasses.field(default=None, kw_only=True)
    """(N,) those that lie beyond the bounds or break a rule, and so are on no front."""
    efficient: Any = dataclasses.field(default=None, kw_only=True)
    """(N,) those that are feasible and that no other beats; if noisy, by their posterior means."""
    messages: tuple[tuple[int, str], ...] | None = static(default=None, kw_only=True)
    constraints: tuple[str, ...] | None = static(default=None, kw_only=True)
    layout: Layout | None = static(default=None, kw_only=True)

    @property
    def front_mask(self) -> Array:
        """(F,) which rows are real."""
        return ~namespace(self.front_y).isnan(self.front_y[..., 0])

    @property
    def constrained(self) -> bool:
        """Whether the function returns constraints too."""
        return self.least_violating is not None

    def subset(self, rows: ArrayLike) -> Self:
        """The same result with only some rows on its front, by a mask, an index or indices."""
        require_one_run(self.status)
        rows, size = as_numbers(rows, "rows"), len(self.front_y)
        if rows.dtype == bool:
            per_row(rows, (size,), "rows")
        elif rows.dtype.kind not in "iu" or rows.ndim > 1:
            raise TypeError(f"rows must be a mask or a list of indices, not {in_brief(rows)}.")
        else:
            require((rows >= 0) & (rows < size), rows, "rows", f"an index below {size:,}")

        def take_rows(values: Array) -> Array:
            return namespace(values, rows).asarray(values)[rows.reshape(-1)]

        x, y = jax.tree.map(take_rows, (self.front_x, self.front_y))
        return dataclasses.replace(self, front_x=x, front_y=y)

    def table(self) -> dict[str, Any]:
        """The front as columns, as `pandas.DataFrame` takes them."""
        real = self.subset(self.front_mask)
        values = dict(zip(self.objectives, real.front_y.T, strict=True))
        return as_table(real.front_x, values, self.layout)

    def evaluations(self) -> dict[str, Any]:
        """Every evaluation as columns, which `jaxmoo.update` takes as they are.

        After the inputs, objectives and constraints come `status`, `message` and `efficient`. The
        status is "ok", "infeasible", "failed", or "outside" the bounds or rules.
        """
        require_one_run(self.status)
        if self.evaluated_y is None:
            raise ValueError("This search kept only its front. Give it keep_evaluations=True.")
        n = int(self.n_evaluations)
        fields = self.evaluated_x, self.evaluated_y, self.evaluated_g, self.violation
        flags = self.failed, self.outside, self.efficient
        x, y, g, violation, failed, outside, efficient = jax.tree.map(
            lambda rows: np.array(rows[:n]), (*fields, *flags)
        )
        names = self.constraints or [f"g{i + 1}" for i in range(g.shape[1])]
        values = dict(zip([*self.objectives, *names], [*y.T, *g.T], strict=True))
        table, messages = as_table(x, values, self.layout), dict(self.messages or ())
        status = np.select(
            [failed, outside, violation > 0], ["failed", "outside", "infeasible"], "ok"
        )
        notes = {
            "status": status.astype(object),
            "message": np.array([messages.get(row, "") for row in range(n)], object),
            "efficient": efficient,
        }
        return table | {free_name(name, table): column for name, column in notes.items()}

    def __repr__(self) -> str:
        if not isinstance(self.front_y, np.ndarray | jax.Array) or is_traced(self):
            return "Result(...)"
        if self.front_y.ndim > 2:
            return f"Pareto fronts: {tally(self.status)}"
        y = np.asarray(self.front_y)[np.asarray(self.front_mask)]
        effort = f"{self.n_evaluations:,} evaluations ({Status(int(self.status)).name})"
        columns = zip(self.objectives, y.T, strict=True) if len(y) else ()
        lines = [f"- {name}: {c.min():.6g} to {c.max():.6g}" for name, c in columns]
        if 0 < len(y) <= _MOST_ROWS_SHOWN and len(table := self.table()) <= _MOST_COLUMNS_SHOWN:
            lines = _table_lines(table) if all(np.ndim(c) == 1 for c in table.values()) else lines
        title = f"Pareto front of {len(y):,} point{'s' * (len(y) != 1)} after {effort}"
        if not len(y) and self.n_evaluations:
            lines = self._why_empty()
        return "\n".join([title, *lines, *self.remarks()])

    def _why_empty(self) -> list[str]:
        nearest = self.least_violating
        if nearest is None or not nearest.violation > 0:
            return []
        values = zip(self.objectives, nearest.y, strict=True)
        return [
            "- Nothing feasible was found. The least violating design is least_violating:",
            f"  violation {nearest.violation:.6g} at {as_plain(nearest.x)}, "
            f"with {listing(f'{name} {value:.6g}' for name, value in values)}",
        ]

    def remarks(self) -> list[str]:
        """More lines for the printed summary."""
        lines = []
        if self.failed is not None and self.failed.any():
            lines.append(f"- {self.failed.sum():,} evaluations failed")
            for message, count in collections.Counter(
                m for _, m in self.messages or ()
            ).most_common(1):
                lines[-1] += f", {count:,} with {message}"
        if self.outside is not None and self.outside.any():
            lines.append(f"- {self.outside.sum():,} evaluations lie outside the bounds or rules")
        return lines


def as_table(x: Any, values: dict[str, Any], layout: Layout | None) -> dict[str, Any]:
    """Concrete points and their values as one table of columns."""
    return with_inputs(x if layout is None else layout.flattened(x), values)


def common_fields(state: Any) -> dict[str, Any]:
    """The fields of a `FrontResult` that come straight from the state of a search."""
    goals, arrays = (
        state.design.goals,
        (state.status, state.n_evaluations, state.design.goals.minimize),
    )
    status, count, minimize = arrays if (traced := is_traced(state)) else to_host(arrays)
    readable = state.messages is not None and not traced and not status.ndim
    return {
        "objectives": goals.objectives,
        "constraints": goals.constraints,
        "layout": state.design.domain.layout,
        "status": as_status(status),
        "n_evaluations": count[()],
        "minimize": minimize,
        "messages": (state.messages.listed() or None) if readable else None,
    }


def front_rows(x: Any, y: Array, efficient: Array, minimize: Array) -> tuple[Any, Array]:
    """The `front_x` and `front_y` of a result.

    One concrete run gets its efficient rows, sorted by the first objective. Traced or stacked runs
    keep every row, with NaN in `front_y` where it is not efficient.
    """
    if is_traced(y, efficient) or efficient.ndim > 1:
        return x, namespace(y, efficient).where(efficient[..., None], y, np.nan)
    rows = np.flatnonzero(efficient)
    rows = rows[np.argsort(y[rows, 0] if minimize[0] else -y[rows, 0], kind="stable")]
    return jax.tree.map(lambda values: values[rows], x), y[rows]


def lowest_row(scores: Array, *tables: Any) -> tuple[Array, Any]:
    """The lowest of (..., N) scores, and that row of each (..., N, ...) table.

    If every score is NaN, the row is NaN, or 0 in a table of integers.
    """
    xp, axis = namespace(scores, tables), scores.ndim - 1

    def with_blank(table: Array) -> Array:
        widths = [(0, int(i == axis)) for i in range(table.ndim)]
        return xp.pad(table, widths, constant_values=np.nan if table.dtype.kind == "f" else 0)

    # An infinite score is still lower than none.
    known = with_blank(~xp.isnan(scores))
    ranked = xp.where(known, xp.minimum(with_blank(scores), np.finfo(scores.dtype).max), np.inf)
    row = xp.where(known.any(axis=-1), ranked.argmin(axis=-1), scores.shape[-1])

    def take_rows(table: Array) -> Array:
        index = row.reshape(row.shape + (1,) * (table.ndim - axis))
        return xp.take_along_axis(with_blank(table), index, axis).squeeze(axis)[()]

    return take_rows(scores), jax.tree.map(take_rows, tables)


def as_plain(point: Any) -> Any:
    """One input as Python numbers, lists and dicts, for printing."""
    point = jax.tree.map(lambda value: np.asarray(value).tolist(), point)
    return dict(point) if isinstance(point, dict) else point


def _table_lines(table: dict[str, Any]) -> list[str]:
    """The lines of a table with numbered rows."""

    def aligned(name: str, values: Any) -> list[str]:
        cells = [name, *(f"{v:.6g}" if isinstance(v, np.floating) else str(v) for v in values)]
        return [cell.rjust(max(map(len, cells))) for cell in cells]

    numbered = {"": range(len(next(iter(table.values()))))} | table
    columns = itertools.starmap(aligned, numbered.items())
    return ["  ".join(cells) for cells in zip(*columns, strict=True)]
