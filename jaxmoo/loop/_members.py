"""Evaluated points that a search keeps, and the archive of the efficient ones among them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo import pareto
from jaxmoo._inputs.points import Points
from jaxmoo._numerics.control_flow import take, true_indices
from jaxmoo._precision import bits, exact, ordering
from jaxmoo._precision.violations import total_violation
from jaxmoo._tracing.arrays import Array, Scalar, is_traced, namespace, to_host
from jaxmoo._tracing.tags import saved_as
from jaxmoo.loop._front import LeastViolating, common_fields, front_rows, lowest_row
from jaxmoo.loop._goals import Goals
from jaxmoo.loop._journal import Journal
from jaxmoo.loop._search import Domain, Evaluated, Search
from jaxmoo.pareto import kernels, pruning

# Float32 (N, M) values and (N,) violations that sort in the same order as the float64 ones.
Comparable = tuple[Array, Array | None]


@saved_as("loop.Members")
class Members(NamedTuple):
    """A fixed number N of slots for evaluated points: a population or an archive."""

    points: Any  # coded, as `Domain.code` gives
    y: Array  # (N, M) in the state's type
    violation: Array | None  # None with no constraints
    words: Array  # (N, M or M + 1, 2) `y` and any violation in float64, as `bits.pack` gives
    alive: Array  # false on an empty slot
    extras: Any = None  # any more arrays with a row for each

    @classmethod
    def empty(cls, domain: Domain, goals: Goals, n: int) -> "Members":
        """`n` empty slots."""
        dtype, m, constrained = exact.float_type(), len(goals.objectives), goals.n_constraints > 0
        layout = jax.eval_shape(lambda: domain.code(domain.sample(jax.random.key(0), n))[0])
        return cls(
            points=jax.tree.map(jnp.zeros_like, layout),
            y=jnp.zeros((n, m), dtype),
            violation=jnp.zeros(n, dtype) if constrained else None,
            words=jnp.zeros((n, m + constrained, 2), jnp.uint32),
            alive=jnp.zeros(n, bool),
        )

    @classmethod
    def of(
        cls, evaluated: Evaluated, goals: Goals, dtype: np.dtype, extras: Any = None
    ) -> "Members":
        """Members from new evaluations, with their values rounded to `dtype`.

        One outside the domain is like a failure, so that it neither survives nor joins a front.
        """
        (y, g, mask), violation, outside = evaluated.outputs, None, evaluated.outside
        g = goals.excess(g)
        if outside is not None and (is_traced(outside) or outside.any()):
            y = namespace(y, outside).where(outside[:, None], np.nan, y)
        words = bits.pack(jax.lax.stop_gradient(y) if is_traced(y) else y)
        if g.shape[1]:
            violation = total_violation(jax.lax.stop_gradient(g) if is_traced(g) else g)
            words = namespace(words, violation).hstack([words, bits.pack(violation[:, None])])
            violation = total_violation(g, dtype)
        with np.errstate(over="ignore"):
            return cls(evaluated.points, y.astype(dtype), violation, words, mask, extras)

    def concatenate(self, others: "Members") -> "Members":
        """These members, followed by `others`."""
        return jax.tree.map(lambda a, b: jnp.concatenate([a, b]), self, others)

    def take(self, rows: Array) -> "Members":
        """The members at these indices."""
        return jax.tree.map(lambda leaf: take(leaf, rows), self)

    def take_if(self, n: int, rows: Array, count: Array, accept: Scalar) -> "Members":
        """`n` slots with the members at `rows[:count]` if `accept`, or else the first `n`."""
        slots = jnp.arange(n, dtype=jnp.int32)
        alive = jnp.where(accept, slots < count, self.alive[:n])
        return self.take(jnp.where(accept, rows, slots))._replace(alive=alive)

    def values(self) -> tuple[Array, Array | None]:
        """`y` and `violation`: in float64 if they are concrete, and rounded if traced."""
        if is_traced(self):
            return self.y, self.violation
        values, m = bits.unpack(self.words), self.y.shape[-1]
        return values[..., :m], None if self.violation is None else values[..., m]

    def evidence(self) -> Any:
        """The arrays that identify these evaluations, for a checkpoint's digest."""
        return getattr(self.points, "words", self.points), self.words, self.alive


def comparable(groups: Sequence[Members], *, standardize: bool = True) -> Comparable | None:
    """Float32 costs and violations of the concatenated groups, ordered as in float64.

    Rounding to float32 can make distinct values equal, so selection compares these instead. It is
    None under tracing and in float64, where the stored values are all there is.
    """
    if groups[0].y.dtype == np.float64 or is_traced(groups):
        return None
    words = np.concatenate([group.words for group in groups])
    alive, m = np.concatenate([group.alive for group in groups]), groups[0].y.shape[1]
    values = np.where(alive[:, None], bits.unpack(words), np.nan)
    violation = None if groups[0].violation is None else values[:, m]
    if standardize:
        violation = None if violation is None else ordering.as_ranks(violation)
        return ordering.standardized(values[:, :m]), violation
    if violation is not None:
        least = np.finfo(np.float32).tiny  # XLA takes anything smaller for 0
        column = violation[:, None]
        violation = ordering.rounded_apart(column + least * (column > 0))[:, 0]
    return ordering.rounded_apart(values[:, :m]), violation


def archived(archive: Members, new: Members, goals: Goals, precise: Comparable | None) -> Members:
    """The archive with the new rows: the distinct efficient ones, thinned evenly to its size.

    While nothing is feasible, it holds the rows that violate least. `precise` is what `comparable`
    gives for the two groups.
    """
    pool = archive.concatenate(new._replace(extras=None))
    costs, violation = (pool.y, pool.violation) if precise is None else precise
    points, size = Points(costs, goals.minimize, pool.alive, violation), len(archive.alive)
    front = kernels.efficient(points)
    if violation is not None:
        least = violation.min(where=points.evaluated, initial=jnp.inf)
        front = jnp.where(front.any(), front, points.evaluated & (violation == least))
    kept = pruning.thin_front(points, front & ~pruning.repeats(points), size)
    return pool.take_if(size, *true_indices(kept, size), new.alive.any())


def front_fields(state: Search[Any], best: Members, nearest: Members) -> dict[str, Any]:
    """The fields of a `FrontResult`, with the front of `best`; in float64 if concrete.

    `nearest` holds the candidates for `least_violating`. A journal takes the place of both.
    """
    domain, fields = state.design.domain, common_fields(state)
    arrays = (state.design.goals, best, nearest, state.journal)
    goals, best, nearest, journal = arrays if is_traced(state) else to_host(arrays)
    if journal is None:
        points, alive, (y, violation) = best.points, best.alive, best.values()
        candidates = nearest.points, nearest.alive, *nearest.values()
    else:
        found = _journal_fields(domain, goals, journal, fields["n_evaluations"])
        points, alive, y, violation = candidates = found.pop("rows")
        fields |= found
    xp, minimize = namespace(y, goals), goals.minimize
    costs = xp.where(minimize[..., None, :], y, -y)
    judged = functools.partial(pareto.is_pareto_efficient, costs, mask=alive, violation=violation)
    if journal is not None:
        fields["efficient"] = judged()
    points, front_y = front_rows(points, y, judged(keep_duplicates=False), minimize)
    return fields | {
        "front_x": domain.express(points),
        "front_y": front_y,
        "least_violating": None if violation is None else _least_violating(domain, *candidates),
    }


def _journal_fields(domain: Domain, goals: Goals, journal: Journal, count: Array) -> dict[str, Any]:
    """The fields on every evaluation; and as `rows`, the points, mask, values and violations."""
    xp = namespace(journal, count)
    if xp is np and not np.ndim(count):
        journal = jax.tree.map(lambda rows: rows[:count], journal)
    numbers = xp.broadcast_to(
        xp.arange(journal.outside.shape[-1], dtype=np.int32), journal.outside.shape
    )
    told = numbers < count[..., None]
    y, g = (xp.where(told[..., None], bits.unpack(words), np.nan) for words in journal[1:3])
    violation = total_violation(goals.excess(g))
    failed = told & (xp.isnan(y).any(axis=-1) | xp.isnan(violation))
    return {
        "evaluated_x": domain.express(journal.points),
        "evaluated_y": y,
        "evaluated_g": g,
        "failed": failed,
        "outside": journal.outside,
        "violation": violation,
        "rows": (journal.points, told & ~journal.outside, y, violation if g.shape[-1] else None),
    }


def _least_violating(
    domain: Domain, points: Any, alive: Array, y: Array, violation: Any
) -> LeastViolating:
    xp = namespace(y)
    known = xp.where(alive & ~xp.isnan(y).any(axis=-1), violation, np.nan)
    least, (point, y) = lowest_row(known, points, y)
    return LeastViolating(domain.express(point), y, least)
