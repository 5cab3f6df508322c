"""The outputs of a study so far, and its checkpoint."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxmoo import evolution, loop
from jaxmoo.loop._files import PathLike, fingerprint, resume


class Ledger:
    """A row of outputs for each run, filled in as runs finish."""

    def __init__(self, layout: Any, n_runs: int) -> None:
        self.layout = layout
        self.done = np.zeros(n_runs, bool)
        self.outputs = jax.tree.map(lambda a: np.zeros((n_runs, *a.shape), a.dtype), layout)
        self._path: PathLike | None = None
        self._study = ""
        self._next_save = 0.0

    def keep_in(self, path: PathLike, designs: Any, *identity: Any) -> None:
        """Take over what the checkpoint of this study holds, and save to it from now on."""
        # Format 1 holds no directions in an evolution's result. They follow from the designs.
        bare = _for_each_evolved(lambda result: None, self.layout)
        form = [(leaf.shape, leaf.dtype.name) for leaf in jax.tree.leaves(bare)]
        self._study = fingerprint((designs, *identity, form))
        saved = resume(path, self._contents(), lambda contents: contents.get("study"))

        def directions(result: evolution.Result) -> np.ndarray:
            each = designs.goals.minimize
            rows = np.repeat(each, result.status.size // len(each), axis=0)
            return rows.reshape(*result.status.shape, -1)

        self.done, self.outputs = saved["done"], _for_each_evolved(directions, saved["outputs"])
        self._path = path

    def enter(self, rows: np.ndarray, outputs: Any) -> None:
        """Record finished runs. Saving them takes a tenth of the time at most."""
        for whole, part in zip(*map(jax.tree.leaves, (self.outputs, outputs)), strict=True):
            whole[rows] = part[: len(rows)]
        self.done[rows] = True
        if (start := time.monotonic()) >= self._next_save:
            self.save()
            self._next_save = start + 10 * (time.monotonic() - start)

    def save(self) -> None:
        """Write the checkpoint, if there is one."""
        if self._path is not None:
            loop.save(self._path, self._contents())

    def _contents(self) -> dict[str, Any]:
        return {"done": self.done, "outputs": self.outputs, "study": self._study}


def _for_each_evolved(directions: Callable[[evolution.Result], Any], outputs: Any) -> Any:
    """The outputs, with new directions in every evolution's result."""

    def is_evolved(node: Any) -> bool:
        return isinstance(node, evolution.Result)

    def replaced(node: Any) -> Any:
        return dataclasses.replace(node, minimize=directions(node)) if is_evolved(node) else node

    return jax.tree.map(replaced, outputs, is_leaf=is_evolved)
