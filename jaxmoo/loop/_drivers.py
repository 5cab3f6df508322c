"""Run ask and tell to the end: as one compiled loop, or from Python."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._core.checks import Array, ArrayLike, as_numbers, namespace, require
from jaxmoo._core.pytree import callable_pytree, pytree
from jaxmoo._core.settings import as_key
from jaxmoo.loop._files import PathLike, as_path, resume, save
from jaxmoo.loop._protocol import State, Status
from jaxmoo.loop._verbs import is_running, single_run, summarize, update

_NEVER = np.iinfo(np.int32).max
_BAR = "{l_bar}{bar}| {n:,.7g}/{total:,.7g} [{elapsed}<{remaining}]"
_COUNTER = "{n:,.7g} spent [{elapsed}]"


@pytree
class History:
    """What was recorded at each of T evaluation counts."""

    n_evaluations: Array
    """(T,) the true counts: a batch can pass the count asked for, and a run can end early."""
    values: Any
    """What `record` returned, stacked along a leading axis of length T."""


def run(
    state: State,
    f: Callable[..., Any],
    *,
    key: Array | None = None,
    until: ArrayLike | None = None,
    at: ArrayLike | None = None,
    record: Callable[[Any], Any] = summarize,
) -> Any:
    """Ask, evaluate and tell until the run stops, as one compiled program.

    As with `jax.jit`, `f` is compiled once, along with whatever it reads from outside. To change
    its parameters without compiling again, pass `jax.tree_util.Partial(f, parameters)`.

    Args:
        state: Where to start from.
        f: A JAX function from a batch of inputs to (B, M) objective values.
        key: For a random `f`, which is then called as `f(key, x)`. Each call's key is
            `jax.random.fold_in(key, state.n_evaluations)`, so a resumed run draws what an unbroken
            one would.
        until: Pause once this many evaluations have been made.
        at: Increasing evaluation counts at which to record a history.
        record: What to record, as a function of the state.

    Returns:
        The last state, or with `at` that state and a `History`.
    """
    (until, at), key = _schedule(until, at), None if key is None else as_key(key)
    f, record = callable_pytree(f, "f"), callable_pytree(record, "record")
    try:
        return _run(single_run(state), f, key, until, at, record)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        error.add_note("jaxmoo.run traces f. For plain Python or NumPy use jaxmoo.run_python.")
        raise


def run_python(
    state: State,
    f: Callable[..., Any],
    *,
    key: Array | None = None,
    until: int | None = None,
    at: ArrayLike | None = None,
    record: Callable[[Any], Any] = summarize,
    checkpoint: PathLike | None = None,
    progress: bool = True,
) -> Any:
    """Like `run`, for any Python function. `f` gets NumPy data, and only the rows that count.

    If `f` raises, its values are refused or the user interrupts, the exception is passed on with
    the evaluations made so far as its `state` attribute.

    Args:
        state, f, key, until, at, record: As for `run`.
        checkpoint: A file that is saved after every update. If it exists the run resumes from it,
            unless it is from another design or key, which is refused.
        progress: Whether to show a progress bar.
    """
    from tqdm.auto import tqdm  # slow to import

    (until, at), key = _schedule(until, at), None if key is None else as_key(key)
    f, record = callable_pytree(f, "f"), callable_pytree(record, "record")
    if checkpoint is not None:
        if at is not None:
            raise ValueError("A resumed run cannot record its past: give at or checkpoint.")
        state = _resumed(single_run(state), as_path(checkpoint, "checkpoint"))
    spent, budget = single_run(state).spending()
    total, layout = (budget, _BAR) if math.isfinite(budget) else (None, _COUNTER)
    records: list[History] = []
    with tqdm(total=total, initial=spent, bar_format=layout, disable=not progress) as bar:
        try:
            for count in (*(() if at is None else at), until):
                while is_running(state) and int(state.n_evaluations) < min(count, until):
                    batch = rows_that_count(state.propose())
                    y = _evaluate(f, key, state, jax.tree.map(np.copy, batch.x))
                    state = _recorded(state, batch, y, checkpoint)
                    if progress:
                        bar.update(state.spending()[0] - bar.n)
                if at is not None and len(records) < len(at):
                    records.append(History(state.n_evaluations, record(state)))
        except BaseException as error:
            state = vars(error)["state"] = vars(error).pop("recorded", state)
            error.add_note(
                f"The {int(state.n_evaluations):,} evaluations made so far are in this exception's "
                ".state attribute. Pass that to run_python to go on."
            )
            raise
    return state if at is None else (state, jax.tree.map(lambda *a: np.stack(a), *records))


def _resumed(state: State, checkpoint: PathLike) -> State:
    saved = resume(checkpoint, state, lambda state: state.identity())
    state = saved if saved.n_evaluations > state.n_evaluations else state
    save(checkpoint, state)  # so that a path that cannot be written costs no evaluation
    return state


def _recorded(state: State, batch: Any, y: Any, checkpoint: PathLike | None) -> State:
    """The state with the evaluations in it. They were dear, so an interruption waits for them."""
    try:
        updated = update(state, batch, y)
        if checkpoint is not None:
            save(checkpoint, updated)
    except KeyboardInterrupt as interruption:
        vars(interruption)["recorded"] = _recorded(state, batch, y, checkpoint)
        raise
    return updated


@jax.jit
def _run(state: State, f: Any, key: Array | None, until: Array, at: Array, record: Any) -> Any:
    def step(state: State) -> State:
        batch = state.propose()
        return state.observe(batch, _evaluate(f, key, state, batch.x))

    def advance(state: State, count: Array) -> State:
        def goes_on(state: State) -> Array:
            return (state.status == int(Status.RUNNING)) & (state.n_evaluations < count)

        return lax.while_loop(goes_on, step, state)

    def advance_and_record(state: State, count: Array) -> tuple[State, History]:
        state = advance(state, jnp.minimum(count, until))
        return state, History(state.n_evaluations, record(state))

    if at is None:
        return advance(state, until)
    # The last stretch goes through the scan too, so that the step is compiled once.
    state, history = lax.scan(advance_and_record, state, jnp.append(at, until))
    return state, jax.tree.map(lambda values: values[:-1], history)


def _evaluate(f: Callable[..., Any], key: Array | None, state: State, x: Any) -> Any:
    y = f(x) if key is None else f(jax.random.fold_in(key, state.n_evaluations), x)
    if y is None:
        raise TypeError("f returned None. It must return the objective values of its batch.")
    return y


def rows_that_count(batch: Any) -> Any:
    """A concrete proposal in NumPy, without its padding."""
    mask = np.asarray(batch.mask)
    return jax.tree.map(lambda rows: np.asarray(rows)[mask], batch)


def _schedule(until: ArrayLike | None, at: ArrayLike | None) -> tuple[Array, Array | None]:
    """Evaluation counts as int32."""

    def counts(value: ArrayLike, name: str, ndim: int) -> Array:
        array = as_numbers(value, name)
        if array.ndim != ndim or not array.size:
            expected = "a list of evaluation counts" if ndim else "one evaluation count"
            raise ValueError(f"{name} must be {expected}, but has shape {array.shape}.")
        require(array >= 0, array, name, "at least 0")
        if isinstance(array, np.ndarray):
            array = np.minimum(array.astype(float), _NEVER)
        return array if array.dtype == np.int32 else namespace(array).ceil(array).astype(np.int32)

    if at is not None:
        at = counts(at, "at", 1)
        require(at[1:] >= at[:-1], at, "at", "no larger than the count after it")
    return np.int32(_NEVER) if until is None else counts(until, "until", 0), at
