"""Compile a step for a few numbers of rows, and run the least that holds the data."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._numerics.control_flow import sequential_vmap_on_cpu
from jaxmoo._tracing.arrays import is_traced

_FEWEST_ROWS = 64
MOST_MODELLED = _FEWEST_ROWS << 3


def call_with_size(function: Callable[..., Any], n_rows: Any, budget: int, *args: Any) -> Any:
    """Call `function(*args, size=size)` with the smallest of a few sizes that holds `n_rows`.

    A fit takes cubic time, so early steps should not work on all `budget` rows. Past
    `MOST_MODELLED` rows the models stop growing, and one size serves.
    """
    # A size that is close to the budget would save less than its compilation costs.
    sizes = [size for size in (_FEWEST_ROWS << i for i in range(4)) if 1.5 * size < budget]
    sizes.append(budget)
    if not is_traced(n_rows):
        return function(*args, size=next((size for size in sizes if size >= n_rows), budget))
    branches = [functools.partial(function, size=size) for size in sizes]

    def switch(branches: list[Any], n_rows: jax.Array, *args: Any) -> Any:
        index = (n_rows.max() > np.array(sizes[:-1], np.int32)).sum(dtype=jnp.int32)
        return lax.switch(index, branches, *args)

    # A batched switch would run every size, so runs that go together all take the largest.
    together = functools.partial(switch, [jax.vmap(branch) for branch in branches])
    return sequential_vmap_on_cpu(functools.partial(switch, branches), together)(n_rows, *args)
