"""Minimise one score of a plain function, in one call."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxmoo import loop
from jaxmoo._inputs.checks import as_floats
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo._tracing.pytree import callable_pytree
from jaxmoo.loop import kit
from jaxmoo.scalarize import Scalarizer
from jaxmoo.surrogate._acquisition import Acquisition
from jaxmoo.surrogate._design import design
from jaxmoo.surrogate._result import Result
from jaxmoo.surrogate._settings import FirstColumn


def minimize(
    fun: Callable[[Any], ArrayLike],
    bounds: ArrayLike,
    *,
    key: Array,
    budget: int,
    n_initial: int | None = None,
    scalarize: Callable[[Any], Any] | None = None,
    batch: int = 1,
    noisy: bool = False,
    acquisition: Acquisition | Callable[..., Any] | None = None,
    progress: bool = True,
) -> Result:
    """Minimise an expensive Python function with a Gaussian process and log expected improvement.

    Whatever fails, the exception holds the evaluations so far, as in `jaxmoo.run_python`.

    Args:
        fun: From a (B, D) NumPy batch to (B, M) or (B,) values.
        scalarize: From (B, M) values to (B,) scores. Without it the first column is minimised.
        key: A random key.
        bounds, budget, n_initial, batch, noisy, acquisition: As for `design`.
        progress: Whether to show a progress bar.

    Returns:
        A result with the best `x`, its score `fun`, the count `nfev`, and every evaluation.

    Example:
        >>> import jax
        >>> result = minimize(lambda x: (x - 1) ** 2, [(-5, 5)], key=jax.random.key(0), budget=15)
        >>> result.x.round(1), int(result.nfev)
        (array([1.]), 15)
    """
    fun, score = callable_pytree(fun, "fun"), FirstColumn() if scalarize is None else scalarize
    plan = functools.partial(
        design,
        budget=budget,
        n_initial=n_initial,
        batch=batch,
        noisy=noisy,
        acquisition=acquisition,
    )

    def start(n_objectives: int) -> Any:
        return loop.initialize(plan(bounds, n_objectives, scalarize=score), key)

    # The first points do not depend on the number of objectives, which their values then show.
    state = start(len(score.weights) if isinstance(score, Scalarizer) else 1)
    first, y = kit.rows_that_count(loop.choose_next(state)), None
    try:
        y = fun(jax.tree.map(np.copy, first.x))
        size = np.shape(as_floats(y, "What fun returned"))
        flat = len(size) < 2 and math.prod(size) % len(first.mask) == 0
        values = np.reshape(as_floats(y, "y"), (len(first.mask), -1)) if flat else y
        state = start(n_objectives := np.shape(values)[-1])
        state = loop.update(state, first, values)
    except BaseException as error:
        kit.hand_over(error, state, first, y)
        raise
    result = loop.summarize(loop.run_python(state, fun, progress=progress))
    if scalarize is None and n_objectives > 1:
        note = "The first objective was minimised, since no scalarize was given."
        return dataclasses.replace(result, note=note)
    return result
