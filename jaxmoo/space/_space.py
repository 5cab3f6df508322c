"""Points of a space, between the user's form and the unit cube."""

import collections
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._inputs.names import Numbered, as_names, listing
from jaxmoo._inputs.tables import as_columns, in_order
from jaxmoo._precision import bits, exact
from jaxmoo._tracing.arrays import Array, in_common, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import Record, fields_of, in_format_2, saved_as
from jaxmoo.space._choices import choices_at, indices_of
from jaxmoo.space._cube import Cube
from jaxmoo.space._layout import Layout
from jaxmoo.space._variables import Kind

MOST_VARIABLES = 2**22
_FARTHEST = 1e3  # from the unit cube, of a point outside it
_PARSING = 1e-15  # the relative error of a number that has been through text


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

    @property
    def layout(self) -> Layout | None:
        """How to lay points out as a table; None if they show that themselves."""
        return None if self.named or isinstance(self.names, Numbered) else Layout(self.names)

    @property
    def numeric_names(self) -> list[str]:
        """The columns that hold numbers or booleans, and no choices."""
        return [name for name, kind in zip(self.names, self.kinds, strict=True) if not kind.choices]

    def sample(self, key: jax.Array, n: int) -> jax.Array:
        """`n` uniform unit points."""
        unit = jax.random.uniform(key, (n, len(self.names)), self.ends.dtype)
        return self.repair(self.spread(key, unit))

    def spread(self, key: jax.Array, unit: jax.Array) -> jax.Array:
        """Uniform points of the cube, as points that `repair` leaves uniform in the space."""
        return unit

    def nudged(self, key: jax.Array, centres: jax.Array, moved: jax.Array) -> jax.Array:
        """Points that were `moved` from `centres` column by column, made near to them in kind."""
        return moved

    def along_rules(self, unit: jax.Array, gradients: jax.Array) -> jax.Array:
        """Directions with the signs of the gradients' parts that keep to the linear rules."""
        return gradients

    def n_sweeps(self, n: int) -> int:
        """How often `swept` must move `n` points to try each row of each table."""
        return 0

    def swept(self, unit: jax.Array, i: Array) -> jax.Array:
        """The points with the i-th block of rows of the tables; as they are if `i` is negative."""
        return unit

    def without_rules(self) -> "Space":
        """The same variables, free to take any values."""
        return self

    def restored(self) -> "Space":
        """A loaded space. It raises if the functions that were passed again are not its own."""
        return self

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
        coded, valid, outside = self.read_evaluated(x, rows, name, proposed)
        if not is_traced(outside, rows) and (outside := outside & _counted(rows)).any():
            self._require(self._inside(bits.unpack(coded.words)), coded.words, outside, name)
            raise ValueError(f"Row {outside.argmax()} of {name} breaks a rule of the space.")
        return coded, valid & ~outside

    def read_evaluated(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Coded, Array, Array]:
        """Like `read`, where a point may lie beyond the bounds or rules; and which of them do."""
        numbers = self._to_numbers(x, rows, name)
        if rows is not None and len(rows) != len(numbers):
            raise ValueError(f"{name} has {len(numbers)} rows, but y has {len(rows)}.")
        xp, unchanged = namespace(self.ends, numbers, proposed), np.zeros(len(numbers), bool)
        comparable = isinstance(proposed, Coded) and proposed.unit.shape == numbers.shape
        if comparable:
            unchanged = xp.equal(*in_common(numbers, bits.unpack(proposed.words))).all(axis=1)
            if xp is np and unchanged.all():
                return proposed, unchanged, ~unchanged
        words, usable = bits.pack(numbers.copy()), self._usable(numbers) | unchanged[:, None]
        self._require(usable, words, _counted(rows), name)
        with np.errstate(all="ignore"):  # rows that do not count may hold anything
            unit = self._unit_beyond(exact.minus(numbers, self._origin()))
            unit = namespace(unit).clip(unit, -_FARTHEST, _FARTHEST).astype(self.ends.dtype)
            outside = ~(self._inside(numbers).all(axis=1) & self._keeps_rules(numbers) | unchanged)
        if comparable:
            unit = xp.where(unchanged[:, None], proposed.unit, unit)
            words = xp.where(unchanged[:, None, None], proposed.words, words)
        return Coded(unit, words), namespace(usable).all(usable, axis=1), outside

    def to_unit(self, x: Any) -> Array:
        """The unit points of the user's points, differentiably; outside the cube past a bound."""
        numbers = self._to_numbers(x, None, "x")
        usable = self._usable(numbers)
        if not is_traced(usable):
            self._require(usable, bits.pack(numbers), True, "x")
        unit = self._unit_beyond(exact.minus(numbers, self._origin()))
        return namespace(unit).where(usable.all(axis=1, keepdims=True), unit, np.nan)

    def from_numbers(self, numbers: Array) -> Any:
        """(..., D) numbers in the user's form."""
        if not self.named:
            return numbers
        columns = ((name, self._values_of(i, numbers)) for i, name in enumerate(self.names))
        return collections.OrderedDict(columns)  # JAX sorts a plain dict

    def _values_of(self, i: int, numbers: Array) -> Array:
        """Column `i` of (..., D) numbers, in the user's form."""
        xp, kind = namespace(self, numbers), self.kinds[i]
        column = xp.asarray(numbers[..., i])
        if kind.discrete:
            first, column = self._first_integers()[..., i], xp.nan_to_num(column).astype(int)
            column = column + xp.expand_dims(first, tuple(range(first.ndim, column.ndim)))
        return choices_at(kind, column) if kind.choices else column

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

    def _inside(self, numbers: Array) -> Array:
        """(B, D) which numbers lie within their bounds."""
        xp = namespace(self, numbers)
        numbers = xp.asarray(numbers)
        low, high = (xp.asarray(end).astype(numbers.dtype)[None] for end in self._number_limits())
        inside = (numbers >= low - _PARSING * abs(low)) & (numbers <= high + _PARSING * abs(high))
        if xp is np:  # if both bounds round to one float32, a compiled run used that value
            narrow = low.astype(self.ends.dtype)
            inside |= (numbers == narrow) & (narrow == high.astype(self.ends.dtype))
        return inside

    def _usable(self, numbers: Array) -> Array:
        """(B, D) which numbers have a place on their variable's scale, within its bounds or not."""
        xp = namespace(self, numbers)
        numbers = xp.asarray(numbers)
        firsts = xp.asarray(self._first_integers()).astype(numbers.dtype)[None]
        on_scale = xp.isfinite(numbers) & (~self._logs | (numbers + firsts > 0))
        whole = ~self.discrete[None] | (numbers == xp.round(numbers))
        return whole & xp.where(self.unordered[None], self._inside(numbers), on_scale)

    def _keeps_rules(self, numbers: Array) -> Any:
        """(B,) which of the user's points break no rule."""
        return True

    def _require(self, holds: Array, words: Array, rows: Any, name: str) -> None:
        """Raise at the first concrete entry among `rows` where the (B, D) `holds` is false."""
        if is_traced(holds, rows) or not (bad := ~holds & np.reshape(rows, (-1, 1))).any():
            return
        row, i = np.argwhere(bad)[0]
        value = self._value(i, bits.unpack(words)[row, i])
        raise ValueError(
            f"Row {row} of {name} has {self.names[i]} = {value}, which is not {self._demand(i)}."
        )

    def _value(self, i: int, number: Any) -> Any:
        return number + self._first_integers()[i]

    def _demand(self, i: int) -> str:
        first, last = exact.join(self.ends[i])
        scale = ", on a logarithmic scale" * self.kinds[i].log
        return f"a {'whole ' * int(self.discrete[i])}number from {first:.12g} to {last:.12g}{scale}"


def _counted(rows: Array | None) -> Any:
    return True if rows is None else rows if is_traced(rows) else np.asarray(rows)


@in_format_2(Space)
def _with_numbered_names(new: Space) -> Record:
    names = (
        new.names if new.named else as_names(len(new.names), "", prefix="x", most=MOST_VARIABLES)
    )
    return Record("space.Space", fields_of(new) | {"names": names})


in_format_2(Coded)(lambda coded: coded.unit)
