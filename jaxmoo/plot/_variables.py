"""The variables of a space as axes: numbers on their own scales, and choices by name."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._inputs.checks import as_floats
from jaxmoo._inputs.names import listing
from jaxmoo._inputs.settings import as_list
from jaxmoo.plot._axes import escape_math
from jaxmoo.space import Space, Structured

MOST_CHOICES = 64


class Axis(NamedTuple):
    """Where some values of a variable stand."""

    places: np.ndarray
    choices: Sequence[Any] = ()  # the names at 0, 1 and so on
    log: bool = False

    @classmethod
    def of(cls, values: Any, name: str) -> "Axis":
        """The axis of a column of numbers, booleans or text. A blank has no place."""
        column = np.asarray(values)
        entries = column.tolist() if column.dtype.kind in "bOUT" else []
        if not any(isinstance(entry, str | bool | tuple) for entry in entries):
            return cls(np.asarray(as_floats(values, name)))
        present = [entry for entry in entries if entry is not None and entry == entry]
        order = {entry: i for i, entry in enumerate(sorted(set(present), key=str))}
        return cls(np.array([order.get(entry, np.nan) for entry in entries]), list(order))

    def on_fitting_scale(self) -> "Axis":
        """Logarithmic if the places are positive, and half of them lie in the lowest tenth."""
        known = self.places[np.isfinite(self.places)]
        wide = len(known) and known.min() > 0 and known.max() > 10 * np.median(known)
        return self._replace(log=bool(wide))

    def format_axis(self, panel: Any, which: str) -> None:
        """Set the ticks or the scale of the axis "x" or "y"."""
        if self.choices:
            shown = range(0, len(self.choices), -(-len(self.choices) // MOST_CHOICES))
            turn = 30 * (which == "x" and len(self.choices) > 4)
            labels = [escape_math(self.choices[i]) for i in shown]
            getattr(panel, f"set_{which}ticks")(shown, labels, rotation=turn)
            panel.set(**{f"{which}lim": (-0.5, len(self.choices) - 0.5)})
        elif self.log:
            panel.set(**{f"{which}scale": "log"})


def columns_to_show(space: Space, variables: Iterable[str] | None) -> list[int]:
    """The columns of the named variables; by default all that can lie along an axis."""
    ordered = np.zeros(len(space.names), bool)
    if isinstance(space, Structured):
        ordered = space.of_columns(lambda group: group.role == "permutation")
    fits = ~ordered & ~(space.unordered & (np.asarray(space.levels) > MOST_CHOICES))
    names = [name for name, can in zip(space.names, fits, strict=True) if can]
    shown = names if variables is None else [*map(str, as_list(variables, "variables"))]
    if not shown or not set(shown) <= set(names):
        raise ValueError(
            f"variables must be some of {listing(names)}, not {listing(shown)}. An axis takes a "
            f"number, or up to {MOST_CHOICES} choices."
        )
    return [space.names.index(name) for name in shown]


def steps_along(space: Space, i: int, n: int) -> tuple[np.ndarray, Axis]:
    """Unit coordinates of column `i`: `n` of a number, or one for each choice; and their axis."""
    count = int(space.levels[i]) if space.unordered[i] else 0
    steps = (np.arange(count) + 0.5) / count if count else np.linspace(0, 1, n)
    unit = np.full((len(steps), len(space.names)), 0.5)
    unit[:, i] = steps
    x = space.decode(with_active(space, unit, [i]))
    # Only an entry of a vector of booleans has no column of its own.
    values = x.get(space.names[i], [False, True]) if space.named else x[:, i]
    axis = Axis(np.arange(count), list(values)) if count else Axis(values, (), space.kinds[i].log)
    return steps, axis


def with_active(space: Space, unit: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """Valid unit points, with the other columns set so as to make these active."""
    if not isinstance(space, Structured):
        return unit
    unit, groups = unit.copy(), {group.name: group for group in space.groups}
    wanted = [g for g in space.groups if any(g.start <= i < g.columns.stop for i in columns)]
    for group in wanted:  # which grows by the parents
        for name, codes in group.when:
            wanted.append(parent := groups[name])
            if parent.start not in columns:
                unit[:, parent.start] = np.resize(space.unit_of(parent, codes), len(unit))
    return np.asarray(space.snap(unit), float)
