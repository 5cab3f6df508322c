"""Reasons to pause a run before its budget is spent."""

import time
from typing import Any

import numpy as np

from jaxmoo._inputs.checks import as_positive, as_scalar
from jaxmoo._inputs.settings import as_count
from jaxmoo.loop._protocol import State
from jaxmoo.loop._search import Search
from jaxmoo.loop._status import Status

_GAIN = 0.01  # of an objective's range, by which a point must beat what was known


class Timeout:
    """Due once so many seconds have passed."""

    status = Status.TIMEOUT

    def __init__(self, seconds: float) -> None:
        limit = as_positive(as_scalar(seconds, "timeout"), "timeout", or_zero=True)
        self._end = time.monotonic() + float(limit)

    def watch(self, state: State[Any]) -> None:
        """Look at the state after an update."""

    def is_due(self) -> bool:
        """Whether to begin no more evaluations."""
        return time.monotonic() >= self._end


class Stall:
    """Due once so many evaluations have brought no progress.

    Progress is a point that no remembered one comes within a hundredth of the range of, in every
    objective. Only such points are remembered, so slow gains add up.
    """

    status = Status.STALLED

    def __init__(self, patience: int, state: State[Any]) -> None:
        if not isinstance(state, Search):
            raise TypeError("patience= is for a search, whose progress is that of its front.")
        self._patience = as_count(patience, "patience")
        self._known = np.zeros((0, 0))
        self._feasible, self._idle, self._last = False, 0, int(state.n_evaluations)
        self.watch(state)

    def watch(self, state: State[Any]) -> None:
        """Look at the state after an update."""
        costs, feasible = _standing(state.summarize())
        count = int(state.n_evaluations)
        if feasible != self._feasible or not len(self._known):
            self._known, self._feasible, self._last = costs, feasible, count
        elif len(costs):
            slack = _GAIN * np.ptp(np.vstack([self._known, costs]), axis=0, keepdims=True)
            new = [row for row in costs if not (self._known - slack <= row).all(axis=1).any()]
            if new:
                self._known, self._last = np.vstack([self._known, *new]), count
        self._idle = count - self._last

    def is_due(self) -> bool:
        """Whether to begin no more evaluations."""
        return self._idle >= self._patience


def _standing(result: Any) -> tuple[np.ndarray, bool]:
    """The finite costs of the front, or the best score; with neither, the least violation."""
    costs = np.where(result.minimize, result.front_y, -result.front_y)
    if getattr(result, "scores", None) is not None and len(costs):
        costs = np.full((1, 1), np.nanmin(result.scores))
    if not (feasible := bool(len(costs))) and result.least_violating is not None:
        costs = np.full((1, 1), result.least_violating.violation)
    return costs[np.isfinite(costs).all(axis=1)], feasible
