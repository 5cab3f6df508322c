"""Tables with a row for each evaluation, as users keep them: done, failed or still pending."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._inputs.tables import column_names, from_records, is_records, plain_columns
from jaxmoo._tracing.arrays import is_traced

_UNFINISHED = ("pending", "running", "waiting", "queued")


class Sheet(NamedTuple):
    """A table, and what its notes say of each row."""

    columns: dict[Any, Any]
    finished: np.ndarray
    pending: np.ndarray
    messages: np.ndarray


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name of one of our own columns. It gives way to the user's, by gaining a `_`."""
    names = set(taken)
    while name in names:
        name += "_"
    return name


def as_sheet(table: Any, design: Any, *, needs_status: bool) -> Sheet | None:
    """A concrete table that holds a search's outputs; None for anything else.

    A row is pending while it lacks a value and its status says so. With no column `status`, that
    is while it has no value. One that is marked as failed has none, and an empty one is no row.
    """
    if not hasattr(design, "goals") or not design.domain.names or is_traced(table):
        return None
    if is_listed := isinstance(table, list) and is_records(table):
        table = from_records(table)
    labels, goals = column_names(table) or [], design.goals
    outputs = list(dict.fromkeys([*goals.objectives, *goals.constraint_names]))
    described = [n for group in getattr(design.domain.layout, "groups", ()) for n in group.outputs]
    taken = [*design.domain.names, *described, *outputs]
    status, message = (free_name(name, taken) for name in ("status", "message"))
    is_plain = needs_status and not is_listed and status not in labels
    if is_plain or isinstance(table, list | tuple) or not set(outputs) <= set(labels):
        return None

    columns = plain_columns(table, labels, "x")
    if (index := getattr(table, "index", None)) is not None and index.name is not None:
        columns.setdefault(index.name, index.to_numpy())
    for name in {*outputs, *design.domain.numeric_names} & set(columns):
        columns[name] = _as_numbers(columns[name], name)
    gaps = np.isnan([columns[name] for name in outputs])
    words, messages = (
        np.array(
            [cell if isinstance(cell, str) else "" for cell in columns.get(name, gaps[0])], str
        )
        for name in (status, message)
    )
    words = np.char.lower(np.char.strip(words))
    pending = (
        np.isin(words, _UNFINISHED) & gaps.any(axis=0) if status in labels else gaps.all(axis=0)
    )
    for name in goals.objectives:
        columns[name] = np.where((words == "failed") & ~gaps.any(axis=0), np.nan, columns[name])
    empty = np.all([list(map(_is_blank, columns[label])) for label in labels], axis=0)
    finished = ~empty & (~pending | (status not in labels))
    return Sheet(columns, finished, pending & ~empty, messages)


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(np.all(cell != cell))


def _as_numbers(cells: Any, name: str) -> np.ndarray:
    """Floats. A column with a blank or a remark in it is often read from a file as text."""
    if getattr(cells, "dtype", np.dtype(object)).kind in "biuf":
        return np.asarray(cells, float)
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            truth = {"True": 1, "False": 0}.get(cell, cell) if isinstance(cell, str) else cell
            numbers[row] = np.nan if _is_blank(cell) else float(truth)
        except (TypeError, ValueError):
            raise ValueError(
                f"Row {row} of x has {name} = {cell!r}, which is not a number. Leave it blank if "
                "it was not measured."
            ) from None
    return numbers
