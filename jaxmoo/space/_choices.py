"""The choices of a categorical variable, to and from their indices."""

from collections.abc import Hashable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.names import listing
from jaxmoo._tracing.arrays import Array, is_traced
from jaxmoo._tracing.pytree import Typed, typed
from jaxmoo.space._variables import Kind


def choices_at(kind: Kind, indices: Array) -> Array:
    """The choices at these indices. Traced indices give numeric choices, or stay indices."""
    if is_traced(indices):
        return jnp.asarray(kind.choices)[indices] if kind.numeric else indices
    if kind.numeric and Typed((array := np.array(kind.choices)).tolist()) == kind.choices:
        return array[indices]
    return np.fromiter(kind.choices, object)[indices]


def indices_of(kind: Kind, column: Any, rows: Array | None, label: str, name: str) -> Any:
    """The index of each choice in a column; the inverse of `choices_at`.

    An unknown choice raises. It gives -1 instead if it is traced or the mask `rows` leaves it out.
    """
    if isinstance(column, jax.Array):
        if not kind.numeric:
            return column
        choices = jnp.asarray(kind.choices).reshape((1,) * column.ndim + (-1,))
        with jax.numpy_dtype_promotion("standard"):
            matches = column[..., None] == choices
        return jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1)
    # A data frame may have turned 1 into 1.0, so an equal choice does if none has the same type.
    equal = {choice: i for i, choice in enumerate(kind.choices)}
    same = {typed(choice): i for i, choice in enumerate(kind.choices)}
    # A file turns a choice into text, and reads a blank or the text "None" as missing.
    written = {str(choice): i for i, choice in enumerate(kind.choices)}
    missing = next((written[text] for text in ("None", "NA", "N/A") if text in written), -1)
    single = isinstance(column, str) or not isinstance(column, Iterable)
    indices = []
    for row, entry in enumerate([column] if single else column):
        entry = entry.item() if isinstance(entry, np.generic) else entry
        known = isinstance(entry, Hashable)
        indices.append(same.get(typed(entry), equal.get(entry, -1)) if known else -1)
        if indices[-1] < 0 and isinstance(entry, str | float):
            indices[-1] = missing if entry != entry or entry == "" else written.get(str(entry), -1)
        if indices[-1] < 0 and not is_traced(rows) and (rows is None or rows[row : row + 1].all()):
            raise ValueError(
                f"Row {row} of {name} has {label} = {entry!r}, "
                f"which is not one of {listing(kind.choices)}."
            )
    return indices[0] if single else indices
