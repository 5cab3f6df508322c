"""One generation: the parts breed children, and pick the survivors."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._numerics.control_flow import take, true_indices
from jaxmoo._tracing.arrays import Array, is_traced, namespace
from jaxmoo._tracing.parts import call_purely, like_before, users_code
from jaxmoo.evolution._parts import Offspring, Population, Variation
from jaxmoo.evolution._settings import Parts, Settings
from jaxmoo.loop.kit import Comparable, Members


def as_population(
    design: Settings, members: Members, precise: Comparable | None = None
) -> Population:
    """The members as a `Population`, with minimised costs.

    `precise` replaces their costs and violations by those that `kit.comparable` gives.
    """
    y, violation = (members.y, members.violation) if precise is None else precise
    costs = jnp.where(design.goals.minimize[None], y, -y)
    return Population(
        genomes=design.domain.plain(members.points),
        costs=jnp.where(members.alive[:, None], costs, jnp.nan),
        violation=jnp.zeros_like(costs[:, 0]) if violation is None else jnp.asarray(violation),
        alive=jnp.asarray(members.alive),
        traits=members.extras.traits,
        errors=members.extras.errors,
        n_objectives=costs.shape[1],
        constrained=violation is not None,
    )


def founder_traits(variation: Variation, n: int) -> Any:
    """The traits of `n` individuals that have no parents."""

    def repeated(trait: Any) -> Array:
        xp, dtype = namespace(trait), jax.dtypes.canonicalize_dtype(jnp.result_type(trait))
        return xp.broadcast_to(xp.asarray(trait, dtype), (n, *np.shape(trait)))

    return jax.tree.map(repeated, variation.founder_traits())


def breed(
    design: Settings,
    parts: Parts,
    survivors: Members,
    key: Array,
    n_evaluations: Array,
    n_committed: Array,
) -> tuple[Offspring, Array]:
    """A genome for every slot of the population, and how many of them to evaluate.

    They are random until a first generation has been proposed, half of it is back, and one has
    succeeded. `n_committed` counts the evaluations that are finished or pending.
    """
    size, domain, population = design.population, design.domain, as_population(design, survivors)
    sampling_key, mating_key, variation_key = jax.random.split(
        jax.random.fold_in(key, n_committed), 3
    )
    sample = functools.partial(domain.sample, sampling_key)

    def founders() -> tuple[Offspring, Array]:
        count = jnp.where(n_committed < size, size - n_committed, size)
        return Offspring(sample(size), founder_traits(parts.variation, size)), count

    def children() -> tuple[Offspring, Array]:
        rows = _as_indices(call_purely(parts.mating, mating_key, population), "mating", 2)
        if rows.shape[1] != size:
            raise ValueError(f"mating must return rows of shape (P, {size}), not {rows.shape}.")
        rows = rows % size if users_code(parts.mating) else rows
        parents = [population.take(one) for one in rows]
        bred = call_purely(parts.variation.breed, variation_key, parents, domain, sample)
        genomes, traits = like_before(
            bred, Offspring(population.genomes, population.traits), "variation"
        )
        count = jnp.clip(jnp.asarray(parts.mating.n_children(population), jnp.int32), 1, size)
        return Offspring(domain.repair(genomes), traits), count

    any_success = (~jnp.isnan(population.costs).any(axis=1)).any()
    founded = (n_committed >= size) & (2 * n_evaluations >= size)
    return lax.cond(founded & any_success, children, founders)


def with_initial(design: Settings, n_committed: Array, points: Any, x: Any) -> tuple[Any, Any]:
    """The coded points and inputs, with the design's `initial` points in place of the first.

    The first generation may be proposed in pieces, so its rows are counted from `n_committed`.
    """
    xp, n_given = namespace(design, n_committed), len(jax.tree.leaves(design.initial)[0])
    if not is_traced(design, n_committed) and int(n_committed) >= n_given:
        return points, x
    rows = xp.asarray(n_committed) + xp.arange(design.population, dtype=jnp.int32)

    def given_first(given: Array, bred: Array) -> Array:
        is_given = (rows < n_given).reshape(-1, *[1] * (bred.ndim - 1))
        first = xp.asarray(given)[xp.minimum(rows, n_given - 1)]
        return namespace(first, bred).where(is_given, first, bred)

    points = jax.tree.map(given_first, design.initial, points)
    return points, design.domain.express(points)


@jax.jit
def select_survivors(
    design: Settings, parts: Parts, pool: Members, precise: Any, key: Array, accept: Array
) -> Members:
    """The next population, with empty slots last.

    If `accept` is false, it is the old population, which is the head of the pool.
    """
    size = design.population
    chosen = call_purely(parts.survival, key, as_population(design, pool, precise), size)
    rows = _as_indices(chosen, "survival", 1)
    living = (rows >= 0) & (rows < len(pool.alive)) & take(pool.alive, rows)  # XLA clamps the index
    if not users_code(parts.survival):  # a ready-made rule gives `size` rows, the living first
        return pool.take_if(size, rows, living.sum(dtype=jnp.int32), accept)
    order, count = true_indices(living, size)
    return pool.take_if(size, take(rows, order), count, accept)


def adapt_parts(design: Settings, parts: Parts, survivors: Members, accept: Any) -> Parts:
    """Each part after its `adapt`, or None for a part that returns itself."""
    population = as_population(design, survivors)

    def step(name: str, part: Any) -> Any:
        after = call_purely(part.adapt, population)
        if after is part:
            return None
        after = like_before(after, part, f"{name}.adapt")
        return jax.tree.map(functools.partial(jnp.where, accept), after, part)

    return Parts(*map(step, Parts._fields, parts))


def _as_indices(rows: Any, name: str, ndim: int) -> Array:
    rows = jnp.asarray(rows)
    if rows.ndim != ndim or rows.dtype.kind not in "iu":
        raise TypeError(
            f"{name} must return row indices with {ndim} {'axis' if ndim == 1 else 'axes'}, as "
            f"argsort does, not {rows.dtype} of shape {rows.shape}."
        )
    return rows.astype(jnp.int32)
