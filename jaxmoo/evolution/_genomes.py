"""What is evolved: points of a space, or the user's own pytrees."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._core.boundary import to_host
from jaxmoo._core.checks import Array, ArrayLike, is_traced, namespace
from jaxmoo._core.draws import quick_uniform
from jaxmoo._core.pytree import callable_pytree, pytree
from jaxmoo.evolution._variation import crossed, mutated
from jaxmoo.space import Space, on_host

_FEW_VARIABLES = 8


@pytree
class Genome:
    """What `genome` returns."""

    sample_one: Callable[[Array], Any]
    vary_one: Callable[[Array, Any, Any], Any]

    def sample(self, key: Array, n: int) -> Any:
        """`n` random genomes."""
        return jax.vmap(self.sample_one)(jax.random.split(key, n))

    def vary(self, key: Array, mothers: Any, fathers: Any) -> Any:
        """A child of each pair."""
        n = len(jax.tree.leaves(mothers)[0])
        return jax.vmap(self.vary_one)(jax.random.split(key, n), mothers, fathers)

    def express(self, genomes: Any) -> Any:
        """What the objective function gets."""
        return genomes

    def read(self, x: Any, like: Any, mask: Array, name: str = "x") -> tuple[Any, Array]:
        """Genomes from the user's rows, and which are valid."""

        def cast(model: Array, given: ArrayLike) -> Array:
            rows = namespace(given).asarray(given)
            if rows.shape != (len(mask), *model.shape[1:]):
                raise ValueError(
                    f"{name} must stack {len(mask)} genomes of shape {model.shape[1:]}, "
                    f"not {rows.shape}."
                )
            return rows.astype(model.dtype)

        return jax.tree.map(cast, like, x), np.ones(len(mask), bool)


def genome(sample: Callable[[Array], Any], vary: Callable[[Array, Any, Any], Any]) -> Genome:
    """Evolve any pytree of arrays. Pass this in place of `bounds`.

    Args:
        sample: A JAX function from a key to one random genome.
        vary: A JAX function from a key, a mother and a father to their child, with the same shapes.

    The objective function then gets genomes that are stacked along a leading axis.
    """
    return Genome(callable_pytree(sample, "sample"), callable_pytree(vary, "vary"))


@pytree
class UnitGenome:
    """Points of a space, held in the unit cube. It has the methods of `Genome`."""

    space: Space
    crossover_eta: Array
    mutation_eta: Array
    mutation_rate: Array

    def sample(self, key: Array, n: int) -> Array:
        shape = (n, len(self.space.names))
        return self.space.snap(jax.random.uniform(key, shape, self.space.ends.dtype))

    def vary(self, key: Array, mothers: Array, fathers: Array) -> Array:
        crossing, mutating = quick_uniform(key, (2, *mothers.shape), mothers.dtype)
        mutating /= self.mutation_rate
        if mothers.shape[1] < _FEW_VARIABLES:  # a child that crosses none would be a wasted copy
            none = (crossing >= 0.5).all(axis=1, keepdims=True)
            crossing = jnp.where(none, crossing - 0.5, crossing)
        child = crossed(crossing, mothers, fathers, self.crossover_eta)
        changed = mutated(mutating, child, self.mutation_eta)
        if self.space.discrete.any():
            # A small move would round back, so an integer moves a cell more. Choices have no order.
            cell = jnp.where(self.space.discrete, 1 / self.space.levels, 0).astype(child.dtype)
            changed = jnp.clip(changed + jnp.sign(changed - child) * cell[None], 0, 1)
            inherited = jnp.where(crossing < 0.25, fathers, mothers)
            is_choice = np.array([[bool(kind.choices) for kind in self.space.kinds]])
            changed = jnp.where(is_choice, jnp.where(mutating < 1, mutating, inherited), changed)
        return self.space.snap(changed)

    def express(self, genomes: Array) -> Any:
        unit = genomes if is_traced(genomes) else to_host(genomes)
        return on_host(self.space).decode(unit)

    def read(self, x: Any, like: Array, mask: Array, name: str = "x") -> tuple[Array, Array]:
        space = on_host(self.space)
        values = space.undress(x, name)
        if len(values) != len(mask):
            raise ValueError(f"x has {len(values)} rows, but y has {len(mask)}.")
        return space.to_unit(values).astype(like.dtype), space.admits(values, mask, name)
