"""Expected improvements in log space, for independent normal predictions of minimised objectives.

Means and deviations are (M, Q), for Q candidates.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.control_flow import pass_size, repeat, true_indices
from jaxmoo.gp.warping import unwarp
from jaxmoo.pareto import decomposition
from jaxmoo.surrogate._normal import log_cdf, log_standard_improvement

MOST_OBJECTIVES = 4


class NondominatedBoxes(NamedTuple):
    """Disjoint boxes that cover the region below the reference that no row dominates."""

    lower: jax.Array  # (M, K)
    upper: jax.Array  # (M, K)
    n: jax.Array


def nondominated_boxes(
    values: jax.Array, live: jax.Array, reference: jax.Array
) -> NondominatedBoxes:
    """The box decomposition for the columns of (M, N) values that `live` marks."""
    m, size = values.shape
    live &= (values < reference[:, None]).all(axis=0)
    if m == 1:
        best = jnp.where(live[None], values, reference[:, None]).min(axis=1, keepdims=True)
        return NondominatedBoxes(jnp.full_like(best, -jnp.inf), best, jnp.int32(1))
    values, _, n = decomposition.in_sweep_order(values, live, size)
    grid = decomposition.as_grid(values, n)
    lines, batch = grid.lines(values, reference), 4 ** (m - 2)
    # The most corners that N rows can have, by the upper bound theorem for polytopes.
    room = {2: size + 1, 3: 2 * size + 1, 4: (size + 1) * (size + 2) // 2}[m]

    def keep(
        kept: tuple[jax.Array, jax.Array], boxes: decomposition.Boxes
    ) -> tuple[jax.Array, jax.Array]:
        ends, count = kept
        lower = decomposition.values_at(lines, jnp.vstack([boxes.lower, boxes.born[None]]))
        upper = decomposition.values_at(lines, jnp.vstack([boxes.upper, boxes.covered[None]]))
        rows, n_new = true_indices(boxes.real & (lower < upper).all(axis=0))
        new = jnp.stack([lower, upper])[..., rows]
        return lax.dynamic_update_slice_in_dim(ends, new, count, 2), count + n_new

    ends = jnp.zeros((2, m, room + max(batch, _boxes_at_once())), values.dtype)
    ends, count = decomposition.fold(grid.plane, keep, (ends, jnp.int32(0)), batch=batch)
    return NondominatedBoxes(ends[0], ends[1], count)


@jax.custom_jvp
def log_box_improvement(
    mean: jax.Array, deviation: jax.Array, boxes: NondominatedBoxes, curvature: Any
) -> jax.Array:
    """The log of the expected volume of the boxes that a candidate dominates: (Q,).

    Within a box that volume is a product over objectives of differences of expected improvements
    (Yang, Emmerich, Deutz and Bäck 2019, "Efficient computation of expected hypervolume improvement
    using box decomposition algorithms").
    """
    return _value_and_gradients(mean, deviation, boxes, curvature)[0]


@log_box_improvement.defjvp
def _log_box_improvement_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    value, by_mean, by_deviation = _value_and_gradients(*primals)
    return value, (by_mean * tangents[0] + by_deviation * tangents[1]).sum(axis=0)


def _boxes_at_once() -> int:
    return pass_size(cpu=8, accelerator=64)


def shortfall(
    level: jax.Array, mean: jax.Array, deviation: jax.Array, curvature: Any
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The log of how far a prediction is expected to fall below a level, and its two slopes.

    The slopes are in the mean and the deviation, times the deviation. With a curvature all three
    are warped, and the distance is that from the level to the expected lesser of the two, unwarped.
    """
    z = jnp.maximum((level - mean) / deviation, -1e9)
    logs, slopes = log_standard_improvement(z)
    logs += jnp.log(deviation)
    if curvature is None:
        return logs, -slopes, 1 - slopes * z
    bend = jnp.maximum(curvature * jnp.exp(logs), 1e-12)
    share = -jnp.expm1(-bend) / bend
    damping = jnp.exp(-bend) / share
    logs += curvature * jnp.maximum(level, -1e9) + jnp.log(share)
    return logs, -damping * slopes, damping * (1 - slopes * z)


def _value_and_gradients(
    mean: jax.Array, deviation: jax.Array, boxes: NondominatedBoxes, curvature: Any
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """`log_box_improvement`, and its gradients in the mean and the deviation.

    The loop's length depends on the front, so reverse mode cannot differentiate it. It accumulates
    the gradients itself, beside a running log-sum-exp.
    """
    width = min(_boxes_at_once(), boxes.lower.shape[1])
    limits = jnp.finfo(mean.dtype)
    bends = None if curvature is None else curvature[None, :, None, None]

    def add(
        i: jax.Array, totals: tuple[jax.Array, jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        ends = lax.dynamic_slice_in_dim(jnp.stack(boxes[:2]), i * width, width, 2)
        at = ends[..., None], mean[None, :, None], deviation[None, :, None], bends
        logs, by_mean, by_deviation = lax.optimization_barrier(shortfall(*at))
        ratio = jnp.minimum(jnp.exp(logs[0] - logs[1]), 1 - limits.eps)
        terms = sum(logs[1] + jnp.log(1 - ratio))
        real = i * width + jnp.arange(width, dtype=jnp.int32) < boxes.n
        terms = jnp.where(real[:, None], terms, limits.min)
        top = jnp.maximum(totals[0], terms.max(axis=0))
        old, shares = jnp.exp(totals[0] - top), jnp.exp(terms - top[None])
        whole = old + shares.sum(axis=0)

        def merged(so_far: jax.Array, slopes: jax.Array) -> jax.Array:
            of_terms = slopes[1] + ratio * (slopes[1] - slopes[0]) / (1 - ratio)
            of_terms = jnp.where(real[None, :, None], of_terms, 0)
            return (so_far * old[None] + (shares[None] * of_terms).sum(axis=1)) / whole[None]

        return top + jnp.log(whole), merged(totals[1], by_mean), merged(totals[2], by_deviation)

    start = (jnp.full_like(mean[0], limits.min), jnp.zeros_like(mean), jnp.zeros_like(mean))
    value, by_mean, by_deviation = repeat(-(-boxes.n // width), add, start)
    return value, by_mean / deviation, by_deviation / deviation


def rough_box_improvement(
    mean: jax.Array, deviation: jax.Array, boxes: NondominatedBoxes, curvature: jax.Array
) -> jax.Array:
    """`log_box_improvement` to a few percent and with no gradient, at a tenth of the cost.

    It is too high past four deviations, and takes a warp as straight about each prediction.
    """
    width, bend = min(_boxes_at_once(), boxes.lower.shape[1]), curvature[:, None]
    centre, spread = unwarp(mean, bend), deviation * jnp.exp(jnp.clip(bend * mean, -30, 30))
    all_ends = jnp.stack([unwarp(ends, bend) for ends in boxes[:2]])
    all_ends = all_ends.at[0].set(jnp.where(boxes.lower > -jnp.inf, all_ends[0], -jnp.inf))
    all_ends = jnp.where(
        jnp.arange(all_ends.shape[2], dtype=jnp.int32)[None, None] < boxes.n, all_ends, 0
    )
    steepness = 1 / spread

    def standard_improvement(z: jax.Array) -> jax.Array:
        t = jnp.minimum(jnp.abs(z), 100)
        return jnp.clip(z, 0, 1e9) + 0.3989 / (1 + t * (0.1567 + t * (0.04 + t * 0.02))) ** 8

    def add(i: jax.Array, total: jax.Array) -> jax.Array:
        ends = lax.dynamic_slice_in_dim(all_ends, i * width, width, 2)[..., None]
        volumes = jnp.ones((), mean.dtype)
        for j in range(len(mean)):
            low, high = (
                standard_improvement((e - centre[j, None]) * steepness[j, None]) for e in ends[:, j]
            )
            volumes *= jnp.maximum(high - low, 0)
        return total + volumes

    total = repeat(-(-boxes.n // width), add, jnp.zeros((width, mean.shape[1]), mean.dtype))
    return jnp.log(total.sum(axis=0)) + jnp.log(spread).sum(axis=0)


def log_chebyshev_improvement(
    mean: jax.Array, deviation: jax.Array, weights: jax.Array, best: jax.Array
) -> jax.Array:
    """The log expected improvement of `max(weights * y)` on `best`, for y scaled to [0, 1].

    It is the integral, up to `best`, of the chance that every weighted objective is below the
    level.
    """
    depths = jnp.geomspace(1e-5, 2, 16, dtype=mean.dtype)
    levels = (best - depths)[None] / weights[:, None]
    chances = log_cdf((levels[..., None] - mean[:, None]) / deviation[:, None]).sum(axis=0)
    return jax.nn.logsumexp(chances + jnp.log(depths)[:, None], axis=0)
