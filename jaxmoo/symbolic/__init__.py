"""Symbolic regression: the front of error against complexity, found by evolution."""

from jaxmoo.symbolic._fit import fit, search
from jaxmoo.symbolic._result import Formula, Result

__all__ = ["Formula", "Result", "fit", "search"]
