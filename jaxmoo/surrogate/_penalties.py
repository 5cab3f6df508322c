"""Find the values that a function returns in place of NaN, such as 1,000 for a failed design."""

import jax
import jax.numpy as jnp

from jaxmoo._numerics.control_flow import repeat
from jaxmoo._numerics.maths import extremes

_APART = 4  # times the range of the other values
_FAR_APART = 2.0**20  # beside such a gap float32 could not tell the others apart
_LEVELS = 3


def find_penalties(values: jax.Array, parts: jax.Array) -> jax.Array:
    """Which of (N, O) values, whose minimum is 0, are penalties. `parts` are the unscaled ones.

    Penalties stand well above the rest of their column, and are whole numbers or nearly equal. A
    heavy tail has neither mark.
    """
    whole = (parts == jnp.round(parts)).all(axis=-1)
    repeated = (values[:, None] == values[None]).sum(axis=0) > 1

    def peel(_: jax.Array, found: jax.Array) -> jax.Array:
        kept = ~jnp.isnan(values) & ~found
        worst = extremes(values, kept)[1]
        high = kept & (values > worst[None] / 2)
        low = kept & ~high
        top, rest = extremes(values, high)[0], extremes(values, low)[1]
        n_high, n_low = high.sum(axis=0), low.sum(axis=0)
        unusual = ~whole.all(axis=0, where=low) | (top > 100 * rest)  # a count is always whole
        typed = (top == worst) & whole.all(axis=0, where=high) & unusual
        level = (n_high > 1) & (worst - top < (top - rest) / 100)
        # An output with a few levels, such as a price, has gaps and ties of its own.
        varied = (rest > 0) & (4 * (low & ~repeated).sum(axis=0) > n_low)
        marked = varied & (typed | level) & (top - rest > _APART * rest)
        huge = (rest > 0) & (top > _FAR_APART * rest) & (n_low >= n_high)
        return found | high & (marked | huge)[None]

    return repeat(_LEVELS, peel, jnp.zeros(values.shape, bool))
