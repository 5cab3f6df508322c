"""Where the user's function runs: in this thread, or on an executor whose workers may die."""

import concurrent.futures as futures
import dataclasses
import functools
import queue
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxmoo._inputs.checks import in_brief
from jaxmoo._inputs.settings import as_count

_DEATHS = frozenset({"KilledWorker", "WorkerCrashedError"})  # as Dask and Ray report one
_POLL_SECONDS = 0.2  # a wait with no limit cannot be interrupted on Windows


class Outcome(NamedTuple):
    """What came of one call: a value, the message of a failure, or an error that ends the run."""

    value: Any = None
    message: str = ""
    error: BaseException | None = None


@dataclasses.dataclass(frozen=True)
class Call:
    """One call of the user's function, as a worker receives it."""

    f: Callable[..., Any]
    args: tuple[Any, ...] | None  # None only to show that a worker can load `f`
    records_errors: bool
    nonce: Any = None  # Dask would run equal calls once, though each draws noise of its own

    def __call__(self) -> Outcome:
        try:
            return Outcome(None if self.args is None else self.f(*self.args))
        except (Exception, SystemExit) as error:
            if not self.records_errors:
                raise
            return Outcome(message=f"{type(error).__name__}: {error}".removesuffix(": "))


class Report(NamedTuple):
    """What to do with an outcome, in whichever thread sees it first."""

    take: Callable[[Outcome], None]
    secure: Callable[[], None]  # after that, while the driver may already be at work


class Inline:
    """Makes each call at once, in this thread."""

    blocks = True
    size = 1
    n_running = 0

    def start(self, call: Call, report: Report) -> None:
        """Begin a call."""
        self.n_running = 1
        try:
            outcome = call()
        except Exception as error:
            outcome = Outcome(error=error)
        report.take(outcome)
        report.secure()

    def wait(self) -> None:
        """Return once a call has been reported."""
        self.n_running = 0

    def close(self) -> None:
        """Cancel what has not begun, and leave the rest."""


class Pool(Inline):
    """Keeps a number of calls going on an executor.

    One death breaks a `ProcessPoolExecutor`, with all its calls. Each then goes on in a process of
    its own, as do all later ones, so that a death costs only the call that caused it.
    """

    blocks = False

    def __init__(self, executor: futures.Executor | None, size: int) -> None:
        self.size = size
        self._own: list[futures.Executor] = [] if executor else [futures.ThreadPoolExecutor(size)]
        self._shared: Any = executor or self._own[0]
        self._idle: list[Any] | None = None  # single processes, once the shared pool has broken
        self._running: dict[futures.Future[Outcome], tuple[Call, Report, Any]] = {}
        self._finished: queue.SimpleQueue[futures.Future[Outcome]] = queue.SimpleQueue()

    @property
    def n_running(self) -> int:  # type: ignore[override]
        return len(self._running)

    def start(self, call: Call, report: Report) -> None:
        executor = self._shared if self._idle is None else self._single(call)
        try:
            future = executor.submit(dataclasses.replace(call, nonce=uuid.uuid4()))
        except futures.BrokenExecutor:
            if not isinstance(executor, futures.ProcessPoolExecutor):
                raise
            self._idle = self._idle or []
            return self.start(call, report)
        self._running[future] = call, report, executor
        future.add_done_callback(functools.partial(self._on_done, report))
        return None

    def wait(self) -> None:
        while True:
            try:
                future = self._finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if self._release(future) and self._finished.empty():
                return

    def close(self) -> None:
        for future in list(self._running):
            future.cancel()
        for executor in self._own:
            executor.shutdown(wait=False, cancel_futures=True)

    def _on_done(self, report: Report, future: futures.Future[Outcome]) -> None:
        try:
            if future.cancelled():
                report.take(Outcome(error=futures.CancelledError("The executor cancelled a call.")))
            elif not _is_death(error := future.exception()):
                report.take(future.result() if error is None else Outcome(error=error))
        finally:
            self._finished.put(future)
        report.secure()

    def _release(self, future: futures.Future[Outcome]) -> bool:
        """Free a finished call's worker. It is false if the call has to be made again."""
        call, report, executor = self._running.pop(future)
        if future.cancelled() or not _is_death(error := future.exception()):
            if self._idle is not None and executor is not self._shared:
                self._idle.append(executor)
            return True
        if executor is self._shared and isinstance(executor, futures.ProcessPoolExecutor):
            alone = self._idle is None and not self._running
            self._idle = self._idle or []
            if not alone:
                self.start(call, report)
                return False
            self._idle.append(self._single(call))  # which raises if f cannot even be loaded
        report.take(Outcome(message=f"The worker died: {type(error).__name__}"))
        report.secure()
        return True

    def _single(self, call: Call) -> futures.Executor:
        """An idle process, or a new one like those of the broken pool."""
        if self._idle:
            return self._idle.pop()
        like = self._shared
        executor = futures.ProcessPoolExecutor(
            1, like._mp_context, like._initializer, like._initargs
        )
        first = not self._own
        self._own.append(executor)
        if first and executor.submit(dataclasses.replace(call, args=None)).exception():
            raise RuntimeError(
                "The workers die before they call f. A process must be able to import f, so "
                'define it in a file, and start the run under if __name__ == "__main__".'
            )
        return executor


def as_workers(executor: Any, workers: int | None) -> Inline:
    """The checked arguments `executor` and `workers`."""
    if executor is not None and not isinstance(executor, futures.Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {in_brief(executor)}. "
            "For Dask, pass client.get_executor()."
        )
    if workers is None:
        workers = 1 if executor is None else getattr(executor, "_max_workers", None)
        if workers is None:
            raise TypeError("Give workers=, the number of calls to keep going on this executor.")
    size = as_count(workers, "workers", most=2**14)
    return Inline() if executor is None and size == 1 else Pool(executor, size)


def _is_death(error: BaseException | None) -> bool:
    return isinstance(error, futures.BrokenExecutor) or type(error).__name__ in _DEATHS
