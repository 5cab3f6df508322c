"""The loop that every algorithm shares, and the kit for writing one of your own.

Subclass `Algorithm` and pass it to `design`. The loop then reads evaluations, keeps the budget and
the front, and provides the drivers, files and studies. `check_contract` tests the outcome.
"""

from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as, upgrade
from jaxmoo.loop._algorithm import Algorithm, Batch, Result, design
from jaxmoo.loop._ask_tell import choose_next, extend_budget, initialize, suggest, summarize, update
from jaxmoo.loop._contract import Contract, check_contract
from jaxmoo.loop._drivers import History
from jaxmoo.loop._goals import equal_to
from jaxmoo.loop._protocol import Design, Pending, Proposal, Rows, State
from jaxmoo.loop._run import run
from jaxmoo.loop._run_python import run_python
from jaxmoo.loop._status import Status
from jaxmoo.loop.files import load, save

__all__ = [
    "Algorithm",
    "Batch",
    "Contract",
    "Design",
    "History",
    "Pending",
    "Proposal",
    "Result",
    "Rows",
    "State",
    "Status",
    "check_contract",
    "choose_next",
    "design",
    "equal_to",
    "extend_budget",
    "initialize",
    "load",
    "pytree",
    "run",
    "run_python",
    "save",
    "saved_as",
    "static",
    "suggest",
    "summarize",
    "update",
    "upgrade",
]
