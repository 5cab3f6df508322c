"""Evolutions in files of formats 1 and 2, where flags on the design stood for its parts."""

import dataclasses
from typing import Any

import numpy as np

from jaxmoo._precision import bits, exact
from jaxmoo._tracing.tags import Fields, Record, in_format_2, retire, upgrade
from jaxmoo.evolution._design import Design
from jaxmoo.evolution._mating import RandomMating, Tournament, TwoChildrenEach
from jaxmoo.evolution._operators import default_mutation_rate
from jaxmoo.evolution._parts import Mating, Survival, Variation
from jaxmoo.evolution._recipes import RANKINGS
from jaxmoo.evolution._settings import Extras, Parts
from jaxmoo.evolution._state import State
from jaxmoo.evolution._survival import (
    Age,
    Augmented,
    Criterion,
    Crowding,
    DominationCount,
    Elitist,
    Niching,
    Novelty,
    WholeFront,
)
from jaxmoo.evolution._variation import Ageing, CrossoverAndMutation, GenomeVariation
from jaxmoo.loop import kit

retire("evolution.UnitGenome")
retire("evolution.Individuals", renamed={"genomes": "points"})


@upgrade(Design, version=1, renamed={"genome": "domain", "n_cases": "cases"})
def _from_flags(fields: Fields) -> Fields:
    old: Any = Record("", fields)
    domain = old.domain
    variation: Variation = GenomeVariation()
    if isinstance(domain, Record):
        settings = domain.crossover_eta, domain.mutation_eta, domain.mutation_rate
        domain, variation = domain.space, CrossoverAndMutation(*settings)
    m, flags = len(old.goals.objectives), np.asarray(old.criteria)
    criteria: dict[int, Criterion] = {m: Age()} if old.newcomers else {}
    criteria |= {m + 1: Novelty()} if old.cases else {}
    ranking = Elitist(RANKINGS[old.selection]) if criteria else RANKINGS[old.selection]
    mating: Mating = Tournament()
    survival: Survival = Crowding(ranking)
    if old.directions is not None:
        mating, survival = RandomMating(), Niching(old.directions, ranking)
    if old.front_only:
        mating, survival = TwoChildrenEach(), WholeFront()
    if old.newcomers:
        first = np.zeros(np.shape(old.budget), np.int32)
        mating, variation = RandomMating(), Ageing(variation, old.newcomers, flags[..., m], first)
    if criteria:
        survival = Augmented(survival, tuple(criteria.values()), flags[..., [*range(m), *criteria]])
    kept = {name: fields[name] for name in ("goals", "budget", "population", "cases", "archive")}
    initial = None if old.initial is None else _coded(domain, old.initial)
    parts = {"mating": mating, "variation": variation, "survival": survival}
    return kept | parts | {"domain": domain, "initial": initial}


@in_format_2(Design)
def _to_flags(new: Any) -> Any:
    """The design as format 2 held it. One that no recipe makes is left, and so matches no file."""
    runs, m = np.shape(new.budget), len(new.goals.objectives)
    variation, survival, newcomers = new.variation, new.survival, 0
    flags = np.ones((*runs, m + 2), bool)
    if isinstance(variation, Ageing):
        newcomers, variation = variation.newcomers, variation.variation
    if isinstance(survival, Augmented):
        columns = [*range(m), *[m] * bool(newcomers), *[m + 1] * bool(new.cases)]
        if len(columns) != m + len(survival.criteria):
            return new
        flags[..., columns], survival = np.reshape(survival.active, (*runs, -1)), survival.survival
    genome, ranking = new.domain, getattr(survival, "ranking", None)
    if isinstance(variation, CrossoverAndMutation):
        usual = np.full(runs, default_mutation_rate(len(genome.names)), genome.ends.dtype)
        rate = usual if variation.mutation_rate is None else variation.mutation_rate
        settings = {
            "crossover_eta": variation.crossover_eta,
            "mutation_eta": variation.mutation_eta,
        }
        genome = Record(
            "evolution.UnitGenome", {"space": genome, **settings, "mutation_rate": rate}
        )
    by_count = isinstance(getattr(ranking, "ranking", ranking), DominationCount)
    fields = {
        "genome": genome,
        "goals": new.goals,
        "budget": new.budget,
        "initial": new.initial,
        "directions": getattr(survival, "directions", None),
        "criteria": flags,
        "population": new.population,
        "selection": "count" if by_count else "layers",
        "front_only": isinstance(survival, WholeFront),
        "newcomers": newcomers,
        "n_cases": new.cases,
        "archive": new.archive,
    }
    renamed = {"domain": genome, "cases": new.cases, "initial": None}
    again = _from_flags(fields | renamed)
    same = all(_classes(again[name]) == _classes(getattr(new, name)) for name in Parts._fields)
    return Record("evolution.Design", fields) if same and new.kept is None else new


@in_format_2("evolution.Result")
def _without_directions(saved: Record) -> Record:
    return Record(saved.tag, saved.fields | {"minimize": None})


@upgrade(State, version=1)
def _with_words(old: Fields) -> Fields:
    design, archive = old["design"], old["archive"]
    ages, errors = old["population"].age, old["population"].errors
    # `Ageing` numbers the next generation 0, so those of age 0 were born in generation -1.
    extras = Extras(None if ages is None else -1 - ages, errors)
    return old | {
        "population": _members(design, old["population"])._replace(extras=extras),
        "archive": None if archive is None else _members(design, archive),
        "adapted": Parts(None, None if ages is None else design.variation, None),
        "told": kit.no_receipts(runs=np.shape(old["status"])),
    }


def _members(design: Design, old: Any) -> kit.Members:
    values = exact.join(old.y)
    if old.violation is not None:
        values = np.concatenate([values, np.asarray(old.violation)[..., None]], axis=-1)
    points, y = _coded(design.domain, old.genomes), np.asarray(old.y)[..., 0]
    return kit.Members(points, y, old.violation, bits.pack(values), old.alive)


def _coded(domain: kit.Domain, points: Any) -> Any:
    """Points with the digits that format 2 reported for them."""
    return domain.code(points)[0]


def _classes(part: Any) -> Any:
    """The classes of a part and of the parts within it."""
    if isinstance(part, tuple):
        return list(map(_classes, part))
    if not dataclasses.is_dataclass(part):
        return None
    return type(part), [
        _classes(getattr(part, field.name))
        for field in dataclasses.fields(part)
        if field.name != "_class"
    ]
