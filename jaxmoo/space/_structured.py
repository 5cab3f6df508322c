"""Spaces with conditional variables, booleans, permutations or tables."""

import collections
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._numerics.draws import quick_uniform
from jaxmoo._tracing.arrays import Array, ArrayT, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as
from jaxmoo.space import permutations
from jaxmoo.space._columns import as_flat_columns
from jaxmoo.space._layout import Group, Layout, activity, codes_of
from jaxmoo.space._space import Space
from jaxmoo.space._table import Table


@saved_as("space.Anchors")
class Anchors(NamedTuple):
    """Distinct points of a space, in no order. They follow from it, so no digest holds them."""

    unit: Array  # (K, D)
    n_points: Array  # K if there are no others, and otherwise infinity


@pytree(tag="space.Structured")
class Structured(Space):
    """A space whose variables are not all plain columns.

    Each entry of a vector, and the row of a table, is an integer column. An inactive variable is
    held at its centre, so that points which differ only there are equal.
    """

    groups: tuple[Group, ...] = static()
    tables: tuple[Table, ...]  # one for each group that is a table
    anchors: Anchors | None  # None if the points are too many to run out of

    @property
    def layout(self) -> Layout:
        return Layout(self.names, self.groups)

    @property
    def numeric_names(self) -> list[str]:
        keys = {group.name for group, _ in self.with_tables()}
        return [name for name in super().numeric_names if name not in keys]

    @property
    def linear(self) -> bool:
        return False

    @functools.cached_property
    def unordered(self) -> np.ndarray:
        return super().unordered | self.of_columns(lambda g: g.role not in ("value", "stepped"))

    @property
    def n_points(self) -> Array:
        return self.levels.prod() if self.anchors is None else self.anchors.n_points

    @property
    def n_dimensions(self) -> int:
        return len(self.names) + sum(min(len(table.names), 8) // 4 for table in self.tables)

    @property
    def n_features(self) -> int:
        return super().n_features + sum(table.features.shape[-1] - 1 for table in self.tables)

    def with_tables(self) -> Iterator[tuple[Group, Table]]:
        """The variables that are tables, each beside its own."""
        return zip((g for g in self.groups if g.role == "table"), self.tables, strict=True)

    def active(self, unit: Array) -> Array:
        """(B, D) which columns of unit points are active."""
        return self._active_at(self._offsets_from_unit(unit))

    @functools.cached_property
    def centre(self) -> np.ndarray:
        """(1, D) the unit point at which inactive variables are held. It is not snapped."""
        unit = np.full((1, len(self.names)), 0.5)
        for group in self.groups:
            if group.role == "permutation" and group.size:
                unit[0, group.columns] = (np.arange(group.size) + 0.5) / group.size
        return unit

    def unit_of(self, parent: Group, codes: tuple[int, ...]) -> Array:
        """The unit coordinates of a parent's integers or indices, as a condition lists them."""
        offsets = np.array(codes, float)[:, None] - self._first_integers()[None]
        return self._unit_from_offsets(offsets)[:, parent.start]

    def snap(self, unit: Array) -> jax.Array:
        unit = jnp.asarray(unit)
        if self.conditional.any():
            unit = jnp.where(self.active(unit), unit, 0.5)
        for group in self.groups:
            if group.role == "permutation":
                order = permutations.ranks(unit[:, group.columns]).astype(unit.dtype)
                unit = unit.at[:, group.columns].set((order + 0.5) / order.shape[1])
        return super().snap(unit)

    def features(self, unit: ArrayT) -> ArrayT:
        xp, tables, parts = namespace(self, unit), dict(self.with_tables()), []
        for group in self.groups:
            part = xp.asarray(unit[:, group.columns])
            if group.role == "table":
                table = tables[group]
                rows = xp.clip(xp.nan_to_num(part[:, 0]) * len(table), 0, len(table) - 1)
                part = xp.asarray(table.features)[rows.astype(np.int32)].astype(unit.dtype)
            elif group.role == "permutation":  # where each item stands says more than the reverse
                part = xp.argsort(part, axis=1).astype(unit.dtype) / max(part.shape[1] - 1, 1)
            elif group.role == "boolean":
                part = (part > 0.5).astype(unit.dtype)
            else:
                part = self._features_of(group.kind, part)
            parts.append(part)
        return xp.hstack(parts)

    def reserve(self, n: int) -> jax.Array:
        if self.anchors is None:
            return self.sample(jax.random.key(0), n)
        return jnp.asarray(self.anchors.unit)[np.arange(n) % len(self.anchors.unit)]

    def nudged(self, key: jax.Array, centres: jax.Array, moved: jax.Array) -> jax.Array:
        for group in self.groups:
            if group.role == "permutation":
                old, new = centres[:, group.columns], moved[:, group.columns]
                draws = quick_uniform(jax.random.fold_in(key, group.start), (len(old), 7))
                once = permutations.rearranged(draws[:, :3], old)
                twice = permutations.rearranged(draws[:, 3:6], once)
                changed = (new != old).any(axis=1, keepdims=True)
                new = jnp.where(changed, jnp.where(draws[:, 6:] < 0.5, once, twice), old)
                moved = moved.at[:, group.columns].set(new)
        return moved

    def n_sweeps(self, n: int) -> int:
        return sum(-(-len(table) // n) for table in self.tables)

    def swept(self, unit: jax.Array, i: Array) -> jax.Array:
        n = len(unit)
        for group, table in self.with_tables():
            rows, count = i * n + jnp.arange(n, dtype=jnp.int32), -(-len(table) // n)
            cells = ((rows % len(table)).astype(unit.dtype) + 0.5) / len(table)
            cells = jnp.where((i >= 0) & (i < count), cells, unit[:, group.start])
            unit, i = unit.at[:, group.start].set(cells), i - count
        return self.repair(unit)

    def from_numbers(self, numbers: Array) -> Any:
        if not self.named and self.groups[0].role == "value":
            return numbers
        xp, tables, x = namespace(self, numbers), dict(self.with_tables()), []
        for group in self.groups:
            columns = group.start if group.size is None else group.columns
            if group.role in ("value", "stepped"):
                x.append((group.name, self._values_of(group.start, numbers)))
                continue
            values = xp.nan_to_num(xp.asarray(numbers)[..., columns]).astype(int)
            if group.role == "table":
                x += zip(group.outputs, tables[group].at(values), strict=True)
            else:
                x.append((group.name, values > 0 if group.role == "boolean" else values))
        return collections.OrderedDict(x) if self.named else x[0][1]

    def _values_of(self, i: int, numbers: Array) -> Array:
        if (grid := self._grids.get(i)) is None:
            return super()._values_of(i, numbers)
        values = grid[0] + grid[1] * numbers[..., i]
        if is_traced(values):
            return values
        # So that three steps of 0.1 are written as 0.3.
        return np.round(values, 12 - int(np.log10(np.maximum(abs(grid[0]), grid[1] * 1e3))))

    def _value(self, i: int, number: Any) -> Any:
        first, step = self._grids.get(i, (0, 1))
        return first + step * super()._value(i, number)

    @functools.cached_property
    def _grids(self) -> dict[int, tuple[float, float]]:
        return {group.start: group.grid for group in self.groups if group.grid}

    @functools.cached_property
    def conditional(self) -> np.ndarray:
        """(D,) which columns have a condition."""
        return self.of_columns(lambda group: bool(group.when))

    def of_columns(self, holds: Any) -> np.ndarray:
        """(D,) what a function of a group gives for each column."""
        return np.repeat([holds(g) for g in self.groups], [g.size or 1 for g in self.groups])

    def _active_at(self, numbers: Array) -> Array:
        """(B, D) which columns are active, from numbers or offsets: parents have them alike."""
        if not self.conditional.any():
            return np.ones(numbers.shape, bool)
        xp, firsts = namespace(self, numbers), self._first_integers()

        def codes(parent: Group, _: Any) -> Array:
            offsets = xp.nan_to_num(xp.asarray(numbers)[:, parent.start]).astype(np.int32)
            return offsets + firsts[parent.start].astype(np.int32)

        found = activity(self.groups, codes)
        each = xp.stack([xp.broadcast_to(found[g.name], len(numbers)) for g in self.groups], axis=1)
        return each[:, np.repeat(np.arange(len(self.groups)), [g.size or 1 for g in self.groups])]

    def _to_numbers(self, x: Any, rows: Array | None, name: str) -> Array:
        if not self.named:
            return super()._to_numbers(x, rows, name)
        given = as_flat_columns(self.layout, dict(self.with_tables()), x, name)
        counted: Any = True if rows is None else False if is_traced(rows) else np.asarray(rows)
        if rows is not None and len(rows) != (n := len(given[self.names[0]])):
            raise ValueError(f"{name} has {n} rows, but y has {len(rows)}.")

        def codes(parent: Group, active: Any) -> Array:
            checked = False if is_traced(active) else active & counted
            return codes_of(parent, given[parent.name], name, checked)

        active = activity(self.groups, codes)
        for group, table in self.with_tables():
            checked = active[group.name] & counted
            given[group.name] = table.find(given[group.name], checked, group.name, name)
        if not self.conditional.any():
            return self._in_steps(super()._to_numbers(given, rows, name))
        centre = self.from_unit(self.centre)
        if not is_traced(centre, active):  # whatever stands in an inactive place is passed over
            for group in (group for group in self.groups if group.when):
                for i in range(len(self.names))[group.columns]:
                    column = np.fromiter(given[self.names[i]], object)
                    blank = self._values_of(i, centre)
                    given[self.names[i]] = np.where(active[group.name], column, blank).tolist()
        numbers = self._in_steps(super()._to_numbers(given, rows, name))
        xp = namespace(numbers, centre)
        return xp.where(self._active_at(numbers), numbers, xp.asarray(centre, numbers.dtype))

    def _in_steps(self, numbers: Array) -> Array:
        """With stepped columns counted in steps: whole ones, unless a value lies between two."""
        if not self._grids:
            return numbers
        xp, grids = namespace(numbers), [self._grids.get(i, (0, 1)) for i in range(len(self.names))]
        first, step = np.array(grids, numbers.dtype).T[:, None]
        steps = (numbers - first) / step
        near = self._stepped[None] & (
            abs(steps - xp.round(steps)) < 1e-3 + 1e-6 * abs(numbers / step)
        )
        return xp.where(near, xp.round(steps), steps)

    @functools.cached_property
    def _stepped(self) -> np.ndarray:
        return self.of_columns(lambda group: group.role == "stepped")

    def _inside(self, numbers: Array) -> Array:
        return super()._inside(numbers) & (~self._stepped[None] | (numbers % 1 == 0))

    def _usable(self, numbers: Array) -> Array:
        usable = super()._usable(numbers)
        xp = namespace(usable)
        usable |= self._stepped[None] & xp.isfinite(numbers)
        for group in self.groups:
            if group.role == "permutation":
                order = xp.asarray(numbers)[:, group.columns]
                whole = xp.sort(order, axis=1) == np.arange(order.shape[1], dtype=order.dtype)[None]
                whole = whole.all(axis=1, keepdims=True)
                if group.when:
                    whole |= ~self._active_at(numbers)[:, group.columns][:, :1]
                usable &= whole | ~self.of_columns(group.__eq__)[None]
        return usable

    def _demand(self, i: int) -> str:
        group = next(group for group in reversed(self.groups) if group.start <= i)
        if group.role == "permutation":
            return f"part of a permutation of the integers from 0 to {(group.size or 1) - 1}"
        if group.grid:
            return f"{group.grid[0]:g} plus up to {self.levels[i] - 1:g} steps of {group.grid[1]:g}"
        return "True or False" if group.role == "boolean" else super()._demand(i)
