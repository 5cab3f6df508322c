"""Plan a surrogate search, and check its settings once."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxmoo import gp, loop
from jaxmoo._inputs.checks import as_floats, one_per, require
from jaxmoo._inputs.settings import as_bool, as_count, as_key
from jaxmoo._inputs.tables import in_order
from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace
from jaxmoo._tracing.parts import as_part
from jaxmoo._tracing.pytree import callable_pytree, pytree
from jaxmoo.loop.kit import Constraints, as_goals
from jaxmoo.scalarize import Scalarizer
from jaxmoo.space import as_space
from jaxmoo.surrogate._acquisition import Acquisition, AcquisitionFunction
from jaxmoo.surrogate._settings import Settings, as_budget, default_n_initial
from jaxmoo.surrogate._state import State, start
from jaxmoo.surrogate._trials import check_acquisition, checked_kernel

MOST_FEATURES = 128


@pytree(tag="surrogate.Design", version=2)
class Design(Settings, loop.Design[State]):
    """What `design` returns."""

    def start(self, key: Array | None) -> State:
        return start(self, as_key(key))


def design(
    bounds: ArrayLike,
    objectives: int | Iterable[str],
    *,
    budget: int,
    n_initial: int | None = None,
    reference: ArrayLike | None = None,
    scalarize: Callable[[Any], Any] | None = None,
    batch: int = 1,
    minimize: ArrayLike = True,
    constraints: Constraints = 0,
    noisy: bool = False,
    kernel: gp.Kernel | str | Callable[..., Any] = "matern52",
    acquisition: Acquisition | Callable[..., Any] | None = None,
) -> Design:
    """Plan a search for the Pareto front of an expensive function, guided by Gaussian processes.

    After a Latin hypercube, each point maximises the log expected hypervolume improvement, with
    less regard for uncertainty as the budget runs out. Heavy tails and penalty values need no care.
    A step takes O(n^3) time for the n evaluations made so far, and stops growing at 512.

    Args:
        bounds: `(low, high)` for each variable, a dict of variables, or any other `jaxmoo.space`.
        objectives: Names, or a count.
        budget: The evaluations in all, at most 2,048. Failed ones and data from elsewhere count.
        n_initial: The evaluations before a model is used. By default 2 (D + 1), or half the budget
            if that is less.
        reference: (M,) the worst values of interest. By default it follows the front found so far.
        scalarize: A function from (B, M) values to (B,) scores. The search then minimises the score
            by log expected improvement. It models up to 16 objectives, and calls the function on
            their predictions too; with more, or with an `acquisition`, it models the score. One
            from `jaxmoo.scalarize` follows the objectives' names and directions.
        batch: Points per proposal.
        minimize: One bool, or one per objective.
        constraints: A count or names. The function then returns `(y, g)`, feasible at `g <= 0`. Or
            a dict from names to `(low, high)` limits, such as `jaxmoo.equal_to` gives.
        noisy: Whether evaluations are random. The front is then judged on posterior means, and a
            point may be evaluated again. `update` takes known standard errors as `noise=`.
        kernel: As for `gp.fit`. It sees the unit cube, with a column for each categorical choice.
        acquisition: An `Acquisition`, or a function `(mean, deviation, progress)`. The default
            is `ExpectedImprovement`, `HypervolumeImprovement` or, past four objectives,
            `SampledHypervolumeImprovement`.

    Example:
        >>> import jax, jaxmoo
        >>> plan = design([(-10, 10)], 2, budget=15)
        >>> state = jaxmoo.initialize(plan, jax.random.key(0))
        >>> state = jaxmoo.run(state, jaxmoo.problems.schaffer_n1)
        >>> len(jaxmoo.summarize(state).front_x) >= 8
        True
    """
    space, goals = as_space(bounds), as_goals(objectives, minimize, constraints)
    budget = as_budget(budget)
    if (n_features := space.n_features) > MOST_FEATURES:
        raise ValueError(
            f"bounds has {n_features:,} variables, choices and descriptors, and the limit is "
            f"{MOST_FEATURES}."
        )
    if n_initial is None:
        n_initial = default_n_initial(space, budget)
    if reference is not None:
        if scalarize is not None:
            raise ValueError("Give reference for a front, or scalarize for one point; not both.")
        point = as_floats(in_order(reference, goals.objectives, "reference"), "reference")
        point = one_per(point, len(goals.objectives), "reference", "objective")
        require(namespace(point).abs(point) < np.inf, point, "reference", "finite")
        reference = bits.pack(point.copy())
    if isinstance(scalarize, Scalarizer):
        scalarize = scalarize.for_objectives(goals.objectives, goals.minimize)
    n_targets = len(goals.objectives) if scalarize is None else 1
    if acquisition is not None:
        acquisition = as_part(acquisition, Acquisition, "acquisition", AcquisitionFunction)
        check_acquisition(acquisition, n_targets, space.ends.dtype)
    plan = Design(
        space=space,
        goals=goals,
        budget=budget,
        n_initial=min(as_count(n_initial, "n_initial"), budget),
        batch=min(as_count(batch, "batch"), budget),
        noisy=as_bool(noisy, "noisy"),
        reference=reference,
        scalarize=None if scalarize is None else callable_pytree(scalarize, "scalarize"),
        kernel=checked_kernel(kernel, n_features),
        acquisition=acquisition,
    )
    if acquisition is None:
        return dataclasses.replace(plan, acquisition=plan.usual_acquisition)
    return plan
