"""Evolve the user's own pytrees."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.checks import require
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace
from jaxmoo._tracing.programs import ignores_key, is_plain_function, require_pure
from jaxmoo._tracing.pytree import callable_pytree, pytree


@pytree(tag="evolution.Genome")
class Genome:
    """What `genome` returns."""

    sample_one: Callable[[jax.Array], Any]
    vary_one: Callable[[jax.Array, Any, Any], Any]

    names = ()
    layout = None

    def sample(self, key: jax.Array, n: int) -> Any:
        """`n` random genomes."""
        return jax.vmap(self.sample_one)(jax.random.split(key, n))

    def repair(self, points: Any) -> Any:
        """Any genome is valid."""
        return points

    def code(self, points: Any) -> tuple[Any, Any]:
        """A population holds genomes just as the objective function gets them."""
        return points, points

    def plain(self, coded: Any) -> Any:
        """Held genomes as they are."""
        return coded

    express = plain

    def read(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Any, Array]:
        """The user's stacked genomes in the types that `sample` gives, and which are valid."""
        like = jax.eval_shape(_one_genome, self)
        if rows is None:
            rows = np.ones(jax.tree.leaves(jax.tree.map(lambda _, a: len(a), like, x))[0], bool)
        mask, valid = rows, np.ones(len(rows), bool)

        def cast(model: Array, given: ArrayLike) -> Array:
            nonlocal valid
            array = namespace(given).asarray(given)
            if array.shape != (len(mask), *model.shape):
                raise ValueError(
                    f"{name} must stack {len(mask)} genomes of shape {model.shape}, "
                    f"not {array.shape}."
                )
            with np.errstate(all="ignore"):
                held = array.astype(model.dtype)
            back = held.astype(array.dtype)
            # Floats are rounded to the genome's type, but nothing is cut off or wrapped.
            floats = jnp.issubdtype(model.dtype, jnp.inexact)
            fits = (abs(back) < np.inf) == (abs(array) < np.inf) if floats else back == array
            fits = fits.all(axis=tuple(range(1, array.ndim)))
            require(fits | ~mask, array, name, f"values that {model.dtype} holds")
            valid = fits & valid
            return held

        return jax.tree.map(cast, like, x), valid

    def read_evaluated(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Any, Array, Array]:
        """No genome lies outside."""
        genomes, valid = self.read(x, rows, name)
        return genomes, valid, np.zeros(len(valid), bool)

    def check_fits(self, genomes: Any, n_axes: int) -> None:
        """Refuse stacked genomes of other shapes than `sample` gives."""
        if n_axes > 1 and jax.tree.leaves(self):
            return  # the functions' own arrays are stacked too
        one = jax.eval_shape(_one_genome, self)
        expected = [leaf.shape for leaf in jax.tree.leaves(one)]
        if (found := [leaf.shape[n_axes:] for leaf in jax.tree.leaves(genomes)]) != expected:
            raise ValueError(f"The genomes have shapes {found}, but sample gives {expected}.")


def genome(
    sample: Callable[[jax.Array], Any], vary: Callable[[jax.Array, Any, Any], Any]
) -> Genome:
    """Evolve any pytree of arrays. Pass this in place of `bounds`.

    Args:
        sample: A JAX function from a key to one random genome.
        vary: A JAX function from a key, a mother and a father to their child, with the same shapes.

    The objective function then gets genomes that are stacked along a leading axis.
    """
    found = Genome(callable_pytree(sample, "sample"), callable_pytree(vary, "vary"))
    if is_plain_function(found.sample_one) and is_plain_function(found.vary_one):
        key = jax.eval_shape(jax.random.key, 0)
        drawn = require_pure(found.sample_one, key, name="sample")
        one = jax.eval_shape(found.sample_one, key)
        varied = require_pure(found.vary_one, key, one, one, name="vary")
        if ignores_key(varied) and ignores_key(drawn):
            raise ValueError("Neither sample nor vary uses its key, so all genomes would be equal.")
    return found


def _one_genome(genome: Genome) -> Any:
    """A sample genome, for `jax.eval_shape`."""
    return genome.sample_one(jax.random.key(0))
