"""Data frames, dicts of columns, lists of rows and results, read by their labels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.checks import as_floats, in_brief
from jaxmoo._inputs.fronts import Front
from jaxmoo._inputs.labels import (
    NESTED,
    are_positions,
    entry_labels,
    first_labels,
    is_series,
    own_labels,
    row_labels,
)
from jaxmoo._inputs.names import Numbered, listing
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace


def labels_of(table: Any) -> list[Any] | None:
    """The keys of a mapping, the columns of a data frame or result, or the index of a series.

    A list of such rows or tables has those of the first. `column` takes one column of any of them.
    """
    return first_labels(table) if isinstance(table, NESTED) else own_labels(table)


def column_names(table: Any) -> list[Any] | None:
    """Like `labels_of`, where a series is one column and its index names no columns."""
    return None if getattr(table, "ndim", 2) == 1 else labels_of(table)


def objective_names(table: Any) -> Sequence[Any] | None:
    """Like `labels_of`, but a result's default names, f1, f2 and so on, count too."""
    return table.objectives if isinstance(table, Front) else labels_of(table)


def column(table: Any, label: Any, name: str) -> ArrayLike:
    """The column with one of the table's labels."""
    return in_order(table, [label], name)[0]


def in_order(values: ArrayLike, names: Sequence[Any], name: str) -> ArrayLike:
    """Labelled values as a list in the order of `names`. Unlabelled ones come back unchanged."""
    if isinstance(values, NESTED):
        return _list_in_order(values, names, name)
    labels = own_labels(values)
    if labels is None:
        return values
    present = set(labels)
    missing = [entry for entry in names if entry not in present]
    if not missing and isinstance(values, Front):
        return [values.front_y[..., labels.index(entry)] for entry in names]
    if not missing and isinstance(values, Mapping):
        return _with_same_rows({entry: values[entry] for entry in names}, names, name)
    if not missing:
        return [values[entry] for entry in names]
    if (isinstance(names, Numbered) or are_positions(labels)) and not isinstance(values, Mapping):
        return values
    raise ValueError(f"{name} has no entry for {listing(missing)}; it has {listing(labels)}.")


def like_columns(values: ArrayLike, table: ArrayLike, name: str) -> ArrayLike:
    """Labelled `values` in the order of the columns of `table`, if those have names."""
    columns = objective_names(table)
    ordered = values if columns is None else in_order(values, columns, name)
    return values if ordered is values else _stack_columns(ordered, name)


def like_rows(values: ArrayLike, table: ArrayLike, name: str) -> ArrayLike:
    """A series or frame, or a dict of series, in the order of the rows of `table`.

    `values` comes back unchanged unless both have an index and the same number of rows. It does too
    if it has the default index and `table` has other labels. Any other mismatch is an error.
    """
    if type(table) is np.ndarray or values is None:
        return values
    rows, own = row_labels(table), row_labels(values)
    if rows is None or own is None:
        return values
    if isinstance(values, Mapping):
        return {key: like_rows(one, table, f"{name}[{key!r}]") for key, one in values.items()}
    if len(own) != len(rows) or len(own) == 1 or own.equals(rows):
        return values
    if own.is_unique and rows.is_unique and own.nlevels == rows.nlevels:
        order = own.get_indexer(rows)
        if (order >= 0).all():
            return values.iloc[order]
        if (order < 0).all() and all(is_series(s) and entry_labels(s) for s in (values, table)):
            return values  # two parts of one row, labelled with the names of columns
    if are_positions(own):
        return values
    raise ValueError(
        f"{name} has rows labelled {in_brief(list(own))}, which cannot be paired one to one with "
        f"{in_brief(list(rows))}. Give both the same index, or pair them by position: .to_numpy()."
    )


def like_rows_of_sets(values: ArrayLike, sets: ArrayLike, name: str) -> ArrayLike:
    """`like_rows` for sets of points. In a list, each set has its own values, and its own index."""
    if values is None:
        return None
    if not isinstance(sets, NESTED) or not any(map(_is_frame, sets)):
        values = like_rows(values, sets, name)
    else:
        each = [values] * len(sets) if is_series(values) else values
        if isinstance(each, NESTED) and len(each) == len(sets):
            values = [like_rows(*pair, name) for pair in zip(each, sets, strict=True)]
    return _without_index(values) if isinstance(values, NESTED) else values


def like_cells(values: ArrayLike, table: ArrayLike, name: str) -> ArrayLike:
    """Values given per column or per cell of `table`, reordered to match it."""
    if is_series(values) and is_series(table) and values.index.equals(table.index):
        return values
    return like_columns(
        like_rows(values, table, name) if _is_frame(values) else values, table, name
    )


def as_table(table: ArrayLike, name: str) -> Array:
    """Floats from an array or a data frame, or from a dict of columns such as a space gives."""
    if isinstance(table, Mapping):
        return _stack_columns(in_order(table, list(table), name), name)
    return as_floats(table, name)


def as_samples(**tables: ArrayLike) -> list[Array]:
    """Tables of floats with the same rows, and at least one. A vector is one column."""
    first = next(iter(tables.values()))
    arrays = [as_table(like_rows(table, first, name), name) for name, table in tables.items()]
    shapes = " and ".join(str(array.shape) for array in arrays)
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    if any(a.ndim != 2 or not a.size or len(a) != len(arrays[0]) for a in arrays):
        raise ValueError(
            f"{' and '.join(tables)} must have a row for each sample, and at least one, "
            f"but have shapes {shapes}."
        )
    return arrays


def as_columns(table: ArrayLike, names: Sequence[str], name: str) -> Array:
    """(B, len(names)) floats from an array, or from a table with those columns in any order."""
    columns = in_order(table, names, name)
    array = as_floats(table, name) if columns is table else _stack_columns(columns, name)
    if array.ndim == 1:
        array = array[:, None] if len(names) == 1 else array[None]
    if array.ndim != 2 or array.shape[1] != len(names):
        raise ValueError(
            f"{name} must have a row per evaluation and a column for each of {listing(names)}, "
            f"but has shape {array.shape}."
        )
    return array


def is_records(table: Any) -> bool:
    """Whether this is a list of rows that are dicts."""
    return isinstance(table, NESTED) and bool(table) and all(isinstance(r, Mapping) for r in table)


def from_records(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Rows as columns, with None where a row lacks a key."""
    return {key: [row.get(key) for row in rows] for key in {key for row in rows for key in row}}


def plain_columns(table: Any, labels: Sequence[Any], name: str) -> dict[Any, Any]:
    """The table's columns with their rows aligned and no index. One value is a column of one."""

    def plain(cells: Any) -> Any:
        if isinstance(cells, str) or not np.iterable(cells):
            return cells[None] if isinstance(cells, jax.Array) else [cells]
        return cells.to_numpy() if hasattr(cells, "to_numpy") else cells

    return dict(zip(labels, map(plain, in_order(table, labels, name)), strict=True))


def with_inputs(x: Any, columns: dict[str, Any]) -> dict[str, Any]:
    """`columns`, preceded by the inputs `x`: (N, D) points, or a dict of (N,) arrays."""
    if isinstance(x, np.ndarray) and x.ndim == 2:
        x = {f"x{i + 1}": values for i, values in enumerate(x.T)}
    elif not isinstance(x, dict):
        x = {"x": list(x)} if isinstance(x, np.ndarray) else {}
    return {f"{name}_input" if name in columns else name: x[name] for name in x} | columns


def _stack_columns(columns: list[ArrayLike], name: str) -> Array:
    """Columns along a new last axis."""
    array = as_floats(_without_index(columns), name)
    return array.T if array.ndim < 3 else namespace(array).moveaxis(array, 0, -1)


def _with_same_rows(columns: dict[Any, Any], names: Sequence[Any], name: str) -> list[Any]:
    """The named columns, with the rows of each series in the order of the first."""
    columns = like_rows(columns, columns, name)
    return [columns[entry] for entry in names]


def _list_in_order(entries: Sequence[Any], names: Sequence[Any], name: str) -> ArrayLike:
    """`in_order` for a named tuple, a list of named series, or a list of labelled rows."""
    if hasattr(entries, "_asdict") and set(names) <= set(entries._fields):  # type: ignore[attr-defined]
        return in_order(entries._asdict(), names, name)
    if not entries:
        return entries
    labels = first_labels(entries) or list(getattr(entries[0], "_fields", []))
    if hasattr(entries[0], "name") and not set(names) <= set(labels):
        columns = {getattr(entry, "name", None): entry for entry in entries}
        if len(columns) == len(entries) and set(names) <= set(columns):
            return _with_same_rows(columns, names, name)
    if not labels:
        return entries
    rows = [in_order(entry, names, f"{name}[{i}]") for i, entry in enumerate(entries)]
    if all(row is entry for row, entry in zip(rows, entries, strict=True)):
        return entries
    for i, entry in enumerate(entries):
        if rows[i] is entry:  # it has no labels, and so goes by position
            array = as_floats(entry, name)
            if array.shape[-1:] != (len(names),):
                raise ValueError(f"{name}[{i}] must hold {listing(names)}, not {in_brief(entry)}.")
            rows[i] = [array[..., j] for j in range(len(names))]
    return [_without_index(cells) for cells in zip(*rows, strict=True)]


def _is_frame(table: Any) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


def _without_index(parts: Iterable[Any]) -> list[Any]:
    """The parts with any pandas index dropped, so that their rows are not reordered again."""
    return [part.to_numpy() if hasattr(part, "iloc") else part for part in parts]
