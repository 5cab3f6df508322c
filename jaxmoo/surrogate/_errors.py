"""Read the standard errors that come with evaluations."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmoo._inputs.checks import require
from jaxmoo._inputs.tables import as_columns, as_table, column_names, labels_of
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace
from jaxmoo.surrogate._settings import Settings


def as_errors(
    design: Settings, noise: Any, y: Array, g: Array, mask: Array, *, in_bulk: bool
) -> tuple[Array, Array | None]:
    """The (B, O) errors of the modelled outputs, and if they are traced, which rows are valid.

    An unknown error is NaN. In a table that is told `in_bulk`, a gap in a row that has other
    objectives was not measured and has not failed; its error is infinite.
    """
    xp, shape = namespace(y, g, noise), (len(y), design.n_outputs)
    errors: Array
    errors, valid = np.full(shape, np.nan, np.float32), None
    if noise is not None:
        if not design.noisy:
            raise ValueError("noise= is for random evaluations: give the design noisy=True.")
        if not design.models_objectives:
            raise ValueError("noise= is for the objectives, but this design models their score.")
        constraints = design.goals.constraint_names
        of_y, of_g = _split(noise, constraints, y.shape[1])
        errors = xp.hstack(
            [
                _per_value(of_y, design.goals.objectives, len(y)),
                _per_value(of_g, constraints, len(y)),
            ]
        )
        holds = ~((errors < 0) | xp.isinf(errors)) | ~mask[:, None]
        require(holds, errors, "noise", "a finite standard error, or NaN if that is not known")
        valid = holds.all(axis=1) if is_traced(holds) else None
    if in_bulk and design.models_objectives:
        gaps = xp.isnan(xp.hstack([y, g])) & xp.isfinite(y).any(axis=1, keepdims=True)
        errors = xp.where(gaps, np.inf, errors)
    return errors, valid


def _split(noise: Any, constraints: Sequence[str], n_objectives: int) -> tuple[Any, Any]:
    """The errors of the objectives, and those of the constraints or None."""
    if constraints and set(constraints) & set(labels_of(noise) or ()):
        return noise, noise
    if not (constraints and isinstance(noise, tuple) and len(noise) == 2):
        return noise, None
    if n_objectives == 2 and all(isinstance(part, numbers.Real) for part in noise):
        raise ValueError(
            f"noise={noise} could be for the two objectives, or for y and g. Write [a, b] for the "
            "first, or ([a, a], b) for the second."
        )
    return noise


def _per_value(noise: ArrayLike, names: Sequence[str], n_rows: int) -> Array:
    """(B, K) from one number, or from one for each column, each row or each value."""
    if noise is None:
        return np.full((n_rows, len(names)), np.nan)
    named = column_names(noise) or set(names) & set(labels_of(noise) or ())
    table = as_columns(noise, names, "noise") if named else as_table(noise, "noise")
    if table.shape == (n_rows,) and n_rows != len(names):
        table = table[:, None]
    if table.shape not in ((), (len(names),), (1, len(names)), (n_rows, 1), (n_rows, len(names))):
        raise ValueError(
            f"noise must be one number, or have shape ({len(names)},), ({n_rows},) or "
            f"({n_rows}, {len(names)}), not {table.shape}."
        )
    return namespace(table).broadcast_to(table, (n_rows, len(names)))
