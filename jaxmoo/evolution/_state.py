"""An evolution on the common loop."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.checks import as_floats
from jaxmoo._precision.ordering import narrowed_errors
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace
from jaxmoo._tracing.parts import users_code
from jaxmoo._tracing.pytree import pytree
from jaxmoo.evolution import _generation, _repeats
from jaxmoo.evolution._genomes import Genome
from jaxmoo.evolution._parts import Offspring
from jaxmoo.evolution._settings import Extras, Parts, Settings
from jaxmoo.loop import Pending, Proposal, Rows, Status, kit
from jaxmoo.loop.kit import Members
from jaxmoo.space import Space, Structured


@pytree(tag="evolution.Result")
class Result(kit.FrontResult):
    """The distinct feasible, efficient rows of all that was kept, or of the population."""

    population_size: Array
    """How many are alive."""
    minimize: Array | None = None
    """(M,) the directions; None in a result from a file in format 1."""


@pytree(tag="evolution.State", version=2)
class State(kit.Search[Result]):
    """An evolution under way. Read it with `jaxmoo.summarize`."""

    design: Settings
    key: Array
    status: Array
    n_evaluations: Array
    population: Members
    archive: Members | None
    adapted: Parts  # those that differ from the design's; None for the others
    told: Array | None = None
    journal: kit.Journal | None = None
    messages: kit.Messages | None = None

    @property
    def parts(self) -> Parts:
        """The mating, variation and survival as they now stand."""
        given = (self.design.mating, self.design.variation, self.design.survival)
        pairs = zip(given, self.adapted, strict=True)
        return Parts(*(first if now is None else now for first, now in pairs))

    @property
    def output_widths(self) -> tuple[int, int, int]:
        return *super().output_widths[:2], self.design.cases

    def propose(self, pending: Pending | None = None) -> Proposal:
        (genomes, traits), mask = _breed(self, pending)
        points, x = self.design.domain.code(genomes)
        if self.design.initial is not None:
            points, x = _generation.with_initial(self.design, self.n_committed(pending), points, x)
        return Proposal(x, mask, kit.Context(points, traits))

    def check_evaluations(self, batch: Proposal, y: ArrayLike) -> kit.Evaluated:
        if cases := self.design.cases:
            if not isinstance(y, tuple | list) or np.shape(y[-1])[1:] != (cases,):
                raise ValueError(f"The function must return, last, (B, {cases}) errors.")
            y = y[:-1] if len(y) > 2 else y[0]
        return super().check_evaluations(batch, y)

    def read(self, batch: Proposal, y: ArrayLike) -> Rows:
        evaluated, parts, dtype = (
            self.check_evaluations(batch, y),
            self.parts,
            self.population.y.dtype,
        )
        errors = narrowed_errors(as_floats(y[-1], "errors"), dtype) if self.design.cases else None
        traits = None if batch.context is None else batch.context.traits
        if traits is None:
            traits = _generation.founder_traits(parts.variation, len(evaluated.outputs.mask))
        children = Members.of(evaluated, self.design.goals, dtype, Extras(traits, errors))
        rows = Rows(children, children.alive, evaluated.valid, entries=self.entries(evaluated))
        rows = rows.padded(self.design.population)
        in_pool = kit.comparable(
            [self.population, rows.data], standardize=parts.survival.scale_free
        )
        in_archive = None if self.archive is None else kit.comparable([self.archive, rows.data])
        return rows._replace(common=(in_pool, in_archive))

    def tell(self, rows: Rows) -> Self:
        design, parts, (in_pool, in_archive) = self.design, self.parts, rows.common
        children, accept, archive = rows.data._replace(alive=rows.mask), rows.mask.any(), None
        # Breeding folds in the count, so survival takes its complement to get another key.
        key = jax.random.fold_in(self.key, ~self.n_evaluations)
        pool = self.population.concatenate(children)
        population = _generation.select_survivors(design, parts, pool, in_pool, key, accept)
        state = self
        if users_code(parts.variation) and isinstance(design.domain, Space):
            state = state.stop_at_nan(children.points.unit, rows.mask)
        if users_code(parts.survival):  # if it leaves nobody, the children are kept for the result
            extinct = accept & ~population.alive.any()
            first = children.take(jnp.arange(design.population, dtype=jnp.int32))
            first = first._replace(
                alive=first.alive & (np.arange(design.population) < len(rows.mask))
            )
            population = jax.tree.map(functools.partial(jnp.where, extinct), first, population)
            status = kit.next_status(state.status, {Status.INVALID_INPUT: extinct})
            state = dataclasses.replace(state, status=status)
        if self.archive is not None:
            archive = kit.archived(self.archive, children, design.goals, in_archive)
        adapted = _generation.adapt_parts(design, parts, population, accept)
        changes = {"population": population, "archive": archive, "adapted": adapted}
        return dataclasses.replace(state.charge(rows), **changes)

    def summarize(self) -> Result:
        population = self.population._replace(extras=None)
        best = population if self.archive is None else self.archive
        size = namespace(self).asarray(population.alive).sum(axis=-1, dtype=np.int32)
        return Result(**kit.front_fields(self, best, population), population_size=size)

    def evidence(self) -> Any:
        groups = (self.population, self.archive)
        return self.n_evaluations, [one.evidence() for one in groups if one is not None]

    def restored(self) -> Self:
        if isinstance(self.design.domain, Genome):
            self.design.domain.check_fits(self.population.points, self.population.alive.ndim)
        return self


@jax.jit
def start(design: Settings, key: Array) -> State:
    """The state before any evaluation."""
    size, domain, goals = design.population, design.domain, design.goals
    population = Members.empty(domain, goals, size)
    errors = jnp.zeros((size, design.cases), population.y.dtype) if design.cases else None
    traits = _generation.founder_traits(design.variation, size)
    population = population._replace(extras=Extras(traits, errors))
    parts = Parts(design.mating, design.variation, design.survival)
    # Trace the survival rule once, so that a bad one fails before any evaluation.
    _generation.select_survivors(
        design, parts, population.concatenate(population), None, key, jnp.bool_(False)
    )
    return State(
        design=design,
        key=key,
        status=kit.first_status(design.budget),
        n_evaluations=jnp.int32(0),
        population=population,
        archive=Members.empty(domain, goals, design.archive) if design.archive else None,
        adapted=_generation.adapt_parts(design, parts, population, accept=False),
        told=kit.no_receipts(),
        **kit.blank_records(design),
    )


@jax.jit
def _breed(state: State, pending: Pending | None) -> tuple[Offspring, Array]:
    design, counts = state.design, (state.n_evaluations, state.n_committed(pending))
    offspring, wanted = _generation.breed(design, state.parts, state.population, state.key, *counts)
    space = design.domain
    if isinstance(space, Structured) or (
        design.kept and isinstance(space, Space) and space.discrete.any()
    ):
        key = jax.random.fold_in(jax.random.split(state.key)[0], counts[1])
        genomes = _repeats.without_repeats(key, space, offspring.genomes, *_seen(state, pending))
        offspring = offspring._replace(genomes=genomes)
    return offspring, state.proposal_mask(design.population, wanted, pending)


def _seen(state: State, pending: Pending | None) -> tuple[jax.Array, jax.Array]:
    """The unit points that are pending, and the latest that are kept or else alive; and a mask."""
    groups = [] if pending is None else [(pending.points, pending.mask)]
    if state.journal is None:
        groups += [(one.points.unit, one.alive) for one in (state.population, state.archive) if one]
    else:
        size = min(len(state.journal.outside), _repeats.MOST_REMEMBERED)
        rows = state.n_evaluations - 1 - jnp.arange(size, dtype=jnp.int32)
        groups.append((state.journal.points.unit[rows], rows >= 0))
    unit, counted = zip(*groups, strict=True)
    return jnp.concatenate(unit), jnp.concatenate(counted)
