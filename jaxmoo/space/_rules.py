"""Rules that are the user's own functions of one point."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.names import listing
from jaxmoo._precision.violations import is_violated
from jaxmoo._tracing.arrays import Array


class Text:
    """A traced choice that can be compared with the choices themselves. Otherwise an index."""

    def __init__(self, index: jax.Array, choices: tuple[Any, ...], name: str) -> None:
        self._index, self._choices, self._name = index, choices, name

    def __jax_array__(self) -> jax.Array:
        return self._index

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Text):
            shared = [other._choices.index(c) if c in other._choices else -2 for c in self._choices]
            return jnp.asarray([*shared, -2], other._index.dtype)[self._index] == other._index
        if other not in self._choices:
            raise ValueError(
                f"A rule compares {self._name} with {other!r}, which is not one of "
                f"{listing(map(repr, self._choices))}."
            )
        return self._index == self._choices.index(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)


class Point(Mapping[str, Any]):
    """One traced point, as a rule gets it. It notes which of its entries are read."""

    def __init__(
        self, x: Mapping[str, Array], active: Mapping[str, Array], texts: Mapping[str, Any]
    ) -> None:
        self._x, self._active, self._texts = x, active, texts
        self.used: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name not in self._x:
            raise KeyError(f"A rule reads {name!r}, which is not one of {listing(self._x)}.")
        self.used.add(name)
        value, active = self._x[name], self._active[name]
        if name in self._texts:
            return Text(jnp.where(active, value, -1), self._texts[name], name)
        return jnp.where(active, value, jnp.zeros_like(value))

    def __iter__(self) -> Iterator[str]:
        return iter(self._x)

    def __len__(self) -> int:
        return len(self._x)

    def any_active(self) -> Array:
        """Whether any entry that was read is active; true if none was read."""
        return jnp.stack([self._active[name] for name in sorted(self.used) or self._x]).any()


def violation(rule: Callable[[Any], Any], point: Any) -> jax.Array:
    """How far one point is from keeping a rule: 0 if it does, and 1 for each test that is false."""
    try:
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            verdict = rule(point)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        error.add_note(
            "A rule is traced. Use jax.numpy, and & | ~ in place of and, or, not and if."
        )
        raise
    if not (parts := jax.tree.leaves(verdict)):
        raise TypeError("A rule returned None. It must return True, or a number <= 0, to allow.")
    total = jnp.float32(0)
    for part in map(jnp.asarray, parts):
        if part.dtype == bool:
            excess = (~part).astype(jnp.float32)
        else:
            part = part.astype(float)
            size = jnp.clip(
                jnp.nan_to_num(part, nan=1).astype(jnp.float32), np.finfo("f4").tiny, 1e30
            )
            excess = jnp.where(is_violated(part) | jnp.isnan(part), size, 0)
        total += excess.sum()
    return jnp.where(point.any_active(), total, 0) if isinstance(point, Point) else total
