"""Acquisitions: what a prediction is worth to a search."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxmoo._inputs.points import all_minimized
from jaxmoo._tracing.parts import FromFunction
from jaxmoo._tracing.pytree import pytree
from jaxmoo.pareto.spacing import thinned
from jaxmoo.surrogate import _improvement, _rays
from jaxmoo.surrogate._improvement import MOST_OBJECTIVES, NondominatedBoxes

_MOST_FRONT_ROWS = 256  # with four objectives, whose boxes grow as the square


class Progress(NamedTuple):
    """How far a search has come. Each objective is minimised, with mean 0 and deviation 1.

    An objective with a heavy tail is on a logarithmic scale, as its predictions are. With
    `scalarize=` the score is the one objective. Points that are being evaluated count at their
    posterior means. A noisy search draws the true values 16 times, and averages over the draws.

    Args:
        costs: (N, M) the feasible values, or while there are none, all; NaN in the other rows.
        front: (N,) the feasible rows that no other dominates.
        reference: (M,) the worst values of interest: the design's, or some way beyond the front.
        remaining: The share of the evaluations after the initial design that is left, from 1 to 0.
        curvature: (M,) `expm1(curvature * cost) / curvature` is on the objective's own scale.
        floor: (M,) the cost at which an objective is 0 and seems to end, or minus infinity.
    """

    costs: jax.Array
    front: jax.Array
    reference: jax.Array
    remaining: jax.Array
    curvature: jax.Array
    floor: jax.Array


class Acquisition(abc.ABC):
    """A score of predictions. Subclass it as a `loop.pytree`, or pass a function like `__call__`.

    The search evaluates where the score is highest, and climbs its gradient. It is taken as a
    logarithm: the log probabilities of being feasible and of not failing are added to it.
    """

    def prepare(self, key: jax.Array, progress: Progress) -> Any:
        """Whatever all the candidates for one evaluation share: by default `progress`."""
        return progress

    @abc.abstractmethod
    def __call__(self, mean: jax.Array, deviation: jax.Array, progress: Any) -> jax.Array:
        """The (Q,) scores of (Q, M) normal predictions, given what `prepare` returned."""

    def screen(self, mean: jax.Array, deviation: jax.Array, progress: Any) -> jax.Array:
        """Scores that only pick where to start climbing. Override it if rough ones are cheaper."""
        return self(mean, deviation, progress)


@pytree(tag="surrogate.AcquisitionFunction")
class AcquisitionFunction(FromFunction, Acquisition):
    """A function as an `Acquisition`."""


@pytree(tag="surrogate.ExpectedImprovement")
class ExpectedImprovement(Acquisition):
    """The log expected improvement on the best value, for one objective or score."""

    def prepare(self, key: jax.Array, progress: Progress) -> NondominatedBoxes:
        if (m := len(progress.reference)) != 1:
            raise ValueError(f"acquisition ExpectedImprovement takes one objective, not {m}.")
        return _improvement.nondominated_boxes(progress.costs.T, progress.front, progress.reference)

    def __call__(
        self, mean: jax.Array, deviation: jax.Array, progress: NondominatedBoxes
    ) -> jax.Array:
        return _improvement.log_box_improvement(mean.T, deviation.T, progress, None)


@pytree(tag="surrogate.HypervolumeImprovement")
class HypervolumeImprovement(Acquisition):
    """The log expected hypervolume improvement, in closed form, for up to four objectives.

    It is the volume on the objectives' own scales. The deviations fade as the budget runs out.
    """

    def prepare(self, key: jax.Array, progress: Progress) -> Any:
        values, front = progress.costs.T, progress.front
        if len(values) > MOST_OBJECTIVES:
            raise ValueError(
                f"acquisition HypervolumeImprovement takes up to {MOST_OBJECTIVES} objectives, not "
                f"{len(values)}. Use SampledHypervolumeImprovement."
            )
        if len(values) == MOST_OBJECTIVES and len(front) > _MOST_FRONT_ROWS:
            points = all_minimized(progress.costs, front)
            kept = thinned(points, (~front).astype(jnp.int32), jnp.int32(_MOST_FRONT_ROWS)) & front
            rows = jnp.argsort(~kept)[:_MOST_FRONT_ROWS]
            values, front = values[:, rows], kept[rows]
        boxes = _improvement.nondominated_boxes(values, front, progress.reference)
        # A box below a floor keeps only the volume that rounding leaves it.
        lower = jnp.minimum(jnp.maximum(boxes.lower, progress.floor[:, None]), boxes.upper)
        return boxes._replace(lower=lower), exploration(progress.remaining), progress.curvature

    def __call__(self, mean: jax.Array, deviation: jax.Array, progress: Any) -> jax.Array:
        boxes, trust, curvature = progress
        return _improvement.log_box_improvement(mean.T, trust * deviation.T, boxes, curvature)

    def screen(self, mean: jax.Array, deviation: jax.Array, progress: Any) -> jax.Array:
        boxes, trust, curvature = progress
        return _improvement.rough_box_improvement(mean.T, trust * deviation.T, boxes, curvature)


@pytree(tag="surrogate.SampledHypervolumeImprovement")
class SampledHypervolumeImprovement(Acquisition):
    """The log expected hypervolume improvement along random rays, for any number of objectives."""

    def prepare(self, key: jax.Array, progress: Progress) -> Any:
        values = progress.costs.T
        rays = _rays.cast_rays(
            key, values, progress.front, progress.reference, progress.curvature, progress.floor
        )
        return rays, exploration(progress.remaining)

    def __call__(self, mean: jax.Array, deviation: jax.Array, progress: Any) -> jax.Array:
        rays, trust = progress
        return _rays.log_ray_improvement(mean.T, trust * deviation.T, rays)


class _Scalarisation(NamedTuple):
    weights: jax.Array  # (M,)
    origin: jax.Array  # (M, 1)
    span: jax.Array  # (M, 1)
    best: jax.Array
    remaining: jax.Array


@pytree(tag="surrogate.ChebyshevImprovement")
class ChebyshevImprovement(Acquisition):
    """The log expected improvement of a Chebyshev scalarisation, with new random weights each time.

    It takes any number of objectives. Its deviations fade as the budget runs out.
    """

    def prepare(self, key: jax.Array, progress: Progress) -> _Scalarisation:
        values = progress.costs.T
        ideal = values.min(axis=1, where=~jnp.isnan(values), initial=jnp.inf)
        span = jnp.maximum(progress.reference - ideal, 1e-3)[:, None]
        draws = jax.random.exponential(key, ideal.shape, ideal.dtype) + 1e-3
        weights = draws / draws.max()
        # The ideal is moved out a little, so that the best value of one objective can be beaten.
        origin = ideal[:, None] - 0.05 * span
        scores = (weights[:, None] * (values - origin) / span).max(axis=0)
        best = scores.min(where=progress.front, initial=1.05)
        return _Scalarisation(weights, origin, span, best, progress.remaining)

    def __call__(
        self, mean: jax.Array, deviation: jax.Array, progress: _Scalarisation
    ) -> jax.Array:
        weights, origin, span, best, remaining = progress
        scaled = (mean.T - origin) / span, remaining * deviation.T / span
        return _improvement.log_chebyshev_improvement(*scaled, weights, best)


def exploration(remaining: jax.Array) -> jax.Array:
    """The share of each deviation that counts on a front, with this share of the budget left.

    What is learned can pay off only in later evaluations, and each of those should also add a point
    to the front.
    """
    return remaining**1.5


def default_acquisition(n_objectives: int) -> Acquisition:
    """The default acquisition for this many objectives."""
    if n_objectives == 1:
        return ExpectedImprovement()
    return (
        HypervolumeImprovement()
        if n_objectives <= MOST_OBJECTIVES
        else SampledHypervolumeImprovement()
    )


def former_acquisition(n_objectives: int) -> Acquisition:
    """The default that searches in older files have."""
    many = n_objectives > MOST_OBJECTIVES
    return ChebyshevImprovement() if many else default_acquisition(n_objectives)
