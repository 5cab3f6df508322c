"""Hypervolume improvement past four objectives, where boxes would be too many.

The hypervolume is the mean, over rays from the reference, of the M-th power of the distance to the
front (Deng and Zhang 2019, "Approximating hypervolume and hypervolume contributions using polar
coordinate").
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxmoo.gp.warping import unwarp, warp
from jaxmoo.surrogate._improvement import shortfall
from jaxmoo.surrogate._normal import log_cdf

_N_RAYS = 128


class Rays(NamedTuple):
    """K rays from the reference, and where each leaves the dominated region."""

    levels: jax.Array  # (M, K) those points, warped
    log_steps: jax.Array  # (M, K) how far each objective falls in a unit of length
    lengths: jax.Array  # (K,) from the reference to those points
    log_room: jax.Array  # (K,) from those points to the first floor
    curvature: jax.Array  # (M,)


def cast_rays(
    key: jax.Array,
    values: jax.Array,
    front: jax.Array,
    reference: jax.Array,
    curvature: jax.Array,
    floor: jax.Array,
) -> Rays:
    """Random rays to the columns of (M, N) values that `front` marks."""
    bend = curvature[:, None]
    corner = unwarp(reference[:, None], bend)
    depths = jnp.where(front[None], corner - unwarp(values, bend), 0)
    span = depths.max(axis=1, keepdims=True)
    draws = jnp.abs(jax.random.normal(key, (len(values), _N_RAYS), values.dtype)) + 1e-3
    steps = jnp.where(span > 0, span, 1) * draws / jnp.linalg.norm(draws, axis=0, keepdims=True)
    lengths = (depths[:, :, None] / steps[:, None]).min(axis=0).max(axis=0, initial=0)
    points = corner - lengths[None] * steps
    room = jnp.where(floor[:, None] > -jnp.inf, points - unwarp(floor[:, None], bend), jnp.inf)
    log_room = jnp.log(jnp.maximum((room / steps).min(axis=0), 1e-9))
    return Rays(jnp.maximum(warp(points, bend), -1e3), jnp.log(steps), lengths, log_room, curvature)


def log_ray_improvement(mean: jax.Array, deviation: jax.Array, rays: Rays) -> jax.Array:
    """The log of the volume that (M, Q) predictions are expected to add, up to a constant.

    A candidate lengthens a ray if it passes its point in every objective, and then by about the
    least of its expected margins. That is exact for a certain prediction.
    """
    at = rays.levels[..., None], mean[:, None], deviation[:, None]
    chances = log_cdf((at[0] - at[1]) / at[2])
    margins = _log_shortfall(*at, rays.curvature[:, None, None]) - chances
    margins = (margins - rays.log_steps[..., None]).min(axis=0)
    margins = jnp.exp(jnp.clip(jnp.minimum(margins, rays.log_room[:, None]), -30, 10))
    m, lengths = len(mean), rays.lengths[:, None] + 1e-6
    growth = m * jnp.log1p(margins / lengths)
    gains = m * jnp.log(lengths) + growth + jnp.log(-jnp.expm1(-growth))
    return jax.nn.logsumexp(gains + chances.sum(axis=0), axis=0)


@jax.custom_jvp
def _log_shortfall(*at: jax.Array) -> jax.Array:
    return shortfall(*at)[0]


@_log_shortfall.defjvp
def _log_shortfall_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    value, by_mean, by_deviation = shortfall(*primals)
    return value, (by_mean * tangents[1] + by_deviation * tangents[2]) / primals[2]
