"""Data frames, dicts of columns and results, read by the names of their columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxmoo._core.checks import Array, ArrayLike, as_floats
from jaxmoo._core.fronts import Front
from jaxmoo._core.names import Numbered, listing


def labels_of(table: Any) -> list[Any] | None:
    """The keys of a mapping, the columns of a data frame or result, or the index of a series."""
    if isinstance(table, Front):
        return None if isinstance(table.objectives, Numbered) else list(table.objectives)
    if hasattr(table, "keys"):
        return list(table.keys())
    return list(table.columns) if hasattr(table, "columns") else None


def column_names(table: Any) -> list[Any] | None:
    """Like `labels_of`, where a series is one column and its index names no columns."""
    return None if getattr(table, "ndim", 2) == 1 else labels_of(table)


def in_order(values: ArrayLike, names: Sequence[str], name: str) -> ArrayLike:
    """Values that are labelled with `names` as a list in that order; others as they are."""
    labels = labels_of(values)
    if labels is None:
        return values
    missing = [entry for entry in names if entry not in labels]
    if not missing and isinstance(values, Front):
        return [values.front_y[..., labels.index(entry)].T for entry in names]
    if not missing:
        return [values[entry] for entry in names]
    unlabelled = isinstance(names, Numbered) or labels == list(range(len(labels)))
    if unlabelled and not isinstance(values, dict):
        return values
    raise ValueError(f"{name} has no entry for {listing(missing)}; it has {listing(labels)}.")


def like_columns(values: ArrayLike, table: ArrayLike, name: str) -> ArrayLike:
    """Labelled `values` in the order of the columns of `table`, if that is a data frame."""
    columns = labels_of(table)
    ordered = values if columns is None else in_order(values, columns, name)
    return values if ordered is values else as_floats(ordered, name).T


def as_table(table: ArrayLike, name: str) -> Array:
    """Floats from an array or a data frame, or from a dict of columns such as a space gives."""
    if isinstance(table, Mapping):
        return as_floats(list(table.values()), name).T
    return as_floats(table, name)


def as_samples(**tables: ArrayLike) -> list[Array]:
    """Tables of floats with the same rows, and at least one. A vector is one column."""
    arrays = [as_table(table, name) for name, table in tables.items()]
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
    array = as_floats(columns, name)
    if columns is not table:
        array = array.T
    if array.ndim == 1:
        array = array[:, None] if len(names) == 1 else array[None]
    if array.ndim != 2 or array.shape[1] != len(names):
        raise ValueError(
            f"{name} must have a row per evaluation and a column for each of {listing(names)}, "
            f"but has shape {array.shape}."
        )
    return array


def with_inputs(x: Any, columns: dict[str, Any]) -> dict[str, Any]:
    """A table's columns, after those of the inputs: (N, D) points or a dict of (N,) arrays."""
    if isinstance(x, np.ndarray) and x.ndim == 2:
        x = {f"x{i + 1}": column for i, column in enumerate(x.T)}
    elif not isinstance(x, dict):
        x = {"x": list(x)} if isinstance(x, np.ndarray) else {}
    return {f"{name}_input" if name in columns else name: x[name] for name in x} | columns
