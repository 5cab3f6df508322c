"""Choose the next points of a search.

A composite score is a function that may run only on the host, so the steps here are compiled one
by one, and take the design without it. Any other search compiles them all as one.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.control_flow import get, repeat_eagerly
from jaxmoo._tracing.arrays import Array, is_traced
from jaxmoo.loop import Pending
from jaxmoo.surrogate import _composite, _maximize, _score, _steps
from jaxmoo.surrogate._data import Data, as_data
from jaxmoo.surrogate._settings import Settings


class _Plan(NamedTuple):
    data: Data  # with the pending points after the evaluated ones
    n_committed: Array
    mask: Array  # (B,) the rows of the proposal that count
    n_new: Array
    ready: Array  # whether the models have enough data


def propose(state: Any, pending: Pending | None, size: int) -> tuple[Array, Array]:
    """The next unit points, and which of them count."""
    if state.design.composite:
        return _next_points(state, pending, size)
    return _compiled(state.without_function(), pending, size)


def _next_points(state: Any, pending: Pending | None, size: int) -> tuple[Array, Array]:
    """Each point is chosen as if those before it had come out at their posterior means.

    That is the kriging believer of Ginsbourger, Le Riche and Carraro 2010, "Kriging is well-suited
    to parallelize optimization".
    """
    bare = state.without_function()
    design, plan = bare.design, _plan(bare, pending, size)

    def add(i: Array, unit: jax.Array) -> jax.Array:
        row, key = _row_and_key(plan.n_committed, i, state.key)
        data = plan.data._replace(unit=unit)

        def from_model() -> tuple[jax.Array, jax.Array]:
            if design.composite:
                return _composite.maximize(state.design, state.fit, data, row, key)
            return _score.maximize(design, state.fit, data, row, key)

        from_start = functools.partial(_from_initial_design, design, state.initial, row, key)
        if is_traced(plan.ready):
            candidates = lax.cond(plan.ready, from_model, from_start)
        else:
            candidates = from_model() if plan.ready else from_start()
        return _with_best(design, data, row, *candidates)

    return _proposed(plan, repeat_eagerly(plan.n_new, add, plan.data.unit)), plan.mask


_compiled = jax.jit(_next_points, static_argnames="size")


@functools.partial(jax.jit, static_argnames="size")
def _plan(state: Any, pending: Pending | None, size: int) -> _Plan:
    design, n_committed = state.design, state.n_committed(pending)
    data = _steps.with_pending(as_data(design, state.rows, state.n_evaluations, size), pending)
    n_points = jnp.minimum(design.space.n_points, 2 * design.budget).astype(jnp.int32)
    unused = n_points - state.n_used_up - (n_committed - data.n)
    mask = state.proposal_mask(design.batch, unused, pending)
    ready = (data.n >= design.n_initial) & ((~jnp.isnan(data.shares)).sum(axis=1).min() >= 2)
    ready &= (~data.outside & (jnp.arange(size, dtype=jnp.int32) < data.n)).any()
    return _Plan(data, n_committed, mask, mask.sum(dtype=jnp.int32), ready)


@jax.jit
def _row_and_key(n_committed: Array, i: Array, key: jax.Array) -> tuple[Array, jax.Array]:
    return n_committed + i, jax.random.fold_in(key, n_committed + i)


@jax.jit
def _from_initial_design(
    design: Settings, initial: Array, row: Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The planned point, and then random ones in case it has been seen."""
    points = jax.random.uniform(key, (_maximize.N_CANDIDATES, initial.shape[1]), initial.dtype)
    planned = jnp.where(row < len(initial), get(initial, row), points[0])
    order = -jnp.arange(len(points), dtype=initial.dtype)
    return design.space.repair(design.space.spread(key, points.at[0].set(planned))), order


@jax.jit
def _with_best(
    design: Settings, data: Data, row: Array, points: jax.Array, scores: jax.Array
) -> jax.Array:
    """`data.unit`, with the best new candidate in this row."""
    spent = jnp.arange(len(data.unit), dtype=jnp.int32) < row
    if design.noisy:  # only failures and points being evaluated are not worth repeating
        spent &= data.failed | jnp.isnan(data.shares).all(axis=0)
    seen = jnp.where(spent[:, None], data.unit, jnp.nan)
    return data.unit.at[row].set(_maximize.best_unseen(design.space, points, scores, seen))


@jax.jit
def _proposed(plan: _Plan, unit: jax.Array) -> jax.Array:
    """The rows that do not count repeat a valid point, since compiled code evaluates them too."""
    offsets = jnp.minimum(jnp.arange(len(plan.mask), dtype=jnp.int32), plan.n_new - 1)
    return unit[jnp.clip(plan.n_committed + offsets, 0, len(unit) - 1)]
