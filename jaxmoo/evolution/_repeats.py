"""Replace the children that would repeat an evaluation, as many do among discrete variables."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._numerics.draws import quick_uniform
from jaxmoo._tracing.arrays import Array
from jaxmoo.space import Space

MOST_REMEMBERED = 2**14
_MOST_SIBLINGS = 1024  # past this, comparing the children with each other costs more than it saves
_N_TRIES = 12


def without_repeats(
    key: jax.Array, space: Space, children: jax.Array, seen: jax.Array, counted: Array
) -> jax.Array:
    """The (B, D) children. Each that equals a `counted` row of `seen`, or another, mutates again.

    It does so more strongly with each try, and stays a repeat only if few points are left.
    """
    n, d = children.shape
    if n > _MOST_SIBLINGS:
        return children
    known, earlier = _digests(seen), np.tri(n, k=-1, dtype=bool)

    def repeats(points: jax.Array) -> jax.Array:
        digests = _digests(points)[:, None]
        is_known = ((digests == known[None]) & counted[None]).any(axis=1)
        return is_known | ((digests == digests.T) & earlier).any(axis=1)

    def mutate(carry: Any) -> Any:
        i, points, again = carry
        own, strength = jax.random.fold_in(key, i), 1.5 ** i.astype(points.dtype)
        chances, steps, fresh = quick_uniform(own, (3, n, d), points.dtype)
        cells = jnp.where(space.discrete, 1 / space.levels, 0).astype(points.dtype)[None]
        moved = points + jnp.sign(steps - 0.5) * (cells + 0.02 * strength * fresh)
        moved = jnp.where(space.unordered[None], fresh, moved)
        changes = chances <= jnp.maximum(strength / d, chances.min(axis=1, keepdims=True))
        moved = space.repair(space.nudged(own, points, jnp.where(changes, moved, points)))
        points = jnp.where(again[:, None], moved, points)
        return i + 1, points, repeats(points)

    start = jnp.int32(0), children, repeats(children)
    return lax.while_loop(lambda carry: (carry[0] < _N_TRIES) & carry[2].any(), mutate, start)[1]


def _digests(unit: jax.Array) -> jax.Array:
    """32 bits for each point, the same for those that differ only by rounding."""
    cells = jnp.floor(unit * 2**20 + 0.37).astype(jnp.int32).astype(jnp.uint32)
    odd = np.random.default_rng(0).integers(2**31, size=(1, unit.shape[1]), dtype=np.uint32) * 2 + 1
    mixed = cells * odd
    return ((mixed ^ mixed >> 15) * odd).sum(axis=1, dtype=jnp.uint32)
