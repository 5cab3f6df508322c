"""Named variables of mixed types, for the optimisers.

Pass a dict of these in place of `bounds`. The objective function then gets a dict of (B,) arrays
under the same names, and results come back in that form.

Example:
    >>> variables = {
    ...     "rate": real(1e-4, 1, log=True),
    ...     "depth": integer(1, 12),
    ...     "loss": categorical(["squared", "huber"]),
    ... }
    >>> dict(as_space(variables).decode(np.array([[0.5, 0.0, 0.9]])))
    {'rate': array([0.01]), 'depth': array([1]), 'loss': array(['huber'], dtype=object)}
"""

import collections
import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxmoo._core import exact
from jaxmoo._core.boundary import to_host
from jaxmoo._core.bounds import as_bounds
from jaxmoo._core.checks import (
    Array,
    ArrayLike,
    as_floats,
    as_scalar,
    in_brief,
    in_common,
    is_traced,
    namespace,
    require,
)
from jaxmoo._core.names import as_names, listing
from jaxmoo._core.pytree import pytree, static
from jaxmoo._core.settings import as_flag, as_list
from jaxmoo._core.tables import as_columns, in_order, labels_of

__all__ = ["Variable", "categorical", "integer", "real"]

_MOST_VARIABLES = 2**22
_MOST_LEVELS = 2**22  # float32 tells this many cells of the unit interval apart


class Kind(NamedTuple):
    """What is fixed about a variable when compiling."""

    discrete: bool = False
    log: bool = False
    choices: tuple[Any, ...] = ()

    @property
    def numeric(self) -> bool:
        """Whether a compiled function can be given the choices themselves."""
        return all(isinstance(choice, numbers.Real) for choice in self.choices)


class Variable(NamedTuple):
    """What `real`, `integer` and `categorical` return."""

    kind: Kind
    low: Any
    high: Any


def real(low: float, high: float, *, log: bool = False) -> Variable:
    """A number from `low` to `high`, searched on a logarithmic scale if `log`."""
    return _variable(Kind(log=as_flag(log, "log")), low, high)


def integer(low: int, high: int, *, log: bool = False) -> Variable:
    """A whole number from `low` to `high`, both included, which are at most 2^22 apart."""
    variable = _variable(Kind(discrete=True, log=as_flag(log, "log")), low, high)
    ends = as_floats([low, high], "(low, high)")
    require((ends % 1 == 0) & (abs(ends) < 2**31), ends, "(low, high)", "a whole number below 2^31")
    require(ends[1] - ends[0] <= _MOST_LEVELS, ends, "(low, high)", "at most 2^22 apart; use real")
    return variable


def categorical(choices: Iterable[Any]) -> Variable:
    """One of some hashable choices. Compiled code gets its index, unless all are numbers."""
    given = as_list(choices, "choices", most=_MOST_LEVELS)
    options = tuple(choice.item() if isinstance(choice, np.generic) else choice for choice in given)
    if not all(isinstance(choice, Hashable) for choice in options):
        raise TypeError("choices must be hashable: use tuples in place of lists and arrays.")
    if not options or len(set(options)) < len(options):
        raise ValueError(f"choices must be a list of distinct values, not {in_brief(choices)}.")
    return Variable(Kind(discrete=True, choices=options), 0, len(options) - 1)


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


def _variable(kind: Kind, low: Any, high: Any) -> Variable:
    ends = namespace(low, high).stack(in_common(as_scalar(low, "low"), as_scalar(high, "high")))
    require(abs(ends) < np.inf, ends, "(low, high)", "finite")
    require(ends[0] <= ends[1], ends, "(low, high)", "in order, with low <= high")
    require((ends > 0) | (not kind.log), ends, "(low, high)", "positive on a logarithmic scale")
    return Variable(kind, low, high)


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
