"""An optimiser's objectives and constraints, and reading evaluations of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._core.checks import Array, ArrayLike, as_floats, is_traced
from jaxmoo._core.names import as_names
from jaxmoo._core.points import as_directions, as_mask
from jaxmoo._core.pytree import pytree, static
from jaxmoo._core.settings import MOST_NAMES, as_count
from jaxmoo._core.tables import as_columns, in_order


@pytree
class Goals:
    """The objectives and constraints that an optimiser's function returns."""

    objectives: tuple[str, ...] = static()
    n_constraints: int = static()
    minimize: Array  # (M,)

    def read(self, outputs: Any, mask: ArrayLike | None) -> "Outputs":
        """What the function returned, checked."""
        if self.n_constraints:
            if not isinstance(outputs, tuple | list) or len(outputs) != 2:
                raise ValueError(f"The design has {self.n_constraints} constraints: give (y, g).")
            outputs, g = outputs[0], as_floats(outputs[1], "g")
        elif isinstance(outputs, tuple) and len(outputs) == 2 and np.ndim(outputs[0]) == 2:
            raise ValueError("The function returned (y, g): give the design constraints=C.")
        y = as_columns(outputs, self.objectives, "y")
        names = [f"g{i + 1}" for i in range(self.n_constraints)]
        g = as_columns(g, names, "g") if names else np.zeros((len(y), 0), y.dtype)
        if len(g) != len(y):
            raise ValueError(f"y has {len(y)} rows, but g has {len(g)}.")
        if mask is not None and np.shape(mask) != (len(y),):
            raise ValueError(
                f"y has {len(y)} rows, but the proposal's mask has shape {np.shape(mask)}."
            )
        return Outputs(y, g, as_mask(mask, (len(y),)))


class Outputs(NamedTuple):
    """B evaluations."""

    y: Array  # (B, M)
    g: Array  # (B, C)
    mask: Array  # (B,)


def as_goals(objectives: int | Iterable[str], minimize: ArrayLike, constraints: int) -> Goals:
    """Checked goals."""
    names = as_names(objectives, "objectives", prefix="f")
    directions = as_directions(in_order(minimize, names, "minimize"), len(names))
    return Goals(names, as_count(constraints, "constraints", least=0, most=MOST_NAMES), directions)


def check_budget(mask: Array, n_evaluations: Array, budget: Array) -> None:
    """Refuse concrete rows that the budget does not cover."""
    if not is_traced(mask, n_evaluations, budget):
        rows, left = int(np.sum(np.asarray(mask))), int(budget) - int(n_evaluations)
        if rows > left:
            raise ValueError(
                f"There are {rows:,} rows, but only {left:,} evaluations are left. "
                "The budget counts data from elsewhere too: make it larger."
            )
