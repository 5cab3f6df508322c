"""Scalar loops that run at the speed of C on a CPU, and a switch to parallel forms elsewhere.

XLA compiles a `while` loop into one native function if its body touches under 1 kB. A body that
reads an array and later writes it gets a copy of the whole array in every step instead, so these
loops write first and read afterwards. On an accelerator each step would be a kernel launch, and
`by_platform` picks a parallel form.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap, sequential_vmap

from jaxmoo._tracing.arrays import Array, is_traced

_CUMULATIVE: dict[Callable[..., jax.Array], Callable[..., jax.Array]] = {
    jnp.add: lax.cumsum,
    jnp.minimum: lax.cummin,
    jnp.maximum: lax.cummax,
}


def by_platform(*args: Any, cpu: Callable[..., Any], accelerator: Callable[..., Any]) -> Any:
    """Call whichever of two equivalent functions suits the device being compiled for."""
    return lax.platform_dependent(*args, cpu=cpu, default=accelerator)


def pass_size(*, cpu: int, accelerator: int) -> int:
    """The size of one step of a loop: what fits a CPU's cache, or is worth a kernel launch.

    Either size gives the right answer, so the default device decides and only one form is traced.
    """
    return cpu if jax.default_backend() == "cpu" else accelerator


def sequential_vmap_on_cpu(
    function: Callable[..., Any], together: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    """Make `vmap` take its members one after another on a CPU, and `together` on an accelerator.

    A batched loop copies all that it carries in every step, which turns linear time quadratic.
    `function` must get every array as an argument, and cannot be differentiated in reverse.
    """
    one = custom_vmap(function)

    @one.def_vmap
    def many(size: int, batched: Any, *args: Any) -> Any:
        def stacked(is_batched: bool, array: jax.Array) -> jax.Array:
            return array if is_batched else jnp.broadcast_to(array, (size, *array.shape))

        result = by_platform(
            *jax.tree.map(stacked, tuple(batched), args),
            cpu=lambda *stacks: lax.map(lambda member: one(*member), stacks),
            accelerator=together or jax.vmap(function),
        )
        return result, jax.tree.map(lambda _: True, result)

    return one


def get(array: Array, index: Any) -> jax.Array:
    """`array[index]`, without the test for a negative index."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Any, value: Any) -> jax.Array:
    """`array.at[index].set(value)`, as a slice update that XLA does in place."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def take(array: Array, indices: Array, axis: int = 0) -> jax.Array:
    """`jnp.take` for indices that are known to be in range."""
    where = (slice(None),) * axis + (indices,)
    return jnp.asarray(array).at[where].get(mode="promise_in_bounds", wrap_negative_indices=False)


def repeat(count: Any, step: Callable[[jax.Array, Any], Any], carry: Any) -> Any:
    """`lax.fori_loop` from 0, with an int32 counter whether or not x64 is on."""
    return lax.fori_loop(jnp.int32(0), jnp.asarray(count, jnp.int32), step, carry)


def repeat_eagerly(count: Any, step: Callable[[Any, Any], Any], carry: Any) -> Any:
    """`repeat`, but in Python while all is concrete, so that `step` can call host code."""
    if is_traced(count, carry):
        return repeat(count, step, carry)
    for i in np.arange(int(count), dtype=np.int32):
        carry = step(i, carry)
    return carry


def cumulative(combine: Callable[..., jax.Array], values: Array, count: Any = None) -> jax.Array:
    """The running sum, minimum or maximum along axis 0, valid in the first `count` entries."""

    @sequential_vmap
    def in_sequence(values: jax.Array, count: jax.Array) -> jax.Array:
        def step(i: jax.Array, totals: jax.Array) -> jax.Array:
            return put(totals, i + 1, combine(get(totals, i), get(values, i + 1)))

        return repeat(count - 1, step, values)

    def in_parallel(values: jax.Array, _: jax.Array) -> jax.Array:
        return _CUMULATIVE[combine](values)

    count = jnp.asarray(len(values) if count is None else count, jnp.int32)
    return by_platform(values, count, cpu=in_sequence, accelerator=in_parallel)


def true_indices(flags: Array, capacity: int | None = None) -> tuple[jax.Array, jax.Array]:
    """The indices of the true entries, padded to `capacity` with valid ones, and their number."""
    size = len(flags) if capacity is None else capacity

    @sequential_vmap
    def in_sequence(flags: jax.Array) -> tuple[jax.Array, jax.Array]:
        def step(i: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            indices, n = carry
            return put(indices, n, i), n + get(flags, i).astype(jnp.int32)

        indices, n = repeat(len(flags), step, (jnp.zeros(size + 1, jnp.int32), jnp.int32(0)))
        return indices[:size], n

    def in_parallel(flags: jax.Array) -> tuple[jax.Array, jax.Array]:
        totals = lax.cumsum(flags.astype(jnp.int32))
        targets = jnp.where(flags, totals - 1, size)
        rows = jnp.arange(len(flags), dtype=jnp.int32)
        return jnp.zeros(size, jnp.int32).at[targets].set(rows, mode="drop"), totals[-1]

    return by_platform(flags, cpu=in_sequence, accelerator=in_parallel)


def run_starts(values: Array) -> jax.Array:
    """For each entry, the index at which its run of equal neighbours begins."""
    indices = jnp.arange(len(values), dtype=jnp.int32)
    return lax.cummax(jnp.where(values != jnp.roll(values, 1), indices, 0))


def in_blocks(rows: Array, n_blocks: int) -> jax.Array:
    """Rows, padded with zeros, in equal blocks along a new first axis. There is at least one."""
    n_blocks = max(n_blocks, 1)
    rows = jnp.pad(rows, [(0, -len(rows) % n_blocks)] + [(0, 0)] * (rows.ndim - 1))
    return rows.reshape(n_blocks, len(rows) // n_blocks, *rows.shape[1:])
