"""The verbs, drivers and files that every algorithm shares."""

from jaxmoo.loop._drivers import History, rows_that_count, run, run_python
from jaxmoo.loop._files import load, save
from jaxmoo.loop._protocol import (
    Design,
    Proposal,
    State,
    Status,
    as_status,
    next_status,
    require_one_run,
    tally,
)
from jaxmoo.loop._verbs import choose_next, initialize, summarize, update

__all__ = [
    "Design",
    "History",
    "Proposal",
    "State",
    "Status",
    "as_status",
    "choose_next",
    "initialize",
    "load",
    "next_status",
    "require_one_run",
    "rows_that_count",
    "run",
    "run_python",
    "save",
    "summarize",
    "tally",
    "update",
]
