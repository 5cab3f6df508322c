"""The public ask-and-tell functions, which work on any `State`."""

import dataclasses
import inspect
from typing import Any, TypeVar

import jax
import numpy as np

from jaxmoo._inputs.checks import as_bool_array, as_scalar, require
from jaxmoo._inputs.labels import row_labels
from jaxmoo._inputs.settings import as_instance
from jaxmoo._inputs.tables import like_rows
from jaxmoo._precision.padding import pad_to_bucket
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace
from jaxmoo.loop import _lineage, _sheets, _tickets
from jaxmoo.loop._drivers import rows_that_count
from jaxmoo.loop._front import as_table
from jaxmoo.loop._goals import require_in_order
from jaxmoo.loop._protocol import Design, Pending, Proposal, State
from jaxmoo.loop._status import Status

R = TypeVar("R")
S = TypeVar("S", bound=State[Any])


def initialize(design: Design[S], key: Array | None = None) -> S:
    """The state of a new run. Nothing is evaluated.

    Args:
        design: What a function such as `identification.design` returns.
        key: The run's source of randomness. Identification needs none.
    """
    as_instance(design, Design, "design", "a function such as identification.design")
    return design.start(key)


def choose_next(state: State[Any], *, pending: Any = None) -> Proposal:
    """What to evaluate next. It changes nothing, so asking twice gives the same answer.

    Args:
        state: A run.
        pending: What is still being evaluated: a proposal, a list of them, or points as `update`
            takes them. They are charged to the budget, and the new proposal allows for them. Of a
            table that holds the outputs too, only the rows that are still pending count.
    """
    under_way = as_pending(single_run(state), pending)
    return _tickets.with_tickets(state, state.propose(under_way), under_way)


def suggest(state: State[Any], *, pending: Any = None) -> dict[str, Any]:
    """What a search would evaluate next, as columns to be filled in: `choose_next` for a sheet.

    They are those of `result.evaluations()`, with blank values and the status "pending". `update`
    passes over such a row until it has all its values, or another status.
    """
    if not hasattr(single_run(state).design, "goals") or is_traced(state):
        raise TypeError("state must be that of a concrete search. Use choose_next for any other.")
    batch, goals = rows_that_count(choose_next(state, pending=pending)), state.design.goals
    n, names = len(batch.mask), [*goals.objectives, *goals.constraint_names]
    table = as_table(
        batch.x, {name: np.full(n, np.nan) for name in names}, state.design.domain.layout
    )
    notes = {"status": "pending", "message": ""}
    return table | {_sheets.free_name(k, table): np.full(n, v, object) for k, v in notes.items()}


def update(
    state: S, x: Any, y: ArrayLike = None, *, mask: ArrayLike | None = None, **extras: ArrayLike
) -> S:
    """A new state that has taken in some evaluations.

    Bad data raise an error that names the row, and so do a stopped state and a proposal that was
    told before. Under tracing those set the status to `INVALID_INPUT`, and a stopped state stays as
    it is.

    Args:
        state: It is left as it was.
        x: The proposal that was evaluated, or any other inputs, one per row. With no `y`, a data
            frame that holds both the inputs and the objectives, such as `result.evaluations()`.
            A search keeps a point beyond its bounds or rules off its front.
        y: (B, M) objective values, as the objective function returns them.
        mask: (B,), false on rows to ignore. It replaces the proposal's mask.
        **extras: What else the design records. Identification takes `cost=`, and a noisy
            surrogate search `noise=`, the standard errors of `y`.
    """
    status = single_run(state).status
    if not is_traced(status) and not is_running(state):
        raise ValueError(
            f"The run has stopped with status {Status(int(status)).name}, and takes no more data. "
            "If it has spent its budget, grant it more with jaxmoo.extend_budget."
        )
    if extras:
        _check_extras(state, extras)
    batch = x if isinstance(x, Proposal) else Proposal(x, None)
    parts = [batch.x, *(y if isinstance(y, tuple) else [y])]
    table = next((part for part in parts if row_labels(part) is not None), None)
    if table is not None:  # align every other indexed argument with its rows
        mask = like_rows(mask, table, "mask")
        extras = {name: like_rows(value, table, name) for name, value in extras.items()}
        y = (
            tuple(like_rows(part, table, "y") for part in y)
            if type(y) is tuple
            else like_rows(y, table, "y")
        )
    if mask is not None:
        require_in_order(batch, mask, "mask")
        batch = dataclasses.replace(batch, mask=as_bool_array(mask, "mask"))
    if y is None and (sheet := _sheets.as_sheet(batch.x, state.design, needs_status=True)):
        counted = sheet.finished if mask is None else sheet.finished & batch.mask
        after = state.observe(Proposal(sheet.columns, counted), y, **extras)
        if not is_traced(after):
            after = after.annotated(int(state.n_evaluations), sheet.messages[counted])
    elif batch.ticket is None or state.told is None:
        after = state.observe(batch, y, **extras)
    else:
        after = _tickets.observe_once(state, batch, y, **extras)
    return _lineage.inherit(state, after)


def extend_budget(state: S, budget: ArrayLike) -> S:
    """Grant a larger total budget and keep the evaluations. A run that had spent its own goes on.

    An identification's guarantee holds at all times at once, so deciding on this after a look at
    the data does not weaken it. Its report gives both budgets. A search's budget fixes its shapes,
    so there the state must be one concrete run.
    """
    total, design = as_scalar(budget, "budget"), _as_state(state).design
    if not is_traced(state, total):
        old = np.asarray(design.budget).max()
        require(total > old, total, "budget", f"the new total, above the present {old:g}")
    return _lineage.inherit(state, state.extended(total))


def summarize(state: State[R]) -> R:
    """The result so far: a pytree that prints well. Stacked states give stacked results."""
    return _as_state(state).summarize()


def is_running(state: State[Any]) -> bool:
    """Whether a concrete state wants more evaluations."""
    return np.asarray(state.status).item() == Status.RUNNING


def single_run(state: S) -> S:
    """`state` itself. It raises for a stack of states."""
    if _as_state(state).status.ndim:
        raise ValueError(f"state holds runs of shape {state.status.shape}: use jax.vmap.")
    return state


def _check_extras(state: State[Any], extras: dict[str, Any]) -> None:
    _, _, *taken = inspect.signature(state.read).parameters.values()
    names = ["mask", *(one.name for one in taken)]
    if (unknown := set(extras) - set(names)) and all(one.kind != one.VAR_KEYWORD for one in taken):
        raise TypeError(
            f"update takes {'= and '.join(names)}= for this design, not {min(unknown)}=."
        )


def as_pending(state: State[Any], pending: Any) -> Pending | None:
    """The argument `pending` as one padded table of points, or None if it is empty."""
    listed = isinstance(pending, list | tuple) and all(isinstance(p, Proposal) for p in pending)
    batches = list(pending) if listed else [] if pending is None else [pending]
    if not batches:
        return None
    each = [state.locate(b if isinstance(b, Proposal) else _as_batch(state, b)) for b in batches]
    found = jax.tree.map(lambda *parts: namespace(parts).concatenate(parts), *each)
    if not is_traced(found):  # so that the size which is compiled follows the rows that count
        found = jax.tree.map(lambda rows: np.asarray(rows)[np.asarray(found.mask)], found)
    return pad_to_bucket(found)


def _as_batch(state: State[Any], points: Any) -> Proposal:
    if (sheet := _sheets.as_sheet(points, state.design, needs_status=False)) is None:
        return Proposal(points, None)
    x = state.design.goals.inputs_in(sheet.columns, state.design.domain.names)
    return Proposal(x, sheet.pending)


def _as_state(state: S) -> S:
    return as_instance(state, State, "state", "jaxmoo.initialize(design)")
