"""The reference point of a search that was given none."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import ArrayT, namespace
from jaxmoo.gp.warping import unwarp, warp


def reported_reference(costs: ArrayT, front: ArrayT, rows: ArrayT) -> ArrayT:
    """The front's nadir, plus a fifth of the range of all the minimised (..., N, M) rows.

    That range counts for at most 30 times the median's height, so that a penalty does not set it.
    """
    xp = namespace(costs, front, rows)
    finite = rows[..., None] & xp.isfinite(costs)
    _, nadir = extremes(costs, finite & front[..., None], axis=-2)
    low, high = extremes(costs, finite, axis=-2)
    ordered = xp.sort(xp.where(finite, costs, np.inf), axis=-2)
    middle = xp.cumsum(xp.ones_like(finite), axis=-2) == finite.sum(axis=-2, keepdims=True) // 2 + 1
    median = extremes(ordered, middle, axis=-2)[0]
    low = xp.where(low <= high, low, 0)
    extent = xp.minimum(high - low, xp.where(median > low, 30 * (median - low), np.inf))
    return xp.where(nadir > -np.inf, nadir + xp.where(extent > 0, extent / 5, 1), np.nan)


def closing_in(
    costs: jax.Array, front: jax.Array, rows: jax.Array, curvature: jax.Array, remaining: jax.Array
) -> jax.Array:
    """A reference for warped costs that starts past the worst seen, and ends near the front.

    One that followed the front from the start would trap the search in the first piece it found.
    """
    ideal, nadir = extremes(costs, jnp.where(front.any(), front, rows)[:, None])
    best, worst = unwarp(ideal, curvature), unwarp(nadir, curvature)
    last = warp(worst + (worst - best) / 10, curvature)
    low, high = extremes(costs, rows[:, None])
    extent = jnp.where(high > low, high - low, 1)
    first = jnp.maximum(high + extent / 5, last)
    return last + extent / 100 + (first - last) * jnp.minimum(1.5 * remaining, 1)
