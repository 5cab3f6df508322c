"""Keep a search away from where evaluations have failed."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo.gp import Pairs
from jaxmoo.surrogate._data import Data
from jaxmoo.surrogate._settings import Settings

_FAILURE_AVERSION = 10


def log_success(design: Settings, data: Data, unit: jax.Array) -> jax.Array:
    """The log share of successes among the evaluations, weighted by inverse distance."""
    x, candidates = design.space.features(data.unit), design.space.features(unit)
    evaluated, failed = jnp.arange(len(x), dtype=jnp.int32) < data.n, data.failed

    def near_failures() -> jax.Array:
        squared = (
            Pairs.of(x, candidates).squared_distances(_lengthscales(x, evaluated, failed)) + 1e-12
        )
        nearest = lax.stop_gradient(squared.min(axis=0, where=evaluated[:, None], initial=jnp.inf))
        closeness = nearest[None] / jnp.maximum(squared, nearest[None])
        weights = jnp.where(evaluated[:, None], closeness**3, 0)
        successes = jnp.where(failed[:, None], 0, weights).sum(axis=0)
        return _FAILURE_AVERSION * jnp.log(successes / weights.sum(axis=0) + 1e-12)

    return lax.cond(failed.any(), near_failures, lambda: jnp.zeros_like(candidates[:, 0]))


def _lengthscales(x: jax.Array, evaluated: jax.Array, failed: jax.Array) -> jax.Array:
    """Shorter for the inputs that go with failure, so that one failure warns of all like it."""
    columns = jnp.hstack([x, failed[:, None].astype(x.dtype)])
    rows, count = evaluated[:, None], evaluated.sum(dtype=x.dtype)
    centred = jnp.where(rows, columns - columns.sum(axis=0, where=rows)[None] / count, 0)
    unit = centred / (jnp.linalg.norm(centred, axis=0, keepdims=True) + 1e-6)
    evidence = count * jnp.square((unit[:, :-1] * unit[:, -1:]).sum(axis=0))  # about 1 by chance
    return (1 + evidence) ** -0.75
