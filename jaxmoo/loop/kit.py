"""What the built-in loops are made of, for a `State` that `Algorithm` cannot express."""

from jaxmoo.loop._algorithm import LARGEST_ARCHIVE
from jaxmoo.loop._ask_tell import single_run
from jaxmoo.loop._drivers import hand_over, rows_that_count
from jaxmoo.loop._front import (
    FrontResult,
    LeastViolating,
    as_plain,
    as_table,
    common_fields,
    front_rows,
    lowest_row,
)
from jaxmoo.loop._goals import Constraints, Goals, Outputs, as_goals, has_extras
from jaxmoo.loop._journal import Journal, Messages, appended, slots_after
from jaxmoo.loop._members import Comparable, Members, archived, comparable, front_fields
from jaxmoo.loop._run_python import drive
from jaxmoo.loop._search import (
    Context,
    Domain,
    Evaluated,
    Search,
    as_budget,
    as_room,
    blank_records,
    first_status,
)
from jaxmoo.loop._status import as_status, next_status, reopened, require_one_run, tally
from jaxmoo.loop._tickets import no_receipts

__all__ = [
    "LARGEST_ARCHIVE",
    "Comparable",
    "Constraints",
    "Context",
    "Domain",
    "Evaluated",
    "FrontResult",
    "Goals",
    "Journal",
    "LeastViolating",
    "Members",
    "Messages",
    "Outputs",
    "Search",
    "appended",
    "archived",
    "as_budget",
    "as_goals",
    "as_plain",
    "as_room",
    "as_status",
    "as_table",
    "blank_records",
    "common_fields",
    "comparable",
    "drive",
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
    "slots_after",
    "tally",
]
