"""The map from the weights of a weighted sum to its solution."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxmoo import sampling
from jaxmoo._core import exact, lbfgs
from jaxmoo._core.boundary import padded_size, to_host
from jaxmoo._core.checks import (
    Array,
    ArrayLike,
    as_floats,
    in_common,
    is_traced,
    namespace,
    require,
)
from jaxmoo._core.pytree import callable_pytree, pytree
from jaxmoo._core.settings import as_step_limit
from jaxmoo.bezier._basis import as_params, indices
from jaxmoo.bezier._fit import fit
from jaxmoo.bezier._model import Model

_HELD_OUT = 20


@pytree
class SolutionMap:
    """Call it on (..., M) weights for the solutions and their objective values, with no solving."""

    x: Model
    """From weights to solutions."""
    y: Model
    """From weights to objective values."""
    x_error: Array
    """The root mean squared distance to the solutions at held-out weights."""
    y_error: Array
    """The same for their objective values."""
    converged: Array
    """Whether every weighted sum was solved."""

    def __call__(self, weights: ArrayLike) -> tuple[Array, Array]:
        return self.x(weights), self.y(weights)

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.x_error):
            return "bezier.SolutionMap(...)"
        remark = "" if self.converged else "\n- Some weighted sums did not converge."
        return (
            f"Solution map of degree {self.x.degree}: held-out error {self.x_error:.3g} in the "
            f"solutions and {self.y_error:.3g} in the objectives{remark}"
        )


def solve_weighted_sums(
    objectives: Callable[[Array], Array],
    start: ArrayLike,
    weights: ArrayLike,
    *,
    max_steps: int = 1000,
) -> tuple[Array, Array, Array]:
    """Minimise `weights @ objectives(x)` for each row of weights, in one vmapped L-BFGS.

    Args:
        objectives: A differentiable JAX function from one (D,) point to its (M,) values.
        start: (D,) where every search starts. There are no bounds.
        weights: (n, M) points of the simplex.
        max_steps: The most evaluations in each search.

    Returns:
        The (n, D) solutions, their (n, M) values, and whether each search converged.
    """
    first, t = _as_start(start), as_params(weights, name="weights")
    if t.ndim != 2 or not len(t):
        raise ValueError(f"weights must have shape (n, M) with rows, not {t.shape}.")
    function = callable_pytree(objectives, "objectives")
    rows = t if is_traced(t) else np.resize(t, (padded_size(len(t), fine_from=16), t.shape[1]))
    solved = _solve(function, first, rows, as_step_limit(max_steps, "max_steps"))
    return tuple(a[: len(t)] for a in (solved if is_traced(solved) else to_host(solved)))


def solution_map(
    objectives: Callable[[Array], Array],
    start: ArrayLike,
    degree: int = 5,
    *,
    key: Array,
    weights: ArrayLike | None = None,
    max_steps: int = 1000,
) -> SolutionMap:
    """Solve some weighted sums, and fit the map from any weights to their solution.

    For strongly convex objectives that map is continuous and covers the whole Pareto set (Mizota,
    Hamada and Ichiki 2021, "All unconstrained strongly convex problems are weakly simplicial").

    Args:
        objectives, start, max_steps: As for `solve_weighted_sums`.
        degree: Of the Bézier simplices.
        key: Draws the 20 held-out weights.
        weights: (n, M) to solve at; by default a grid with twice as many points as the model has.

    Example:
        >>> def distances(x):
        ...     return (x - np.array([1, 5], x.dtype)) ** 2
        >>> found = solution_map(distances, [0.0], degree=2, key=jax.random.key(0))
        >>> found([0.75, 0.25])[0].round(3)
        array([2.])
    """
    first = jax.ShapeDtypeStruct(_as_start(start).shape, exact.float_type())
    m = math.prod(jax.eval_shape(callable_pytree(objectives, "objectives"), first).shape)
    if weights is None:
        weights = sampling.simplex_grid_of(m, 2 * len(indices(degree, m)))
    taught, held = as_params(weights, name="weights"), sampling.random_simplex(key, _HELD_OUT, m)
    if taught.shape[1:] != (m,) or not len(taught):
        raise ValueError(f"weights must have shape (n, {m}) with rows, not {taught.shape}.")
    xp = namespace(taught, held, start)
    taught, held = in_common(taught, held)
    *solved, converged = solve_weighted_sums(
        objectives, start, xp.concatenate([taught, held]), max_steps=max_steps
    )
    models = [fit(taught, values[:-_HELD_OUT], degree, method="direct").model for values in solved]
    errors = [
        xp.linalg.norm(xp.subtract(*in_common(model(held), values[-_HELD_OUT:]))) / _HELD_OUT**0.5
        for model, values in zip(models, solved, strict=True)
    ]
    return SolutionMap(models[0], models[1], errors[0], errors[1], converged.all())


def _as_start(start: ArrayLike) -> Array:
    point = as_floats(start, "start")
    if point.ndim != 1 or not point.size:
        raise ValueError(f"start must be one (D,) point, not of shape {point.shape}.")
    require(abs(point) < np.inf, point, "start", "finite")
    return point


@jax.jit
def _solve(
    objectives: Any, start: Array, weights: Array, max_steps: Array
) -> tuple[Array, Array, Array]:
    if (shape := jax.eval_shape(objectives, start).shape) != weights.shape[1:]:
        raise ValueError(
            f"objectives gives shape {shape} for one point, but weights has shape {weights.shape}."
        )

    def one(w: Array) -> tuple[Array, Array, Array]:
        def weighted_sum(x: Array) -> Array:
            return (w * objectives(x)).sum()

        found = lbfgs.minimize(weighted_sum, start, max_steps=max_steps, tolerance=0)
        return found.x, objectives(found.x), found.converged

    return jax.vmap(one)(weights.astype(start.dtype))
