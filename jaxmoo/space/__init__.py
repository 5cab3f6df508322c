"""Named variables of mixed types, and rules on them, for the optimisers.

Pass a dict of these in place of `bounds`. The objective function then gets a dict of (B,) arrays
under the same names, and results come back in that form.

Example:
    >>> variables = {
    ...     "rate": real(1e-4, 1, log=True),
    ...     "depth": integer(1, 12),
    ...     "loss": categorical(["squared", "huber"]),
    ... }
    >>> dict(as_space(variables).decode([[0.5, 0.0, 0.9]]))
    {'rate': array([0.01]), 'depth': array([1]), 'loss': array(['huber'], dtype=object)}
"""

from jaxmoo.space._define import as_space as as_space
from jaxmoo.space._define import define
from jaxmoo.space._layout import Group as Group
from jaxmoo.space._layout import Layout as Layout
from jaxmoo.space._linear import linear
from jaxmoo.space._space import Coded as Coded
from jaxmoo.space._space import Space as Space
from jaxmoo.space._structured import Anchors as Anchors
from jaxmoo.space._structured import Structured as Structured
from jaxmoo.space._table import Table as Table
from jaxmoo.space._variables import (
    Variable,
    boolean,
    categorical,
    integer,
    permutation,
    real,
    table,
)

__all__ = [
    "Variable",
    "boolean",
    "categorical",
    "define",
    "integer",
    "linear",
    "permutation",
    "real",
    "table",
]
