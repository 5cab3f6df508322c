"""A formula as people read it. What is printed is exactly what is computed."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmoo._core.checks import Array, namespace
from jaxmoo.symbolic._operators import OPERATORS
from jaxmoo.symbolic._trees import Grammar, Tree


class Node(NamedTuple):
    """An operator with its operands, a variable by its column, or a constant."""

    label: str | int | float
    operands: tuple["Node", ...] = ()

    # As tuples, column 1 and the constant 1.0 would be equal.
    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(repr(self))

    def __call__(self, x: Array) -> Array:
        """The (n,) values at (n, D) points: NaN wherever any part is undefined or overflows."""
        xp = namespace(x)
        if isinstance(self.label, str):
            with np.errstate(all="ignore"):
                value = OPERATORS[self.label].apply(xp, *(operand(x) for operand in self.operands))
            return xp.where(xp.isfinite(value), value, np.nan)
        if isinstance(self.label, int):
            return x[:, self.label]
        return xp.full(len(x), self.label, x.dtype)

    def text(self, names: Sequence[str], within: float = 0) -> str:
        """Python syntax, in brackets if it binds less tightly than `within`."""
        if isinstance(self.label, int):
            return names[self.label]
        if isinstance(self.label, float):
            number = repr(self.label).removesuffix(".0")
            return f"({number})" if number.startswith("-") and within > 2 else number
        if self.label == "*" and self.operands[0] == Node(1.0):
            return self.operands[1].text(names, within)
        if self.label == "square" or (self.label == "*" and self.operands[0] == self.operands[1]):
            return Node("**", (self.operands[0], Node(2.0))).text(names, within)
        if not (binding := OPERATORS[self.label].precedence):
            return f"{self.label}({self.operands[0].text(names)})"
        left, right = self.operands
        joint = f" {self.label} " if binding == 1 else self.label
        # Brackets on the right are needless only between sums, or between products.
        loose = self.label == "+" or (self.label == "*" and right.label != "/")
        text = left.text(names, binding + (binding == 3)) + joint
        text += right.text(names, binding + 0.5 * (not loose))
        return f"({text})" if binding < within else text


def from_tree(grammar: Grammar, tree: Tree) -> Node:
    """The expression that a concrete tree stands for."""
    stack: list[Node] = []
    codes, constants = (values[tree.codes > 0].tolist() for values in tree)
    for code, constant in zip(codes, constants, strict=True):
        if code < grammar.first_operator:
            stack.append(Node(constant if code == 1 else code - 2))
            continue
        name = grammar.operators[code - grammar.first_operator]
        operands = tuple(stack[-OPERATORS[name].arity :])
        del stack[-len(operands) :]
        node = Node(name, operands)
        constant_only = all(isinstance(operand.label, float) for operand in operands)
        stack.append(Node(float(node(np.zeros((1, 0)))[0])) if constant_only else node)
    return stack[0]


def finished(node: Node, x: np.ndarray, y: np.ndarray, *, linear: bool) -> Node:
    """The formula with least-squares coefficients, no idle terms, and no idle digits."""
    terms = list(dict.fromkeys(_terms(node)))

    def built(terms: list[Node], digits: int) -> Node:
        if not linear:
            return _rounded(node, digits)
        return _weighted_sum([_rounded(term, digits) for term in terms], x, y)

    if np.isnan(node(x)).any():
        return node
    terms.append(Node(1.0))
    enough = 1.01 * error(built(terms, 17), x, y) + 1e-6 * spread(y)
    for term in terms[::-1] if linear else ():
        fewer = [other for other in terms if other != term]
        terms = fewer if error(built(fewer, 17), x, y) <= enough else terms
    candidates = (
        _rounded(built(terms, inner), outer)
        for inner in (*range(1, 9), 17)
        if error(built(terms, inner), x, y) <= enough
        for outer in range(max(inner, 3), 18)
    )
    return next(candidate for candidate in candidates if error(candidate, x, y) <= enough)


def error(node: Node, x: np.ndarray, y: np.ndarray) -> float:
    """The root mean squared error, with no overflow."""
    return float(np.hypot.reduce(node(x) - y) / len(y) ** 0.5)


def spread(y: np.ndarray) -> float:
    """The standard deviation, with no overflow."""
    return float(np.hypot.reduce(y - y.mean()) / len(y) ** 0.5)


def to_sympy(node: Node, names: Sequence[str]) -> Any:
    """The same formula in SymPy."""
    import sympy

    if isinstance(node.label, int):
        return sympy.Symbol(names[node.label])
    if isinstance(node.label, float):
        return (sympy.Integer if node.label.is_integer() else sympy.Float)(node.label)
    operands = [to_sympy(operand, names) for operand in node.operands]
    special: dict[str, Any] = {"abs": sympy.Abs, "square": lambda a: a**2}
    return special.get(node.label, functools.partial(OPERATORS[node.label].apply, sympy))(*operands)


def _terms(node: Node) -> Iterator[Node]:
    """The terms of the top-level sum, less constant factors, which a coefficient takes over."""
    constants = [isinstance(operand.label, float) for operand in node.operands]
    if node.label in ("+", "-"):
        for operand in node.operands:
            yield from _terms(operand)
    elif (node.label == "*" and any(constants)) or (node.label == "/" and constants[1]):
        yield node.operands[constants[0]]
    elif not isinstance(node.label, float):
        yield node


def _rounded(node: Node, digits: int) -> Node:
    if isinstance(node.label, float):
        return Node(float(f"{node.label:.{digits}g}"))
    return Node(node.label, tuple(_rounded(operand, digits) for operand in node.operands))


def _weighted_sum(terms: list[Node], x: np.ndarray, y: np.ndarray) -> Node:
    columns = np.array([term(x) for term in terms]).reshape(len(terms), len(y)).T
    if not terms or np.isnan(columns).any():
        return Node(np.nan if terms else 0.0)
    scales = np.abs(columns).max(axis=0) + np.finfo(float).tiny
    weights, total = np.linalg.lstsq(columns / scales, y)[0] / scales, None
    for weight, term in zip(weights.tolist(), terms, strict=True):
        size = weight if total is None else abs(weight)
        part = Node(size) if isinstance(term.label, float) else Node("*", (Node(size), term))
        total = part if total is None else Node("-" if weight < 0 else "+", (total, part))
    return total  # type: ignore[return-value]
