"""The traced steps of a search: record evaluations, refit the models, and add pending points."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array
from jaxmoo.loop import Pending, kit
from jaxmoo.surrogate import _fit, _maximize
from jaxmoo.surrogate._data import Data, Evaluations, as_data
from jaxmoo.surrogate._fit import Fit
from jaxmoo.surrogate._settings import Settings


def record(
    design: Settings, rows: Evaluations, n: Array, new: Evaluations, mask: Array
) -> tuple[Evaluations, jax.Array]:
    """Append the marked new rows after the first `n`, and count the points that they use up.

    A point is used up if it will not be proposed again. In a noisy search only a failure is.
    """
    slots, rows = kit.slots_after(n, mask, design.budget), kit.appended(rows, n, new, mask)
    spent = (~jnp.all(bits.are_finite(rows.outputs), axis=1) | (not design.noisy)) & ~rows.outside
    earlier = (jnp.arange(design.budget, dtype=jnp.int32)[None] < slots[:, None]) & spent[None]
    repeats = (_maximize.same_point(new.unit, rows.unit) & earlier).any(axis=1)
    first = mask & spent[jnp.minimum(slots, design.budget - 1)] & ~repeats
    return rows, first.sum(dtype=jnp.int32)


def refit(design: Settings, rows: Evaluations, n: Array, fit: Fit, wanted: Array, size: int) -> Fit:
    """A new fit to the first `n` rows if `wanted`, and otherwise the old one."""
    return lax.cond(
        wanted,
        lambda: _fit.fit_models(design, as_data(design, rows, n, size), fit),
        lambda: fit,
    )


def with_pending(data: Data, pending: Pending | None) -> Data:
    """The data, with the pending points in the rows after the evaluated ones."""
    if pending is None:
        return data
    return data._replace(unit=kit.appended(data.unit, data.n, pending.points, pending.mask))
