"""Run a user's `Algorithm`, three methods on plain arrays, on the common loop."""

import abc
import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._inputs.settings import as_count, as_key
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo._tracing.parts import as_part, call_purely, like_before
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as
from jaxmoo.loop._front import FrontResult
from jaxmoo.loop._goals import Constraints, Goals, as_goals
from jaxmoo.loop._journal import Journal, Messages
from jaxmoo.loop._members import Members, archived, comparable, front_fields
from jaxmoo.loop._protocol import Design, Pending, Proposal, Rows
from jaxmoo.loop._search import Context, Search, as_budget, as_room, blank_records, first_status
from jaxmoo.loop._tickets import no_receipts
from jaxmoo.space import Space, as_space

LARGEST_ARCHIVE = 2**20


@saved_as("loop.Batch")
class Batch(NamedTuple):
    """As many evaluations as `Algorithm.ask` gives points, in the same order.

    A row that failed or was not evaluated has NaN costs and a NaN violation, so it loses every
    comparison. Data from elsewhere come in such batches too, so read the points from `x`.
    The `x` of a row that was not evaluated means nothing.

    Args:
        x: (B, D) points of the unit cube.
        costs: (B, M) objective values in the user's units, negated where they are maximised.
        violation: (B,) the sum of the constraints' positive parts: 0 for a feasible row.
    """

    x: jax.Array
    costs: jax.Array
    violation: jax.Array


class Algorithm(abc.ABC):
    """A search in the unit cube. Subclass it as a `pytree`, and pass it to `design`.

    Its fields are its settings. What it learns is its memory: any pytree of arrays whose shapes
    stay the same. The methods are compiled, and draw their random numbers from `key`.
    """

    @abc.abstractmethod
    def start(self, key: jax.Array, n_variables: int, n_objectives: int) -> Any:
        """The memory before any evaluation."""

    @abc.abstractmethod
    def ask(self, key: jax.Array, memory: Any, pending: jax.Array) -> jax.Array:
        """(B, D) points to evaluate. The loop clips them to the cube, and cuts them to the budget.

        `pending` is (P, D): the points that are being evaluated, and rows of NaN.
        """

    @abc.abstractmethod
    def tell(self, key: jax.Array, memory: Any, batch: Batch) -> Any:
        """The memory after these evaluations."""


@pytree(tag="loop.Result")
class Result(FrontResult):
    """The distinct feasible, efficient points of all that an `Algorithm` has had evaluated."""

    minimize: Array
    """(M,) the directions."""


@pytree(tag="loop.AlgorithmState")
class AlgorithmState(Search[Result]):
    """An `Algorithm` under way. Read it with `jaxmoo.summarize`."""

    design: "AlgorithmDesign"
    key: Array
    status: Array
    n_evaluations: Array
    memory: Any
    """What the algorithm has learned."""
    archive: Members
    told: Array | None = None
    journal: Journal | None = None
    messages: Messages | None = None

    def propose(self, pending: Pending | None = None) -> Proposal:
        unit, mask = _ask(self, pending)
        points, x = self.design.domain.code(unit)
        return Proposal(x, mask, Context(points))

    def read(self, batch: Proposal, y: ArrayLike) -> Rows:
        evaluated = self.check_evaluations(batch, y)
        new = Members.of(evaluated, self.design.goals, self.archive.y.dtype)
        rows = Rows(new, new.alive, evaluated.valid, entries=self.entries(evaluated))
        rows = rows.padded(self.design.batch)
        return rows._replace(common=comparable([self.archive, rows.data]))

    def tell(self, rows: Rows) -> Self:
        design, new = self.design, rows.data._replace(alive=rows.mask)
        key = jax.random.fold_in(jax.random.split(self.key)[1], self.n_evaluations)
        return dataclasses.replace(
            self.stop_at_nan(new.points.unit, rows.mask).charge(rows),
            memory=_tell_in_batches(design, key, self.memory, new),
            archive=archived(self.archive, new, design.goals, rows.common),
        )

    def summarize(self) -> Result:
        return Result(**front_fields(self, self.archive, self.archive))

    def evidence(self) -> Any:
        return self.n_evaluations, self.archive.evidence(), self.memory


@pytree(tag="loop.AlgorithmDesign")
class AlgorithmDesign(Design[AlgorithmState]):
    """What `design` returns."""

    algorithm: Algorithm
    domain: Space
    goals: Goals
    budget: Array
    batch: int = static()
    archive: int = static()
    kept: int | None = static(default=None)

    def start(self, key: Array | None) -> AlgorithmState:
        return _start(self, as_key(key))


def design(
    algorithm: Algorithm,
    bounds: ArrayLike,
    objectives: int | Iterable[str],
    *,
    budget: int,
    minimize: ArrayLike = True,
    constraints: Constraints = 0,
    archive: int = 256,
    keep_evaluations: bool = False,
) -> AlgorithmDesign:
    """Put your own algorithm on the common loop, with its drivers, files and studies.

    Args:
        algorithm: An instance of your subclass of `Algorithm`.
        bounds: `(low, high)` for each variable, or a dict of `jaxmoo.space` variables.
        objectives: Names, or a count.
        budget: The evaluations in all. The last batch is cut to fit.
        minimize: One bool, or one per objective.
        constraints, keep_evaluations: As for `evolution.design`.
        archive: The most points on the result's front. A larger front is thinned evenly.
    """
    algorithm, space = as_part(algorithm, Algorithm, "algorithm"), as_space(bounds)
    goals, d = as_goals(objectives, minimize, constraints), len(space.names)

    def first_points(key: jax.Array) -> jax.Array:
        memory = jax.tree.map(jnp.asarray, algorithm.start(key, d, len(goals.objectives)))
        return algorithm.ask(key, memory, jnp.zeros((0, d), space.ends.dtype))

    points = jax.eval_shape(first_points, jax.eval_shape(jax.random.key, 0))
    shape: tuple[int, ...] = getattr(points, "shape", ())
    if len(shape) != 2 or shape[1] != d or not shape[0]:
        raise ValueError(f"algorithm.ask must return points of shape (B, {d}), not {shape}.")
    size = as_count(archive, "archive", most=LARGEST_ARCHIVE)
    room = as_room(keep_evaluations, budget, space, goals)
    return AlgorithmDesign(algorithm, space, goals, as_budget(budget), shape[0], size, room)


@jax.jit
def _start(design: AlgorithmDesign, key: Array) -> AlgorithmState:
    first_key, key = jax.random.split(key)
    sizes = len(design.domain.names), len(design.goals.objectives)
    memory = jax.tree.map(jnp.asarray, call_purely(design.algorithm.start, first_key, *sizes))
    memory = jax.tree.map(lambda a: a.astype(a.dtype), memory)  # a weak type would compile twice
    archive = Members.empty(design.domain, design.goals, design.archive)
    # Trace `tell` once, so that a bad one fails before any evaluation.
    jax.eval_shape(
        _tell_in_batches, design, key, memory, Members.empty(design.domain, design.goals, 1)
    )
    status = first_status(design.budget)
    fields = design, key, status, jnp.int32(0), memory, archive, no_receipts()
    return AlgorithmState(*fields, **blank_records(design))


@jax.jit
def _ask(state: AlgorithmState, pending: Pending | None) -> tuple[Array, Array]:
    """The algorithm's next unit points, and the mask of those that the budget covers."""
    design, space = state.design, state.design.domain
    key = jax.random.fold_in(jax.random.split(state.key)[0], state.n_committed(pending))
    pending_points = jnp.zeros((0, len(space.names)), space.ends.dtype)
    if pending is not None:
        pending_points = jnp.where(pending.mask[:, None], pending.points, jnp.nan)
    unit = space.repair(call_purely(design.algorithm.ask, key, state.memory, pending_points))
    return unit, state.proposal_mask(design.batch, design.batch, pending)


def _tell_in_batches(design: AlgorithmDesign, key: jax.Array, memory: Any, new: Members) -> Any:
    """The memory after the new rows, which the algorithm gets in batches of its own size."""
    violation = jnp.zeros_like(new.y[:, 0]) if new.violation is None else new.violation
    succeeded = new.alive & ~jnp.isnan(new.y).any(axis=1) & ~jnp.isnan(violation)
    costs = jnp.where(design.goals.minimize[None], new.y, -new.y)

    def in_batches(rows: Array, filler: Any) -> jax.Array:
        widths = [(0, -len(rows) % design.batch)] + [(0, 0)] * (rows.ndim - 1)
        rows = jnp.pad(rows, widths, constant_values=filler)
        return rows.reshape(-1, design.batch, *rows.shape[1:])

    batches = Batch(
        in_batches(jnp.where(new.alive[:, None], new.points.unit.clip(0, 1), 0.5), 0.5),
        in_batches(jnp.where(succeeded[:, None], costs, jnp.nan), jnp.nan),
        in_batches(jnp.where(succeeded, violation, jnp.nan), jnp.nan),
    )

    def tell(memory: Any, inputs: tuple[jax.Array, Batch, Array]) -> tuple[Any, None]:
        number, batch, alive = inputs

        def updated() -> Any:
            after = call_purely(
                design.algorithm.tell, jax.random.fold_in(key, number), memory, batch
            )
            return like_before(after, memory, "algorithm.tell")

        return lax.cond(alive.any(), updated, lambda: memory), None

    numbers = jnp.arange(len(batches.x), dtype=jnp.int32)
    return lax.scan(tell, memory, (numbers, batches, in_batches(new.alive, False)))[0]
