"""The evolutionary loop: breed, and let the evaluated children compete."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo import loop, pareto
from jaxmoo._core import exact
from jaxmoo._core.boundary import pad, padded_size, to_host
from jaxmoo._core.checks import Array, ArrayLike, as_floats, is_traced, namespace
from jaxmoo._core.pytree import pytree
from jaxmoo.evolution._breeding import next_brood
from jaxmoo.evolution._design import Design
from jaxmoo.evolution._survival import Individuals, archived, survivors
from jaxmoo.loop import Proposal, Status
from jaxmoo.loop._front import FrontResult, front_rows
from jaxmoo.loop._goals import check_budget


@pytree
class Result(FrontResult):
    """The distinct feasible, efficient rows of the archive, or with none, of the population."""

    population_size: Array
    """How many are alive."""
    minimize: Array | None = None
    """(M,) the directions; None in a result from a file in format 1."""


@pytree
class State(loop.State):
    """An evolution under way. Read it with `jaxmoo.summarize`."""

    design: Design
    key: Array
    status: Array
    n_evaluations: Array
    population: Individuals
    archive: Individuals | None

    def propose(self) -> Proposal:
        genomes, ages, mask = _breed(self)
        return Proposal(self.design.genome.express(genomes), mask, (genomes, ages))

    def observe(self, batch: Proposal, y: ArrayLike) -> Self:  # type: ignore[override]
        design, dtype, errors = self.design, self.population.y.dtype, None
        if design.n_cases:
            if not isinstance(y, tuple | list) or np.shape(y[-1])[1:] != (design.n_cases,):
                raise ValueError(f"The function must return, last, (B, {design.n_cases}) errors.")
            y, errors = y[:-1] if len(y) > 2 else y[0], as_floats(y[-1], "errors").astype(dtype)
        y, g, mask = design.goals.read(batch.x if y is None else y, batch.mask)
        check_budget(mask, self.n_evaluations, design.budget)
        if batch.context is None:
            genomes, valid = design.genome.read(batch.x, self.population.genomes, mask)
            ages = None if self.population.age is None else np.zeros(len(y), np.int32)
        else:
            (genomes, ages), valid = batch.context, np.ones(len(y), bool)
        violation = _violation(g, dtype) if design.goals.n_constraints else None
        children = Individuals(genomes, exact.split(y, dtype), violation, ages, errors, mask)
        if not is_traced(self, children) and len(y) != design.population:
            size = design.population if len(y) < design.population else padded_size(len(y))
            children, valid = jax.tree.map(functools.partial(pad, size=size), (children, valid))
        return _compete(self, children, valid)

    def summarize(self) -> Result:
        best = self.population if self.archive is None else self.archive
        parts = (self.design, self.status, self.n_evaluations, best, self.population.alive)
        design, status, count, best, alive = parts if is_traced(self) else to_host(parts)
        y, minimize = exact.join(best.y), design.goals.minimize
        costs = namespace(y, minimize).where(minimize[..., None, :], y, -y)
        efficient = pareto.is_pareto_efficient(
            costs, mask=best.alive, violation=best.violation, keep_duplicates=False
        )
        genomes, front_y = front_rows(best.genomes, y, efficient, minimize)
        return Result(
            objectives=design.goals.objectives,
            status=loop.as_status(status),
            n_evaluations=count[()],
            front_x=design.genome.express(genomes),
            front_y=front_y,
            population_size=alive.sum(axis=-1, dtype=np.int32),
            minimize=minimize,
        )

    def identity(self) -> Any:
        return self.design, self.key

    def spending(self) -> tuple[float, float]:
        return int(self.n_evaluations), int(self.design.budget)


@jax.jit
def start(design: Design, key: Array) -> State:
    """The state before any evaluation."""
    dtype = exact.float_type()

    def nobody(n: int) -> Individuals:
        layout = jax.eval_shape(lambda: design.genome.sample(key, n))
        return Individuals(
            genomes=jax.tree.map(jnp.zeros_like, layout),
            y=jnp.zeros((n, len(design.goals.objectives), 3), dtype),
            violation=jnp.zeros(n, dtype) if design.goals.n_constraints else None,
            age=jnp.zeros(n, jnp.int32) if design.newcomers else None,
            errors=jnp.zeros((n, design.n_cases), dtype) if design.n_cases else None,
            alive=jnp.zeros(n, bool),
        )

    status = jnp.where(design.budget > 0, jnp.int32(Status.RUNNING), int(Status.BUDGET))
    archive = nobody(design.archive)._replace(age=None, errors=None) if design.archive else None
    return State(design, key, status, jnp.int32(0), nobody(design.population), archive)


@jax.jit
def _breed(state: State) -> tuple[Any, Array | None, Array]:
    design, n = state.design, state.n_evaluations
    genomes, ages, count = next_brood(design, state.population, state.key, n)
    wanted = jnp.arange(design.population, dtype=jnp.int32) < jnp.minimum(count, design.budget - n)
    return genomes, ages, wanted & (state.status == int(Status.RUNNING))


@jax.jit
def _compete(state: State, children: Individuals, valid: Array) -> State:
    design, parents = state.design, state.population
    n = state.n_evaluations + children.alive.sum(dtype=jnp.int32)
    refuse = (children.alive & ~valid).any() | (n > design.budget)
    accept = (state.status == int(Status.RUNNING)) & ~refuse & children.alive.any()
    if parents.age is not None:
        parents = parents._replace(age=parents.age + 1)
    population, archive = survivors(design, parents.joined(children)), state.archive
    if archive is not None:
        archive = archived(design, archive.joined(children._replace(age=None, errors=None)))
    population, archive, n = jax.tree.map(
        lambda new, old: jnp.where(accept, new, old),
        (population, archive, n),
        (state.population, state.archive, state.n_evaluations),
    )
    outcomes = {Status.INVALID_INPUT: refuse, Status.BUDGET: n >= design.budget}
    status = loop.next_status(state.status, outcomes)
    return State(design, state.key, status, n, population, archive)


def _violation(g: Array, dtype: np.dtype) -> Array:
    """The summed violations, which stay above 0 however small they are."""
    xp = namespace(g)
    excess = xp.maximum(g, 0).sum(axis=1)
    return xp.where(excess > 0, xp.maximum(excess, np.finfo(dtype).tiny), excess).astype(dtype)
