"""Where concrete data meet compiled code: at full width, and in a few padded sizes.

With x64 off JAX rounds float64 and wraps int64 without a word. `jax.enable_x64` is safe only around
a whole compiled call, so this is the one place that uses it.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxmoo._core.checks import Array, is_traced

_SMALLEST_PADDED_SIZE = 16
_WIDE = frozenset(map(np.dtype, ("f8", "i8", "u8")))
_ALIGNMENT = 64
_WORTH_ALIGNING = 2**17  # bytes


def call_wide(compiled: Callable[..., Any], *args: Any, **static: Any) -> Any:
    """Call a compiled function on the data as given. Concrete arguments give NumPy results."""
    if is_traced(args):
        return compiled(*args, **static)
    with at_full_width(args):
        return jax.tree.map(np.array, compiled(*args, **static))


@contextlib.contextmanager
def at_full_width(*concrete: Any) -> Iterator[None]:
    """Step out of any trace that the caller is in, with x64 on if an array needs it."""
    wide = any(leaf.dtype in _WIDE for leaf in jax.tree.leaves(concrete))
    with jax.core.eval_context(), jax.enable_x64(wide):
        yield


def to_host(tree: Any) -> Any:
    """Concrete leaves as NumPy arrays, with less overhead than `jax.device_get`."""
    return jax.tree.map(np.asarray, tree)


def like_input(result: Any, given: Any) -> Any:
    """Answer a JAX array with JAX arrays, and anything else with what `call_wide` returned."""
    if isinstance(given, jax.Array) and not is_traced(result):
        return jax.device_put(result)
    return result


def padded_size(size: int, *, fine_from: float = math.inf, steps: int = 4) -> int:
    """The next power of two, so that a growing input seldom compiles.

    Past `fine_from` the padding would cost more than it saves, and a doubling has `steps` sizes.
    """
    if size <= _SMALLEST_PADDED_SIZE:
        return _SMALLEST_PADDED_SIZE
    step = (1 << (size - 1).bit_length() - 1) // (steps if size > fine_from else 1)
    return -(-size // step) * step


def padded(rows: Any, *, fine_from: float = math.inf) -> Any:
    """Concrete arrays with zeros appended up to a padded size; traced ones as they are."""
    if is_traced(rows):
        return rows
    return jax.tree.map(lambda a: pad(a, padded_size(len(a), fine_from=fine_from)), rows)


def pad(array: Array, size: int, *, axis: int = 0) -> np.ndarray:
    """Append zeros along `axis`, in aligned memory that XLA reads without another copy."""
    shape = list(array.shape)
    shape[axis] = size
    n_bytes = array.dtype.itemsize * math.prod(shape)
    if n_bytes < _WORTH_ALIGNING:
        grown = np.zeros(shape, array.dtype)
    else:
        memory = np.zeros(n_bytes + _ALIGNMENT, np.uint8)
        grown = np.ndarray(shape, array.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
    grown[tuple(map(slice, array.shape))] = array
    return grown
