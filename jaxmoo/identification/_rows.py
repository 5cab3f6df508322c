"""Evaluations as users hand them over, checked and brought to the scaled objectives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._core import exact
from jaxmoo._core.boundary import to_host
from jaxmoo._core.checks import (
    Array,
    ArrayLike,
    as_floats,
    in_common,
    is_traced,
    namespace,
    one_per,
)
from jaxmoo._core.names import listing
from jaxmoo._core.points import as_mask
from jaxmoo._core.tables import as_columns, labels_of
from jaxmoo.identification._design import Design
from jaxmoo.loop import Proposal


class Rows(NamedTuple):
    """B evaluations."""

    alternative: Array  # (B,) indices
    value: Array  # (B, M), scaled and minimised
    cost: Array  # (B,)
    mask: Array  # (B,)
    faults: Array  # (B, M + 2): a bad value in each objective, a bad index, a bad cost


def read(
    design: Design, origin: Array, batch: Proposal, y: ArrayLike, cost: ArrayLike | None
) -> tuple[Rows, Array]:
    """The rows, and the origin of the scaled objectives, which the first rows may have set."""
    x = batch.x if batch.context is None else batch.context
    if y is None:
        x, y = _alternative_column(x), x
    elif isinstance(y, tuple) and len(y) == 2 and np.ndim(y[0]) == 2:
        y, second = y
        # The function of a constrained search returns (B, C) constraint values in that place.
        if design.inputs is None or np.ndim(second) < 2:
            cost = second
    if cost is None and "cost" in (labels_of(y) or ()) and "cost" not in design.objectives:
        cost = y["cost"]
    y = as_columns(y, design.objectives, "y")
    alternative = _as_indices(design, x, len(y))
    mask = as_mask(batch.mask, (len(y),))
    if cost is not None:
        cost = one_per(as_floats(cost, "cost"), len(y), "cost", "row")

    if not is_traced(design, origin):
        design, origin = to_host((design, origin))
    xp = namespace(design, origin, alternative, y, mask, cost)
    known = (alternative >= 0) & (alternative < len(design.alternatives))
    index = xp.where(known, alternative, 0).astype(np.int32)
    cost = xp.asarray(design.cost)[index] if cost is None else cost
    limit = np.finfo(design.unit.dtype).max
    if design.exact_bounds is None and len(y):
        first = y[np.argmax(mask)] if xp is np else xp.asarray(y)[xp.argmax(mask)]
        unset = xp.isnan(origin[:, :1]) & mask.any() & (xp.abs(first) <= limit)[:, None]
        origin = xp.where(unset, exact.split(first, origin.dtype), origin)
    with np.errstate(invalid="ignore", over="ignore"):
        value = exact.minus(y, origin) / design.signed_unit[None]
    usable = _within_bounds(design, y) & (xp.abs(value) <= limit**0.5)
    faults = ~xp.column_stack([usable, known, (cost >= 0) & (cost <= limit)]) & mask[:, None]
    if xp is np and faults.any():
        row, column = np.argwhere(faults)[0]
        raise ValueError(_refusal(design, row, column, alternative, y, cost))
    if design.exact_bounds is not None:
        value = xp.clip(value, 0, 1)  # the values are within bounds, but scaling them rounds
    value, cost = xp.where(mask[:, None], value, 0), xp.where(mask, cost, 0)
    dtype = design.unit.dtype
    return Rows(index, value.astype(dtype), cost.astype(dtype), mask, faults), origin


def _within_bounds(design: Design, y: Array) -> Array:
    if design.exact_bounds is None:
        return np.True_
    # Data and bounds meet at the data's precision: float32(0.3) is not above the bound 0.3.
    bounds = exact.join(design.exact_bounds)
    if is_traced(bounds) and not is_traced(y):
        y, bounds = in_common(y, bounds)
    low, high = bounds.astype(y.dtype).T
    return (y >= low[None]) & (y <= high[None])


def _alternative_column(table: Any) -> Any:
    if "alternative" not in (labels_of(table) or ()):
        raise ValueError(
            "Give y, or one data frame with a column named 'alternative' and one per objective."
        )
    return table["alternative"]


def _as_indices(design: Design, x: Any, n_rows: int) -> Array:
    """Positions from names or positions; one entry stands for all rows."""
    nested = isinstance(x, list | tuple) and not is_traced(x) and any(map(np.ndim, x[:1]))
    if nested or isinstance(x, Mapping) or np.ndim(x) > 1:
        raise ValueError("x must be the proposal, or a list of names or indices of alternatives.")
    x = namespace(x).asarray(x)
    if x.dtype.kind in "OUT":
        positions: dict[Any, int] = {name: k for k, name in enumerate(design.alternatives)}
        positions |= {k: k for k in positions.values()}
        entries = x.ravel().tolist()
        for row, entry in enumerate(entries):
            if entry not in positions:
                raise ValueError(
                    f"Row {row} of x names the unknown alternative {entry!r}. "
                    f"The design has {listing(design.alternatives)}."
                )
        x = np.array([positions[entry] for entry in entries], int).reshape(x.shape)
    elif x.dtype.kind == "f" and not is_traced(x) and (x == np.round(x)).all():
        x = x.clip(-1, len(design.alternatives)).astype(int)
    if x.dtype.kind not in "iu":
        raise TypeError(f"x must hold names or integer indices of alternatives, not {x.dtype}.")
    return one_per(x, n_rows, "x", "row of y")


def _refusal(design: Design, row: int, column: int, x: Array, y: Array, cost: Array) -> str:
    n_objectives = len(design.objectives)
    if column == n_objectives or not 0 <= x[row] < len(design.alternatives):
        return f"Row {row} has index {x[row]}, but x must be 0 to {len(design.alternatives) - 1}."
    where = f"Row {row} of y (alternative {design.alternatives[x[row]]!r}) has"
    if column > n_objectives:
        return f"{where} cost {cost[row]}, but a cost must be finite and at least 0."
    found = f"{where} {design.objectives[column]} = {y[row, column]}"
    if design.bounds is None or np.isnan(y[row, column]):
        return f"{found}, but the guarantee needs a finite value from every evaluation."
    return (
        f"{found}, outside the bounds {tuple(design.bounds[column].tolist())}. Nothing is clipped, "
        "since that would change the mean: start again with bounds that always hold."
    )
