"""Read the user's points of a structured space as one column for each of its own."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.checks import as_numbers
from jaxmoo._inputs.labels import row_labels
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.tables import from_records, in_order, is_records, labels_of, plain_columns
from jaxmoo._tracing.arrays import Array, is_traced
from jaxmoo.space._layout import Group, Layout
from jaxmoo.space._table import Table


def as_flat_columns(
    layout: Layout, tables: Mapping[Group, Table], x: Any, name: str
) -> dict[str, Any]:
    """A column for each of the layout's names. That of a conditional variable may be left out."""
    x = from_records(x) if is_records(x) else x
    labels = labels_of(x)
    if labels is None and len(layout.groups) == 1 and tables:
        x, labels = {layout.names[0]: x}, list(layout.names)
    if labels is None:
        raise TypeError(f"{name} must be a dict or a data frame of {listing(layout.names)}.")
    given = plain_columns(x, labels, name)
    for group in layout.groups:
        if group.size is not None and group.name in given:
            vectors = _as_vectors(given[group.name], group, name)
            given |= zip(layout.names[group.columns], vectors.T, strict=True)
    for group, table in tables.items():
        if group.name not in given and (index := row_labels(x)) is not None:
            given |= _key_from_index(index, given, group, table)
        elif table.is_counted and not is_traced(table, given):
            _require_same_rows(given, group, table, name)
    needed = [n for g in layout.groups if not g.when for n in layout.names[g.columns]]
    n_rows = len(in_order(given, needed, name)[0])
    return {label: given.get(label, [None] * n_rows) for label in layout.names}


def _as_vectors(rows: Any, group: Group, name: str) -> Array:
    """(B, size) from the rows of a vector variable, or from one vector. A missing one is NaN."""
    listed = not isinstance(rows, np.ndarray | jax.Array) or rows.dtype == object
    if listed and any(np.ndim(row) or row is None for row in rows):
        rows = [row if np.ndim(row) else [np.nan] * (group.size or 1) for row in rows]
    vectors = as_numbers(rows, f"{name}[{group.name!r}]")
    if vectors.ndim > 2 or vectors.shape[-1] != group.size:
        raise ValueError(f"{name} must have {group.size} entries of {group.name} in each row.")
    return vectors.reshape(-1, vectors.shape[-1])


def _key_from_index(index: Any, given: Mapping[str, Any], group: Group, table: Table) -> Any:
    """The index of a frame as a table's key, if it has its name or is borne out by descriptors."""
    keys = {group.name: index.to_numpy()}
    if index.name in (group.name, table.names[0]):
        return keys
    described = any(label in given for label in group.outputs)
    return keys if described and not _contradicted({**given, **keys}, group, table).any() else {}


def _require_same_rows(given: Mapping[str, Any], group: Group, table: Table, name: str) -> None:
    """A position names another candidate once the table has been sorted or cut."""
    if group.name in given and (wrong := _contradicted(given, group, table)).any():
        raise ValueError(
            f"Row {wrong.argmax()} of {name} has other descriptors than its {group.name} has in "
            "the table. Give the table an index that names its candidates, with set_index."
        )


def _contradicted(given: Mapping[str, Any], group: Group, table: Table) -> np.ndarray:
    """The rows whose numeric descriptors are not those of the candidate that their key names."""
    keys = given[group.name]
    rows = np.asarray(table.find(keys, np.zeros(len(keys), bool), "", ""))
    wrong = np.zeros(len(rows), bool)
    for label, held in list(zip(group.outputs, table.at(rows), strict=True))[1:]:
        told = np.asarray(given.get(label, held))
        if told.dtype.kind in "biuf" and held.dtype.kind in "biuf":
            wrong |= abs(told.astype(float) - held) > 1e-2 * np.nanmax(
                np.abs(held.astype(float)), initial=0
            )
    return wrong & (rows >= 0)
