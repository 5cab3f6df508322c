"""Cholesky factors of padded matrices. The mask `real` is false for the rows of padding."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._tracing.arrays import Array


def with_noise(signal: Array, noise: Array, real: Array) -> jax.Array:
    """The matrix with one `noise`, or one each, on its diagonal, and the identity for padding."""
    identity = jnp.eye(len(real), dtype=signal.dtype)
    return jnp.where(
        real[:, None] & real[None], signal + jnp.reshape(noise, (-1, 1)) * identity, identity
    )


def cholesky(covariance: Array) -> jax.Array:
    """The lower Cholesky factor; NaN on failure."""
    return lax.linalg.cholesky(jnp.asarray(covariance), symmetrize_input=False)


def inverse_of(factor: Array, real: Array) -> jax.Array:
    """The inverse of a Cholesky factor, with zeros for the padding."""
    present = jnp.diag(real.astype(factor.dtype))
    return lax.linalg.triangular_solve(factor, present, left_side=True, lower=True)


def inverse_cholesky(covariance: Array, real: Array) -> jax.Array:
    """The inverse of the covariance's Cholesky factor."""
    return inverse_of(cholesky(covariance), real)
