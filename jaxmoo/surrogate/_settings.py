"""The settings of a surrogate search."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np

from jaxmoo import gp
from jaxmoo._inputs.checks import as_floats
from jaxmoo._inputs.settings import as_count
from jaxmoo._tracing.arrays import Array, ArrayLike, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.loop.kit import Goals
from jaxmoo.space import Space
from jaxmoo.surrogate._acquisition import Acquisition, default_acquisition

LARGEST_BUDGET = 2048
_MOST_RESPONSES = 16  # each takes a model of its own


@pytree(tag="surrogate.FirstColumn")
class FirstColumn:
    """The default score; a class, so that a saved state needs no function passed again."""

    def __call__(self, y: Array) -> Array:
        return y[:, 0]


@pytree
class Settings:
    """The fields of a design."""

    space: Space
    goals: Goals
    budget: int = static()
    n_initial: int = static()
    batch: int = static()
    noisy: bool = static()
    reference: Array | None  # (M, 2), as `bits.pack` gives
    scalarize: Callable[[Array], Array] | None
    kernel: gp.Kernel
    acquisition: Acquisition | None  # None for the expected improvement of a composite score

    @property
    def domain(self) -> Space:
        """The space, under the name that `kit.Search` uses."""
        return self.space

    @property
    def n_targets(self) -> int:
        """How many numbers are minimised: the objectives, or their one score."""
        return len(self.goals.objectives) if self.scalarize is None else 1

    @property
    def composite(self) -> bool:
        """Whether the objectives are modelled, and `scalarize` is applied to their predictions."""
        return self.acquisition is None

    @property
    def models_objectives(self) -> bool:
        """Whether the models are of the objectives, and not of their score."""
        return self.composite or self.scalarize is None

    @property
    def n_responses(self) -> int:
        """How many outputs are modelled beside the constraints."""
        return len(self.goals.objectives) if self.composite else self.n_targets

    @property
    def n_outputs(self) -> int:
        """How many outputs are modelled."""
        return self.n_responses + self.goals.n_constraints

    @property
    def usual_acquisition(self) -> Acquisition | None:
        """The default of `acquisition`."""
        scored = self.scalarize is not None and not isinstance(self.scalarize, FirstColumn)
        if scored and len(self.goals.objectives) <= _MOST_RESPONSES:
            return None
        return default_acquisition(self.n_targets)

    def without_function(self) -> Self:
        """With a stand-in for `scalarize`, so that compiled code serves any function."""
        if self.scalarize is None:
            return self
        return dataclasses.replace(self, scalarize=FirstColumn())

    def targets(self, y: Array) -> Array:
        """What the search minimises: the signed objectives, or the (B, 1) score of `scalarize`."""
        xp = namespace(self, y)
        if self.scalarize is None:
            return xp.where(xp.asarray(self.goals.minimize)[None], y, -y)
        scores = as_floats(self.scalarize(y.copy()), "What scalarize returned")
        if scores.shape not in ((len(y),), (len(y), 1)):
            raise ValueError(
                f"scalarize must give one score per row, {len(y)}, not {scores.shape}."
            )
        xp = namespace(scores, y)
        return xp.where(xp.isnan(y).any(axis=1, keepdims=True), np.nan, scores.reshape(-1, 1))

    def with_budget(self, budget: ArrayLike) -> Self:
        """This design with another budget. A default `n_initial` follows it."""
        total = as_budget(budget)
        usual = self.n_initial == default_n_initial(self.space, self.budget)
        n_initial = default_n_initial(self.space, total) if usual else self.n_initial
        return dataclasses.replace(self, budget=total, n_initial=n_initial)

    def resized_like(self, larger: Self) -> Self:
        """This design with the budget of `larger`.

        It also takes `n_initial` and `batch` from there, if its own were only set by its budget.
        """
        usual = all(
            one.n_initial == default_n_initial(one.space, one.budget) for one in (self, larger)
        )
        follows = usual or self.n_initial == min(larger.n_initial, self.budget)
        return dataclasses.replace(
            self,
            budget=larger.budget,
            n_initial=larger.n_initial if follows else self.n_initial,
            batch=larger.batch if self.batch == min(larger.batch, self.budget) else self.batch,
        )


def as_budget(budget: ArrayLike) -> int:
    """The checked argument `budget`."""
    cure = "A step takes cubic time; for more evaluations use jaxmoo.evolution."
    return as_count(budget, "budget", most=LARGEST_BUDGET, cure=cure)


def default_n_initial(space: Space, budget: int) -> int:
    """The default of `n_initial`."""
    return max(min(2 * space.n_dimensions + 2, budget // 2), 1)
