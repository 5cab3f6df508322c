"""Tables with a row for each evaluation, as users keep them: done, failed or still pending."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._inputs.tables import as_columns, column_names
from jaxmoo._tracing.arrays import is_traced

PENDING = "pending"


class Notes(NamedTuple):
    """What a sheet says of its rows, besides their inputs and values."""

    pending: np.ndarray
    messages: list[str]


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name of one of our own columns. It gives way to the user's, by gaining a `_`."""
    names = set(taken)
    while name in names:
        name += "_"
    return name


def notes_of(table: Any, design: Any) -> Notes | None:
    """The notes in a table that has a column `status`. A row is pending until it has a value."""
    labels = column_names(table) or []
    if not hasattr(design, "goals") or not labels or isinstance(table, list) or is_traced(table):
        return None
    goals, layout = design.goals, design.domain.layout
    described = [name for group in getattr(layout, "groups", ()) for name in group.outputs]
    taken = [*design.domain.names, *described, *goals.objectives, *goals.constraint_names]
    status, message = (free_name(name, taken) for name in ("status", "message"))
    if status not in labels or not set(goals.objectives) <= set(labels):
        return None
    blank = np.isnan(as_columns(table, goals.objectives, "x")).all(axis=1)
    pending = np.array([_text(entry).strip().lower() == PENDING for entry in table[status]], bool)
    messages = table[message] if message in labels else [""] * len(pending)
    return Notes(pending & blank, list(map(_text, messages)))


def _text(entry: Any) -> str:
    return entry if isinstance(entry, str) else ""
