"""Turn the user's linear rules into a polytope, and prove that it is not empty."""

from collections.abc import Sequence

import numpy as np

from jaxmoo._inputs.checks import one_per
from jaxmoo._inputs.names import listing
from jaxmoo._precision import bits, exact
from jaxmoo.space._linear import Linear, Polytope
from jaxmoo.space._structured import Structured

_MOST_RULES = 256


def as_polytope(rules: Sequence[Linear], space: Structured) -> tuple[Polytope, np.ndarray | None]:
    """The polytope, and the offsets of a point in it unless a ruled variable is conditional."""
    if len(rules) > _MOST_RULES:
        raise ValueError(f"where has {len(rules):,} linear rules, and the limit is {_MOST_RULES}.")
    matrix = np.array([_as_row(rule, space) for rule in rules])
    if not matrix.any(axis=1).all():
        raise ValueError("The coefficients of a linear rule cancel out.")
    # A stepped variable is a count of steps, whose low end is its first value in those.
    first, step = np.array([g.grid or (0, 1) for g in space.groups for _ in range(g.size or 1)]).T
    matrix, ends = matrix * step[None], exact.join(space.ends) + (first / step)[:, None]
    columns = np.flatnonzero(matrix.any(axis=0))
    matrix, discrete = matrix[:, columns], space.discrete[columns]
    origin, last = ends[columns].T
    span, shifts = np.where(discrete, np.rint(last - origin), last - origin), matrix @ origin
    ends = np.array([[rule.low, rule.high] for rule in rules]) - shifts[:, None]
    table, is_exact = _scaled(np.hstack([matrix, ends]), span, origin, discrete)
    witness = None
    if not space.conditional[columns].any():
        witness, is_empty = _solved(table, span, 0 * span, discrete)
        if is_empty:
            names = listing(space.names[i] for i in columns)
            raise ValueError(
                f"The rules leave the space empty: no values of {names} within their bounds keep "
                "the linear ones."
            )
        table = _with_implied_equalities(table, span)
    logs = np.array([space.kinds[i].log and not space.discrete[i] for i in columns])
    blur = 1 + np.log(np.where(logs, last, 1) / np.where(logs, origin, 1)).round(3)
    static = tuple(columns.tolist()), tuple(discrete.tolist())
    ranges, blur = bits.pack(np.stack([origin, span])), blur.astype(space.ends.dtype)
    return Polytope(*static, bits.pack(table), is_exact, ranges, blur), witness


def _as_row(rule: Linear, space: Structured) -> np.ndarray:
    groups, row = {group.name: group for group in space.groups}, np.zeros(len(space.names))
    for name, coefficient in rule.coefficients.items():
        if name not in groups and name not in space.names:
            raise ValueError(
                f"A linear rule names {name!r}, which is not one of {listing(groups)}."
            )
        i = groups[name].start if name in groups else space.names.index(name)
        owner = next(group for group in reversed(space.groups) if group.start <= i)
        if owner.kind.choices or owner.role in ("permutation", "table"):
            raise TypeError(
                f"A linear rule takes reals, integers and booleans, and {name} is none of them. "
                "Write the rule as a function."
            )
        size = (owner.size or 1) if name in groups else 1
        row[i : i + size] += one_per(coefficient, size, f"coefficients[{name!r}]", "entry")
    return row


def _scaled(
    table: np.ndarray, span: np.ndarray, origin: np.ndarray, discrete: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each rule in whole numbers that float32 adds exactly if it can be, and otherwise of size 1.

    Also which are. Such a rule can be met with no margin, as `a + b <= 10` must be by integers.
    """
    rows, is_exact = [], []
    for row in table:
        size = abs(row[:-2]) @ (span + abs(origin)) or 1
        terms = np.concatenate([row[:-2] * np.where(discrete, 1, span), row[-2:]])
        terms = terms[np.isfinite(terms)]
        powers = (10.0**k for k in range(8) if size * 10**k < 2**24)
        power = next(
            (p for p in powers if np.allclose(terms * p, np.rint(terms * p), 0, 1e-13 * size * p)),
            0,
        )
        whole = np.append(discrete, [True, True]) & bool(power)
        scaled = row * power if power else row / size
        rows.append(np.where(whole, np.rint(scaled), scaled))
        is_exact.append(bool(power))
    return np.array(rows), np.array(is_exact)


def _solved(
    table: np.ndarray, span: np.ndarray, cost: np.ndarray, discrete: np.ndarray
) -> tuple[np.ndarray | None, bool]:
    """The offsets of least cost that keep the rules, if found; and whether none can."""
    from scipy import optimize  # slow to import

    unit = np.where(discrete | (span == 0), 1, span)
    rules = optimize.LinearConstraint(table[:, :-2] * unit[None], table[:, -2], table[:, -1])
    bounds = optimize.Bounds(0, span / unit)
    found = optimize.milp(
        cost * unit,
        integrality=discrete,
        bounds=bounds,
        constraints=rules,
        options={"time_limit": 5},
    )
    if found.x is None:
        return None, found.status == 2
    return np.where(discrete, found.x.round(), found.x * unit), False


def _with_implied_equalities(table: np.ndarray, span: np.ndarray) -> np.ndarray:
    """An inequality that the other rules leave no room in becomes the equality that it is."""
    table, relaxed = table.copy(), np.zeros(len(span), bool)
    for row in table:
        for side, sign in ((-2, -1), (-1, 1)):
            if row[-2] < row[-1] and np.isfinite(row[side]):
                farthest, _ = _solved(table, span, sign * row[:-2], relaxed)
                room = np.inf if farthest is None else abs(row[:-2] @ farthest - row[side])
                if room <= 1e-9 * (abs(row[:-2]) @ span):
                    row[-2:] = row[side]
    return table
