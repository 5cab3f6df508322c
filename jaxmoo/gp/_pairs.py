"""Distances between all pairs of two sets of points.

They subtract before they square: expanding the square would lose close pairs in float32.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxmoo._numerics.maths import matmul
from jaxmoo._tracing.arrays import Array

_MOST_STORED = 16  # inputs, past which storing the differences costs more than making them again


class Pairs(NamedTuple):
    """All pairs of (A, D) points with (B, D) points."""

    a: jax.Array
    b: jax.Array
    squared_gaps: jax.Array | None  # (D, A, B)

    @classmethod
    def of(cls, a: jax.Array, b: jax.Array, *, reused: bool = False) -> Self:
        """`reused` pairs will meet many lengthscales, and keep their differences."""
        stored = reused or a.shape[1] <= _MOST_STORED
        return cls(a, b, jnp.square(a.T[:, :, None] - b.T[:, None, :]) if stored else None)

    def squared_distances(self, lengthscale: Array) -> jax.Array:
        """(A, B), with each input divided by its lengthscale."""
        if (gaps := self.squared_gaps) is None:
            return _squared_distances(self.a / lengthscale[None], self.b / lengthscale[None])
        return matmul(lengthscale**-2, gaps.reshape(len(gaps), -1)).reshape(gaps.shape[1:])


@jax.custom_jvp
def _squared_distances(a: jax.Array, b: jax.Array) -> jax.Array:
    # Written out, the sum fuses with its terms. The longer axis goes last, to be vectorised.
    if len(a) > len(b):
        return _squared_distances(b, a).T
    a, b = jax.lax.optimization_barrier((a.T, b.T))
    terms = (jnp.square(u[:, None] - v[None]) for u, v in zip(a, b, strict=True))
    return sum(terms, next(terms))


@_squared_distances.defjvp
def _squared_distances_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    (a, b), (da, db) = primals, tangents
    own = (a * da).sum(axis=1)[:, None] + (b * db).sum(axis=1)[None]
    return _squared_distances(a, b), 2 * (own - matmul(da, b.T) - matmul(a, db.T))
