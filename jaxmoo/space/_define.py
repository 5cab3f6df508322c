"""Make a space from the user's variables and rules."""

import collections
import dataclasses
import graphlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.bounds import as_bounds, variables_of
from jaxmoo._inputs.checks import in_brief, require
from jaxmoo._inputs.names import as_names, listing
from jaxmoo._inputs.settings import as_list
from jaxmoo._precision import exact
from jaxmoo._tracing.arrays import Array, ArrayLike, is_traced, namespace
from jaxmoo._tracing.programs import require_pure
from jaxmoo._tracing.pytree import callable_pytree, typed
from jaxmoo._tracing.tags import fields_of
from jaxmoo.space._anchors import found_anchors, listed_anchors
from jaxmoo.space._layout import Group
from jaxmoo.space._linear import Linear
from jaxmoo.space._polytopes import as_polytope
from jaxmoo.space._ruled import Ruled
from jaxmoo.space._rules import Point, violation
from jaxmoo.space._space import MOST_VARIABLES, Space
from jaxmoo.space._structured import Structured
from jaxmoo.space._variables import Kind, Variable, real

Rule = Linear | Callable[[Any], Any]


def define(variables: ArrayLike, *, where: Rule | Iterable[Rule] = ()) -> Space:
    """Variables with rules that are known in advance, in place of bounds. No proposal breaks one.

    It raises if no point keeps them all.

    Args:
        variables: A dict of variables, or whatever else a design takes as `bounds`.
        where: Rules from `linear`, and cheap JAX functions of one point. A function allows the
            point by returning True, or numbers that are at most 0. It may compare a choice with
            text. An inactive variable counts as 0, and a rule on inactive ones alone holds.

    Example:
        >>> import jax
        >>> from jaxmoo.space import linear
        >>> mixture = define(
        ...     {"oil": (0, 1), "water": (0, 1)},
        ...     where=[linear({"oil": 1, "water": 1}, low=1, high=1), lambda x: x["oil"] < 0.2],
        ... )
        >>> x = mixture.decode(jax.jit(mixture.sample, static_argnums=1)(jax.random.key(0), 50))
        >>> bool(x["oil"].max() < 0.2), bool(np.allclose(x["oil"] + x["water"], 1))
        (True, True)
    """
    rules = [where] if isinstance(where, Linear) or callable(where) else as_list(where, "where")
    for rule in rules:
        if not isinstance(rule, Linear) and not callable(rule):
            raise TypeError(f"where must hold functions and space.linear, not {in_brief(rule)}.")
    try:
        plain = as_space(variables)
    except (TypeError, ValueError) as error:
        reason = " ".join([str(error), *getattr(error, "__notes__", ())])
        raise type(error)(f"variables must serve as bounds. {reason}") from None
    if not rules:
        return plain
    if isinstance(plain, Ruled) or is_traced(plain):
        raise TypeError("variables must be concrete, and have no rules yet: give them all at once.")
    space = plain if isinstance(plain, Structured) else _with_groups(plain)
    linear = [rule for rule in rules if isinstance(rule, Linear)]
    polytope, witness = as_polytope(linear, space) if linear else (None, None)
    functions = tuple(callable_pytree(r, "where") for r in rules if not isinstance(r, Linear))
    ruled = Ruled(**fields_of(space), polytope=polytope, where=functions, ruled=())
    ruled = dataclasses.replace(ruled, ruled=_ruled_columns(ruled))
    return dataclasses.replace(ruled, anchors=found_anchors(ruled, witness))


def as_space(bounds: ArrayLike | Mapping[str, Any]) -> Space:
    """A space from `(low, high)` pairs, a dict of variables or pairs, a vector or a table."""
    if isinstance(bounds, Space):
        return bounds
    if isinstance(bounds, Variable):
        if bounds.table is None and bounds.size is None:
            raise TypeError('bounds must give this variable a name, as in {"depth": variable}.')
        name = "x" if bounds.table is None else bounds.table.names[0]
        return _structured({name: bounds}, named=bounds.table is not None)
    if isinstance(bounds, Mapping):
        names = as_names(bounds, "bounds", prefix="", most=MOST_VARIABLES)
        variables = [_as_variable(*pair) for pair in zip(names, bounds.values(), strict=True)]
        if any(variable.when or variable.role != "value" for variable in variables):
            return _structured(dict(zip(names, variables, strict=True)), named=True)
        return Space(names, True, *_kinds_and_ends(variables))
    try:
        ends, labels = as_bounds(bounds), variables_of(bounds)
    except (TypeError, ValueError) as error:
        if hasattr(bounds, "columns"):
            error.add_note("For a table of candidates, pass space.table(frame).")
        raise
    given = labels if labels and all(isinstance(one, str) for one in labels) else len(ends)
    names = as_names(given, "The length of bounds", prefix="x", most=MOST_VARIABLES)
    kinds = (Kind(),) * len(ends)
    return Space(names, False, kinds, _as_ends(ends, kinds))


def _as_variable(name: str, given: Any) -> Variable:
    try:
        return given if isinstance(given, Variable) else real(*as_bounds([given])[0])
    except (TypeError, ValueError) as error:
        error.add_note(f"That is the variable {name!r}. For choices, use space.categorical.")
        raise


def _kinds_and_ends(variables: list[Variable]) -> tuple[tuple[Kind, ...], Array]:
    kinds = tuple(variable.kind for variable in variables)
    return kinds, _as_ends(as_bounds([(one.low, one.high) for one in variables]), kinds)


def _as_ends(ends: Array, kinds: tuple[Kind, ...]) -> Array:
    dtype = exact.float_type()
    limits, logs = np.finfo(dtype), np.array([kind.log for kind in kinds])
    # What sets a variable's resolution: its low end on a logarithmic scale, and else its size.
    xp = namespace(ends)
    size = xp.where(logs, ends[:, 0], xp.abs(ends).max(axis=1))
    held = (xp.abs(ends) < limits.max / 2).all(axis=1) & ((size == 0) | (size >= limits.tiny))
    require(held, ends, "bounds", f"within {dtype}'s range; change the unit")
    return exact.split(ends, dtype)


def _with_groups(space: Space) -> Structured:
    pairs = enumerate(zip(space.names, space.kinds, strict=True))
    groups = tuple(Group(name, "value", kind, i, None, (name,), ()) for i, (name, kind) in pairs)
    return Structured(space.names, space.named, space.kinds, space.ends, groups, (), None)


def _structured(variables: dict[str, Variable], named: bool) -> Structured:
    described = (
        label for v in variables.values() if v.table is not None for label in v.table.names[1:]
    )
    taken = collections.Counter([*variables, *described])
    groups: list[Group] = []
    columns: list[tuple[str, Variable]] = []
    for name, one in variables.items():
        others = () if one.table is None else one.table.names[1:]
        outputs = name, *(f"{name}_{label}" if taken[label] > 1 else label for label in others)
        when = tuple((p, _as_codes(variables, p, values, name)) for p, values in one.when)
        groups.append(
            Group(name, one.role, one.kind, len(columns), one.size, outputs, when, one.grid)
        )
        labels = [name] if one.size is None else [f"{name}[{i}]" for i in range(one.size)]
        columns += [(label, one) for label in labels]
    try:
        graphlib.TopologicalSorter({g.name: dict(g.when) for g in groups}).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"The conditions of {listing(error.args[1][1:])} form a circle.") from None
    as_names([label for group in groups for label in group.outputs], "bounds", prefix="")
    given = [label for label, _ in columns] if named else len(columns)
    names = as_names(given, "bounds", prefix="x", most=MOST_VARIABLES)
    tables = tuple(one.table for one in variables.values() if one.table is not None)
    kinds, ends = _kinds_and_ends([one for _, one in columns])
    space = Structured(names, named, kinds, ends, tuple(groups), tables, None)
    return space if is_traced(space) else dataclasses.replace(space, anchors=listed_anchors(space))


def _as_codes(
    variables: dict[str, Variable], name: str, values: tuple[Any, ...], child: str
) -> tuple[int, ...]:
    """The integers, or the indices of the choices, at which a parent makes its child active."""
    about = f"{child} is conditional on {name!r}"
    if name not in variables:
        raise ValueError(f"{about}, which is not one of {listing(variables)}.")
    parent, codes = variables[name], []
    if not parent.kind.discrete or parent.size is not None or parent.role in ("stepped", "table"):
        raise TypeError(f"{about}, which must be one choice, boolean or integer.")
    choices = parent.kind.choices
    for given in values:
        value = given.item() if isinstance(given, np.generic) else given
        if choices:
            same = [i for i, choice in enumerate(choices) if typed(choice) == typed(value)]
            found = same or [i for i, choice in enumerate(choices) if choice == value]
        else:
            whole = isinstance(value, int | float) and value % 1 == 0
            within = is_traced(parent[1:3]) or (whole and parent.low <= value <= parent.high)
            found = [int(value)] if within else []
        if not found:
            raise ValueError(f"{about} being {value!r}, which is not one of its values.")
        codes += found
    if not codes:
        raise ValueError(f"{about}, but lists none of its values.")
    return tuple(sorted(set(codes)))


def _ruled_columns(space: Ruled) -> tuple[bool, ...]:
    """The columns that the rules read, and those that make these active. It tries each rule."""
    used: set[str] = set()

    def trial(rule: Any, numbers: jax.Array) -> jax.Array:
        point = space.point(numbers, jax.numpy.ones(len(numbers), bool))
        found = violation(rule, point)
        used.update(point.used if isinstance(point, Point) else (g.name for g in space.groups))
        return found

    for rule in space.where:
        numbers = jax.ShapeDtypeStruct((len(space.names),), space.ends.dtype)
        require_pure(lambda numbers, rule=rule: trial(rule, numbers), numbers, name="A rule")
    columns = set(() if space.polytope is None else space.polytope.columns)
    every = range(len(space.names))
    names = {g.name for g in space.groups if used & {*g.outputs} or columns & {*every[g.columns]}}
    for _ in space.groups:
        if not (parents := {p for g in space.groups if g.name in names for p, _ in g.when} - names):
            break
        names |= parents
    return tuple(space.of_columns(lambda group: group.name in names).tolist())
