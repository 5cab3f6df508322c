"""A proposal whose calls are under way."""

import dataclasses
import itertools
from typing import Any, Self

import jax
import numpy as np

from jaxmoo.loop._calls import Batches
from jaxmoo.loop._protocol import Proposal, State
from jaxmoo.loop._workers import Outcome


class Job:
    """The rows of a proposal, in parts: one for the whole batch, or one for each row."""

    def __init__(self, batch: Proposal, calls: Batches, count: int, slots: np.ndarray) -> None:
        self.batch, self._calls = batch, calls
        self.count, self.slots = count, slots  # the evaluations before it, and each row's number
        self.inputs = calls.inputs(batch.x, len(slots))
        self.outcomes: list[Outcome | None] = [None] * len(self.inputs)
        self.waiting = list(reversed(range(len(self.inputs))))  # the parts that have not begun
        self.n_finished = 0
        self.saved = np.zeros(len(self.inputs), bool)  # the parts that the saved state holds

    @property
    def is_finished(self) -> bool:
        """Whether every part has its outcome."""
        return self.n_finished == len(self.outcomes)

    def finish(self, part: int, outcome: Outcome) -> None:
        """Take a part's outcome."""
        self.outcomes[part] = outcome
        self.n_finished += 1

    def forget(self) -> None:
        """Drop outcomes that the state has refused."""
        self.outcomes, self.n_finished = [None] * len(self.inputs), 0

    def finished(self) -> np.ndarray:
        """Which parts have their outcome."""
        return np.array([outcome is not None for outcome in self.outcomes])

    def rows(self, parts: np.ndarray) -> np.ndarray:
        """The mask of the rows in the marked parts."""
        return np.broadcast_to(parts, self.slots.shape).copy()

    def only(self, parts: np.ndarray) -> Proposal:
        """The proposal of the marked parts."""
        return jax.tree.map(lambda a: np.asarray(a)[self.rows(parts)], self.batch)

    def values(self) -> Any:
        """The `y` of the whole batch, with NaN where a part has failed or not finished."""
        outputs = [None if outcome is None else outcome.value for outcome in self.outcomes]
        return self._calls.joined(outputs, len(self.slots))

    def tell(self, state: State[Any], parts: np.ndarray | None = None) -> State[Any]:
        """The state after the marked parts, or after all."""
        if parts is not None and not self._calls.can_fail:  # nothing can stand in for the others
            outputs = [one.value for one in itertools.compress(self.outcomes, parts) if one]
            batch = dataclasses.replace(self.only(parts), untouched=True)
            return state.observe(batch, self._calls.joined(outputs, len(outputs)))
        mask = self.batch.mask if parts is None else self.rows(parts)
        batch = dataclasses.replace(self.batch, mask=mask, untouched=True)
        after = state.observe(batch, self.values())
        messages = [outcome.message if outcome else "" for outcome in self.outcomes]
        if not any(messages):
            return after
        return after.annotated(int(state.n_evaluations), self.rows(np.array(messages))[mask])

    def as_note(self) -> dict[str, Any]:
        """The parts that the saved state does not hold, as arrays and numbers."""
        kept = (self.outcomes[i] for i in np.flatnonzero(~self.saved))
        return {
            "leaves": jax.tree.leaves(self.only(~self.saved)),
            "count": self.count,
            "slots": self.slots[self.rows(~self.saved)],
            "calls": type(self._calls).__name__,
            "outcomes": [tuple(one[:2]) if one and _is_plain(one.value) else None for one in kept],
        }

    @classmethod
    def from_note(cls, note: dict[str, Any], like: Proposal, calls: Batches) -> Self:
        """Undo `as_note`, with the structure of another proposal."""
        batch = jax.tree.unflatten(jax.tree.structure(like), note["leaves"])
        job = cls(batch, calls, note["count"], note["slots"])
        for part, found in enumerate(note["outcomes"]):
            if found is not None and note["calls"] == type(calls).__name__:
                job.finish(part, Outcome(*found))
                job.waiting.remove(part)
        return job


def _is_plain(value: Any) -> bool:
    """Whether a file can hold this as it is."""
    if type(value) is dict:
        return all(isinstance(key, str) and _is_plain(one) for key, one in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return value.dtype.kind in "biuf"
    return value is None or type(value) in (bool, int, float)
