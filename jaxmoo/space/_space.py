"""Points of a space, between the user's form and the unit cube."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._inputs.bounds import as_bounds, variables_of
from jaxmoo._inputs.checks import require
from jaxmoo._inputs.names import as_names, listing
from jaxmoo._inputs.tables import as_columns, in_order
from jaxmoo._precision import bits, exact
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import Record, fields_of, in_format_2, saved_as
from jaxmoo.space._choices import choices_at, indices_of
from jaxmoo.space._cube import Cube
from jaxmoo.space._variables import Kind, Variable, real

_MOST_VARIABLES = 2**22


@saved_as("space.Coded")
class Coded(NamedTuple):
    """Points as a state stores them: in the unit cube, and exactly as they were evaluated."""

    unit: Array  # (..., D)
    words: Array  # (..., D, 2) their numbers, as `bits.pack` gives


@pytree(tag="space.Space")
class Space(Cube):
    """Variables, and conversions between three forms of their points.

    The user's form is an array or a dict of columns. Numbers are (B, D) floats, in which an integer
    or a choice is its offset from the first. Unit points lie in the unit cube.
    """

    names: tuple[str, ...] = static()
    named: bool = static()  # false for plain bounds, whose points are (B, D) arrays
    kinds: tuple[Kind, ...] = static()
    ends: Array  # (D, 2, 3), as `exact.split` gives

    def sample(self, key: jax.Array, n: int) -> jax.Array:
        """`n` uniform unit points."""
        return self.snap(jax.random.uniform(key, (n, len(self.names)), self.ends.dtype))

    def repair(self, points: Array) -> jax.Array:
        """(N, D) points clipped to the unit cube, and snapped to the values that they stand for."""
        return self.snap(jnp.clip(jnp.asarray(points).astype(self.ends.dtype), 0, 1))

    def plain(self, coded: Coded) -> Array:
        """The unit points of stored points."""
        return coded.unit

    def decode(self, unit: Array) -> Any:
        """Unit points in the user's form."""
        return self.from_numbers(self.from_unit(unit))

    def code(self, points: Array) -> tuple[Coded, Any]:
        """Unit points in their stored form, and in the user's form."""
        numbers = self.from_unit(points)
        if is_traced(numbers):  # or XLA could round the stored and evaluated copies differently
            numbers = lax.optimization_barrier(numbers)
        return Coded(points, bits.pack(numbers)), self.from_numbers(numbers.copy())

    def express(self, coded: Coded) -> Any:
        """Stored points in the user's form."""
        return self.from_numbers(bits.unpack(coded.words))

    def read(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Coded, Array]:
        """The user's points in their stored form, and which of them lie in the space.

        A concrete point outside it raises, unless the mask `rows` leaves it out. A point that
        equals the `proposed` one keeps its unit coordinates.
        """
        numbers = self._to_numbers(x, rows, name)
        if rows is not None and len(rows) != len(numbers):
            raise ValueError(f"{name} has {len(numbers)} rows, but y has {len(rows)}.")
        xp, unchanged = namespace(self.ends, numbers, proposed), np.zeros(len(numbers), bool)
        comparable = isinstance(proposed, Coded) and proposed.unit.shape == numbers.shape
        if comparable:
            unchanged = xp.equal(*in_common(numbers, bits.unpack(proposed.words))).all(axis=1)
            if xp is np and unchanged.all():
                return proposed, unchanged
        valid = self._check_inside(numbers, rows, unchanged, name)
        unit = self._unit_from_offsets(exact.minus(numbers, self._origin())).astype(self.ends.dtype)
        words = bits.pack(numbers.copy())
        if comparable:
            unit = xp.where(unchanged[:, None], proposed.unit, unit)
            words = xp.where(unchanged[:, None, None], proposed.words, words)
        return Coded(unit, words), valid

    def to_unit(self, x: Any) -> Array:
        """The unit points of the user's points, differentiably. A concrete one outside raises."""
        numbers = self._to_numbers(x, None, "x")
        inside = self._check_inside(numbers, None, np.zeros(len(numbers), bool), "x")
        unit = self._unit_from_offsets(exact.minus(numbers, self._origin()))
        return namespace(unit).where(inside[:, None], unit, np.nan)

    def from_numbers(self, numbers: Array) -> Any:
        """(..., D) numbers in the user's form."""
        if not self.named:
            return numbers
        xp, columns = namespace(self, numbers), collections.OrderedDict()  # JAX sorts a plain dict
        firsts = self._first_integers()
        for i, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            column, first = xp.asarray(numbers[..., i]), firsts[..., i]
            if kind.discrete:
                column = xp.nan_to_num(column).astype(int)
                column = column + xp.expand_dims(first, tuple(range(first.ndim, column.ndim)))
            columns[name] = choices_at(kind, column) if kind.choices else column
        return columns

    def _to_numbers(self, x: Any, rows: Array | None, name: str) -> Array:
        """(B, D) numbers from the user's form."""
        if not self.discrete.any():
            return as_columns(x, self.names, name)
        firsts, to_shift = self._first_integers(), self.discrete.copy()
        if (columns := in_order(x, self.names, name)) is not x:
            for i, (label, kind, column) in enumerate(
                zip(self.names, self.kinds, columns, strict=True)
            ):
                if kind.choices:
                    columns[i] = indices_of(kind, column, rows, label, name)
                elif kind.discrete and is_traced(column) and column.dtype.kind == "i":
                    columns[i], to_shift[i] = column.astype(int) - firsts[i], False
            x = dict(zip(self.names, columns, strict=True))
        elif any(kind.choices for kind in self.kinds):
            raise TypeError(f"{name} must be a dict or a data frame of {listing(self.names)}.")
        numbers = as_columns(x, self.names, name)
        shifts = namespace(self).where(to_shift[:, None], self._host.ends[:, 0], 0)
        return exact.minus(numbers, shifts).astype(numbers.dtype)

    def _check_inside(
        self, numbers: Array, rows: Array | None, unchanged: Array, name: str
    ) -> Array:
        """(B,) which points lie in the space. A concrete one among `rows` that does not raises."""
        xp = namespace(self, numbers)
        numbers = xp.asarray(numbers)
        low, high = (xp.asarray(end).astype(numbers.dtype)[None] for end in self._number_limits())
        inside = (numbers >= low) & (numbers <= high)
        if xp is np:  # if both bounds round to one float32, a compiled run used that value
            narrow = low.astype(self.ends.dtype)
            inside |= (numbers == narrow) & (narrow == high.astype(self.ends.dtype))
        inside &= ~self.discrete[None] | (numbers == xp.round(numbers))
        inside |= unchanged[:, None]
        if is_traced(inside, rows):
            return inside.all(axis=1)
        if (bad := ~inside if rows is None else ~inside & np.asarray(rows)[:, None]).any():
            row, i = np.argwhere(bad)[0]
            first, last = exact.join(self.ends[i])
            value = numbers[row, i] + first * self.discrete[i]
            raise ValueError(
                f"Row {row} of {name} has {self.names[i]} = {value}, which is not a "
                f"{'whole ' * int(self.discrete[i])}number from {first:.12g} to {last:.12g}."
            )
        return inside.all(axis=1)


@in_format_2(Space)
def _with_numbered_names(new: Space) -> Record:
    names = (
        new.names if new.named else as_names(len(new.names), "", prefix="x", most=_MOST_VARIABLES)
    )
    return Record("space.Space", fields_of(new) | {"names": names})


in_format_2(Coded)(lambda coded: coded.unit)


def as_space(bounds: ArrayLike | Mapping[str, Any]) -> Space:
    """A space from `(low, high)` pairs, or from a dict of variables or pairs."""
    if isinstance(bounds, Space):
        return bounds
    if isinstance(bounds, Mapping):
        names = as_names(bounds, "bounds", prefix="", most=_MOST_VARIABLES)
        variables = [
            v if isinstance(v, Variable) else real(*as_bounds([v])[0]) for v in bounds.values()
        ]
        ends = as_bounds([variable[1:] for variable in variables])
        kinds = tuple(variable.kind for variable in variables)
    else:
        ends = as_bounds(bounds)
        labels = variables_of(bounds)
        given = labels if labels and all(isinstance(one, str) for one in labels) else len(ends)
        names = as_names(given, "The length of bounds", prefix="x", most=_MOST_VARIABLES)
        kinds = (Kind(),) * len(ends)
    dtype = exact.float_type()
    limits, logs = np.finfo(dtype), np.array([kind.log for kind in kinds])
    # What sets a variable's resolution: its low end on a logarithmic scale, and else its size.
    xp = namespace(ends)
    size = xp.where(logs, ends[:, 0], xp.abs(ends).max(axis=1))
    held = (xp.abs(ends) < limits.max / 2).all(axis=1) & ((size == 0) | (size >= limits.tiny))
    require(held, ends, "bounds", f"within {dtype}'s range; change the unit")
    return Space(names, isinstance(bounds, Mapping), kinds, exact.split(ends, dtype))
