"""The named algorithms, each as a choice of parts."""

import functools
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from jaxmoo._inputs.checks import as_positive, as_scalar, require
from jaxmoo._inputs.names import as_names, listing
from jaxmoo._inputs.settings import MOST_NAMES, as_count, as_option
from jaxmoo._inputs.tables import as_columns, labels_of
from jaxmoo._precision import exact
from jaxmoo._tracing.arrays import ArrayLike
from jaxmoo.evolution._design import Design, as_population_size, design
from jaxmoo.evolution._genomes import Genome
from jaxmoo.evolution._mating import RandomMating, Tournament, TwoChildrenEach
from jaxmoo.evolution._niches import as_reference_directions, default_directions
from jaxmoo.evolution._operators import default_mutation_rate
from jaxmoo.evolution._parts import Mating, Survival, Variation
from jaxmoo.evolution._survival import (
    Age,
    Augmented,
    Criterion,
    Crowding,
    DominationCount,
    Elitist,
    Layers,
    Niching,
    Novelty,
    Ranking,
    WholeFront,
)
from jaxmoo.evolution._variation import Ageing, CrossoverAndMutation, GenomeVariation
from jaxmoo.loop.kit import Constraints
from jaxmoo.space import Space, as_space

RANKINGS: dict[str, Ranking] = {"layers": Layers(), "count": DominationCount()}


def nsga2(
    bounds: ArrayLike | Genome,
    objectives: int | Iterable[str],
    *,
    budget: int,
    population: int = 100,
    minimize: ArrayLike = True,
    constraints: Constraints = 0,
    selection: Literal["layers", "count"] = "layers",
    novelty_cases: int = 0,
    initial: Any = None,
    archive: int = 0,
    keep_evaluations: bool = False,
    crossover_eta: float | None = None,
    mutation_eta: float | None = None,
    mutation_rate: float | None = None,
) -> Design:
    """NSGA-II: parents and children compete by front, and then by crowding distance.

    Deb, Pratap, Agarwal and Meyarivan 2002, "A fast and elitist multiobjective genetic algorithm".

    Args:
        bounds, objectives, budget, population, minimize, constraints: As for `design`.
        initial, archive, keep_evaluations: As for `design` too.
        selection: `"count"` orders by how many rows dominate a row, in place of its front.
        novelty_cases: Makes `novelty` a further objective. The function then also returns, last,
            each row's errors in this many cases.
        crossover_eta, mutation_eta, mutation_rate: See `simulated_binary_crossover` and
            `polynomial_mutation`. The defaults are 15, 20 and 1 / D. A `genome` takes none of them.

    Example:
        >>> import jax, jaxmoo
        >>> plan = nsga2([(-10, 10)], 2, budget=500, population=20)
        >>> state = jaxmoo.initialize(plan, jax.random.key(0))
        >>> found = jaxmoo.summarize(jaxmoo.run(state, jaxmoo.problems.schaffer_n1))
        >>> float(found.front_x.max().round(1))
        2.0
    """
    given = _Options(
        bounds,
        objectives,
        selection=selection,
        novelty_cases=novelty_cases,
        crossover_eta=crossover_eta,
        mutation_eta=mutation_eta,
        mutation_rate=mutation_rate,
        budget=budget,
        population=population,
        minimize=minimize,
        constraints=constraints,
        initial=initial,
        archive=archive,
        keep_evaluations=keep_evaluations,
    )
    return given.design(Tournament(), given.variation, Crowding(given.ranking))


def nsga3(
    bounds: ArrayLike | Genome,
    objectives: int | Iterable[str],
    *,
    budget: int,
    population: int = 100,
    directions: ArrayLike | None = None,
    crossover_eta: float | None = None,
    **options: Any,
) -> Design:
    """NSGA-III, for three or more objectives: survivors are spread over reference directions.

    `directions` is (R, M), and by default the finest simplex grid that the population can fill,
    with an inner layer where that grid has no inner point. `crossover_eta` is 30 by default. The
    rest is as for `nsga2`.
    """
    if crossover_eta is None and not isinstance(bounds, Genome):
        crossover_eta = 30
    sizes: dict[str, Any] = {"budget": budget, "population": as_population_size(population)}
    given = _Options(bounds, objectives, crossover_eta=crossover_eta, **sizes, **options)
    m = len(given.objectives) + len(given.criteria)
    if directions is None:
        directions = default_directions(m, sizes["population"])
    elif labels_of(directions) and not given.criteria:
        directions = as_columns(directions, given.objectives, "directions")
    directions = as_reference_directions(directions, m).astype(exact.float_type())
    return given.design(RandomMating(), given.variation, Niching(directions, given.ranking))


def front_only(
    bounds: ArrayLike | Genome,
    objectives: int | Iterable[str],
    *,
    budget: int,
    population: int = 100,
    **options: Any,
) -> Design:
    """Everything on the front survives and has two children, and nothing else does.

    The population grows and shrinks; `population` is its capacity, past which the front is thinned
    as by `pareto.thin`. The rest is as for `nsga2`.
    """
    given = _Options(bounds, objectives, budget=budget, population=population, **options)
    return given.design(TwoChildrenEach(), given.variation, WholeFront())


def age_fitness(
    bounds: ArrayLike | Genome,
    objectives: int | Iterable[str] = 1,
    *,
    budget: int,
    population: int = 100,
    newcomers: int = 1,
    **options: Any,
) -> Design:
    """Age is a further objective, so that new lines of descent get time to mature.

    A child takes its older parent's age, all age by one each generation, and `newcomers` random
    genomes arrive at age 0. The best rows always survive, in up to half of the places (Schmidt and
    Lipson 2011, "Age-fitness Pareto optimization"). The rest is as for `nsga2`.
    """
    if as_count(newcomers, "newcomers") >= as_population_size(population):
        raise ValueError(f"newcomers must be fewer than the population, {population}.")
    given = _Options(bounds, objectives, (Age(),), budget=budget, population=population, **options)
    variation = Ageing(given.variation, int(newcomers))
    return given.design(RandomMating(), variation, Crowding(given.ranking))


class _Options:
    """The options that all recipes share, checked and turned into parts."""

    def __init__(
        self,
        bounds: ArrayLike | Genome,
        objectives: int | Iterable[str],
        criteria: tuple[Criterion, ...] = (),
        /,
        *,
        selection: str = "layers",
        novelty_cases: int = 0,
        crossover_eta: float | None = None,
        mutation_eta: float | None = None,
        mutation_rate: float | None = None,
        **for_design: Any,
    ) -> None:
        self.domain = bounds if isinstance(bounds, Genome) else as_space(bounds)
        self.objectives = as_names(objectives, "objectives", prefix="f")
        cases = as_count(novelty_cases, "novelty_cases", least=0, most=MOST_NAMES)
        self.criteria = (*criteria, Novelty()) if cases else criteria
        ranking = RANKINGS[as_option(selection, "selection", RANKINGS)]
        self.ranking = Elitist(ranking) if self.criteria else ranking
        etas = {"crossover_eta": crossover_eta, "mutation_eta": mutation_eta}
        self.variation = _variation(self.domain, etas | {"mutation_rate": mutation_rate})
        if taken := for_design.keys() & {"mating", "variation", "survival", "cases"}:
            raise TypeError(f"A recipe sets {listing(taken)} itself. Use evolution.design.")
        self._design = functools.partial(
            design, self.domain, self.objectives, cases=cases, **for_design
        )

    def design(self, mating: Mating, variation: Variation, survival: Survival) -> Design:
        """The design with these parts. Any criteria join the objectives in `survival`."""
        if self.criteria:
            active = np.ones(len(self.objectives) + len(self.criteria), bool)
            survival = Augmented(survival, self.criteria, active)
        return self._design(mating=mating, variation=variation, survival=survival)


def _variation(domain: Space | Genome, settings: dict[str, Any]) -> Variation:
    given = {name: value for name, value in settings.items() if value is not None}
    if isinstance(domain, Genome):
        if given:
            raise ValueError(f"A genome's own vary breeds it, so leave out {listing(given)}.")
        return GenomeVariation()
    given.setdefault("mutation_rate", default_mutation_rate(len(domain.names)))
    for name, value in given.items():
        given[name] = as_positive(as_scalar(value, name), name).astype(exact.float_type())
    require(given["mutation_rate"] <= 1, given["mutation_rate"], "mutation_rate", "at most 1")
    return CrossoverAndMutation(**given)
