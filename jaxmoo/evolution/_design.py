"""An evolution, assembled from its parts."""

from collections.abc import Callable, Iterable
from typing import Any

from jaxmoo import loop
from jaxmoo._inputs.settings import MOST_NAMES, as_count, as_key, check_entries
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo._tracing.parts import as_part
from jaxmoo._tracing.pytree import pytree
from jaxmoo.evolution._genomes import Genome
from jaxmoo.evolution._mating import Tournament
from jaxmoo.evolution._parts import (
    Mating,
    MatingFunction,
    Survival,
    SurvivalFunction,
    Variation,
    VariationFunction,
)
from jaxmoo.evolution._settings import Settings
from jaxmoo.evolution._state import State, start
from jaxmoo.evolution._survival import Crowding
from jaxmoo.evolution._variation import CrossoverAndMutation, GenomeVariation
from jaxmoo.loop import kit
from jaxmoo.space import as_space

_LARGEST_POPULATION = 2**20


@pytree(tag="evolution.Design", version=2)
class Design(Settings, loop.Design[State]):
    """What `design` returns, and so do `nsga2` and the other recipes."""

    def start(self, key: Array | None) -> State:
        return start(self, as_key(key))


def design(
    bounds: ArrayLike | Genome,
    objectives: int | Iterable[str],
    *,
    budget: int,
    population: int = 100,
    mating: Mating | Callable[..., Any] | None = None,
    variation: Variation | Callable[..., Any] | None = None,
    survival: Survival | Callable[..., Any] | None = None,
    minimize: ArrayLike = True,
    constraints: kit.Constraints = 0,
    cases: int = 0,
    initial: Any = None,
    archive: int = 0,
    keep_evaluations: bool = False,
) -> Design:
    """An evolution from three parts. With none given, it is NSGA-II.

    After a first generation of random genomes, `mating` picks the parents of each child,
    `variation` makes it, and `survival` picks the next population from parents and children.

    Args:
        bounds: `(low, high)` for each variable, any `jaxmoo.space`, or a `genome`.
        objectives: Names, or a count.
        budget: The evaluations in all. The last generation is cut to fit.
        population: The most survivors of a generation, and the most children; at most 2^20.
        mating: A `Mating`, or a function `(key, population)`. By default `Tournament()`.
        variation: A `Variation`, or a function `(key, mother, father)`. By default
            `CrossoverAndMutation()`, or a genome's own `vary`.
        survival: A `Survival`, or a function `(key, pool, n)`. By default `Crowding()`.
        minimize: One bool, or one per objective.
        constraints: A count or names. The function then returns `(y, g)`, feasible at `g <= 0`. Or
            a dict from names to `(low, high)` limits, such as `jaxmoo.equal_to` gives.
        cases: With any, the function also returns, last, each row's errors in this many cases. The
            parts see them less any offset and scale that float32 could not hold.
        initial: Up to `population` points to evaluate first. Points whose values are known go
            through `jaxmoo.update` instead.
        archive: Keep up to this many of the efficient points ever seen; the result shows those.
        keep_evaluations: Keep them all, for `result.evaluations()`; the front is then of them all.

    Example:
        >>> import jax, jaxmoo
        >>> def least_sum(key, pool, n):
        ...     return pool.costs.sum(axis=1).argsort()[:n]
        >>> plan = design([(-10, 10)], 2, budget=500, population=20, survival=least_sum)
        >>> state = jaxmoo.initialize(plan, jax.random.key(0))
        >>> found = jaxmoo.summarize(jaxmoo.run(state, jaxmoo.problems.schaffer_n1))
        >>> float(found.front_x.mean().round(1))
        1.0
    """
    goals, size = kit.as_goals(objectives, minimize, constraints), as_population_size(population)
    domain = bounds if isinstance(bounds, Genome) else as_space(bounds)
    check_entries(population=size, variables=len(domain.names), most=2**32)
    if variation is None:
        variation = GenomeVariation() if isinstance(bounds, Genome) else CrossoverAndMutation()
    mating = Tournament() if mating is None else mating
    survival = Crowding() if survival is None else survival
    return Design(
        domain=domain,
        goals=goals,
        budget=kit.as_budget(budget),
        mating=as_part(mating, Mating, "mating", MatingFunction),
        variation=as_part(variation, Variation, "variation", VariationFunction),
        survival=as_part(survival, Survival, "survival", SurvivalFunction),
        initial=None if initial is None else _initial_points(domain, initial, size),
        population=size,
        cases=as_count(cases, "cases", least=0, most=MOST_NAMES),
        archive=as_count(archive, "archive", least=0, most=kit.LARGEST_ARCHIVE),
        kept=kit.as_room(keep_evaluations, budget, domain, goals),
    )


def as_population_size(population: int) -> int:
    """The checked argument `population`."""
    return as_count(population, "population", least=2, most=_LARGEST_POPULATION)


def _initial_points(domain: kit.Domain, x: Any, population: int) -> Any:
    points, valid = domain.read(x, name="initial")
    if not 0 < len(valid) <= population:
        raise ValueError(
            f"initial has {len(valid):,} rows, but the population takes 1 to {population:,}."
        )
    return points
