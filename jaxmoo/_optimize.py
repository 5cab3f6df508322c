"""From a function to its Pareto front in one call."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Literal

from jaxmoo import evolution, loop, surrogate
from jaxmoo._inputs.settings import as_bool, as_count
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo.loop import files, kit
from jaxmoo.space import as_space

_MOST_FOR_MODELS = 512  # evaluations; past that a model's steps take longer than most functions
_POPULATION = 50


def optimize(
    f: Callable[..., Any],
    bounds: ArrayLike,
    objectives: int | Iterable[str],
    *,
    budget: int,
    key: Array,
    minimize: ArrayLike = True,
    constraints: kit.Constraints = 0,
    noisy: bool = False,
    data: Any = None,
    batched: bool = False,
    errors: Literal["raise", "record"] = "record",
    executor: Executor | None = None,
    workers: int | None = None,
    checkpoint: files.PathLike | None = None,
    timeout: float | None = None,
    patience: int | None = None,
    progress: bool = True,
) -> surrogate.Result | evolution.Result:
    """Find the Pareto front of a Python function of one configuration, and keep every evaluation.

    It runs a surrogate search if the budget is at most 512, the space has at most 2,048 points, or
    `f` is noisy. Otherwise, or past that search's 128 variables, it evolves a population of 50, by
    NSGA-II, or by NSGA-III for more than three objectives. A checkpoint goes on with the method
    that wrote it.

    Args:
        f: It returns the objectives and then any constraints, as numbers or as a dict by name.
        bounds, objectives, budget, minimize, constraints, noisy: As for `surrogate.design`.
        key: A random key.
        data: Earlier evaluations as one table, such as `result.evaluations()`. They count towards
            the budget.
        batched, errors, executor, workers, checkpoint: As for `run_python`.
        timeout, patience, progress: As for `run_python` too.

    Example:
        >>> import jax
        >>> def f(x):
        ...     return x["size"], (4 - x["size"]) ** 2
        >>> key = jax.random.key(0)
        >>> result = optimize(f, {"size": (0, 9)}, 2, budget=1000, key=key, progress=False)
        >>> float(result.front_x["size"].max().round(1))
        4.0
    """
    domain = bounds if isinstance(bounds, evolution.Genome) else as_space(bounds)
    goals = kit.as_goals(objectives, minimize, constraints)
    settings: Any = {"budget": budget, "minimize": minimize, "constraints": constraints}
    modelled = as_count(budget, "budget") <= _MOST_FOR_MODELS
    if (
        not as_bool(noisy, "noisy")
        and getattr(domain, "n_points", math.inf) <= surrogate.LARGEST_BUDGET
    ):
        # It would run out of points before it reached a larger budget.
        modelled, settings["budget"] = True, min(budget, surrogate.LARGEST_BUDGET)
    if checkpoint is not None and (path := files.as_path(checkpoint, "checkpoint")).exists():
        modelled = getattr(files.read_records(path).value, "tag", "") == "surrogate.State"
    modelled &= getattr(domain, "n_features", math.inf) <= surrogate.MOST_FEATURES
    design: loop.Design[Any]
    if modelled or noisy:
        design = surrogate.design(domain, goals.objectives, noisy=noisy, **settings)
    else:
        recipe = evolution.nsga2 if len(goals.objectives) <= 3 else evolution.nsga3
        settings |= {"population": _POPULATION, "keep_evaluations": True}
        design = recipe(domain, goals.objectives, **settings | {"budget": budget})
    state = loop.initialize(design, key)
    state, paused = kit.drive(
        state if data is None else loop.update(state, data),
        f,
        batched=batched,
        errors=errors,
        executor=executor,
        workers=workers,
        checkpoint=checkpoint,
        timeout=timeout,
        patience=patience,
        progress=progress,
    )
    result = loop.summarize(state)
    return result if paused is None else dataclasses.replace(result, status=paused)
