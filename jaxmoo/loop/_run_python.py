"""Run ask and tell to the end from Python, and lose no evaluation whatever fails."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

import jax
import numpy as np

from jaxmoo._inputs.settings import as_bool, as_key, as_option
from jaxmoo._tracing.arrays import Array, ArrayLike
from jaxmoo._tracing.pytree import callable_pytree
from jaxmoo.loop._ask_tell import single_run, summarize
from jaxmoo.loop._calls import Batches, Rows
from jaxmoo.loop._checkpoints import Checkpoint
from jaxmoo.loop._drivers import History, as_schedule
from jaxmoo.loop._jobs import Job
from jaxmoo.loop._ledger import Ledger
from jaxmoo.loop._progress import Progress
from jaxmoo.loop._protocol import State
from jaxmoo.loop._search import Search
from jaxmoo.loop._status import Status
from jaxmoo.loop._stops import Stall, Timeout
from jaxmoo.loop._workers import Call, Inline, Report, as_workers
from jaxmoo.loop.files import PathLike, as_path, locked

S = TypeVar("S", bound=State[Any])


class _Options(TypedDict, total=False):
    key: Array | None
    until: ArrayLike | None
    record: Callable[[Any], Any]
    batched: bool
    errors: Literal["raise", "record"]
    executor: Executor | None
    workers: int | None
    checkpoint: PathLike | None
    timeout: float | None
    patience: int | None
    progress: bool


@overload
def run_python(
    state: S, f: Callable[..., Any], *, at: None = ..., **options: Unpack[_Options]
) -> S: ...


@overload
def run_python(
    state: S, f: Callable[..., Any], *, at: Sequence[float] | Array, **options: Unpack[_Options]
) -> tuple[S, History]: ...


def run_python(
    state: State[Any],
    f: Callable[..., Any],
    *,
    key: Array | None = None,
    until: ArrayLike | None = None,
    at: ArrayLike | None = None,
    record: Callable[[Any], Any] = summarize,
    batched: bool = True,
    errors: Literal["raise", "record"] = "raise",
    executor: Executor | None = None,
    workers: int | None = None,
    checkpoint: PathLike | None = None,
    timeout: float | None = None,
    patience: int | None = None,
    progress: bool = True,
) -> Any:
    """Like `run`, for any Python function. `f` gets NumPy data, and only the rows that count.

    Whatever fails, the exception is passed on with the evaluations made so far as its `state`. A
    batch that is not in that state is its `proposal`, with the inputs `x` and the values `y`.

    Args:
        state, f, key, until, at, record: As for `run`.
        batched: If false, `f` takes one configuration, without its inactive variables. It returns
            the objectives and then any constraints, as numbers or as a dict by name.
        errors: With `"record"`, an exception in `f` is a failed evaluation with its message.
        executor: Any `concurrent.futures.Executor`. A worker that dies is a failed evaluation.
        workers: How many calls to keep going. With no `executor` they run in threads.
        checkpoint: A file that gets each evaluation as it returns. If it exists, the run goes on
            from it or from `state`, whichever continues the other, with the larger budget. Any
            other file is refused.
        timeout: Begin no call after this many seconds. The state can go on later.
        patience: Likewise, after this many evaluations in which a search's front has nowhere
            gained a hundredth of its range.
        progress: Whether to show a progress bar.
    """
    return drive(**locals())[0]


def drive(
    state: State[Any],
    f: Callable[..., Any],
    *,
    key: Array | None = None,
    until: ArrayLike | None = None,
    at: ArrayLike | None = None,
    record: Callable[[Any], Any] = summarize,
    batched: bool,
    errors: str,
    executor: Executor | None,
    workers: int | None,
    checkpoint: PathLike | None,
    timeout: float | None,
    patience: int | None,
    progress: bool,
) -> tuple[Any, Status | None]:
    """What `run_python` returns, and the status of any stop that paused the run."""
    (until, at), key = as_schedule(until, at), None if key is None else as_key(key)
    callable_pytree(f, "f"), callable_pytree(record, "record")
    state, file = single_run(state), None
    calls = (Batches if as_bool(batched, "batched") else Rows)(state)
    records_errors = as_option(errors, "errors", ["raise", "record"]) == "record"
    if records_errors and not calls.can_fail:
        raise ValueError('errors="record" is for a search: this design takes no failed evaluation.')
    stops: list[Timeout | Stall] = [] if timeout is None else [Timeout(timeout)]
    if record is summarize and isinstance(state, Search):
        record = _padded_summary

    def call_for(job: Job, part: int) -> Call:
        if key is None:
            return Call(f, (job.inputs[part],), records_errors)
        own, slot = jax.random.fold_in(key, job.count), job.slots[part]
        own = jax.random.fold_in(own, slot) if slot or not batched else own
        return Call(f, (own, job.inputs[part]), records_errors)

    with contextlib.ExitStack() as resources:
        resources.callback((pool := as_workers(executor, workers)).close)
        if checkpoint is not None:
            if at is not None:
                raise ValueError("A resumed run cannot record its past: give at or checkpoint.")
            resources.enter_context(locked(path := as_path(checkpoint, "checkpoint")))
            resources.callback((file := Checkpoint(path, f, key)).close)
            state = file.resume(state)
        stops += [] if patience is None else [Stall(patience, state)]
        bar, paused = Progress(state, progress), None
        records: list[History] = []
        resources.callback(lambda: bar.close(paused.name if paused else ""))

        def on_told(job: Job) -> None:
            bar.count_failures(job)
            for stop in stops:
                stop.watch(ledger.state)

        ledger = Ledger(state, calls, file, on_told)
        try:
            for count in (*(() if at is None else at), until):
                paused = _advance(ledger, pool, call_for, int(min(count, until)), stops, bar)
                if at is not None and len(records) < len(at):
                    records.append(History(ledger.state.n_evaluations, record(ledger.state)))
            state = ledger.finish()
            bar.show(ledger, last=True)
        except BaseException as error:
            ledger.rescue(error)
            raise
    found = state if at is None else (state, jax.tree.map(lambda *a: np.stack(a), *records))
    return found, paused


def _advance(
    ledger: Ledger,
    pool: Inline,
    call_for: Callable[[Job, int], Call],
    limit: int,
    stops: Sequence[Timeout | Stall],
    bar: Progress,
) -> Status | None:
    """Keep the workers busy until `limit` evaluations, the end, or a stop, whose status it gives.

    After an error, the calls that have begun are still waited for, since they are paid for.
    """
    paused = None
    while True:
        try:
            ledger.settle()
        except Exception:
            if ledger.fault is None:
                raise
        if pool.blocks:
            ledger.save()
        while pool.n_running < pool.size and ledger.fault is None and ledger.is_running:
            paused = paused or next((stop.status for stop in stops if stop.is_due()), None)
            if paused or (found := ledger.next_part(limit)) is None:
                break
            report = Report(functools.partial(ledger.report, *found), ledger.secure)
            pool.start(call_for(*found), report)
        if not pool.blocks:  # after the workers are refilled, since the file has their outcomes
            ledger.save()
        if not pool.n_running or not ledger.is_running:
            break
        bar.show(ledger)
        pool.wait()
    if ledger.fault is not None:
        raise ledger.fault[0]
    return paused if ledger.is_running else None


def _padded_summary(state: State[Any]) -> Any:
    """A result whose shapes do not depend on its front, so that those of a history stack."""
    stack = jax.tree.map(lambda leaf: leaf[None], state)
    return jax.tree.map(lambda leaf: leaf[0], summarize(stack))
