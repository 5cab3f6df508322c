"""Turn several objectives into one that is minimised.

Each function here returns a callable from (..., M) values to (...) scores, which suits the
surrogate loop's `scalarize=`. It is a pytree, so `vmap` sweeps its weights. Concrete values are
scored at their own precision, and a NaN gives NaN.
"""

from collections.abc import Callable

import jax.numpy as jnp

from jaxmoo._core.boundary import like_input
from jaxmoo._core.checks import (
    Array,
    ArrayLike,
    as_floats,
    as_positive,
    as_scalar,
    as_weights,
    in_common,
    namespace,
    one_per,
    require,
)
from jaxmoo._core.maths import root, total
from jaxmoo._core.points import as_directions
from jaxmoo._core.pytree import pytree, static
from jaxmoo._core.rows import for_each_row

__all__ = ["Scalarizer", "achievement", "chebyshev", "pbi", "weighted_sum"]


@pytree
class Scalarizer:
    """A rule, with its weights and the point from which it measures."""

    rule: str = static()
    weights: Array
    origin: Array
    minimize: Array
    strength: Array

    def __call__(self, y: ArrayLike) -> Array:
        """The scores of (..., M) objective values."""
        values = as_floats(y, "y")
        if values.shape[-1:] != self.weights.shape:
            raise ValueError(f"y must have shape (..., {len(self.weights)}), not {values.shape}.")
        values, *settings = in_common(values, self.weights, self.origin, self.strength)
        scores = for_each_row(_score, values, self.minimize, *settings, rule=self.rule)
        return like_input(scores[()], y)


def weighted_sum(weights: ArrayLike, minimize: ArrayLike = True) -> Scalarizer:
    """`sum(w y)`, with maximised objectives negated. Its minima lie on convex parts of a front.

    Example:
        >>> weighted_sum([0.5, 0.5])([[1, 3], [2, 4]])
        array([2., 3.])
    """
    return _scalarizer("weighted_sum", weights, 0, "", minimize, 0, "")


def chebyshev(
    weights: ArrayLike, minimize: ArrayLike = True, *, ideal: ArrayLike = 0, rho: float = 0.05
) -> Scalarizer:
    """`max(w |y - ideal|) + rho sum(w |y - ideal|)`, which reaches concave parts of a front too.

    The ideal point must be at least as good as any value. The sum keeps weakly efficient points
    from tying (Steuer and Choo 1983, "An interactive weighted Tchebycheff procedure").

    Example:
        >>> float(chebyshev([1, 2], rho=0)([3, 2]))
        4.0
    """
    return _scalarizer("chebyshev", weights, ideal, "ideal", minimize, rho, "rho")


def achievement(
    weights: ArrayLike, minimize: ArrayLike = True, *, aspiration: ArrayLike, rho: float = 1e-6
) -> Scalarizer:
    """`max(w (y - aspiration)) + rho sum(w (y - aspiration))`: negative once every aim is beaten.

    Its minimum is efficient whether or not the aspiration can be reached (Wierzbicki 1980, "The use
    of reference objectives in multiobjective optimization").

    Example:
        >>> float(achievement([1, 1], aspiration=[3, 3], rho=0)([1, 2]))
        -1.0
    """
    return _scalarizer("achievement", weights, aspiration, "aspiration", minimize, rho, "rho")


def pbi(
    weights: ArrayLike, minimize: ArrayLike = True, *, ideal: ArrayLike = 0, penalty: float = 5
) -> Scalarizer:
    """The distance from the ideal along `weights`, plus `penalty` times the distance across.

    Penalty-based boundary intersection, from Zhang and Li 2007, "MOEA/D".

    Example:
        >>> float(pbi([1, 0])([2, 1]))
        7.0
    """
    return _scalarizer("pbi", weights, ideal, "ideal", minimize, penalty, "penalty")


def _scalarizer(
    rule: str,
    weights: ArrayLike,
    origin: ArrayLike,
    origin_name: str,
    minimize: ArrayLike,
    strength: float,
    strength_name: str,
) -> Scalarizer:
    weights = as_weights(weights)
    origin = one_per(as_floats(origin, origin_name), len(weights), origin_name, "objective")
    require(namespace(origin).isfinite(origin), origin, origin_name, "finite")
    factor = as_positive(as_scalar(strength, strength_name), strength_name, or_zero=True)
    return Scalarizer(rule, weights, origin, as_directions(minimize, len(weights)), factor)


def _score(
    y: Array, minimize: Array, weights: Array, origin: Array, strength: Array, rule: str
) -> Array:
    return _RULES[rule](jnp.where(minimize, y - origin, origin - y), weights, strength)


def _weighted(excess: Array, weights: Array) -> Array:
    return jnp.where(jnp.isinf(excess) & (weights == 0), 0, excess) * weights


def _augmented_worst(excess: Array, weights: Array, rho: Array) -> Array:
    terms = _weighted(excess, weights)
    return terms.max() + _weighted(total(terms), rho)


def _along_and_across(excess: Array, weights: Array, penalty: Array) -> Array:
    direction = weights / jnp.linalg.norm(weights)
    unbounded, excess = jnp.isinf(excess).any(), jnp.where(jnp.isinf(excess), 0, excess)
    along = total(excess * direction)
    score = along + penalty * root(total(jnp.square(excess - along * direction)))
    return jnp.where(unbounded, score + jnp.inf, score)


_RULES: dict[str, Callable[..., Array]] = {
    "weighted_sum": lambda excess, weights, _: total(_weighted(excess, weights)),
    "chebyshev": lambda excess, weights, rho: _augmented_worst(abs(excess), weights, rho),
    "achievement": _augmented_worst,
    "pbi": _along_and_across,
}
