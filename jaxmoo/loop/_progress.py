"""The progress bar of `run_python`."""

import math
import time
from typing import Any

import numpy as np

from jaxmoo.loop._jobs import Job
from jaxmoo.loop._ledger import Ledger
from jaxmoo.loop._protocol import State
from jaxmoo.loop._search import Search

_BAR_FORMAT = "{l_bar}{bar}| {n:,.7g}/{total:,.7g} [{elapsed}<{remaining}{postfix}]"
_COUNTER_FORMAT = "{n:,.7g} spent [{elapsed}{postfix}]"
_PAUSE = 20  # times what a look at the state took, before the next


class Progress:
    """What has been spent, and for a search, the size of its front and its failures."""

    def __init__(self, state: State[Any], shown: bool) -> None:
        self._first, self._bar, self._due, self._n_failed = state, None, 0.0, 0
        if shown:
            from tqdm.auto import tqdm  # slow to import

            spent, budget = state.spending()
            total, layout = (budget, _BAR_FORMAT) if budget < math.inf else (None, _COUNTER_FORMAT)
            self._bar = tqdm(total=total, initial=spent, bar_format=layout)
            self._due = time.monotonic() + 0.5

    def count_failures(self, job: Job) -> None:
        """Note those of a proposal that has been told, since not every state does."""
        if self._bar is not None and isinstance(self._first, Search):
            self._n_failed += self._first.n_failed(job.batch, job.values())

    def show(self, ledger: Ledger, *, last: bool = False) -> None:
        """Bring the bar up to date; its front only when that takes little of the run's time."""
        if self._bar is None:
            return
        if isinstance(self._first, Search) and (last or time.monotonic() >= self._due):
            began, result = time.monotonic(), ledger.state.summarize()
            failed = self._n_failed if result.failed is None else np.sum(result.failed)
            self._bar.set_postfix_str(f"front {len(result.front_y):,}, failed {failed:,}", False)
            # A look that compiled says nothing of the next.
            self._due = time.monotonic() + min(max(_PAUSE * (time.monotonic() - began), 0.1), 5)
        self._bar.update(ledger.spent - self._bar.n)

    def close(self, note: str = "") -> None:
        """End the bar."""
        if self._bar is not None:
            self._bar.set_description_str(note and f"{note}: ", False)
            self._bar.close()
