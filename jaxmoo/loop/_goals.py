"""An optimiser's objectives and constraints, and reading evaluations of them."""

import collections
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._inputs.checks import as_floats, as_positive, as_scalar, in_brief, require
from jaxmoo._inputs.labels import row_labels
from jaxmoo._inputs.names import Numbered, as_names, listing
from jaxmoo._inputs.points import as_directions, as_mask
from jaxmoo._inputs.settings import MOST_NAMES, as_count
from jaxmoo._inputs.tables import as_columns, column_names, in_order, labels_of
from jaxmoo._precision import bits
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.loop._protocol import Proposal

Constraints = int | Iterable[str] | Mapping[str, Any]


@pytree(tag="loop.Goals")
class Goals:
    """The objectives and constraints that an optimiser's function returns."""

    objectives: tuple[str, ...] = static()
    n_constraints: int = static()
    minimize: Array  # (M,)
    constraints: tuple[str, ...] | None = static(default=None)  # their names, if they have any
    limits: Array | None = None  # (C, 2, 2) low and high, as `bits.pack` gives; None for `g <= 0`

    @property
    def constraint_names(self) -> tuple[str, ...]:
        """The given names, or else g1, g2 and so on."""
        return self.constraints or Numbered(f"g{i + 1}" for i in range(self.n_constraints))

    def excess(self, g: Array) -> Array:
        """How far (..., N, C) constraint values lie beyond their limits: at most 0 within them."""
        if self.limits is None:
            return g
        xp = namespace(self, g)
        limits = bits.unpack(xp.asarray(self.limits))[..., None, :, :]
        g, limits = in_common(g, limits)
        with np.errstate(invalid="ignore"):
            return xp.maximum(limits[..., 0] - g, g - limits[..., 1])

    def read(
        self, batch: Proposal, outputs: Any, variables: Sequence[str] = ()
    ) -> tuple[Any, "Outputs"]:
        """The inputs and the checked outputs. If `outputs` is None, `batch.x` holds both."""
        x, mask, names = batch.x, batch.mask, self.constraint_names
        if outputs is None:
            x, outputs = self.inputs_in(x, variables), x
        for part in outputs if isinstance(outputs, tuple) else [outputs]:
            require_in_order(batch, part, "y", (v for v in variables if v not in self.objectives))
        if self.n_constraints:
            if set(names) <= set(labels_of(outputs) or ()):
                outputs = (outputs, outputs)
            if not isinstance(outputs, tuple | list) or len(outputs) != 2:
                raise ValueError(f"The design has {self.n_constraints} constraints: give (y, g).")
            outputs, g = outputs
        elif has_extras(outputs):
            raise ValueError("The function returned (y, g): give the design constraints=C.")
        y = as_rows(outputs, self.objectives, "y")
        g = as_rows(g, names, "g") if names else np.zeros((len(y), 0), y.dtype)
        if len(g) != len(y):
            raise ValueError(f"y has {len(y)} rows, but g has {len(g)}.")
        if mask is not None and np.shape(mask) != (len(y),):
            raise ValueError(
                f"y has {len(y)} rows, but the proposal's mask has shape {np.shape(mask)}."
            )
        return x, Outputs(y, g, as_mask(mask, (len(y),)))

    def inputs_in(self, table: Any, variables: Sequence[str]) -> dict[str, Any]:
        """The inputs, from one data frame that holds the outputs too."""
        labels = labels_of(table) or []
        if getattr(row_labels(table), "name", None) in set(variables) - set(labels):
            labels = labels_of(table := table.assign(**{table.index.name: table.index})) or []
        # A result's table renames a variable that has the name of an objective.
        inputs = {
            name: f"{name}_input" if f"{name}_input" in labels else name for name in variables
        }
        needed = [*inputs.values(), *self.objectives, *self.constraint_names]
        if not variables or not set(needed) <= set(labels):
            missing = [name for name in needed if name not in labels]
            raise ValueError(
                "Give y, or as x one data frame that holds the inputs and all the values. "
                f"It lacks a column named {listing(map(repr, missing))}."
            )
        outputs = {*self.objectives, *self.constraint_names}
        others = {label: table[label] for label in labels if label not in outputs}  # descriptors
        return others | {name: table[label] for name, label in inputs.items()}


class Outputs(NamedTuple):
    """The objective values, constraint values and mask of B evaluations."""

    y: Array  # (B, M)
    g: Array  # (B, C)
    mask: Array  # (B,)


def require_in_order(batch: Proposal, table: Any, name: str, variables: Iterable[str] = ()) -> None:
    """Raise if the table's index or input columns show that its rows were reordered."""
    if type(table) is np.ndarray or (batch.ticket is None and not batch.untouched):
        return
    rows, columns = row_labels(table), column_names(table) or ()
    pairs = (
        [(np.arange(len(rows)), rows)] if rows is not None and row_labels(batch.x) is None else []
    )
    if labels_of(batch.x):
        pairs += [(batch.x[one], table[one]) for one in variables if one in columns]
    for pair in () if is_traced(batch.x, table) else pairs:
        asked, given = (np.ravel(column).tolist() for column in pair)
        if asked != given and collections.Counter(asked) == collections.Counter(given):
            raise ValueError(
                f"The rows of {name} seem to be those of the proposal in another order. Put them "
                "back, as with sort_index, or pass an array to pair them by position."
            )


def has_extras(outputs: Any) -> bool:
    """Whether a function returned a tuple such as `(y, g)`, and not only objective values."""
    if not isinstance(outputs, tuple) or len(outputs) < 2:
        return False
    if isinstance(outputs[0], Mapping):
        return any(np.ndim(column) for column in outputs[0].values())
    return np.ndim(outputs[0]) == 2


def as_rows(outputs: Any, names: Sequence[str], name: str) -> Array:
    """(B, len(names)) values. A square tuple is refused, since `return f1, f2` makes one."""
    array = as_columns(outputs, names, name)
    columns = isinstance(outputs, tuple) and len(array) == len(names) > 1
    if columns and not all(isinstance(row, tuple | Mapping) for row in outputs):
        raise ValueError(
            f"{name} is a tuple of {len(names)} arrays, but must have a row per evaluation and a "
            f"column for each of {listing(names)}. Stack columns with numpy.column_stack."
        )
    return array


def equal_to(value: ArrayLike, *, tolerance: ArrayLike) -> tuple[Any, Any]:
    """The limits of an output that must lie within `tolerance` of `value`, for `constraints=`.

    Example:
        >>> {"pH": equal_to(7, tolerance=0.25), "price": (None, 40)}
        {'pH': (6.75, 7.25), 'price': (None, 40)}
    """
    centre, reach = as_scalar(value, "value"), as_scalar(tolerance, "tolerance")
    require(namespace(centre).isfinite(centre), centre, "value", "finite")
    reach = as_positive(reach, "tolerance", or_zero=True)
    ends = centre - reach, centre + reach
    return ends if is_traced(ends) else (float(ends[0]), float(ends[1]))


def as_goals(
    objectives: int | Iterable[str], minimize: ArrayLike, constraints: Constraints
) -> Goals:
    """`Goals` from the checked arguments of a design."""
    names = as_names(objectives, "objectives", prefix="f")
    directions = as_directions(in_order(minimize, names, "minimize"), len(names))
    if isinstance(constraints, str) or not np.iterable(constraints):
        return Goals(
            names, as_count(constraints, "constraints", least=0, most=MOST_NAMES), directions
        )
    if isinstance(constraints, Sized) and not len(constraints):
        return Goals(names, 0, directions)
    labels, limits = as_names(constraints, "constraints", prefix="g"), None
    if isinstance(constraints, Mapping):
        pairs = [_as_limits(constraints[label], f"constraints[{label!r}]") for label in labels]
        limits = bits.pack(namespace(pairs).stack(in_common(*pairs)))
    return Goals(names, len(labels), directions, labels, limits)


def _as_limits(pair: Any, name: str) -> Array:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise TypeError(
            f"{name} must be (low, high), with None for an open end, or come from "
            f"jaxmoo.equal_to; not {in_brief(pair)}."
        )
    low, high = pair
    ends = as_floats([-np.inf if low is None else low, np.inf if high is None else high], name)
    sound = (ends[0] <= ends[1]) & namespace(ends).isfinite(ends).any()
    require(sound, ends, name, "(low, high) with low <= high, and one of them finite")
    return ends
