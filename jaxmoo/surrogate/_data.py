"""The evaluations of a search: as they are stored, and as its models take them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxmoo._numerics.maths import extremes
from jaxmoo._precision import bits, exact
from jaxmoo._tracing.arrays import Array, namespace
from jaxmoo._tracing.tags import saved_as
from jaxmoo.surrogate._penalties import find_penalties
from jaxmoo.surrogate._settings import Settings

FARTHEST = 1e12  # ranges from the data to a reference or a limit; its square still fits


@saved_as("surrogate.Evaluations", version=3)
class Evaluations(NamedTuple):
    """A table of evaluations. Its values are float64, as `bits.pack` gives them."""

    unit: Array  # (N, D)
    x: Array  # (N, D, 2)
    y: Array  # (N, M, 2)
    outputs: Array  # (N, T + C, 2) the minimised targets, and then the constraints
    errors: Array  # (N, O, 2) of the modelled outputs: NaN if unknown, infinite if not measured
    outside: Array  # (N,) beyond the bounds or rules


class Units(NamedTuple):
    """For each modelled output, the map from its share of its range to its own units."""

    origin: Array  # (O, 3) as `exact.split` gives
    span: Array
    exponent: Array  # of the power of two that both were divided by

    def undo(self, shares: Array) -> Array:
        """(..., K) shares of the first K outputs in their own units; in float64 if concrete."""
        xp, k = namespace(self, shares), shares.shape[-1]
        parts = exact.join(self.origin)[:k], self.span[:k], self.exponent[:k], shares
        origin, span, exponent, shares = xp.broadcast_arrays(*parts)
        return xp.ldexp(origin + span * shares.astype(origin.dtype), exponent)


class Data(NamedTuple):
    """The modelled outputs: the minimised targets or objectives, and then the constraints."""

    unit: jax.Array  # (N, D)
    shares: jax.Array  # (O, N) of each output's range; NaN if missing, a penalty or unused
    errors: jax.Array | None  # (O, N) in the same units; NaN if unknown, and None if not noisy
    zero: jax.Array  # (O,) in the same units: each target's reference, and each constraint's high
    low: jax.Array | None  # (O,) each constraint's low limit; None for `g <= 0`
    floored: jax.Array  # (O,) whether the least value is a 0 that several rows share
    failed: jax.Array  # (N,)
    incomplete: jax.Array  # (N,) rows with an output that was not measured
    outside: jax.Array  # (N,)
    units: Units
    n: Array


def excess(outputs: jax.Array, m: int, high: jax.Array, low: jax.Array | None) -> jax.Array:
    """How far (O, N) outputs after the first `m` lie beyond their (O,) limits; <= 0 within."""
    above = outputs[m:] - high[m:, None]
    return above if low is None else jnp.maximum(above, low[m:, None] - outputs[m:])


def modelled_outputs(design: Settings, rows: Evaluations) -> Array:
    """The (N, O, 2) words of what is modelled. A maximised objective has its sign flipped."""
    if not design.composite:
        return rows.outputs
    signs = (~jnp.asarray(design.goals.minimize)).astype(jnp.uint32) << 31
    y = jnp.asarray(rows.y) ^ jnp.stack([jnp.zeros_like(signs), signs], axis=-1)[None]
    return jnp.hstack([y, rows.outputs[:, 1:]])


def scale_exponents(words: Array) -> Array:
    """The powers of two that bring each column of (..., N, O) values into float32's range.

    A penalty such as 1e300 would leave the others no digits. It is passed over, and overflows.
    """
    xp, each = namespace(words), bits.exponents(words[..., None, :, :])
    ordinary = bits.are_finite(words) & (each < 40) & (words[..., 1] << 1 != 0)
    absurd = (each > 100) & ordinary.any(axis=-2, keepdims=True)
    return bits.exponents(xp.where(absurd[..., None], 0, words))


def as_data(design: Settings, rows: Evaluations, n: Array, size: int) -> Data:
    """The first `size` rows, of which `n` are evaluated."""
    rows, m = jax.tree.map(lambda a: jnp.asarray(a)[:size], rows), design.n_responses
    words = modelled_outputs(design, rows)
    exponents = scale_exponents(words)
    parts = bits.as_parts(words, exponents[None])
    # Subtracting each column's minimum keeps small differences at a large offset. The leading parts
    # can tie, so it takes a second look to find that minimum.
    values = parts[..., 0]
    for _ in range(2):
        least = jnp.where(jnp.isfinite(values), values, jnp.inf).argmin(axis=0)
        origin = jnp.nan_to_num(parts[least, jnp.arange(len(least))], posinf=0, neginf=0)
        values = jnp.asarray(exact.join(parts - origin[None]))
    values = jnp.where(jnp.isfinite(values), jnp.maximum(values, 0), jnp.nan)
    floored = (origin[:, 0] == 0) & ((values == 0).sum(axis=0) > 1) & (values > 0).any(axis=0)

    zero = jnp.zeros_like(origin)
    if design.reference is not None:
        reference = bits.as_parts(jnp.asarray(design.reference), exponents[:m])
        zero = zero.at[:m].set(jnp.where(design.goals.minimize[:, None], reference, -reference))
    low = None
    if design.goals.limits is not None:
        ends = bits.as_parts(jnp.asarray(design.goals.limits), exponents[m:, None])
        low = jnp.asarray(exact.join(zero.at[m:].set(ends[:, 0]) - origin))
        zero = zero.at[m:].set(ends[:, 1])
    limits = jnp.asarray(exact.join(zero - origin))

    errors = jnp.asarray(exact.join(bits.as_parts(rows.errors, exponents[None])))
    unmeasured = ~bits.are_finite(rows.errors) & ~jnp.isnan(errors)
    penalties = find_penalties(values, bits.as_parts(words, jnp.int32(0)))
    failed = _failed_rows(m, values, excess(values.T, m, limits, low), penalties, unmeasured)
    failed |= ~bits.are_finite(rows.outputs[:, 0]) & ~jnp.isnan(values).any(axis=1)
    values = jnp.where(penalties | unmeasured, jnp.nan, values)
    high = extremes(values, ~jnp.isnan(values))[1]
    span = jnp.where(high > 0, high, 1)
    return Data(
        unit=rows.unit,
        shares=(values / span[None]).T,
        errors=jnp.minimum(errors / span[None], 1e4).T if design.noisy else None,
        zero=jnp.clip(limits / span, -FARTHEST, FARTHEST),
        low=None if low is None else jnp.clip(low / span, -FARTHEST, FARTHEST),
        floored=floored & (not design.noisy),
        failed=failed & (jnp.arange(size, dtype=jnp.int32) < n),
        incomplete=jnp.any(unmeasured, axis=1),
        outside=rows.outside,
        units=Units(origin, span, exponents),
        n=n,
    )


def _failed_rows(
    m: int, values: jax.Array, beyond: jax.Array, penalties: jax.Array, unmeasured: Any
) -> jax.Array:
    """The rows to keep away from. An efficient row is not one, since its penalty may be real."""
    feasible = ~jnp.isnan(values).any(axis=1) & (beyond <= 0).all(axis=0)
    columns = values.T[:m]
    no_worse = (columns[:, :, None] <= columns[:, None]).all(axis=0)
    spared = feasible & ~(feasible[:, None] & no_worse & ~no_worse.T).any(axis=0)
    return (jnp.isnan(values) & ~unmeasured).any(axis=1) | penalties.any(axis=1) & ~spared
