"""Operators on (B, N) permutations of the integers below N."""

import jax
import jax.numpy as jnp

from jaxmoo._tracing.arrays import ArrayT, namespace

_FEW = 128  # up to here, comparing all pairs is quicker than XLA's sort


def ranks(keys: ArrayT) -> ArrayT:
    """The rank of each key in its row, with ties in order."""
    xp, n = namespace(keys), keys.shape[1]
    if n > _FEW:
        return xp.argsort(xp.argsort(keys, axis=1, stable=True), axis=1).astype("int32")
    earlier = xp.tri(n, k=-1, dtype=bool)[None]
    a, b = keys[:, :, None], keys[:, None]
    return ((b < a) | (b == a) & earlier).sum(axis=2, dtype="int32")


def inverse(orders: jax.Array) -> jax.Array:
    """The position of each item."""
    positions = jnp.broadcast_to(jnp.arange(orders.shape[1], dtype=orders.dtype), orders.shape)
    return jnp.put_along_axis(orders, orders, positions, axis=1, inplace=False)


def rearranged(draws: jax.Array, rows: jax.Array) -> jax.Array:
    """Each row after one move, which (B, 3) uniform draws pick.

    Half of the moves reverse a segment. The others move an item elsewhere, or swap two.
    """
    (low, high), move = _segment(draws, rows.shape[1]), draws[:, 2:]
    i = jnp.arange(rows.shape[1], dtype=jnp.int32)[None]
    forward, backward = jnp.where(i == high, low, i + 1), jnp.where(i == low, high, i - 1)
    swapped = jnp.where((i == low) | (i == high), low + high - i, i)
    sources = jnp.where(move < 0.5, low + high - i, jnp.where(move < 0.65, forward, backward))
    sources = jnp.where(move < 0.8, sources, swapped)
    return jnp.take_along_axis(rows, jnp.where((low <= i) & (i <= high), sources, i), axis=1)


def order_crossover(draws: jax.Array, mothers: jax.Array, fathers: jax.Array) -> jax.Array:
    """A segment of the mother in its place, and around it the other items in the father's order."""
    n = mothers.shape[1]
    low, high = _segment(draws, n)
    in_mother = jnp.take_along_axis(inverse(mothers), fathers, axis=1)
    kept = (low <= in_mother) & (in_mother <= high)
    turn = jnp.cumsum(~kept, axis=1, dtype=jnp.int32) - 1
    places = jnp.where(kept, in_mother, jnp.where(turn < low, turn, turn + high - low + 1))
    return jnp.put_along_axis(fathers, places, fathers, axis=1, inplace=False)


def _segment(draws: jax.Array, n: int) -> tuple[jax.Array, jax.Array]:
    """Two different (B, 1) positions in order; the same one if there is no other."""
    first = jnp.minimum((draws[:, :1] * n).astype(jnp.int32), n - 1)
    second = (first + 1 + jnp.minimum((draws[:, 1:2] * (n - 1)).astype(jnp.int32), n - 2)) % n
    return jnp.minimum(first, second), jnp.maximum(first, second)
