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
        squared = Pairs.of(x, candidates).squared_distances(jnp.ones_like(x[0])) + 1e-12
        nearest = lax.stop_gradient(squared.min(axis=0, where=evaluated[:, None], initial=jnp.inf))
        closeness = nearest[None] / jnp.maximum(squared, nearest[None])
        weights = jnp.where(evaluated[:, None], closeness**3, 0)
        successes = jnp.where(failed[:, None], 0, weights).sum(axis=0)
        return _FAILURE_AVERSION * jnp.log(successes / weights.sum(axis=0) + 1e-12)

    return lax.cond(failed.any(), near_failures, lambda: jnp.zeros_like(candidates[:, 0]))
