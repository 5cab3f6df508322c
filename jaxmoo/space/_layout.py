"""Which columns belong to which variable, and when each variable is active."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmoo._tracing.arrays import Array, namespace
from jaxmoo._tracing.tags import saved_as
from jaxmoo.space._choices import choices_at, indices_of
from jaxmoo.space._variables import Kind


@saved_as("space.Group")
class Group(NamedTuple):
    """One of the user's variables."""

    name: str
    role: str  # "value", "stepped", "boolean", "permutation" or "table"
    kind: Kind
    start: int  # its first column
    size: int | None  # None unless it is a vector
    outputs: tuple[str, ...]  # its entries in the user's form; a table has several
    when: tuple[tuple[str, tuple[int, ...]], ...]  # parents, and their integers or indices
    grid: tuple[float, float] | None = None  # the first value and the step, if it is stepped

    @property
    def columns(self) -> slice:
        """Its columns in a unit point."""
        return slice(self.start, self.start + (self.size or 1))


@saved_as("space.Layout")
class Layout(NamedTuple):
    """What a result needs of its space to lay points out as a table."""

    names: tuple[str, ...]  # of the columns
    groups: tuple[Group, ...] = ()

    def flattened(self, x: Any) -> dict[str, np.ndarray]:
        """Concrete points as columns, with a vector spread out and inactive values left blank."""
        if not isinstance(x, Mapping):
            return dict(zip(self.names, np.asarray(x).T, strict=True))
        x, flat = self._with_text(x), {}
        active = self.active(x)
        for group in self.groups:
            columns = {name: x[name] for name in group.outputs}
            if group.size is not None:
                columns = dict(zip(self.names[group.columns], x[group.name].T, strict=True))
            for name, column in columns.items():
                blank: Any = np.nan if column.dtype.kind == "f" else None
                flat[name] = np.where(active[group.name], column, blank) if group.when else column
        return flat

    def active(self, x: Mapping[str, Any]) -> dict[str, Any]:
        """For each variable, the rows of concrete points in which it is active."""
        return activity(self.groups, lambda parent, _: codes_of(parent, x[parent.name], "x", False))

    def _with_text(self, x: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """A result of compiled code holds indices in place of text."""
        columns = {name: np.asarray(column) for name, column in x.items()}
        for group in self.groups:
            if not group.kind.numeric and columns[group.name].dtype != object:
                columns[group.name] = np.asarray(choices_at(group.kind, columns[group.name]))
        return columns


def activity(groups: tuple[Group, ...], codes: Callable[[Group, Any], Array]) -> dict[str, Any]:
    """For each variable, True or the (B,) rows in which it is active.

    `codes(parent, active)` gives a parent's integers or indices. They matter only where active.
    """
    by_name = {group.name: group for group in groups}

    @functools.cache
    def is_active(name: str) -> Any:
        active: Any = True
        for parent, wanted in by_name[name].when:
            found = codes(by_name[parent], is_active(parent))
            xp = namespace(found)
            matches = xp.asarray(found)[:, None] == np.array([wanted], np.int32).astype(found.dtype)
            active = matches.any(axis=1) & is_active(parent) & active
        return active

    return {name: is_active(name) for name in by_name}


def codes_of(group: Group, column: Any, name: str, checked: Any) -> Array:
    """A parent's integers or indices. An unknown choice raises in the `checked` rows."""
    if group.kind.choices:
        rows = checked if np.ndim(checked) else np.full(len(column), checked)
        column = indices_of(group.kind, column, rows, group.name, name)
    return column.astype(int) if isinstance(column, jax.Array) else np.asarray(column, float)
