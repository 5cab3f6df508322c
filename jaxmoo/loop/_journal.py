"""Every evaluation of a search that would otherwise forget them, and why some failed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._precision import bits
from jaxmoo._precision.padding import pad_to
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.tags import saved_as

_MOST_MESSAGES = 2048
_MESSAGE_BYTES = 240


@saved_as("loop.Journal")
class Journal(NamedTuple):
    """N evaluations, in the order in which they were told."""

    points: Any  # coded, as `Domain.code` gives
    y: Array  # (N, M, 2) as `bits.pack` gives
    g: Array  # (N, C, 2)
    outside: Array  # (N,) beyond the bounds or rules

    @classmethod
    def blank(cls, points: Any, n_objectives: int, n_constraints: int) -> "Journal":
        """Room for as many evaluations as there are `points`."""
        n = len(jax.tree.leaves(points)[0])
        y, g = (bits.pack(jnp.full((n, width), jnp.nan)) for width in (n_objectives, n_constraints))
        return cls(points, y, g, jnp.zeros(n, bool))

    def resized(self, n: int) -> "Journal":
        """A concrete journal with room for `n`."""
        return jax.tree.map(lambda rows: pad_to(np.asarray(rows), n), self)


def slots_after(count: Array, mask: Array, size: int) -> jax.Array:
    """Consecutive indices from `count` for the marked rows, and `size` for the others."""
    return jnp.where(mask, count + jnp.cumsum(mask, dtype=jnp.int32) - 1, size)


def appended(table: Any, count: Array, new: Any, mask: Array) -> Any:
    """A tree of arrays, with the marked rows of `new` after its first `count`."""
    slots = slots_after(count, mask, len(jax.tree.leaves(table)[0]))
    return jax.tree.map(lambda old, rows: old.at[slots].set(rows, mode="drop"), table, new)


@saved_as("loop.Messages")
class Messages(NamedTuple):
    """The messages of up to K evaluations. They are bytes, so that a state stays all arrays."""

    rows: Array  # (K,) the number of each evaluation; -1 on an empty slot
    text: Array  # (K, L) UTF-8, padded with zeros

    @classmethod
    def blank(cls, budget: int, runs: tuple[int, ...] = ()) -> "Messages":
        """Room for the messages of a new run, or of a stack of them."""
        shape = (*runs, min(budget, _MOST_MESSAGES))
        return cls(np.full(shape, -1, np.int32), np.zeros((*shape, _MESSAGE_BYTES), np.uint8))

    def added(self, messages: Sequence[tuple[int, str]]) -> "Messages":
        """With these too, as far as there is room. A long one is cut short."""
        rows, text = np.array(self.rows), np.array(self.text)
        for slot, (row, message) in zip(np.flatnonzero(rows < 0), messages, strict=False):
            encoded = message.encode(errors="replace")[:_MESSAGE_BYTES]
            rows[slot], text[slot, : len(encoded)] = row, list(encoded)
        return Messages(rows, text)

    def resized(self, budget: int) -> "Messages":
        """Those of a concrete run, with the room of another budget."""
        return self.blank(budget).added(self.listed())

    def listed(self) -> tuple[tuple[int, str], ...]:
        """The pairs of an evaluation's number and its message, for one concrete run."""
        rows, text = np.asarray(self.rows), np.asarray(self.text)
        pairs = zip(rows[rows >= 0].tolist(), text[rows >= 0], strict=True)
        return tuple((row, t.tobytes().rstrip(b"\0").decode(errors="ignore")) for row, t in pairs)
