"""Ready-made ways to make children."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._numerics.draws import quick_uniform
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.evolution._discrete import varied
from jaxmoo.evolution._genomes import Genome
from jaxmoo.evolution._operators import (
    crossover_from_draws,
    default_mutation_rate,
    mutation_from_draws,
)
from jaxmoo.evolution._parts import Offspring, Population, Variation
from jaxmoo.loop.kit import Domain
from jaxmoo.space import Space, Structured

_FEW_VARIABLES = 8
_FIRST_GENERATION = np.int32(0)


@pytree(tag="evolution.CrossoverAndMutation")
class CrossoverAndMutation(Variation):
    """`simulated_binary_crossover` of two parents, and then `polynomial_mutation`.

    An integer that mutates moves by at least one. A choice is inherited whole, or drawn afresh.
    Booleans cross uniformly and flip. A permutation has order crossover, and then an inversion, an
    insertion or a swap. A table's row is the nearest to a blend of the parents' descriptors.
    """

    crossover_eta: Any = 15.0
    mutation_eta: Any = 20.0
    mutation_rate: Any = None
    """By default 1 / D, and at most a half."""

    def breed(
        self,
        key: jax.Array,
        parents: Sequence[Population],
        domain: Domain,
        sample: Callable[[int], Any],
    ) -> Offspring:
        if not isinstance(domain, Space) or len(parents) != 2:
            raise TypeError("CrossoverAndMutation needs two parents, from bounds and not a genome.")
        mothers, fathers = (group.genomes for group in parents)
        rate = self.mutation_rate
        rate = default_mutation_rate(mothers.shape[1]) if rate is None else rate
        crossover_eta, mutation_eta, rate = (
            jnp.asarray(value, mothers.dtype)
            for value in (self.crossover_eta, self.mutation_eta, rate)
        )
        crossing, mutating = quick_uniform(key, (2, *mothers.shape), mothers.dtype)
        mutating /= rate
        if mothers.shape[1] < _FEW_VARIABLES:  # a child that crosses none would be a wasted copy
            none = (crossing >= 0.5).all(axis=1, keepdims=True)
            crossing = jnp.where(none, crossing - 0.5, crossing)
        child = crossover_from_draws(crossing, mothers, fathers, crossover_eta)
        changed = mutation_from_draws(mutating, child, mutation_eta)
        if domain.discrete.any():
            cell = jnp.where(domain.discrete, 1 / domain.levels, 0).astype(child.dtype)
            changed += jnp.sign(changed - child) * cell[None]
            inherited = jnp.where(crossing < 0.25, fathers, mothers)
            redrawn = jnp.where(mutating < 1, mutating, inherited)
            changed = jnp.where(domain.unordered[None], redrawn, changed)
            if isinstance(domain, Structured):
                changed = varied(key, domain, (mothers, fathers), changed, inherited, mutating < 1)
        return Offspring(changed)


@pytree(tag="evolution.GenomeVariation")
class GenomeVariation(Variation):
    """The `vary` function that the design's `genome` was given."""

    def breed(
        self,
        key: jax.Array,
        parents: Sequence[Population],
        domain: Domain,
        sample: Callable[[int], Any],
    ) -> Offspring:
        if not isinstance(domain, Genome):
            raise TypeError("GenomeVariation needs a genome in place of bounds.")
        keys = jax.random.split(key, len(parents[0].alive))
        return Offspring(jax.vmap(domain.vary_one)(keys, *(group.genomes for group in parents)))


@pytree(tag="evolution.Ageing")
class Ageing(Variation):
    """Another variation, with some children replaced by random newcomers.

    The trait of an individual is the generation in which its oldest ancestor arrived, which the
    criterion `Age` reads. The other variation must attach none of its own.
    """

    variation: Variation
    newcomers: int = static(default=1)
    """How many arrive in each generation."""
    enabled: Any = True
    """Whether they do. It is a leaf, so a study can sweep it."""
    generation: Any = _FIRST_GENERATION

    def breed(
        self,
        key: jax.Array,
        parents: Sequence[Population],
        domain: Domain,
        sample: Callable[[int], Any],
    ) -> Offspring:
        genomes, traits = self.variation.breed(key, parents, domain, sample)
        if traits is not None:
            raise TypeError("Ageing cannot wrap a variation that attaches traits of its own.")
        rows = jnp.arange(len(parents[0].alive), dtype=jnp.int32)
        is_new = (rows < self.newcomers) & self.enabled

        def mixed(arrivals: Array, children: Array) -> Array:
            where = is_new.reshape(-1, *[1] * (children.ndim - 1))
            return jnp.where(where, arrivals[rows % self.newcomers], children)

        oldest = jnp.stack([group.traits for group in parents]).min(axis=0)
        births = jnp.where(is_new, self.founder_traits(), oldest)
        return Offspring(jax.tree.map(mixed, sample(self.newcomers), genomes), births)

    def founder_traits(self) -> Array:
        return self.generation

    def adapt(self, survivors: Population) -> Self:
        inner = self.variation.adapt(survivors)
        return dataclasses.replace(self, variation=inner, generation=self.generation + 1)
