"""A run's state and its proposals under way, kept so that neither an error nor a kill loses any."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxmoo.loop import _lineage
from jaxmoo.loop._ask_tell import as_pending, is_running
from jaxmoo.loop._calls import Batches
from jaxmoo.loop._checkpoints import Checkpoint
from jaxmoo.loop._drivers import hand_over, rows_that_count
from jaxmoo.loop._jobs import Job
from jaxmoo.loop._protocol import Proposal, State
from jaxmoo.loop._tickets import with_receipt
from jaxmoo.loop._workers import Outcome

_MOMENT = 0.05  # seconds


class Ledger:
    """Each proposal is told once it is whole, as an algorithm expects.

    Whoever looks at the state before that, to save it or to propose from it, gets a copy that has
    been told the finished rows too. Other threads may call `report` and `secure`.
    """

    def __init__(
        self,
        state: State[Any],
        calls: Batches,
        file: Checkpoint | None,
        on_told: Callable[..., None],
    ) -> None:
        self._calls, self._file, self._on_told = calls, file, on_told
        self._base = self._start = self._saved = state
        self._jobs: list[Job] = []
        self._unsaved: list[Job] = []  # the jobs that the file's state does not wholly hold
        self._view: tuple[State[Any], dict[Job, np.ndarray]] | None = None
        self._n_slots = self._n_reports = self._n_viewed = self._n_saved = 0
        self._lock, self._written_at = threading.RLock(), time.monotonic()
        self.fault: tuple[BaseException, Proposal, Any] | None = None
        """The first error that must end the run, with its batch and any values."""
        if file is not None and file.under_way:
            like = self._proposal(state, [])
            self._jobs = [Job.from_note(note, like, calls) for note in file.under_way]
            self._unsaved, self._n_reports = list(self._jobs), 1

    @property
    def state(self) -> State[Any]:
        """The state with every finished row that it can take."""
        return self._viewed()[0]

    @property
    def is_running(self) -> bool:
        """Whether more evaluations are wanted."""
        return is_running(self._base)

    @property
    def spent(self) -> float:
        """About what `state` has spent, without the work of making it."""
        rows = (job.n_finished for job in self._jobs if len(job.inputs) > 1)
        return self._base.spending()[0] + (0 if self._base.ordered else sum(rows))

    def next_part(self, limit: int) -> tuple[Job, int] | None:
        """What to evaluate next. Nothing new is proposed once `limit` rows have been."""
        job = next((job for job in self._jobs if job.waiting), None) or self._new_job(limit)
        return None if job is None else (job, job.waiting.pop())

    def report(self, job: Job, part: int, outcome: Outcome) -> None:
        """Take the outcome of a call."""
        value, message, error = outcome
        try:
            if error is not None:
                raise error
            if message and not self._calls.can_fail:
                raise RuntimeError(f"{message}. This design takes no failed evaluations.")
            if not message and value is None:
                raise TypeError("f returned None. It must return the objective values.")
            outcome = outcome if message else Outcome(self._calls.checked(value))
        except BaseException as fault:
            batch = job.only(np.arange(len(job.inputs)) == part)
            self.fault = self.fault or (fault, batch, value)
            return
        with self._lock:
            job.finish(part, outcome)
            self._n_reports += 1

    def secure(self) -> None:
        """Put the outcomes in the file as they are, since telling them may compile."""
        if self._file is None:
            return
        with self._lock, contextlib.suppress(Exception):  # the write in `save` will raise it
            # A quick call of the driver's own is not worth a second write.
            quick = time.monotonic() - self._written_at < _MOMENT
            if not (quick and threading.get_ident() == self._file.owner):
                self._write(self._saved)

    def settle(self) -> None:
        """Tell the proposals that are whole."""
        for job in list(self._jobs):
            if not self.is_running or (self._base.ordered and not job.is_finished):
                break
            if job.is_finished:
                self._tell(job)

    def save(self) -> None:
        """Bring the state in the file up to date."""
        if self._file is None or self._n_saved == self._n_reports:
            return
        (view, held), n_reports = self._viewed(), self._n_viewed
        state = self._receipted(view)
        with self._lock:
            for job in held:
                job.saved = held[job]
            self._unsaved = [job for job in held if not job.saved.all()]
            self._saved = state
            self._write(state)
            self._n_saved = n_reports

    def finish(self) -> State[Any]:
        """The last state. It descends from the one in the file."""
        is_saved = self._file and self._n_saved == self._n_reports
        return self._saved if is_saved else self._receipted(self.state)

    def rescue(self, error: BaseException) -> None:
        """Save what was evaluated, and attach the state and any unrecorded batch to `error`."""
        for _ in range(len(self._jobs) + 1):
            with contextlib.suppress(Exception):  # it drops the values that it refuses
                self.settle()
                break
        with contextlib.suppress(Exception):  # the cause may be that it cannot be saved
            self.save()
        batch = y = None
        if self.fault is not None and self.fault[0] is error:
            _, batch, y = self.fault
        elif begun := [job for job in self._jobs if len(job.waiting) < len(job.inputs)]:
            unfinished = ~begun[0].finished()
            unfinished[begun[0].waiting] = False
            batch = begun[0].only(unfinished) if unfinished.any() else None
        hand_over(error, self.finish(), batch, y)

    def _receipted(self, state: State[Any]) -> State[Any]:
        """The state, with this run's proposals marked as told."""
        if state is self._start:
            return state
        return _lineage.inherit(self._saved, with_receipt(self._start, state, self._n_slots))

    def _tell(self, job: Job) -> None:
        others = [other for other in self._jobs if other is not job]
        try:
            after = job.tell(self._base)
        except Exception as error:
            self.fault = error, job.batch, job.values()
            with self._lock:
                job.forget()
                self._n_reports += 1
            if isinstance(ended := vars(error).get("state"), State):  # the values were invalid
                self._base, self._view = ended, None
            raise
        self._base, self._jobs, self._view = after, others, None
        self._on_told(job)

    def _viewed(self) -> tuple[State[Any], dict[Job, np.ndarray]]:
        """The state, and for each job under way, the parts that it holds."""
        if self._view is None or self._n_viewed != self._n_reports:
            n_reports, state, held = self._n_reports, self._base, {}
            for job in self._jobs:
                parts = job.finished() & (len(job.inputs) > 1)  # `settle` checks a whole batch
                if state.ordered:
                    parts = np.logical_and.accumulate(parts) & (job is self._jobs[0])
                held[job] = np.zeros_like(parts)
                if parts.any():
                    with contextlib.suppress(ValueError):  # likewise, once the proposal is whole
                        state, held[job] = job.tell(state, parts), parts
            self._view, self._n_viewed = (state, held), n_reports
        return self._view

    def _new_job(self, limit: int) -> Job | None:
        state, held = self._viewed()
        pending = [job.only(~parts) for job, parts in held.items() if not parts.all()]
        count, n_pending = int(state.n_evaluations), sum(len(batch.mask) for batch in pending)
        if count + n_pending >= limit:
            return None
        batch = self._proposal(state, pending)
        if not len(batch.mask):
            return None
        job = Job(batch, self._calls, count, n_pending + np.arange(len(batch.mask)))
        with self._lock:
            self._jobs, self._view = [*self._jobs, job], (state, held | {job: job.saved.copy()})
            self._unsaved += [job] if self._file else []
        return job

    def _proposal(self, state: State[Any], pending: list[Proposal]) -> Proposal:
        marked = [dataclasses.replace(batch, untouched=True) for batch in pending]
        proposal = state.propose(as_pending(state, marked))
        self._n_slots = len(proposal.mask)
        return rows_that_count(proposal)

    def _write(self, state: State[Any]) -> None:
        assert self._file is not None
        self._file.under_way = [job.as_note() for job in self._unsaved]
        self._file.save(state)
        self._written_at = time.monotonic()
