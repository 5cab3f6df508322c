"""The usual operators for booleans and permutations, and one for the rows of a table."""

import jax
import jax.numpy as jnp

from jaxmoo._numerics.draws import quick_uniform
from jaxmoo.space import Structured, Table, permutations

_CROSSING = 0.25  # the share of children whose booleans cross; more would starve the front's ends


def varied(
    key: jax.Array,
    space: Structured,
    parents: tuple[jax.Array, jax.Array],
    children: jax.Array,
    inherited: jax.Array,
    mutates: jax.Array,
) -> jax.Array:
    """The (B, D) children, with these kinds of variable bred in their own ways.

    `inherited` has each column from one of the parents, and `mutates` marks those that mutate.
    """
    tables, is_boolean = dict(space.with_tables()), space.of_columns(lambda g: g.role == "boolean")
    if is_boolean.any():
        bits = _new_booleans(key, parents, inherited, mutates)
        children = jnp.where(is_boolean[None], bits, children)
    for group in (group for group in space.groups if group.role in ("permutation", "table")):
        n = group.size or len(tables[group])
        mothers, fathers = (jnp.clip(one[:, group.columns] * n, 0, n - 1) for one in parents)
        mothers, fathers = mothers.astype(jnp.int32), fathers.astype(jnp.int32)
        draws = quick_uniform(jax.random.fold_in(key, group.start), (len(children), 7))
        mutant = mutates[:, group.columns].any(axis=1, keepdims=True)
        # Each of these variables is the one that has to change in its share of the children.
        due = draws[:, 6:] < 1 / len(space.groups)
        if group.role == "table":
            child = _near_row(tables[group], draws, mothers, fathers, mutant | due)
        else:
            child = _new_order(draws, mothers, fathers, mutant, due)
        children = children.at[:, group.columns].set((child.astype(children.dtype) + 0.5) / n)
    return children


def _new_booleans(
    key: jax.Array, parents: tuple[jax.Array, ...], inherited: jax.Array, mutates: jax.Array
) -> jax.Array:
    """Every column as a boolean. A child that would only repeat a parent has one more flip."""
    n, d = inherited.shape
    crossing, pick = quick_uniform(jax.random.fold_in(key, d), (2, n, 1))
    bits = (jnp.where(crossing < _CROSSING, inherited, parents[0]) > 0.5) ^ mutates
    first, second = ((bits == (parent > 0.5)).all(axis=1, keepdims=True) for parent in parents)
    bits ^= (first | second) & (
        (pick * d).astype(jnp.int32) == jnp.arange(d, dtype=jnp.int32)[None]
    )
    return bits.astype(inherited.dtype)


def _new_order(
    draws: jax.Array, mothers: jax.Array, fathers: jax.Array, mutant: jax.Array, due: jax.Array
) -> jax.Array:
    crossed = permutations.order_crossover(draws[:, :2], mothers, fathers)
    child = jnp.where(draws[:, 2:3] < 0.5, crossed, mothers)
    is_copy = (child == mothers).all(axis=1) | (child == fathers).all(axis=1)
    moved = permutations.rearranged(draws[:, 3:6], child)
    return jnp.where(mutant | due & is_copy[:, None], moved, child)


def _near_row(
    table: Table, draws: jax.Array, mothers: jax.Array, fathers: jax.Array, mutant: jax.Array
) -> jax.Array:
    """A row near the line through the parents; a mutant moves on, by up to the gap of two rows."""
    features, draws = jnp.asarray(table.features), draws.astype(table.features.dtype)
    mother, father = features[mothers[:, 0]], features[fathers[:, 0]]
    first, second = features[(draws[:, ::4].T * len(table)).astype(jnp.int32)]
    target = mother + (1.5 * draws[:, 1:2] - 0.25) * (father - mother)
    target += jnp.where(mutant, len(table) ** (-draws[:, 2:3] / 2), 0) * (first - second)
    found = table.nearest(target, jnp.hstack([mothers, fathers]))[:, None].astype(jnp.int32)
    return jnp.where(mutant | (draws[:, 3:4] < 0.5) & (mothers != fathers), found, mothers)
