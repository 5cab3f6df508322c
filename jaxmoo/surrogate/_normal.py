"""The normal distribution in log space, far into its tail."""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import erfc

_TAIL = 3.0  # deviations, past which a continued fraction takes over
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@jax.custom_jvp
def log_cdf(z: jax.Array) -> jax.Array:
    """The log of the standard normal distribution function."""
    logs, slopes = log_standard_improvement(z)
    return logs + jnp.log(slopes)


def _log_cdf_tangent(tangent: jax.Array, value: jax.Array, z: jax.Array) -> jax.Array:
    tail = _tail_fraction(jnp.maximum(-z, _TAIL)) - z
    return tangent * jnp.where(z < -_TAIL, tail, jnp.exp(-z * z / 2 - _LOG_ROOT_TWO_PI - value))


log_cdf.defjvps(_log_cdf_tangent)


def log_between(low: jax.Array, high: jax.Array) -> jax.Array:
    """The log chance that a standard normal lies between two limits, in either tail."""
    far, near = log_cdf(jnp.stack([jnp.minimum(low, -high), jnp.minimum(high, -low)]))
    return near + jnp.log(-jnp.expm1(jnp.minimum(far - near, -1e-7)))


def log_standard_improvement(z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """log E[max(z - Z, 0)] for a standard normal Z, and its derivative, without underflow.

    Ament et al. 2023, "Unexpected improvements to expected improvement for Bayesian optimization".
    """
    in_tail, log_density = z < -_TAIL, -z * z / 2 - _LOG_ROOT_TWO_PI
    t = jnp.maximum(-z, _TAIL)
    fraction, below = _tail_fraction(t), erfc(-z / math.sqrt(2)) / 2
    direct = jnp.exp(log_density) + z * below
    logs = jnp.log(jnp.where(in_tail, fraction / (t + fraction), direct))
    logs += jnp.where(in_tail, log_density, 0)
    return logs, jnp.where(in_tail, 1, below) / jnp.where(in_tail, fraction, direct)


def _tail_fraction(t: jax.Array) -> jax.Array:
    """1 / (t + 2 / (t + 3 / (t + ...))), from Laplace's continued fraction for Mills' ratio."""
    depth = 48 if t.dtype.itemsize == 8 else 12
    # Divided through by t at each level, the recurrence needs one division and cannot overflow.
    inverse_square = 1 / (t * t)
    numerator, denominator = jnp.ones_like(t), jnp.ones_like(t)
    for k in range(depth, 1, -1):
        numerator, denominator = denominator, denominator + k * inverse_square * numerator
    return numerator / (denominator * t)
