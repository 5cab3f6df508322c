"""The kinds of variable."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._inputs.checks import as_floats, as_positive, as_scalar, in_brief, require
from jaxmoo._inputs.settings import as_bool, as_count, as_list
from jaxmoo._tracing.arrays import in_common, is_traced, namespace
from jaxmoo._tracing.pytree import Typed, typed
from jaxmoo._tracing.tags import Record, in_format_2, saved_as, upgrade
from jaxmoo.space._table import Table, as_candidates

_MOST_LEVELS = 2**22  # float32 tells this many cells of the unit interval apart
_LONGEST_VECTOR = 2**14

When = Mapping[str, Any] | None


@saved_as("space.Kind", version=2)
class Kind(NamedTuple):
    """The static description of a variable: all but its bounds."""

    discrete: bool = False
    log: bool = False
    choices: tuple[Any, ...] = ()

    @property
    def numeric(self) -> bool:
        """Whether all choices are numbers, so that compiled code can receive them."""
        return all(isinstance(choice, numbers.Real) for choice in self.choices)


@upgrade(Kind, version=1)
def _with_typed_choices(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"choices": Typed(old["choices"]) or ()}


in_format_2(Kind)(lambda new: Record("space.Kind", new._asdict()))
in_format_2(Typed)(tuple)


@saved_as("space.Variable", version=2)
class Variable(NamedTuple):
    """What `real`, `integer` and their like return."""

    kind: Kind
    low: Any
    high: Any
    when: tuple[tuple[str, tuple[Any, ...]], ...] = ()
    role: str = "value"
    size: int | None = None
    table: Table | None = None
    grid: tuple[float, float] | None = None


upgrade(Variable, version=1)(dict)


def real(
    low: float, high: float, *, log: bool = False, step: float | None = None, when: When = None
) -> Variable:
    """A number from `low` to `high`, searched on a logarithmic scale if `log`.

    With `step` it goes up from `low` by multiples of that, as what is weighed or dialled does.

    With `when={"kind": ["tree"]}`, any variable is active only where each of the named ones is
    active and has one of these values. Those must be choices, booleans or integers.
    """
    variable = _variable(Kind(log=as_bool(log, "log")), low, high, when)
    if step is None:
        return variable
    size = as_positive(as_scalar(step, "step"), "step")
    if log or is_traced(low, high, size):
        raise TypeError("step needs concrete bounds, and a scale that is not logarithmic.")
    count = np.floor((high - low) / size + 1e-9)
    require(count <= _MOST_LEVELS, size, "step", "at least the range over 2^22; leave it out")
    grid = float(low), float(size)
    return Variable(Kind(discrete=True), 0, int(count), variable.when, "stepped", grid=grid)


def integer(low: int, high: int, *, log: bool = False, when: When = None) -> Variable:
    """A whole number from `low` to `high`, both included, which are at most 2^22 apart."""
    variable = _variable(Kind(discrete=True, log=as_bool(log, "log")), low, high, when)
    ends = as_floats([low, high], "(low, high)")
    fits = namespace(ends).abs(ends) < 2**31
    require((ends % 1 == 0) & fits, ends, "(low, high)", "a whole number below 2^31")
    require(ends[1] - ends[0] <= _MOST_LEVELS, ends, "(low, high)", "at most 2^22 apart; use real")
    return variable


def categorical(choices: Iterable[Any], *, when: When = None) -> Variable:
    """One of some hashable choices. Compiled code gets its index, unless all are numbers.

    Each choice keeps its type: 1, 1.0 and True differ, and a mix comes as an array of objects.
    """
    given = as_list(choices, "choices", most=_MOST_LEVELS)
    options = tuple(choice.item() if isinstance(choice, np.generic) else choice for choice in given)
    if not all(isinstance(choice, Hashable) for choice in options):
        raise TypeError("choices must be hashable: use tuples in place of lists and arrays.")
    if not options or len(set(map(typed, options))) < len(options):
        raise ValueError(f"choices must be a list of distinct values, not {in_brief(choices)}.")
    kind = Kind(discrete=True, choices=Typed(options))
    return Variable(kind, 0, len(options) - 1, _as_conditions(when))


def boolean(n: int | None = None, *, when: When = None) -> Variable:
    """True or False, or with `n` a vector of so many. A vector may stand in place of bounds."""
    size = None if n is None else as_count(n, "n", most=_LONGEST_VECTOR)
    return Variable(Kind(discrete=True), 0, 1, _as_conditions(when), "boolean", size)


def permutation(n: int, *, when: When = None) -> Variable:
    """An order of the integers from 0 to n - 1. It may stand in place of bounds."""
    size = as_count(n, "n", most=_LONGEST_VECTOR)
    return Variable(Kind(discrete=True), 0, size - 1, _as_conditions(when), "permutation", size)


def table(frame: Any, *, when: When = None) -> Variable:
    """One of up to 100,000 candidates, the rows of a data frame or of a dict of columns.

    A search judges an untried row by its columns, which are numbers or text. The function and the
    results get all the columns, and first the row's name. That is the frame's index; or if this is
    only a count, a column of distinct text or `id`; or else the position, as `row`. The table may
    stand in place of bounds, or among other variables, where the row's name goes under its own.
    """
    rows = as_candidates(frame)
    return Variable(
        Kind(discrete=True), 0, len(rows) - 1, _as_conditions(when), "table", None, rows
    )


def _as_conditions(when: When) -> tuple[tuple[str, tuple[Any, ...]], ...]:
    if when is not None and not isinstance(when, Mapping):
        raise TypeError(f'when must be a dict such as {{"kind": ["tree"]}}, not {in_brief(when)}.')

    def listed(name: str, values: Any) -> tuple[Any, ...]:
        single = isinstance(values, str) or not np.iterable(values)
        return (values,) if single else tuple(as_list(values, f"when[{name!r}]", most=4096))

    return tuple((name, listed(name, values)) for name, values in (when or {}).items())


def _variable(kind: Kind, low: Any, high: Any, when: When) -> Variable:
    ends = namespace(low, high).stack(in_common(as_scalar(low, "low"), as_scalar(high, "high")))
    require(namespace(ends).abs(ends) < np.inf, ends, "(low, high)", "finite")
    require(ends[0] <= ends[1], ends, "(low, high)", "in order, with low <= high")
    require((ends > 0) | (not kind.log), ends, "(low, high)", "positive on a logarithmic scale")
    return Variable(kind, low, high, _as_conditions(when))
