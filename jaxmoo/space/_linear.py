"""Linear rules on the variables, and the projection of points onto them.

Points here are (B, K) offsets of the ruled columns from their low ends, each within its own `Box`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._inputs.checks import as_floats, as_scalar, in_brief, require
from jaxmoo._numerics.control_flow import repeat
from jaxmoo._numerics.maths import matmul
from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static

_MOST_STEPS = 32
_MOST_SOLVER_STEPS = 16
_WEIGHING = 2e-3  # how far a told point may miss an equality, as a share of the sum of its terms


class Linear(NamedTuple):
    """What `linear` returns."""

    coefficients: dict[str, np.ndarray]
    low: float
    high: float


def linear(
    coefficients: Mapping[str, ArrayLike], *, low: float | None = None, high: float | None = None
) -> Linear:
    """The rule that a weighted sum of variables lies from `low` to `high`, for `define`.

    With equal ends it is an equality, such as that of a mixture. A vector of booleans takes one
    coefficient, or one for each entry. An inactive variable counts as 0.
    """
    if not hasattr(coefficients, "items"):
        raise TypeError(f"coefficients must be a dict by name, not {in_brief(coefficients)}.")
    if low is None and high is None:
        raise ValueError("A linear rule needs low=, high= or both.")
    terms = {name: as_floats(one, f"coefficients[{name!r}]") for name, one in coefficients.items()}
    ends = [-np.inf if low is None else as_scalar(low, "low")]
    ends += [np.inf if high is None else as_scalar(high, "high")]
    if is_traced(terms, ends):
        raise TypeError("A rule cannot be traced. Define the space first, and pass it in.")
    for name, term in terms.items():
        require(np.isfinite(term), term, f"coefficients[{name!r}]", "finite")
    if not any(term.any() for term in terms.values()):
        raise ValueError("coefficients must have an entry that is not 0.")
    require(ends[0] <= ends[1], ends, "(low, high)", "in order, with low <= high")
    return Linear({name: np.array(term, float) for name, term in terms.items()}, *map(float, ends))


class Box(NamedTuple):
    """The (B, K) limits of each offset. They are equal where it may not move."""

    least: Array
    most: Array


@pytree(tag="space.Polytope")
class Polytope:
    """R rules `low <= matrix @ offsets <= high` on K columns."""

    columns: tuple[int, ...] = static()
    discrete: tuple[bool, ...] = static()
    words: Array  # (R, K + 2, 2) the matrix, low and high, as `bits.pack` gives
    exact: Array  # (R,) whether sums of whole offsets, and of ranges, need no rounding
    ranges: Array  # (2, K, 2) likewise, the low ends and the spans
    blur: Array  # (K,) by how much a logarithmic scale multiplies the rounding of an offset

    @property
    def origin(self) -> Array:
        """(K,) the low ends."""
        return bits.unpack(self.ranges[0])

    @property
    def span(self) -> Array:
        """(K,) the largest offsets."""
        return bits.unpack(self.ranges[1])

    def box(self, active: Array) -> Box:
        """The limits of (B, K) columns. An inactive one is held where its value is 0."""
        xp, zero = namespace(self, active), -self.origin[None]
        return Box(xp.where(active, 0, zero), xp.where(active, self.span[None], zero))

    def holds(self, offsets: jax.Array, box: Box) -> jax.Array:
        """(B,) which points keep the rules so well that no rounding can break an inequality."""
        matrix, low, high = self._rules(box)
        sums, rounding = matmul(offsets, matrix.T), self._rounding(offsets, matrix, low == high)
        margin = jnp.where(low == high, -2 * rounding, rounding)
        return jnp.all((low + margin <= sums) & (sums <= high - margin), axis=1)

    def nearly_holds(self, offsets: Array, box: Box) -> Array:
        """(B,) which of the user's points keep the rules, as well as anyone can weigh them out."""
        (matrix, low, high), xp = self._rules(box), namespace(self, offsets)
        dot: Any = matmul if xp is jnp else np.matmul
        offsets, weights = offsets.astype(matrix.dtype), xp.abs(matrix).T
        real = ~np.array([self.discrete])
        sizes = abs(offsets + self.origin[None])
        weighed = xp.minimum(
            dot(xp.where(real, sizes, 0), weights), dot(xp.where(real, self.span[None], 0), weights)
        )
        precision = 1e-12 if xp is np else 4 * jnp.finfo(offsets.dtype).eps
        slack = precision * dot(sizes, weights) + xp.where(low == high, _WEIGHING * weighed, 0)
        sums = dot(offsets, matrix.T)
        return ((low - slack <= sums) & (sums <= high + slack)).all(axis=1)

    def settled(self, offsets: jax.Array, box: Box) -> jax.Array:
        """Nearby points that keep the rules, with whole numbers where they are discrete."""
        offsets, discrete = self.projected(offsets, box), np.array([self.discrete])
        if discrete.any():
            offsets = self._rounded(offsets, box)
        return self.projected(offsets, box, discrete) if 0 < discrete.mean() < 1 else offsets

    def projected(self, offsets: jax.Array, box: Box, held: Any = False) -> jax.Array:
        """Nearby points that keep the rules, by Gauss-Newton steps on what they miss.

        A point that keeps them stays where it is. A rule that is broken or tight is solved as an
        equality, by the columns that can move. Columns that are `held` do not.
        """
        matrix, low, high = self._rules(box)
        unit = jnp.where(self.span > 0, self.span, 1)[None]
        norms = jnp.linalg.norm(matrix * unit, axis=1)[None]
        rows = matrix * unit / norms.T

        def missing(offsets: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            sums, rounding = matmul(offsets, matrix.T), self._rounding(offsets, matrix, low == high)
            margin = jnp.where(low == high, 0, 2 * rounding)
            gaps = jnp.clip(sums, low + margin, high - margin) - sums
            tight = (sums <= low + 2 * margin) | (sums >= high - 2 * margin)
            return gaps / norms, tight, (abs(gaps) > rounding / 2).any(axis=1, keepdims=True)

        def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            i, offsets, _ = carry
            gaps, tight, astray = missing(offsets)
            pull = matmul(gaps, rows)
            free = ((offsets > box.least) | (pull > 0)) & ((offsets < box.most) | (pull < 0))
            move = _least_squares(rows, gaps, tight, free & ~np.asarray(held) & astray)
            moved = jnp.clip(offsets + move * unit, box.least, box.most)
            return i + 1, moved, (moved != offsets).any()

        start = jnp.int32(0), jnp.clip(offsets, box.least, box.most), jnp.bool_(True)
        return lax.while_loop(lambda carry: carry[2] & (carry[0] < _MOST_STEPS), step, start)[1]

    def polished(self, offsets: np.ndarray, box: Box) -> np.ndarray:
        """The least change of float64 points that meets the equalities to their last digits."""
        matrix, low, high = self._rules(box)
        equal = low == high
        free = (offsets > box.least) & (offsets < box.most) & ~np.array([self.discrete])
        if not equal.any() or not free.any():
            return np.zeros_like(offsets)
        # In proportion to each value, as its rounding is.
        scale = np.where(free, np.minimum(offsets, box.most - offsets), 0) ** 0.5
        gaps = np.where(equal, low, 0) - np.where(equal, offsets @ matrix.T, 0)
        rows = matrix[None] * equal[..., None] * scale[:, None]
        norms = np.linalg.norm(rows, axis=2, keepdims=True) + 1e-300
        return scale * (np.linalg.pinv(rows / norms, 1e-9) @ (gaps[..., None] / norms))[..., 0]

    def _rules(self, box: Box) -> tuple[Array, Array, Array]:
        """The matrix and the (B, R) ends. A rule on inactive variables alone has none."""
        xp = namespace(self, box)
        table = bits.unpack(xp.asarray(self.words))
        matrix, low, high = table[:, :-2], table[None, :, -2], table[None, :, -1]
        active = (box.least == 0) & (box.most == self.span[None])
        applies = (active[:, None] & (matrix != 0)[None]).any(axis=2)
        return matrix, xp.where(applies, low, -np.inf), xp.where(applies, high, np.inf)

    def _rounding(self, offsets: jax.Array, matrix: Array, equal: Array) -> jax.Array:
        """(B, R) a bound on the error of each sum; for an inequality, once it is decoded too."""
        real, weights = ~np.array([self.discrete]), jnp.abs(matrix).T
        inner = real & (offsets > 0) & (offsets < self.span[None])
        decoded = matmul(jnp.where(real, jnp.abs(self.origin)[None], 0), weights)
        sizes = matmul(abs(offsets) * self.blur[None], weights) + jnp.where(equal, 0, decoded)
        inexact = ~self.exact[None] | (matmul(inner.astype(offsets.dtype), weights) > 0)
        return jnp.where(inexact, 4 * jnp.finfo(offsets.dtype).eps * sizes, 0)

    def _rounded(self, offsets: jax.Array, box: Box) -> jax.Array:
        """Round the discrete columns in turn, each so that those to come can still keep the rules.

        Rounding to the nearest would undo a small move that is spread over many. So each goes up
        with a chance of its fraction, drawn from the point itself.
        """
        matrix, low, high = self._rules(box)
        indices = np.flatnonzero(self.discrete)
        primes = (2 * np.arange(offsets.shape[1], dtype=np.uint32) + 1) * np.uint32(0x9E3779B1)
        seeds = (jnp.round(offsets).astype(jnp.uint32) * primes[None]).sum(axis=1, dtype=jnp.uint32)
        positive, negative = jnp.maximum(matrix, 0).T, jnp.minimum(matrix, 0).T
        lowest = matmul(box.least, positive) + matmul(box.most, negative)
        highest = matmul(box.most, positive) + matmul(box.least, negative)

        def step(room: Any, column: Any) -> tuple[Any, jax.Array]:
            a, offset, least, most, prime = column
            a, ends = a[None], (least[:, None] * a[None], most[:, None] * a[None])
            down, up = room[0] + jnp.maximum(*ends), room[1] + jnp.minimum(*ends)
            first, last = (
                jnp.where(a != 0, end / jnp.where(a != 0, a, 1), 0) for end in (down, up)
            )
            first, last = jnp.where(a < 0, last, first), jnp.where(a < 0, first, last)
            first = jnp.ceil(first.max(axis=1, where=a != 0, initial=-jnp.inf) - 1e-4)
            last = jnp.floor(last.min(axis=1, where=a != 0, initial=jnp.inf) + 1e-4)
            mixed = (seeds ^ prime) * jnp.uint32(0x7FEB352D)
            dither = ((mixed ^ mixed >> 15) * prime >> 8).astype(offset.dtype) / 2**24
            whole = jnp.floor(offset) + (offset % 1 > 0.01 + 0.98 * dither).astype(offset.dtype)
            whole = jnp.clip(jnp.clip(whole, first, last), least, most)
            return (down - whole[:, None] * a, up - whole[:, None] * a), whole

        each = [jnp.asarray(table).T[indices] for table in (matrix, offsets, *box)]
        _, wholes = lax.scan(step, (low - highest, high - lowest), (*each, primes[indices]))
        return offsets.at[:, indices].set(wholes.T)


def _least_squares(rows: Array, gaps: jax.Array, tight: jax.Array, free: jax.Array) -> jax.Array:
    """For each point, the least move of its free columns that best closes its tight rows' gaps.

    Conjugate gradients on the normal equations need no factorisation, and take dependent rows.
    """

    def gradient(residual: jax.Array) -> tuple[jax.Array, jax.Array]:
        direction = jnp.where(free, matmul(residual, rows), 0)
        return direction, jnp.square(direction).sum(axis=1, keepdims=True)

    scale = abs(gaps).max(axis=1, keepdims=True)
    gaps = gaps / jnp.where(scale > 0, scale, 1)

    def step(_: Array, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        move, residual, direction, size = carry
        change = jnp.where(tight, matmul(direction, rows.T), 0)
        curvature = jnp.square(change).sum(axis=1, keepdims=True)
        rate = jnp.where((size > 1e-10) & (curvature > 0), size / curvature, 0)
        residual -= rate * change
        steepest, new_size = gradient(residual)
        carried = jnp.where(rate > 0, new_size / size, 0)
        return move + rate * direction, residual, steepest + carried * direction, new_size

    start = jnp.zeros(free.shape, gaps.dtype), gaps, *gradient(gaps)
    return scale * repeat(min(*rows.shape, _MOST_SOLVER_STEPS), step, start)[0]
