"""The base classes of states and designs, and the update step that all loops share."""

import abc
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._precision.padding import bucket_size, pad_to
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.loop._status import Status

R_co = TypeVar("R_co", covariant=True)
S_co = TypeVar("S_co", bound="State[Any]", covariant=True)


@pytree(tag="loop.Proposal", version=2)
class Proposal:
    """What to evaluate next. The batch has a fixed size, and `mask` marks the rows that count."""

    x: Any
    """(B, ...) inputs for the objective function."""
    mask: Any
    """(B,) booleans. The values given for the other rows are ignored."""
    context: Any = None
    """Whatever else the algorithm needs to know about each row when it comes back."""
    ticket: Array | None = None
    """(B, 2) what marks each row as this proposal's, so that it is not counted twice."""
    untouched: bool | None = static(default=None)
    """Set by the drivers, which know that `x` is still what `context` stands for."""


class Pending(NamedTuple):
    """P points that are being evaluated."""

    points: Any
    """(P, ...) as `State.locate` gives them."""
    mask: Array
    """(P,) false on padding."""


class Rows(NamedTuple):
    """B evaluations that have been read, on their way into a state."""

    data: Any
    """Arrays with a row for each, in whatever form the algorithm takes them."""
    mask: Array
    """(B,) the rows that count."""
    valid: Array | None = None
    """(B,) false on a traced row that would have raised an error if it were concrete."""
    cost: Array | None = None
    """(B,) what each takes of the budget; by default 1."""
    common: Any = None
    """Arrays that belong to the batch as a whole."""
    refused: Array | None = None
    """Set for `State.tell`: whether these rows have just been refused, and so unmarked."""
    entries: Any = None
    """For the journal of a search that keeps one."""

    def padded(self, size: int) -> "Rows":
        """Concrete rows padded to `size`, or if more to a bucket size, so that few compile."""
        if len(self.mask) == size or is_traced(self):
            return self
        size = size if len(self.mask) < size else bucket_size(len(self.mask))
        per_row = self._replace(common=None)
        rows = jax.tree.map(functools.partial(pad_to, size=size), per_row)
        return rows._replace(common=self.common)


class State(abc.ABC, Generic[R_co]):
    """All that a run needs in order to go on: a pytree that holds its design.

    Subclass it for a loop that `Algorithm` cannot express. Its type parameter is its result.
    """

    design: Any
    status: Array
    n_evaluations: Array
    told: Array | None = None  # receipts for told proposals; start it with `kit.no_receipts()`
    ordered = False
    """Whether `run_python` must tell proposals in their order, and not as they finish."""

    @abc.abstractmethod
    def propose(self, pending: Pending | None = None) -> Proposal:
        """The next batch. It marks no more rows than the budget covers, and none once stopped."""

    @abc.abstractmethod
    def locate(self, batch: Proposal) -> Pending:
        """The points of a proposal, or the user's own, in the form that `propose` takes."""

    @abc.abstractmethod
    def read(self, batch: Proposal, y: ArrayLike) -> Rows:
        """Check evaluations, before compiled code sees them. Bad concrete data raise.

        `batch` may be the user's own rows, with no mask and no context.
        """

    @abc.abstractmethod
    def overspent(self, rows: Rows) -> Array:
        """Whether the rows cost more than is left of the budget."""

    @abc.abstractmethod
    def tell(self, rows: Rows) -> Self:
        """Take in the marked rows, under tracing. With none marked, nothing may change."""

    @abc.abstractmethod
    def summarize(self) -> R_co:
        """The result so far. The state may have leading batch axes."""

    @abc.abstractmethod
    def spending(self) -> tuple[float, float]:
        """How much of the budget is spent, and the budget."""

    @abc.abstractmethod
    def identity(self) -> Any:
        """What stays the same throughout a run, and tells its checkpoint from another's."""

    def observe(self, batch: Proposal, y: ArrayLike, **extras: ArrayLike) -> Self:
        """Read evaluations and take them in."""
        return self.absorb(self.read(batch, y, **extras), trusted=bool(batch.untouched))

    def absorb(self, rows: Rows, *, trusted: bool = False) -> Self:
        """Take in all the rows or none. `trusted` ones are known to fit the budget.

        A stopped state stays as it is. Traced rows that are invalid, or that the budget does not
        cover, end the run as `INVALID_INPUT`.
        """
        if not len(rows.mask):
            return self
        changes, overspent = _absorb(self, rows, trusted)
        if overspent is not None and not is_traced(overspent) and np.asarray(overspent):
            raise ValueError(_over_budget(rows, *self.spending()))
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def annotated(self, first: int, messages: Sequence[str] | np.ndarray) -> Self:
        """With a message, or "", for each evaluation from number `first`; if it keeps any."""
        return self

    def evidence(self) -> Any:
        """The arrays that sum up the evaluations so far. A larger budget does not change them."""
        return self

    def extends(self, earlier: Self) -> bool | None:
        """Whether this history begins with that one; None if the states alone cannot tell."""
        return None if self.n_evaluations > earlier.n_evaluations else False

    def extended(self, budget: ArrayLike) -> Self:
        """The same run, with a larger total budget."""
        raise TypeError(f"state is a {type(self).__name__}, whose budget cannot be extended.")

    def continuing(self, saved: Self) -> Self | None:
        """A saved run, with this state's budget; None if its own is larger and must not be cut."""
        budget, before = self.spending()[1], saved.spending()[1]
        return None if budget < before else saved if budget == before else saved.extended(budget)

    def restored(self) -> Self:
        """A loaded state, made to agree with the functions that the user passed again."""
        return self

    @property
    def longest_slice(self) -> float:
        """The most evaluations between two chances to interrupt `run`, if steps can slow down."""
        return math.inf


class Design(abc.ABC, Generic[S_co]):
    """The settings of a run: a pytree whose numbers are leaves and whose sizes are static.

    Its type parameter is its state.
    """

    @abc.abstractmethod
    def start(self, key: Array | None) -> S_co:
        """The state before any evaluation."""


@functools.partial(jax.jit, static_argnames="trusted")
def _absorb(state: Any, rows: Rows, trusted: bool) -> tuple[dict[str, Any], Array | None]:
    """The compiled update: the fields that changed, and whether the rows were over the budget.

    Only changed fields are returned, because each output of a compiled call costs host time.
    """
    running = state.status == int(Status.RUNNING)
    overspent = None if trusted else running & state.overspent(rows)
    refused = jnp.bool_(False) if overspent is None else overspent
    if rows.valid is not None:
        refused |= running & (rows.mask & ~rows.valid).any()
    status = jnp.where(refused, int(Status.INVALID_INPUT), state.status)
    rows = rows._replace(mask=rows.mask & running & ~refused, refused=refused)
    after = dataclasses.replace(state, status=status).tell(rows)
    fields = ((field.name, getattr(after, field.name)) for field in dataclasses.fields(after))
    return {name: new for name, new in fields if new is not getattr(state, name)}, overspent


def _over_budget(rows: Rows, spent: float, budget: float) -> str:
    if rows.cost is None:
        n_rows = np.count_nonzero(rows.mask)
        found = f"There are {n_rows:,} rows, but only {int(budget - spent):,} evaluations are left."
    else:
        cost, left = rows.cost.sum(), budget - spent
        found = f"These evaluations cost {cost:g}, but only {left:g} of the budget is left."
    return (
        f"{found} The budget counts data from elsewhere too: grant more with "
        "jaxmoo.extend_budget, or pass fewer rows."
    )
