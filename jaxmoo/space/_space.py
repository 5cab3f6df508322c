"""Points of a space, between the user's form and the unit cube."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmoo._core import exact
from jaxmoo._core.boundary import to_host
from jaxmoo._core.bounds import as_bounds
from jaxmoo._core.checks import (
    Array,
    ArrayLike,
    in_common,
    is_traced,
    namespace,
    require,
)
from jaxmoo._core.names import as_names, listing
from jaxmoo._core.pytree import pytree, static
from jaxmoo._core.tables import as_columns, in_order, labels_of
from jaxmoo.space._variables import Kind, Variable, real

_MOST_VARIABLES = 2**22


@pytree
class Space:
    """Variables and their three forms: the user's, (B, D) numbers with an index for a choice, and
    points of the unit cube."""

    names: tuple[str, ...] = static()
    named: bool = static()  # false for plain bounds, whose points are (B, D) arrays
    kinds: tuple[Kind, ...] = static()
    ends: Array  # (D, 2, 3), as `exact.split` gives

    @property
    def discrete(self) -> np.ndarray:
        """(D,) which variables are integers or choices."""
        return np.array([kind.discrete for kind in self.kinds])

    @property
    def levels(self) -> Array:
        """(D,) how many values each variable has."""
        span = self._span()
        return namespace(span).where(self.discrete | (span == 0), span + 1, np.inf)

    def decode(self, unit: Array) -> Any:
        """Unit points in the user's form."""
        return self.dress(self.from_unit(unit))

    def snap(self, unit: Array) -> Array:
        """Unit points moved to where the values that they stand for lie."""
        snapped = jnp.where(self._span()[None] > 0, unit, 0.5)
        if not self.discrete.any():
            return snapped
        above = self._above_low(unit)
        return jnp.where(self.discrete[None], self._unit_of(above).astype(unit.dtype), snapped)

    def cell(self, indices: Array, counts: Array) -> Array:
        """Unit points for the first `counts` values of each variable, or cells of a real."""
        steps, counts = (a.astype(self.ends.dtype) for a in (indices, counts))
        middles = (steps + 0.5) / counts[None]
        return self.snap(jnp.where(self.discrete[None], self._unit_of(steps), middles))

    def from_unit(self, unit: Array) -> Array:
        """Numbers from unit points; in float64 if all is concrete."""
        xp = namespace(self, unit)
        above = self._above_low(xp.asarray(unit, float if xp is np else None))
        above, ends = in_common(above, exact.join(self.ends))
        return xp.minimum(ends[..., None, :, 0] + above, ends[..., None, :, 1])

    def to_unit(self, values: Array) -> Array:
        """Unit points from numbers."""
        return self._unit_of(exact.minus(values, self.ends[:, 0]))

    def dress(self, values: Array) -> Any:
        """(..., D) numbers in the user's form."""
        if not self.named:
            return values
        xp, columns = namespace(values), collections.OrderedDict()  # JAX sorts a plain dict
        for i, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            column = xp.nan_to_num(values[..., i]).astype(int) if kind.discrete else values[..., i]
            if kind.choices and kind.numeric:
                column = xp.asarray(kind.choices)[column]
            elif kind.choices and xp is np:
                column = np.fromiter(kind.choices, object)[column]
            columns[name] = column
        return columns

    def undress(self, x: Any, name: str = "x") -> Array:
        """(B, D) numbers from the user's form."""
        if any(kind.choices for kind in self.kinds):
            if labels_of(x) is None:
                raise TypeError(f"{name} must be a dict or a data frame of {listing(self.names)}.")
            columns = zip(self.names, self.kinds, in_order(x, self.names, name), strict=True)
            x = {
                label: _indices(label, kind, column, name) if kind.choices else column
                for label, kind, column in columns
            }
        return as_columns(x, self.names, name)

    def admits(self, values: Array, rows: Array, name: str = "x") -> Array:
        """Which rows lie in the space. Among concrete `rows`, one that does not raises."""
        xp = namespace(self, values)
        values, ends = xp.asarray(values), xp.asarray(exact.join(self.ends)).astype(values.dtype)
        inside = (values >= ends[None, :, 0]) & (values <= ends[None, :, 1])
        inside &= ~self.discrete[None] | (values == xp.round(values))
        if not is_traced(inside, rows) and (bad := ~inside & np.asarray(rows)[:, None]).any():
            row, i = np.argwhere(bad)[0]
            what = "a whole number" if self.discrete[i] else "a number"
            raise ValueError(
                f"Row {row} of {name} has {self.names[i]} = {values[row, i]}, "
                f"which is not {what} from {ends[i, 0]:.12g} to {ends[i, 1]:.12g}."
            )
        return inside.all(axis=1)

    def _span(self) -> Array:
        return exact.join(self.ends[..., 1, :] - self.ends[..., 0, :])

    def _scale(self, like: Array) -> tuple[Any, Array, Array, Array, np.ndarray]:
        """A discrete variable reaches half a step past its ends, to give each a full cell."""
        xp = namespace(self, like)
        span = xp.asarray(self._span(), like.dtype)[..., None, :]
        low = xp.asarray(exact.join(self.ends[..., 0, :]), like.dtype)[..., None, :]
        margin = (self.discrete / 2).astype(like.dtype)[None]
        logs = np.array([[kind.log for kind in self.kinds]])
        return xp, span, margin, xp.where(logs, low - margin, 1), logs

    def _above_low(self, unit: Array) -> Array:
        xp, span, margin, base, logs = self._scale(unit)
        above = unit * (span + 2 * margin)
        if logs.any():
            log_span = xp.log1p((span + 2 * margin) / base)
            above = xp.where(logs, base * xp.expm1(unit * log_span), above)
        return xp.clip(xp.where(margin > 0, xp.floor(above), above), 0, span)

    def _unit_of(self, above: Array) -> Array:
        xp, span, margin, base, logs = self._scale(above)
        part, whole = xp.clip(above, 0, span) + margin, span + 2 * margin
        if logs.any():
            part = xp.where(logs, xp.log1p(part / base), part)
            whole = xp.where(logs, xp.log1p(whole / base), whole)
        return xp.where(span > 0, part / xp.where(span > 0, whole, 1), 0.5)


def as_space(bounds: ArrayLike | Mapping[str, Any]) -> Space:
    """A space from `(low, high)` pairs, or from a dict of variables or pairs."""
    if isinstance(bounds, Mapping):
        names = as_names(bounds, "bounds", prefix="", most=_MOST_VARIABLES)
        variables = [
            v if isinstance(v, Variable) else real(*as_bounds([v])[0]) for v in bounds.values()
        ]
        ends = as_bounds([variable[1:] for variable in variables])
        kinds = tuple(variable.kind for variable in variables)
    else:
        ends = as_bounds(bounds)
        names = as_names(len(ends), "The length of bounds", prefix="x", most=_MOST_VARIABLES)
        kinds = (Kind(),) * len(ends)
    dtype = exact.float_type()
    require((abs(ends) < np.finfo(dtype).max / 2).all(axis=1), ends, "bounds", f"within {dtype}")
    return Space(names, isinstance(bounds, Mapping), kinds, exact.split(ends, dtype))


def on_host(space: Space) -> Space:
    """A concrete space with its bounds in NumPy, so that using it runs nothing on a device."""
    return space if is_traced(space) else to_host(space)


def _indices(label: str, kind: Kind, column: Any, name: str) -> Array:
    if is_traced(column) or isinstance(column, jnp.ndarray):
        if not kind.numeric:
            return column
        choices = jnp.asarray(kind.choices, column.dtype).reshape((1,) * column.ndim + (-1,))
        matches = column[..., None] == choices
        return jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1)
    positions = {choice: i for i, choice in enumerate(kind.choices)}
    single = isinstance(column, str) or not isinstance(column, Iterable)
    for row, entry in enumerate([column] if single else column):
        if entry not in positions:
            raise ValueError(
                f"Row {row} of {name} has {label} = {entry!r}, "
                f"which is not one of {listing(kind.choices)}."
            )
    return positions[column] if single else [positions[entry] for entry in column]
