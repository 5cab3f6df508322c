"""How a driver cuts a proposal into calls of the user's function, and joins what they return."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.checks import as_floats, in_brief
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.tables import in_order, labels_of
from jaxmoo.loop._protocol import State
from jaxmoo.loop._search import Search

_RETURNED = "What f returned"


class Batches:
    """One call for each proposal. An output of None stands for a failure."""

    def __init__(self, state: State[Any]) -> None:
        self._design = state.design
        self._widths = state.output_widths if isinstance(state, Search) else None

    @property
    def can_fail(self) -> bool:
        """Whether the state takes failed evaluations."""
        return self._widths is not None

    def inputs(self, x: Any, n_rows: int) -> list[Any]:
        """What each call receives."""
        return [jax.tree.map(np.copy, x)]

    def checked(self, output: Any) -> Any:
        """What one call returned, in the form that `joined` takes."""
        return output

    def joined(self, outputs: Sequence[Any], n_rows: int) -> Any:
        """The `y` of a proposal."""
        return self._split(self._failure(n_rows)) if outputs[0] is None else outputs[0]

    def _failure(self, n_rows: int) -> np.ndarray:
        return np.full((n_rows, sum(self._widths or ())), np.nan)

    def _split(self, table: np.ndarray) -> Any:
        parts = np.split(table, np.cumsum(self._widths or ())[:-1], axis=1)
        y, *others = (part for part in parts if part.shape[1])
        return (y, *others) if others else y


class Rows(Batches):
    """One call for each row, on plain Python values."""

    def inputs(self, x: Any, n_rows: int) -> list[Any]:
        domain = getattr(self._design, "domain", None)
        if not isinstance(x, Mapping) or (domain is not None and not domain.names):
            return [jax.tree.map(lambda a, i=i: _entry(a[i]), x) for i in range(n_rows)]
        rows = [{name: _entry(column[i]) for name, column in x.items()} for i in range(n_rows)]
        if (layout := getattr(domain, "layout", None)) is not None:
            active = layout.active(x)
            for group in (group for group in layout.groups if group.when):
                for i in np.flatnonzero(~active[group.name]):
                    rows[i] = {k: v for k, v in rows[i].items() if k not in group.outputs}
        return rows

    def checked(self, output: Any) -> Any:
        if self._widths is None:
            return output
        goals, (_, c, n_cases) = self._design.goals, self._widths
        if isinstance(output, numbers.Real) and math.isnan(output):
            return self._failure(1)[0]
        names, cases = goals.objectives, []
        if n_cases:
            if not isinstance(output, tuple | list) or np.size(output[-1]) != n_cases:
                raise ValueError(f"f must return, last, its errors in {n_cases} cases.")
            cases = [as_floats(output[-1], "errors").ravel()]
            output = output[0] if len(output) == 2 else output[:-1]
        if c and _is_pair(output):
            rows = [_as_row(output[0], names), _as_row(output[1], goals.constraint_names)]
        else:
            rows = [_as_row(output, (*names, *goals.constraint_names) if c else names)]
        return np.concatenate([*rows, *cases], dtype=float)

    def joined(self, outputs: Sequence[Any], n_rows: int) -> Any:
        if self._widths is not None:
            failure = self._failure(1)[0]
            return self._split(np.array([failure if row is None else row for row in outputs]))
        if not _is_pair(outputs[0]):
            return _stacked(outputs)
        return tuple(map(_stacked, zip(*outputs, strict=True)))


def _entry(value: Any) -> Any:
    """One row's value: a Python number, or an array of its own."""
    if isinstance(value, np.ndarray):
        return value.copy()
    return value.item() if isinstance(value, np.generic) else value


def _is_pair(output: Any) -> bool:
    """Whether this is something like `(y, g)`, and not a row of two numbers."""
    if not isinstance(output, tuple | list) or len(output) != 2:
        return False
    return any(isinstance(part, Mapping) or np.ndim(part) for part in output)


def _as_row(output: Any, names: Sequence[str]) -> np.ndarray:
    row = np.ravel(as_floats(in_order(output, names, _RETURNED), _RETURNED))
    if len(row) != len(names):
        raise ValueError(
            f"f must return a number for each of {listing(names)}, but gave {in_brief(output)}."
        )
    return row


def _stacked(rows: Sequence[Any]) -> Any:
    labels = labels_of(rows[0])
    return {label: [row[label] for row in rows] for label in labels} if labels else list(rows)
