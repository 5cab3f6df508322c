"""What searches share: points from a domain, goals, and a budget that counts evaluations."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.settings import as_bool, as_count, check_entries
from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace
from jaxmoo._tracing.tags import saved_as, upgrade
from jaxmoo.loop._goals import Goals, Outputs
from jaxmoo.loop._journal import Journal, Messages, appended
from jaxmoo.loop._protocol import Pending, Proposal, R_co, Rows, State
from jaxmoo.loop._status import Status, next_status, reopened


class Domain(Protocol):
    """The set of points to search: a space of variables, or the user's own genomes.

    A point has three forms. The plain form is what an algorithm varies, such as a point of the unit
    cube. The user's form is what the objective function receives. The coded form is what a state
    stores: it gives back both of the others exactly.
    """

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables; empty for genomes."""

    @property
    def layout(self) -> Any:
        """What a result needs to lay the points out as a table, if anything."""

    def sample(self, key: jax.Array, n: int) -> Any:
        """`n` random plain points."""

    def repair(self, points: Any) -> Any:
        """Plain points, moved into the domain."""

    def code(self, points: Any) -> tuple[Any, Any]:
        """The coded form and the user's form of plain points."""

    def plain(self, coded: Any) -> Any:
        """The plain form of coded points."""

    def express(self, coded: Any) -> Any:
        """The user's form of coded points."""

    def read(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Any, Array]:
        """The coded form of the user's points, and which of them are valid.

        A concrete invalid point raises, unless the mask `rows` leaves it out.
        """

    def read_evaluated(
        self, x: Any, rows: Array | None = None, name: str = "x", proposed: Any = None
    ) -> tuple[Any, Array, Array]:
        """Like `read`, where a point may lie beyond the bounds or rules; and which of them do."""


@saved_as("loop.Context")
class Context(NamedTuple):
    """What a search stores in `Proposal.context` about each row."""

    points: Any
    """Coded, as `Domain.code` gives."""
    traits: Any = None
    """Any more that the algorithm attaches to each row."""


@upgrade(Proposal, version=1)
def _with_context(old: dict[str, Any]) -> dict[str, Any]:
    """In version 1 the context was points and ages, unit points, or integer indices."""
    context: Any = old.get("context")
    if isinstance(context, tuple):
        points, ages = context
        context = Context(points, None if ages is None else -ages)  # now the generation of birth
    elif context is not None and context.dtype.kind == "f":
        context = Context(context)
    return old | {"context": context}


class Evaluated(NamedTuple):
    """B checked evaluations, in the precision in which they were given."""

    points: Any
    """Coded, as `Domain.code` gives."""
    outputs: Outputs
    valid: Array | None
    outside: Array | None = None
    """(B,) the points beyond the bounds or rules; None if there is known to be none."""


class Search(State[R_co]):
    """A state whose design has a `domain`, `goals` and a `budget` of evaluations."""

    key: Array
    journal: Journal | None = None  # if its design has `kept`, the room in it
    messages: Messages | None = None

    @property
    def output_widths(self) -> tuple[int, int, int]:
        """How many objectives, constraints and errors in cases an evaluation returns."""
        return len(self.design.goals.objectives), self.design.goals.n_constraints, 0

    def check_evaluations(self, batch: Proposal, y: ArrayLike) -> Evaluated:
        """The coded points and the outputs of a batch, checked. `read` starts with this."""
        domain = self.design.domain
        x, outputs = self.design.goals.read(batch, y, domain.names)
        if batch.untouched:
            return Evaluated(batch.context.points, outputs, None)
        points, valid, outside = domain.read_evaluated(
            x, outputs.mask, "x", _proposed_points(batch)
        )
        return Evaluated(
            points, outputs, valid if is_traced(valid, outputs.mask) else None, outside
        )

    def n_failed(self, batch: Proposal, y: ArrayLike) -> int:
        """How many of the concrete evaluations of a driver's proposal have a NaN."""
        outputs = self.check_evaluations(dataclasses.replace(batch, untouched=True), y).outputs
        return int(np.isnan(np.hstack([outputs.y, outputs.g])).any(axis=1).sum())

    def entries(self, evaluated: Evaluated) -> Journal | None:
        """The rows for the journal, if there is one."""
        if self.journal is None:
            return None
        (y, g, mask), outside = evaluated.outputs, evaluated.outside
        y, g = (bits.pack(jax.lax.stop_gradient(a) if is_traced(a) else a) for a in (y, g))
        outside = np.zeros(len(mask), bool) if outside is None else outside
        return Journal(evaluated.points, y, g, outside)

    def annotated(self, first: int, messages: Sequence[str] | np.ndarray) -> Self:
        pairs = [(first + i, str(message)) for i, message in enumerate(messages) if message]
        if self.messages is None or not pairs:
            return self
        return dataclasses.replace(self, messages=self.messages.added(pairs))  # type: ignore[type-var]

    def locate(self, batch: Proposal) -> Pending:
        domain = self.design.domain
        if batch.untouched:
            return Pending(domain.plain(batch.context.points), batch.mask)
        given = batch.x, batch.mask, "pending", _proposed_points(batch)
        points, valid, _ = domain.read_evaluated(*given)
        mask = np.ones(len(valid), bool) if batch.mask is None else batch.mask
        return Pending(domain.plain(points), mask)

    def n_committed(self, pending: Pending | None) -> Array:
        """The number of evaluations that are finished or pending."""
        if pending is None:
            return self.n_evaluations
        xp = namespace(self.n_evaluations, pending.mask)
        return xp.asarray(self.n_evaluations) + xp.asarray(pending.mask).sum(dtype=np.int32)

    def proposal_mask(self, size: int, wanted: Any, pending: Pending | None) -> Array:
        """A mask of `size` rows: true for the first `wanted`, as far as the budget allows.

        It is all false once the run has stopped.
        """
        count = jnp.minimum(wanted, self.design.budget - self.n_committed(pending))
        return (jnp.arange(size, dtype=jnp.int32) < count) & (self.status == int(Status.RUNNING))

    def absorb(self, rows: Rows, *, trusted: bool = False) -> Self:
        # Concrete rows are counted here, so that the host need not wait for the compiled step.
        if not trusted and not is_traced(rows.mask, self.n_evaluations, self.design.budget):
            spent, budget = self.spending()
            trusted = bool(np.count_nonzero(rows.mask) <= budget - spent)
        return super().absorb(rows, trusted=trusted)

    def overspent(self, rows: Rows) -> Array:
        return rows.mask.sum(dtype=jnp.int32) > self.design.budget - self.n_evaluations

    def charge(self, rows: Rows) -> Self:
        """The state with the rows counted, and with status `BUDGET` if that is now spent."""
        n = self.n_evaluations + rows.mask.sum(dtype=jnp.int32)
        status = next_status(self.status, {Status.BUDGET: n >= self.design.budget})
        changes = {"status": status, "n_evaluations": n}
        if self.journal is not None:
            changes["journal"] = appended(self.journal, self.n_evaluations, rows.entries, rows.mask)
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def stop_at_nan(self, unit: Array, mask: Array) -> Self:
        """The state, ended as `NUMERICAL_FAILURE` if an algorithm has proposed a NaN."""
        failed = (jnp.isnan(unit).any(axis=1) & mask).any()
        status = next_status(self.status, {Status.NUMERICAL_FAILURE: failed})
        return dataclasses.replace(self, status=status)  # type: ignore[type-var]

    def spending(self) -> tuple[float, float]:
        return int(self.n_evaluations), int(self.design.budget)

    def identity(self) -> Any:
        return self.design, self.key

    def extended(self, budget: ArrayLike) -> Self:
        total = jnp.maximum(as_budget(budget), self.design.budget)
        design = dataclasses.replace(self.design, budget=total)
        status = jnp.where(total > self.n_evaluations, reopened(self.status), self.status)
        state = dataclasses.replace(self, design=design, status=status)  # type: ignore[type-var]
        if self.journal is None or self.messages is None:
            return state
        if is_traced(state) or self.status.ndim:
            raise TypeError("state must be one concrete run, since it keeps its evaluations.")
        room = as_room(True, total, design.domain, design.goals) or 0
        changes = {
            "design": dataclasses.replace(design, kept=room),
            "journal": self.journal.resized(room),
            "messages": self.messages.resized(room),
        }
        return dataclasses.replace(state, **changes)  # type: ignore[type-var]


def as_room(keep: bool, budget: ArrayLike, domain: Domain, goals: Goals) -> int | None:
    """The `kept` of a design, from its argument `keep_evaluations`."""
    if not as_bool(keep, "keep_evaluations"):
        return None
    room = as_count(budget, "With keep_evaluations, budget")
    columns = len(domain.names) + len(goals.objectives) + goals.n_constraints
    check_entries(budget=room, columns=columns, most=2**27)
    return room


def blank_records(design: Any) -> dict[str, Any]:
    """The fields `journal` and `messages` of a new state, if its design keeps its evaluations."""
    if design.kept is None:
        return {}
    domain, goals = design.domain, design.goals
    layout = jax.eval_shape(lambda: domain.code(domain.sample(jax.random.key(0), design.kept))[0])
    widths = len(goals.objectives), goals.n_constraints
    journal = Journal.blank(jax.tree.map(jnp.zeros_like, layout), *widths)
    return {"journal": journal, "messages": Messages.blank(design.kept)}


def as_budget(budget: ArrayLike) -> Array:
    """The checked argument `budget`, as int32. It may be traced."""
    if is_traced(budget) and not np.ndim(budget):
        return budget.astype(np.int32)
    return np.asarray(as_count(budget, "budget"), np.int32)


def first_status(budget: Array) -> Array:
    """The status of a new search."""
    return jnp.where(budget > 0, jnp.int32(Status.RUNNING), int(Status.BUDGET))


def _proposed_points(batch: Proposal) -> Any:
    return None if batch.context is None else batch.context.points
