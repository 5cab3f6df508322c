"""The state of a surrogate search: what it takes in, and how a saved one goes on."""

import dataclasses
import functools
import operator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo import sampling
from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace, to_host
from jaxmoo._tracing.programs import is_plain_function
from jaxmoo._tracing.pytree import pytree
from jaxmoo.loop import Pending, Proposal, Rows, Status, kit
from jaxmoo.scalarize import Scalarizer
from jaxmoo.space import Coded
from jaxmoo.surrogate import _fit, _proposal, _result, _steps
from jaxmoo.surrogate._acquisition import former_acquisition
from jaxmoo.surrogate._data import Evaluations
from jaxmoo.surrogate._errors import as_errors
from jaxmoo.surrogate._fit import Fit
from jaxmoo.surrogate._settings import Settings
from jaxmoo.surrogate._sizes import call_with_size

_NOTHING_PENDING = 16  # rows of padding, so that a search compiles once with or without any


@pytree(tag="surrogate.State", version=4)
class State(kit.Search[_result.Result]):
    """A surrogate search under way. Read it with `jaxmoo.summarize`."""

    design: Settings
    key: Array
    status: Array
    n_evaluations: Array
    initial: Array  # (n_initial, D) unit points
    rows: Evaluations  # as many as the budget
    n_used_up: Array  # distinct points that will not be proposed again
    fit: Fit
    told: Array | None = None
    messages: kit.Messages | None = None

    def propose(self, pending: Pending | None = None) -> Proposal:
        design = self.design
        if pending is None and not is_traced(self):
            padding = np.zeros((_NOTHING_PENDING, len(design.space.names)), self.initial.dtype)
            pending = Pending(padding, np.zeros(_NOTHING_PENDING, bool))
        n_rows = self.n_committed(pending) + design.batch
        proposed = call_with_size(_proposal.propose, n_rows, design.budget, self, pending)
        unit, mask = proposed if is_traced(proposed) else to_host(proposed)
        points, x = design.space.code(unit)
        return Proposal(x, mask, kit.Context(points))

    def read(self, batch: Proposal, y: ArrayLike, noise: ArrayLike | None = None) -> Rows:
        design = self.design
        points, (values, g, mask), valid, outside = self.check_evaluations(batch, y)
        in_bulk = batch.context is None and len(mask) > design.batch
        errors, sound = as_errors(design, noise, values, g, mask, in_bulk=in_bulk)
        if sound is not None:
            valid = sound if valid is None else valid & sound
        rows = _as_rows(design, points, values, g, bits.pack(errors), mask, outside)
        return rows._replace(valid=valid).padded(design.batch)

    def tell(self, rows: Rows) -> Self:
        design, after = self.design, self.charge(rows)
        kept, n_new = _steps.record(design, self.rows, self.n_evaluations, rows.data, rows.mask)
        n_used_up = self.n_used_up + n_new
        exhausted = n_used_up.astype(kept.unit.dtype) >= design.space.n_points
        status = kit.next_status(after.status, {Status.EXHAUSTED: exhausted})
        return dataclasses.replace(after, status=status, rows=kept, n_used_up=n_used_up)

    def absorb(self, rows: Rows, *, trusted: bool = False) -> Self:
        """Take in the rows, then refit in a separate call that is sized to the data."""
        after = kit.Search.absorb(self.without_function(), rows, trusted=trusted)
        sizes = after.n_evaluations, self.design.budget
        fit = call_with_size(_refit, *sizes, after, self.n_evaluations)
        return dataclasses.replace(after, design=self.design, fit=fit)

    def without_function(self) -> Self:
        """With a design that compiled code can take whatever its `scalarize`."""
        design = self.design.without_function()
        return self if design is self.design else dataclasses.replace(self, design=design)

    def summarize(self) -> _result.Result:
        return _result.summarize(
            kit.common_fields(self), self.design, self.rows, self.fit.corrections
        )

    def evidence(self) -> Any:
        n = int(self.n_evaluations)
        x, y, outputs = (np.asarray(words)[:n] for words in self.rows[1:4])
        return x, y, outputs[:, self.design.n_targets :]

    def extends(self, earlier: Self) -> bool:
        n = int(earlier.n_evaluations)
        tables = (
            np.hstack([bits.unpack(part[:n]) for part in one.evidence()]) for one in (self, earlier)
        )
        mine, theirs = (rows[np.lexsort(rows.T)] for rows in tables)  # their order is immaterial
        return np.array_equal(mine, theirs, equal_nan=True)

    def extended(self, budget: Array) -> Self:
        if is_traced(self) or self.status.ndim:
            raise TypeError("state must be one concrete run, since a search's budget fixes shapes.")
        return _replay(self, self.design.with_budget(budget))

    def continuing(self, saved: Self) -> Self | None:
        if self.design.budget < saved.design.budget:
            return None
        design, (old, new) = saved.design, (one.design.scalarize for one in (saved, self))
        # In format 2 a scalariser did not follow the directions of its search.
        if (
            isinstance(old, Scalarizer)
            and isinstance(new, Scalarizer)
            and list(old.minimize) != list(new.minimize)
        ):
            rule = dataclasses.replace(old, minimize=new.minimize)
            design = dataclasses.replace(design, scalarize=rule)
        # Earlier versions had other defaults for a score and for many objectives.
        if type(design.acquisition) is type(former_acquisition(design.n_targets)):
            usual = design.usual_acquisition
            if type(self.design.acquisition) is type(usual) is not type(design.acquisition):
                design = dataclasses.replace(design, acquisition=usual)
        if self.design.budget > design.budget:
            design = design.resized_like(self.design)
        return saved if design is saved.design else _replay(saved, design)

    def restored(self) -> Self:
        if self.design.scalarize is None or _scores_agree(self):
            return self
        if not self.status.ndim:
            return _replay(self, self.design)
        runs = (jax.tree.map(operator.itemgetter(i), self) for i in range(len(self.status)))
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *(run.restored() for run in runs))

    @property
    def longest_slice(self) -> float:
        return self.design.batch * max(2**21 // self.design.budget**2, 1)


def start(design: Settings, key: Array) -> State:
    """The state before any evaluation."""
    state = _start(design.without_function(), key)
    if design.scalarize is None:
        return state
    score = jax.tree.map(jnp.asarray, design.scalarize)
    return dataclasses.replace(state, design=dataclasses.replace(state.design, scalarize=score))


@jax.jit
def _start(design: Settings, key: Array) -> State:
    dtype, size, d = design.space.ends.dtype, design.budget, len(design.space.names)
    widths = (
        d,
        len(design.goals.objectives),
        design.n_targets + design.goals.n_constraints,
        design.n_outputs,
    )
    x, y, outputs, errors = (bits.pack(jnp.full((size, width), jnp.nan, dtype)) for width in widths)
    initial_key, key = jax.random.split(key)
    return State(
        design=design,
        key=key,
        status=jnp.int32(Status.RUNNING),
        n_evaluations=jnp.int32(0),
        initial=sampling.latin_hypercube(initial_key, design.n_initial, d).astype(dtype),
        rows=Evaluations(jnp.zeros((size, d), dtype), x, y, outputs, errors, jnp.zeros(size, bool)),
        n_used_up=jnp.int32(0),
        fit=_fit.initial_fit(design),
        told=kit.no_receipts(size),
        messages=kit.Messages.blank(size),
    )


@functools.partial(jax.jit, static_argnames="size")
def _refit(state: State, n_before: Array, size: int) -> Fit:
    design, n = state.design, state.n_evaluations
    # A fit is needed for proposals after the initial design, and for a noisy search's result.
    wanted = (state.status == int(Status.RUNNING)) & (n >= design.n_initial) | design.noisy
    return _steps.refit(design, state.rows, n, state.fit, wanted & (n > n_before), size)


def _as_rows(
    design: Settings, points: Coded, y: Array, g: Array, errors: Array, mask: Array, outside: Any
) -> Rows:
    """Evaluations in the form that `State.tell` takes."""
    outputs = [bits.pack(part) for part in (design.targets(y), g)]
    outside = np.zeros(len(mask), bool) if outside is None else outside
    words = bits.pack(y), namespace(outputs).hstack(outputs), errors
    return Rows(Evaluations(*points, *words, outside), mask)


def _replay(saved: Any, design: Settings) -> Any:
    """A new state of `design` that has been told all the evaluations of a concrete state."""
    state = start(design, saved.key)
    told = np.array(state.told)
    told[: len(saved.told)] = saved.told
    initial = saved.initial if saved.initial.shape == state.initial.shape else state.initial
    messages = saved.messages.resized(design.budget)
    state = dataclasses.replace(state, key=saved.key, initial=initial, told=told, messages=messages)
    x, y, g = saved.evidence()
    if len(x):
        points, mask = Coded(np.asarray(saved.rows.unit)[: len(x)], x), np.ones(len(x), bool)
        errors: Array = np.asarray(saved.rows.errors)[: len(x)]
        if errors.shape[1] != design.n_outputs:
            errors = bits.pack(np.full((len(x), design.n_outputs), np.nan))
        outside = np.asarray(saved.rows.outside)[: len(x)]
        rows = _as_rows(design, points, bits.unpack(y), bits.unpack(g), errors, mask, outside)
        state = state.absorb(rows.padded(design.batch))
    ended = int(saved.status) == Status.INVALID_INPUT
    return dataclasses.replace(state, status=saved.status) if ended else state


def _scores_agree(state: State) -> bool:
    """Whether `scalarize` reproduces the stored scores, up to rounding."""
    if not is_plain_function(state.design.scalarize) or (
        state.status.ndim and jax.tree.leaves(state.design.scalarize)
    ):
        return True  # the function was saved too, or its arrays are stacked and cannot be called
    evaluated_rows = np.arange(state.design.budget) < np.asarray(state.n_evaluations)[..., None]
    if not evaluated_rows.any():
        return True
    y, stored = (
        bits.unpack(state.rows.y)[evaluated_rows],
        bits.unpack(state.rows.outputs)[evaluated_rows][:, :1],
    )
    finite = stored[np.isfinite(stored)]
    slack = 1e-6 * np.ptp(finite) if finite.size else 0
    rounding = 1e-6 * (finite.astype(np.float32) == finite).all()
    return np.allclose(state.design.targets(y), stored, rounding, slack, equal_nan=True)
