"""What the built-in loops are made of, for a `State` that `Algorithm` cannot express."""

from jaxmoo.loop._algorithm import LARGEST_ARCHIVE
from jaxmoo.loop._ask_tell import single_run
from jaxmoo.loop._drivers import hand_over, rows_that_count
from jaxmoo.loop._front import FrontResult, LeastViolating, as_plain, front_rows, lowest_row
from jaxmoo.loop._goals import Goals, Outputs, as_goals, has_extras
from jaxmoo.loop._members import Comparable, Members, archived, comparable, front_fields
from jaxmoo.loop._search import Context, Domain, Evaluated, Search, as_budget, first_status
from jaxmoo.loop._status import as_status, next_status, reopened, require_one_run, tally
from jaxmoo.loop._tickets import no_receipts

__all__ = [
    "LARGEST_ARCHIVE",
    "Comparable",
    "Context",
    "Domain",
    "Evaluated",
    "FrontResult",
    "Goals",
    "LeastViolating",
    "Members",
    "Outputs",
    "Search",
    "archived",
    "as_budget",
    "as_goals",
    "as_plain",
    "as_status",
    "comparable",
    "first_status",
    "front_fields",
    "front_rows",
    "hand_over",
    "has_extras",
    "lowest_row",
    "next_status",
    "no_receipts",
    "reopened",
    "require_one_run",
    "rows_that_count",
    "single_run",
    "tally",
]
