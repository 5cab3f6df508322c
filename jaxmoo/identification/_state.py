"""The identification loop: take in evaluations, test the pairs, choose what comes next."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo import loop
from jaxmoo._numerics.control_flow import get, put
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace
from jaxmoo._tracing.pytree import pytree
from jaxmoo.identification import _assumptions, _evidence, _means, _points, _result, _rows, _rule
from jaxmoo.identification._planning import (
    budget_left,
    first_standing,
    plan_next,
    plan_with_pending,
)
from jaxmoo.identification._settings import Settings
from jaxmoo.identification._statistics import Statistics
from jaxmoo.identification._sums import Sums, add_rows
from jaxmoo.loop import Pending, Proposal, Rows, Status, kit

S = TypeVar("S", bound=Statistics)


@pytree(tag="identification.State", version=2)
class State(Statistics, loop.State[_result.Result]):  # type: ignore[override]  # n_evaluations
    """An identification under way. Read it with `jaxmoo.summarize`."""

    told: Array | None = None
    ordered = True  # the first to finish are no fair sample if their time goes with their values

    def propose(self, pending: Pending | None = None) -> Proposal:
        plan = (self.chosen, self.n_chosen) if pending is None else plan_with_pending(self, pending)
        xp = namespace(self.status, *plan)
        rows = xp.arange(self.design.batch, dtype=np.int32)
        running = xp.asarray(self.status) == int(Status.RUNNING)
        indices = xp.full_like(rows, xp.asarray(plan[0]))
        mask = running & (rows < xp.asarray(plan[1]))
        if self.design.inputs is None:
            return Proposal(indices, mask)
        return Proposal(_points.at(self.design.inputs, indices), mask, indices)

    def locate(self, batch: Proposal) -> Pending:
        return _rows.locate(self.design, batch)

    def read(self, batch: Proposal, y: ArrayLike, cost: ArrayLike | None = None) -> Rows:
        try:
            new, origin = _rows.read(self.design, self.origin, batch, y, cost)
        except _rows.RefusedError as refusal:
            (message, culprit), ended = refusal.args, np.array(Status.INVALID_INPUT, np.int32)
            error = ValueError(message)
            if culprit is not None:
                vars(error)["state"] = dataclasses.replace(self, status=ended, refused=culprit)
            raise error from None
        valid = None if new.faults is None else ~jnp.any(new.faults, axis=1)
        held_by_rows: dict[str, Any] = {"mask": None, "cost": None}
        data = new._replace(**held_by_rows)
        return Rows(data, new.mask, valid, new.cost, origin).padded(self.design.batch)

    def overspent(self, rows: Rows) -> Array:
        # An evaluation that cost more than declared has already been made, so it is accepted.
        new = _evaluations(rows)
        foreseen = jnp.minimum(new.cost, self.design.cost[new.alternative]).sum()
        return foreseen > budget_left(self, slack=2)

    def tell(self, rows: Rows) -> Self:
        assert rows.refused is not None  # `absorb` sets it
        design, new = self.design, _evaluations(rows)
        sums, sum_errors = add_rows(design, self.sums, self.sum_errors, new)
        n_new = jnp.zeros_like(self.counts).at[new.alternative].add(new.mask.astype(jnp.int32))
        state = dataclasses.replace(
            self,
            refused=jnp.where(rows.refused, _first_fault(new), self.refused),
            origin=jnp.where(new.mask.any(), rows.common, self.origin),
            counts=self.counts + n_new,
            sums=sums,
            sum_errors=sum_errors,
        )
        state, doubt = _check_assumptions(self, state, new, n_new)
        if design.exact_bounds is None:  # a few rows could not yet show that the scale is wrong
            doubt |= new.proposed[0] & (state.counts < design.initial)
        changed = (n_new > 0) & ~doubt  # rows in doubt count once a later batch has cleared them
        return plan_next(_test_pairs(_update_bounds(state, changed), changed))

    def summarize(self) -> _result.Result:
        return _result.summarize(self)

    def identity(self) -> Any:
        without_budget: dict[str, Any] = {"budget": None}
        design = dataclasses.replace(self.design, **without_budget)
        return design if self.key is None else (design, self.key)

    def evidence(self) -> Any:
        return self.counts, self.origin, self.sums.values, self.sums.cost, self.refused

    def extends(self, earlier: Self) -> bool | None:
        no_fewer = (np.asarray(self.counts) >= np.asarray(earlier.counts)).all()
        return super().extends(earlier) if no_fewer else False

    def extended(self, budget: Array) -> Self:
        return _extend(self, budget.astype(self.design.budget.dtype))

    def continuing(self, saved: Self) -> Self | None:
        if self.design.budget < saved.design.budget and self.first_budget != saved.first_budget:
            return None
        design = dataclasses.replace(saved.design, constrained=self.design.constrained)
        saved = dataclasses.replace(saved, design=design)
        return _extend(saved, self.design.budget) if self.design.budget > design.budget else saved

    def spending(self) -> tuple[float, float]:
        return float(np.sum(np.asarray(self.sums.cost), dtype=float)), float(self.design.budget)


@jax.jit
def start(design: Settings, key: Array | None) -> State:
    """The state before any evaluation."""
    k, m = len(design.alternatives), len(design.objectives)
    zeros = functools.partial(jnp.zeros, dtype=design.unit.dtype)
    sums = Sums(zeros((k, m, 2, _evidence.N_BETS)), zeros((k, m)), zeros(k))
    no_swing = zeros((k, m, 2, _evidence.N_LEVELS))
    least = _evidence.noise_model(design).least
    if design.exact_bounds is None:
        origin = zeros((k, m, 3)) + jnp.nan  # until the first evaluation says where the data lie
        sums = sums._replace(squares=zeros((k, m)))
        batches = _assumptions.Batches(jnp.zeros(k, jnp.int32), zeros((k, m)))
    else:
        low, high = jnp.unstack(design.exact_bounds, axis=1)
        origin, batches = jnp.where(design.minimize[:, None], low, high), None
    state = State(
        design=design,
        status=jnp.where(design.valid, jnp.int32(Status.RUNNING), int(Status.INVALID_INPUT)),
        counts=jnp.zeros(k, jnp.int32),
        origin=origin,
        sums=sums,
        sum_errors=sums,
        tangents=_evidence.Tangents(no_swing + least, no_swing),
        interval_ends=zeros((k, m, 2)) + least,
        certificates=_rule.no_certificates(k),
        chosen=jnp.int32(0),
        n_chosen=jnp.int32(0),
        first_budget=design.budget,
        refused=jnp.full(2, -1, jnp.int32),
        streaks=_assumptions.no_streaks(design),
        batches=batches,
        key=key,
        told=kit.no_receipts(),
    )
    return plan_next(state, first_standing(state))


@jax.jit
def _extend(state: State, budget: Array) -> State:
    if state.status.ndim:
        return jax.vmap(_extend, (0, None))(state, budget)
    design = dataclasses.replace(state.design, budget=jnp.fmax(budget, state.design.budget))
    return plan_next(dataclasses.replace(state, design=design, status=kit.reopened(state.status)))


def _evaluations(rows: Rows) -> _rows.Evaluations:
    """The evaluations that `State.read` packed into `rows`."""
    return rows.data._replace(mask=rows.mask, cost=rows.cost)


def _first_fault(rows: _rows.Evaluations) -> Array:
    """The alternative and the kind of the first fault in refused rows."""
    if rows.faults is None:
        return jnp.stack([rows.alternative[0], jnp.int32(_rows.OVER_BUDGET)])
    cells = jnp.arange(rows.faults.size, dtype=jnp.int32).reshape(rows.faults.shape)
    first = jnp.where(rows.faults, cells, cells.size).min()
    row, column = (divide(first, np.int32(rows.faults.shape[1])) for divide in (lax.div, lax.rem))
    kind = jnp.where(first < cells.size, column, _rows.OVER_BUDGET)
    return jnp.stack([rows.alternative[row], kind])


def _check_assumptions(
    before: State, state: S, rows: _rows.Evaluations, added: Array
) -> tuple[S, Array]:
    """The state, stopped if the rows refute its assumptions, and whether they are in doubt."""
    design, batches = state.design, state.batches
    streaks, k, doubt, refuted = _assumptions.check_freshness(design, state.streaks, rows)
    fault = jnp.stack([k, jnp.int32(_rows.NOT_FRESH)])
    if batches is not None:
        totals = (state.sums.values - before.sums.values) + (
            state.sum_errors.values - before.sum_errors.values
        )
        batches = _assumptions.add_batch(batches, before.counts, before.means, added, totals)
        by_rows = _assumptions.squared_deviations(state.sums, state.counts), state.counts
        for spread, kind in ((batches[::-1], _rows.NOT_FRESH), (by_rows, _rows.TOO_NOISY)):
            culprits = _assumptions.exceeds_noise_scale(design, *spread) & rows.mask.any()
            found = jnp.stack([culprits.argmax().astype(jnp.int32), jnp.int32(kind)])
            fault, refuted = jnp.where(culprits.any(), found, fault), refuted | culprits.any()
    status = jnp.where(refuted, int(Status.INVALID_INPUT), state.status)
    refused = jnp.where(refuted, fault, state.refused)
    state = dataclasses.replace(state, status=status, refused=refused)
    return dataclasses.replace(state, streaks=streaks, batches=batches), doubt


def _update_bounds(state: S, changed: Array) -> S:
    """The state with new confidence bounds for the `changed` alternatives."""

    def refresh(k: Array, bounds: tuple[_evidence.Tangents, Array]) -> Any:
        tangents, ends = _evidence.bound_means(
            state.design, get(state.sums.scores, k), get(state.counts, k)
        )
        new = (tangents, jnp.maximum(ends, get(state.interval_ends, k)))
        return jax.tree.map(lambda table, row: put(table, k, row), bounds, new)

    tangents, ends = _for_each(changed, refresh, (state.tangents, state.interval_ends))
    return dataclasses.replace(state, tangents=tangents, interval_ends=ends)


def _test_pairs(state: S, changed: Array) -> S:
    """The state with new certificates for the pairs that have a `changed` member."""
    design, everyone = state.design, state.tangents

    def test(k: Array, certificates: _rule.Certificates) -> _rule.Certificates:
        one = jax.tree.map(lambda table: get(table, k)[None], everyone)
        ahead = _evidence.largest_difference(design, one, everyone)
        behind = _evidence.largest_difference(design, everyone, one)
        if design.exact_bounds is None:
            gaps = _means.origin_gaps(design, state.origin, k)
            slack = _evidence.ROUNDING * jnp.finfo(gaps.dtype).eps * jnp.abs(gaps)
            ahead, behind = ahead + (gaps + slack), behind - (gaps - slack)
        return _rule.certify(design, certificates, k, ahead, behind)

    return dataclasses.replace(state, certificates=_for_each(changed, test, state.certificates))


def _for_each(flags: Array, step: Callable[[Array, Any], Any], carry: Any) -> Any:
    """Apply `step(k, carry)` for every flagged k."""
    size = len(flags)

    def first_from(start: Any) -> Array:
        indices = jnp.arange(size, dtype=jnp.int32)
        return jnp.where(flags & (indices >= start), indices, size).min()

    def next_one(pair: tuple[Array, Any]) -> tuple[Array, Any]:
        return first_from(pair[0] + 1), step(*pair)

    return lax.while_loop(lambda pair: pair[0] < size, next_one, (first_from(0), carry))[1]
