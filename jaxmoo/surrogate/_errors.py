"""Read the standard errors that come with evaluations."""

from typing import Any

import numpy as np

from jaxmoo._inputs.checks import as_floats, require
from jaxmoo._inputs.names import Numbered
from jaxmoo._inputs.tables import as_columns, in_order, labels_of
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
    errors, valid = xp.full(shape, np.nan, y.dtype), None
    if noise is not None:
        if not design.noisy:
            raise ValueError("noise= is for random evaluations: give the design noisy=True.")
        if not design.models_objectives:
            raise ValueError("noise= is for the objectives, but this design models their score.")
        paired = isinstance(noise, tuple) and len(noise) == 2 and g.shape[1]
        of_y, of_g = noise if paired else (noise, np.nan)
        constraints = Numbered([f"g{i + 1}" for i in range(g.shape[1])])
        parts = (
            _per_value(of_y, design.goals.objectives, len(y)),
            _per_value(of_g, constraints, len(y)),
        )
        errors = xp.hstack(parts)
        holds = ~((errors < 0) | xp.isinf(errors)) | ~mask[:, None]
        require(holds, errors, "noise", "a finite standard error, or NaN if that is not known")
        valid = holds.all(axis=1) if is_traced(holds) else None
    if in_bulk and design.models_objectives:
        gaps = xp.isnan(xp.hstack([y, g])) & xp.isfinite(y).any(axis=1, keepdims=True)
        errors = xp.where(gaps, np.inf, errors)
    return errors, valid


def _per_value(noise: ArrayLike, names: Any, n_rows: int) -> Array:
    """(B, K) from one number, one for each column, or one for each value."""
    if labels_of(noise) and (columns := in_order(noise, names, "noise")) is not noise:
        noise = dict(zip(names, columns, strict=True))
    elif not (number := as_floats(noise, "noise")).ndim:
        return namespace(number).full((n_rows, len(names)), number)
    table = as_columns(noise, names, "noise")
    if len(table) not in (1, n_rows):
        raise ValueError(f"y has {n_rows} rows, but noise has {len(table)}.")
    return namespace(table).broadcast_to(table, (n_rows, len(names)))
