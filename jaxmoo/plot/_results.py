"""What a plot can show of a search's result, or of a history of them, besides the front."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxmoo.loop import History
from jaxmoo.loop.kit import FrontResult


def snapshots(history: History) -> Iterator[tuple[int, FrontResult]]:
    """The results in the history of one run, each after its number of evaluations."""
    if not isinstance(history.values, FrontResult) or np.ndim(history.n_evaluations) != 1:
        raise ValueError("The history must hold the results of one search, as it does by default.")
    for i, count in enumerate(np.asarray(history.n_evaluations)):
        yield int(count), jax.tree.map(lambda leaf, i=i: leaf[i], history.values)


def latest(costs: Any) -> Any:
    """The last result of a history; anything else as it is."""
    return list(snapshots(costs))[-1][1] if isinstance(costs, History) else costs


def off_the_front(result: Any) -> dict[str, np.ndarray]:
    """The masks of the evaluations that are not efficient, by their name in a legend."""
    if not isinstance(result, FrontResult) or np.ndim(result.evaluated_y) != 2:
        return {}
    others = np.isfinite(result.evaluated_y).all(axis=1) & ~np.asarray(result.efficient)
    others &= ~np.asarray(result.failed)
    allowed = (np.asarray(result.violation) <= 0) & ~np.asarray(result.outside)
    return {"Dominated": others & allowed, "Infeasible or outside": others & ~allowed}
