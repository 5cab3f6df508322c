"""Map the values of variables to and from the unit cube.

Each value is held as a "number". For a real variable that is the value itself. For an integer or a
choice it is the offset from the first value, which float32 holds exactly.
"""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._precision import exact
from jaxmoo._tracing.arrays import Array, ArrayT, is_traced, namespace, to_host
from jaxmoo.space._variables import Kind


class Cube:
    """The arithmetic of a `Space`, which supplies `kinds` and the (D, 2, 3) bounds `ends`."""

    kinds: tuple[Kind, ...]
    ends: Array

    @functools.cached_property
    def discrete(self) -> np.ndarray:
        """(D,) which variables are integers or choices."""
        return np.array([kind.discrete for kind in self.kinds])

    @functools.cached_property
    def unordered(self) -> np.ndarray:
        """(D,) which variables have values that are no nearer to one another than to any other."""
        return np.array([bool(kind.choices) for kind in self.kinds])

    @property
    def levels(self) -> Array:
        """(D,) how many values each variable has; infinity for a real one with a range."""
        span = self._span()
        return namespace(span).where(self.discrete | (span == 0), span + 1, np.inf)

    def snap(self, unit: Array) -> jax.Array:
        """Unit points with each discrete coordinate moved onto the value that it selects."""
        snapped = jnp.where(self._span()[None] > 0, unit, 0.5)
        if not self.discrete.any():
            return snapped
        offsets = self._offsets_from_unit(unit)
        return jnp.where(
            self.discrete[None], self._unit_from_offsets(offsets).astype(unit.dtype), snapped
        )

    @property
    def linear(self) -> bool:
        """Whether every variable is real, on a linear scale."""
        return not (self.discrete.any() or self._logs.any())

    @property
    def n_features(self) -> int:
        """How many columns `features` gives."""
        return sum(len(kind.choices) or 1 for kind in self.kinds)

    def features(self, unit: ArrayT) -> ArrayT:
        """A model's inputs for (N, D) unit points. Any two choices lie 1 apart, as two ends do."""
        if not any(kind.choices for kind in self.kinds):
            return unit
        columns = zip(self.kinds, unit.T[..., None], strict=True)
        return namespace(unit).hstack([self._features_of(*pair) for pair in columns])

    @staticmethod
    def _features_of(kind: Kind, column: Array) -> Array:
        if not kind.choices:
            return column
        indices = np.arange(len(kind.choices), dtype=column.dtype)[None]
        one_hot = namespace(column).floor(column * len(kind.choices)) == indices
        return one_hot.astype(column.dtype) / 2**0.5

    @property
    def n_dimensions(self) -> int:
        """How many variables an initial design has to cover."""
        return len(self.kinds)

    @property
    def n_points(self) -> Array:
        """How many distinct points there are. Past 2,048 it may be any larger number."""
        return self.levels.prod()

    def reserve(self, n: int) -> jax.Array:
        """`n` unit points, which are distinct as far as the space has so many.

        A discrete variable takes its first values, and a real one the centres of equal cells.
        """
        counts = jnp.minimum(self.levels, n).astype(jnp.int32)
        rest, indices = jnp.arange(n, dtype=jnp.int32), []
        for count in counts:
            indices.append(lax.rem(rest, count))
            rest = lax.div(rest, count)
        steps, counts = (a.astype(self.ends.dtype) for a in (jnp.stack(indices, axis=1), counts))
        middles = (steps + 0.5) / counts[None]
        return self.snap(jnp.where(self.discrete[None], self._unit_from_offsets(steps), middles))

    def from_unit(self, unit: Array) -> Array:
        """Numbers from unit points; in float64 if all is concrete."""
        xp = namespace(self.ends, unit)
        offsets = self._offsets_from_unit(xp.asarray(unit, float if xp is np else None))
        low, high = self._host_limits if xp is np else self._traced_limits(offsets.dtype)
        return xp.minimum(low[..., None, :] + offsets, high[..., None, :])

    @property
    def _host(self) -> Self:
        """With concrete bounds in NumPy, so that using them runs nothing on a device."""
        return (
            self if is_traced(self.ends) or isinstance(self.ends, np.ndarray) else self._host_copy
        )

    @functools.cached_property
    def _host_copy(self) -> Self:
        return to_host(self)

    def _origin(self) -> Array:
        """(D, 3) each variable's lowest number, as `exact.split` gives; 0 if it is discrete."""
        low = self._host.ends[..., 0, :]
        return namespace(low).where(np.broadcast_to(self.discrete[:, None], low.shape), 0, low)

    def _number_limits(self) -> tuple[Array, Array]:
        """(D,) the lowest and the highest number of each variable."""
        high = exact.join(self._host.ends[..., 1, :])
        discrete = np.broadcast_to(self.discrete, high.shape)
        return exact.join(self._origin()), namespace(high).where(discrete, self._span(), high)

    @functools.cached_property
    def _host_limits(self) -> tuple[Array, Array]:
        return self._number_limits()

    def _traced_limits(self, dtype: np.dtype) -> tuple[Array, Array]:
        """The limits rounded inwards, so that a float32 point lies within float64 bounds."""
        ends = jnp.asarray(self.ends).astype(dtype)
        heads, rests, inwards = ends[..., 0], ends[..., 1], np.array([1, -1], dtype)
        inwards = np.broadcast_to(inwards, heads.shape)
        inner = heads + jnp.where(
            rests * inwards > 0, inwards * jnp.abs(heads) * np.finfo(dtype).eps, 0
        )
        inner = jnp.where(inner[..., :1] <= inner[..., 1:], inner, heads[..., :1])
        if self.discrete.any():
            steps = jnp.where(inwards > 0, 0, jnp.asarray(self._span(), dtype)[..., None])
            inner = jnp.where(np.broadcast_to(self.discrete[:, None], inner.shape), steps, inner)
        inner = lax.optimization_barrier(inner)
        return inner[..., 0], inner[..., 1]

    def _first_integers(self) -> Array:
        """(D,) the low ends of discrete variables."""
        return self._sum_halves() if is_traced(self.ends) else self._host_firsts

    @functools.cached_property
    def _host_firsts(self) -> Array:
        return self._sum_halves()

    def _sum_halves(self) -> Array:
        """Each half fits a float32."""
        low = self._host.ends[..., 0, :]
        xp = namespace(low)
        low = xp.where(np.broadcast_to(self.discrete[:, None], low.shape), low, 0)
        upper = xp.floor(low[..., 0] / 2**16)
        return upper.astype(int) * 2**16 + (low[..., 0] - upper * 2**16 + low[..., 1]).astype(int)

    def _span(self) -> Array:
        """(D,) the distance from each variable's low end to its high end."""
        return _width(self.ends) if is_traced(self.ends) else self._host_span

    @functools.cached_property
    def _host_span(self) -> Array:
        return _width(self._host.ends)

    @functools.cached_property
    def _logs(self) -> np.ndarray:
        return np.array([[kind.log for kind in self.kinds]])

    def _scale(self, like: Array) -> tuple[Any, Array, Array, Array | None]:
        """The array module, and each variable's span, margin and base of its logarithm.

        A discrete variable has a margin of half a step at each end, so that its end values get full
        cells. The base is None if no variable is logarithmic.
        """
        xp = namespace(self.ends, like)
        span = xp.asarray(self._span(), like.dtype)[..., None, :]
        margin = (self.discrete / 2).astype(like.dtype)[None]
        if not self._logs.any():
            return xp, span, margin, None
        low = xp.asarray(exact.join(self._host.ends[..., 0, :]), like.dtype)[..., None, :]
        return xp, span, margin, xp.where(self._logs, low - margin, 1)

    def _offsets_from_unit(self, unit: Array) -> Array:
        """For unit points, each value's distance above its variable's low end."""
        xp, span, margin, base = self._scale(unit)
        offsets = unit * (span + 2 * margin)
        if base is not None:
            log_span = xp.log1p((span + 2 * margin) / base)
            offsets = xp.where(self._logs, base * xp.expm1(unit * log_span), offsets)
        elif not self.discrete.any():
            return offsets
        return xp.clip(xp.where(margin > 0, xp.floor(offsets), offsets), 0, span)

    def _unit_from_offsets(self, offsets: Array) -> Array:
        """The inverse of `_offsets_from_unit`."""
        xp, span, margin, base = self._scale(offsets)
        part, whole = xp.clip(offsets, 0, span) + margin, span + 2 * margin
        if base is not None:
            part = xp.where(self._logs, xp.log1p(part / base), part)
            whole = xp.where(self._logs, xp.log1p(whole / base), whole)
        return xp.where(span > 0, part / xp.where(span > 0, whole, 1), 0.5)

    def _unit_beyond(self, offsets: Array) -> Array:
        """Like `_unit_from_offsets`, but a value outside its range lies outside the cube."""
        xp, span, margin, base = self._scale(offsets)
        part, whole = offsets + margin, span + 2 * margin
        if base is not None:
            part = xp.where(self._logs, xp.log1p(xp.maximum(part / base, -1 + 1e-7)), part)
            whole = xp.where(self._logs, xp.log1p(whole / base), whole)
        # A variable with one value has no range to measure by, so its size serves.
        size = xp.abs(xp.asarray(exact.join(self._host.ends[..., 0, :]), offsets.dtype))[None]
        size = xp.where((size > 0) & ~self._logs, size, 1)
        unit = xp.where(whole > 0, part / xp.where(whole > 0, whole, 1), 0.5 + part / size)
        return xp.where((offsets < 0) | (offsets > span), unit, self._unit_from_offsets(offsets))


def _width(ends: Array) -> Array:
    return exact.join(ends[..., 1, :] - ends[..., 0, :])
