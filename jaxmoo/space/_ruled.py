"""A space with rules, which every proposal keeps."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._numerics.draws import quick_uniform
from jaxmoo._numerics.maths import matmul
from jaxmoo._precision import exact
from jaxmoo._precision.boundary import call_wide
from jaxmoo._precision.padding import pad_to_bucket
from jaxmoo._tracing.arrays import Array, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.space._linear import Box, Polytope
from jaxmoo.space._rules import Point, violation
from jaxmoo.space._structured import Anchors, Structured

_N_GOALS = 256  # the anchors that a repair may head for
_N_TRIALS = 14
_FIRST_STEP = 4.0**-4
_JITTER = 0.1


@pytree(tag="space.Ruled")
class Ruled(Structured):
    """What `define` returns if it is given rules."""

    anchors: Anchors
    polytope: Polytope | None
    where: tuple[Callable[[Any], Any], ...]
    ruled: tuple[bool, ...] = static()  # the columns that some rule depends on

    def without_rules(self) -> Structured:
        return Structured(
            self.names, self.named, self.kinds, self.ends, self.groups, self.tables, None
        )

    def restored(self) -> Self:
        if self.where and self.ends.ndim == 3:
            numbers = self.from_unit(self.anchors.unit)
            if not self._keeps_rules(numbers).all():
                raise ValueError("The rules that were passed forbid points that its own allowed.")
        return self

    def spread(self, key: jax.Array, unit: jax.Array) -> jax.Array:
        anchors = jnp.asarray(self.anchors.unit)
        draws = quick_uniform(jax.random.fold_in(key, 1), (3, len(unit)))
        one, first, second = anchors[(draws * len(anchors)).astype(jnp.int32)]
        drawn = one + jnp.where(self.discrete[None], 0, _JITTER * (first - second))
        kept = (self.violations(self.snap(unit)) == 0)[:, None] | ~np.array([self.ruled])
        return jnp.where(kept, unit, drawn)

    def repair(self, points: Array) -> jax.Array:
        """Points that keep the rules. One that does not is projected onto the linear ones.

        If it still breaks one, it moves towards its nearest anchor, by growing steps and then by
        bisection, and stops just inside.
        """
        points = jnp.clip(jnp.asarray(points).astype(self.ends.dtype), 0, 1)
        ruled, anchors = np.array([self.ruled]), jnp.asarray(self.anchors.unit)[:_N_GOALS]
        near = jnp.where(ruled, anchors, 0)
        nearest = (jnp.square(near).sum(axis=1)[None] / 2 - matmul(points, near.T)).argmin(axis=1)
        goals = jnp.where(ruled, anchors[nearest], points)

        def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            i, start, best, outside, inside = carry
            share = jnp.minimum(jnp.maximum(4 * outside, _FIRST_STEP), (outside + inside) / 2)
            share = jnp.where(i == 0, 0, share)
            trial = self.settled(start + share * (goals - start))
            kept = (self.violations(trial) == 0)[:, None] & (inside > 0)
            best, start = jnp.where(kept, trial, best), jnp.where(i == 0, trial, start)
            ends = jnp.where(kept, outside, share), jnp.where(kept, share, inside)
            return i + 1, start, best, *ends

        def goes_on(carry: tuple[Any, ...]) -> jax.Array:
            return (carry[0] < _N_TRIALS) & (carry[4] > 0).any()

        zeros = jnp.zeros_like(points[:, :1])
        start = jnp.int32(0), points, self.snap(goals), zeros, zeros + 1
        return lax.while_loop(goes_on, step, start)[2]

    def along_rules(self, unit: jax.Array, gradients: jax.Array) -> jax.Array:
        if self.polytope is None or all(self.polytope.discrete):
            return gradients
        free = np.isin(np.arange(len(self.names)), self.polytope.columns) & ~self.discrete
        steps = jnp.where(free[None], gradients, 0)
        steps *= 0.003 / (abs(steps).max(axis=1, keepdims=True) + 1e-30)
        project = functools.partial(
            self.polytope.projected, held=np.array([self.polytope.discrete])
        )
        moves = self._moved(jnp.clip(unit + steps, 0, 1), project) - unit
        return jnp.where(free[None], jnp.where(abs(moves) > 1e-5, moves, 0), gradients)

    def settled(self, unit: jax.Array) -> jax.Array:
        """Snapped points, projected onto the linear rules."""
        if self.polytope is not None:
            unit = self._moved(unit, self.polytope.settled)
        return self.snap(unit)

    def violations(self, unit: jax.Array) -> jax.Array:
        """(B,) how far snapped points are from keeping the rules, with room for rounding."""
        total = jnp.zeros(len(unit), jnp.float32)
        if self.polytope is not None:
            held = self.polytope.holds(*self._in_polytope(self._offsets_from_unit(unit)))
            total += (~held).astype(jnp.float32)
        if self.where:
            probes = self._probes(unit)
            numbers = self.from_unit(probes.reshape(-1, unit.shape[1]))
            total += _violations(self, numbers).reshape(probes.shape[:2]).max(axis=0)
        return total

    def from_unit(self, unit: Array) -> Array:
        numbers = super().from_unit(unit)
        if self.polytope is None or is_traced(numbers) or numbers.ndim != 2:
            return numbers
        host, columns = self._host, list(self.polytope.columns)
        assert host.polytope is not None
        offsets, box = host._in_polytope(exact.minus(numbers, self._origin()))
        change = host.polytope.polished(np.asarray(offsets), box)
        small = (abs(change) <= 1e-4 * host.polytope.span[None]).all(axis=1, keepdims=True)
        numbers = np.array(numbers)
        numbers[:, columns] += np.where(small, change, 0)
        low, high = self._host_limits
        return np.minimum(np.maximum(numbers, low[None]), high[None])

    def point(self, numbers: jax.Array, active: jax.Array) -> Any:
        """One point, from its (D,) numbers, as a rule gets it."""
        x = self.from_numbers(numbers)
        if not self.named:
            return x
        flags = {name: active[group.start] for group in self.groups for name in group.outputs}
        texts = {group.name: group.kind.choices for group in self.groups if not group.kind.numeric}
        for group, table in self.with_tables():
            pairs = zip(group.outputs, table.labels, strict=True)
            texts |= {name: labels.values for name, labels in pairs if labels is not None}
        return Point(x, flags, texts)

    def _probes(self, unit: jax.Array) -> jax.Array:
        """The points, and four more about each, further away than rounding can take it."""
        if not (real := np.array(self.ruled) & ~self.discrete).any():
            return unit[None]
        span, size = self._span(), jnp.abs(self.ends[..., 0]).max(axis=1)
        reach = 16 * np.finfo(unit.dtype).eps * (1 + size / jnp.where(span > 0, span, 1))
        angles = np.arange(1, len(real) + 1) ** 2 * 2.4  # no rule is likely to run along both
        ways = np.stack([0 * angles, np.sin(angles), np.cos(angles)]) * real[None]
        ways = np.vstack([ways, -ways[1:]]).astype(unit.dtype) * reach[None].astype(unit.dtype)
        inner = (unit > 0) & (unit < 1)  # a bound itself is decoded exactly
        return jnp.clip(unit[None] + jnp.where(inner[None], ways[:, None], 0), 0, 1)

    def _in_polytope(self, offsets: Array) -> tuple[Any, Box]:
        """The polytope's columns of (B, D) offsets, with inactive values at 0; and their limits."""
        assert self.polytope is not None
        columns = np.array(self.polytope.columns)
        active = self._active_at(offsets)[:, columns]
        box = self.polytope.box(active)
        xp = namespace(offsets, box)
        return xp.where(active, offsets[:, columns], box.least.astype(offsets.dtype)), box

    def _moved(self, unit: jax.Array, move: Callable[[Any, Box], jax.Array]) -> jax.Array:
        """Unit points after a move of their offsets. A column that stays keeps every bit."""
        assert self.polytope is not None
        before = jnp.asarray(self._offsets_from_unit(unit))
        columns = np.array(self.polytope.columns)
        after = before.at[:, columns].set(move(*self._in_polytope(before)))
        return jnp.where(
            (after == before) | ~self.active(unit), unit, self._unit_from_offsets(after)
        )

    def _keeps_rules(self, numbers: Array) -> Any:
        kept: Any = np.ones(len(numbers), bool)
        if self.polytope is not None:
            host = self._host
            assert host.polytope is not None
            kept = host.polytope.nearly_holds(
                *host._in_polytope(exact.minus(numbers, self._origin()))
            )
        if not self.where:
            return kept
        if is_traced(self, numbers):
            return kept & (_violations(self, numbers) == 0)
        arrays = jax.tree.map(np.asarray, dataclasses.replace(self, polytope=None))
        found = call_wide(_violations, arrays, pad_to_bucket(np.nan_to_num(numbers)))
        return kept & (found[: len(numbers)] == 0)


@jax.jit
def _violations(space: Ruled, numbers: jax.Array) -> jax.Array:
    """(B,) how far points are from keeping the rules that are functions."""

    def of_one(numbers: jax.Array, active: Any) -> Any:
        return sum(violation(rule, space.point(numbers, active)) for rule in space.where)

    return jax.vmap(of_one)(numbers, space._active_at(numbers))
