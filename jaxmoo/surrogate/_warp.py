"""Pull in an output's heavy tail with a shifted logarithm, and standardise the result."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxmoo._numerics.maths import safe_sqrt


class Warp(NamedTuple):
    """The map `(log1p(strength * (share - lowest)) - centre) / spread`, for each of O outputs.

    A weak one is nearly linear. `spread` is the curvature that `gp.warping` takes.
    """

    strength: jax.Array
    lowest: jax.Array
    centre: jax.Array
    spread: jax.Array

    def apply(self, shares: jax.Array) -> jax.Array:
        """(O, N) shares in the modelled form."""
        strength, lowest, centre, spread = (field[:, None] for field in self)
        return (jnp.log1p(jnp.maximum(strength * (shares - lowest), -1)) - centre) / spread

    def undo(self, modelled: jax.Array) -> jax.Array:
        """The shares of (K, N) modelled values of the first K outputs."""
        strength, lowest, centre, spread = (field[: len(modelled), None] for field in self)
        return lowest + jnp.expm1(jnp.minimum(centre + spread * modelled, 60)) / strength


def fit_warp(
    shares: jax.Array, strength: jax.Array, lowest: jax.Array
) -> tuple[Warp, jax.Array, jax.Array]:
    """The warp that standardises (N,) shares, with their modelled form and its slope at each."""
    real = ~jnp.isnan(shares)
    # A limit far below the data would leave float32 no digits for their differences.
    lowest = jnp.maximum(lowest, -100)
    raised = strength * (jnp.where(real, shares, 0) - lowest)
    logs, count = jnp.log1p(raised), jnp.maximum(real.sum(), 1).astype(shares.dtype)
    centre = logs.sum(where=real) / count
    spread = safe_sqrt(jnp.square(logs - centre).sum(where=real) / count)
    varies = shares.max(where=real, initial=0) > shares.min(where=real, initial=1)
    spread = jnp.where(varies & (spread > 0), spread, jnp.log1p(strength))
    modelled = jnp.where(real, (logs - centre) / spread, jnp.nan)
    return Warp(strength, lowest, centre, spread), modelled, strength / (1 + raised) / spread
