"""Pick the row of a front that suits some weights, or an aspiration."""

import jax
import jax.numpy as jnp

from jaxmoo._inputs.checks import as_floats, as_weights, one_per, require
from jaxmoo._inputs.points import Points, as_points, cast_like, finite_rows
from jaxmoo._inputs.sets import for_each_set
from jaxmoo._inputs.tables import like_columns
from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, like_input, namespace
from jaxmoo.pareto.kernels import front_of
from jaxmoo.pareto.spacing import unit_scaled


def choose(
    costs: ArrayLike,
    weights: ArrayLike | None = None,
    minimize: ArrayLike = True,
    *,
    aspiration: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    violation: ArrayLike | None = None,
) -> Array:
    """The index of the efficient row that suits the weights, or an aspiration, best.

    With the front scaled to the unit cube, it is the row whose worst weighted objective is least,
    and among those the one with the least weighted sum. So units do not matter, and unlike a
    weighted sum alone it reaches concave parts of the front. With an aspiration, each objective is
    measured from there: the row misses it least, or if some meet it, exceeds it most evenly.

    Args:
        costs: (..., N, M) objective values. Rows with an infinity are passed over.
        weights: (M,) how much each objective matters. With an aspiration they are equal by default.
        aspiration: (M,) the values that you hope for, in the objectives' own units.
        minimize, mask, violation: As for `is_pareto_efficient`.

    Returns:
        (...) indices. With no feasible row it raises, or under tracing gives -1.

    Example:
        >>> int(choose([[0, 900], [0.6, 600], [1, 0]], [1, 1]))
        1
        >>> int(choose([[0, 900], [0.6, 600], [1, 0]], aspiration=[0.1, 800]))
        0
    """
    points = finite_front(costs, minimize, mask, violation)
    if weights is None and aspiration is None:
        raise TypeError("Give weights, an aspiration, or both.")
    m = points.costs.shape[-1]
    weights = as_weights(like_columns(1 if weights is None else weights, costs, "weights"), m)
    hoped = None
    if aspiration is not None:
        hoped = as_floats(like_columns(aspiration, costs, "aspiration"), "aspiration")
        hoped = one_per(hoped, m, "aspiration", "objective")
        require(namespace(hoped).isfinite(hoped), hoped, "aspiration", "finite")
        points, hoped = cast_like(points, hoped)
    points, weights = cast_like(points, weights)
    if not is_traced(points) and not points.mask.any(axis=-1).all():
        raise ValueError("costs has no feasible row with finite values to choose from.")
    return like_input(for_each_set(_by_weights, points, weights, hoped, trim=False), costs)


def finite_front(
    costs: ArrayLike, minimize: ArrayLike, mask: ArrayLike | None, violation: ArrayLike | None
) -> Points:
    """Checked points, masked to the distinct efficient rows among the finite ones."""
    points = as_points(costs, minimize, mask, violation, floats=True)
    return front_of(finite_rows(points), keep_duplicates=False)


def masked_argmax(scores: jax.Array, rows: Array) -> jax.Array:
    """The index of the highest score among `rows`; -1 if there is none."""
    best = jnp.argmax(jnp.where(rows, scores, -jnp.inf)).astype(jnp.int32)
    return jnp.where(rows.any(), best, -1)


def _by_weights(points: Points, weights: jax.Array, hoped: jax.Array | None) -> jax.Array:
    """The row with the least weighted maximum. The weighted sum breaks ties."""
    scaled = unit_scaled(points.minimized, points.mask)
    if hoped is not None:
        low, high = extremes(points.minimized / 2, points.mask[:, None])
        hoped = jnp.where(points.minimize, hoped, -hoped).astype(scaled.dtype) / 2
        scaled -= jnp.where(high > low, (hoped - low) / (high - low), jnp.inf)[None]
    # An objective that has no weight, or is the same in all rows, must not set the maximum.
    counts = (weights[None] > 0) & jnp.isfinite(scaled)
    weighted = jnp.where(counts, scaled * weights[None], 0)
    worst = weighted.max(axis=1, where=counts, initial=jnp.finfo(scaled.dtype).min / 2)
    worst = jnp.where(points.mask, worst, jnp.inf)
    ties = worst <= worst.min() + abs(worst.min()) * 4 * jnp.finfo(worst.dtype).eps
    return masked_argmax(-weighted.sum(axis=1), points.mask & ties.at[worst.argmin()].set(True))
