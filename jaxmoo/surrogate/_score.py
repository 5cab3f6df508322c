"""The score of a candidate: its acquisition, plus its log chances of feasibility and success."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._inputs.points import all_minimized
from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import Array
from jaxmoo.pareto.kernels import efficient
from jaxmoo.surrogate import _maximize
from jaxmoo.surrogate._acquisition import (
    HypervolumeImprovement,
    Progress,
    SampledHypervolumeImprovement,
    exploration,
)
from jaxmoo.surrogate._belief import Belief, believe
from jaxmoo.surrogate._data import Data, excess
from jaxmoo.surrogate._failures import log_success
from jaxmoo.surrogate._fit import Fit
from jaxmoo.surrogate._reference import closing_in
from jaxmoo.surrogate._settings import Settings

_DOUBT = 1.5, 5  # the factor on the deviations in a probe: as a rule, and where pieces may hide
_WAVY = 0.6  # a lengthscale below which an objective can turn between two pieces
_MARGIN = 1.5  # of log score, by which a probe must beat the usual choice
_PROBING = 0.2, 0.65  # between these shares of the budget left, every second point may be one


def maximize(
    design: Settings, fit: Fit, data: Data, n_rows: Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Candidates for the next point, and their scores. `n_rows` are evaluated or pending."""
    acquisition, m = design.acquisition, design.n_responses
    assert acquisition is not None
    keys = jax.random.split(key, 3)
    belief = believe(design, fit, data, n_rows, keys[0])
    progress = _progress(design, belief, data, n_rows)
    if belief.draws is None:
        prepared = acquisition.prepare(keys[1], progress)
    else:

        def prepare(outputs: jax.Array) -> Any:
            costs, front = _standing(m, belief, outputs)
            return acquisition.prepare(keys[1], progress._replace(costs=costs, front=front))

        prepared = lax.map(prepare, belief.draws)

    def score(rule: Any, unit: jax.Array, doubt: Any = 1) -> jax.Array:
        mean, deviation = belief.predict(design, unit)

        def given(mean: jax.Array, prepared: Any) -> jax.Array:
            gain = rule(mean[:m].T, doubt * deviation[:m].T, prepared).astype(mean.dtype)
            if not design.goals.n_constraints:
                return gain
            # Until a row is feasible, the objectives would only hold the search near their best.
            gain = jnp.where(progress.front.any(), gain, 0)
            return gain + belief.log_feasible(m, mean, deviation)

        if belief.draws is None:
            total = given(mean, prepared)
        else:
            total = jax.nn.logsumexp(jax.vmap(given)(mean, prepared), axis=0)
        return total + log_success(design, data, unit)

    violation = jnp.maximum(excess(belief.outputs, m, belief.zero, belief.low), 0).sum(axis=0)
    nearest = belief.counted & (violation <= violation.min(where=belief.counted, initial=jnp.inf))
    parents = jnp.where(progress.front.any(), progress.front, nearest)
    samples = _maximize.sample_around(design.space, data.unit, parents, keys[2])
    screen, exact = (functools.partial(score, rule) for rule in (acquisition.screen, acquisition))
    n_steps = _maximize.count_steps(*data.unit.shape)
    samples, rough = _maximize.sweep(screen, design.space, samples)
    points, scores = _maximize.maximize(exact, design.space, samples, rough, n_steps)
    follows_volume = isinstance(acquisition, HypervolumeImprovement | SampledHypervolumeImprovement)
    if not follows_volume or design.space.n_sweeps(1):  # a sweep leaves no chords
        return points, scores

    # A model that is too sure hides a piece of the front. A probe doubts it, but only along the
    # Pareto set: anywhere else, doubt would send the search into the corners.
    def probe() -> jax.Array:
        doubt = jnp.where(_may_hide_pieces(m, belief, progress), _DOUBT[1], _DOUBT[0])
        doubt /= exploration(progress.remaining)
        return _maximize.with_best_chord(lambda unit: screen(unit, doubt), points, scores, _MARGIN)

    due = _looks_afar(n_rows, progress.remaining) & (progress.remaining < _PROBING[1])
    return points, lax.cond(due, probe, lambda: scores)


def _looks_afar(n_rows: Array, remaining: jax.Array) -> jax.Array:
    """Whether this point keeps the first, wide reference, within which other pieces would lie."""
    return (remaining > _PROBING[0]) & (n_rows % 2 == 0)


def _may_hide_pieces(m: int, belief: Belief, progress: Progress) -> jax.Array:
    """Whether an objective is wavy, or the front fills under half of its range of interest."""
    ideal, nadir = extremes(progress.costs, progress.front[:, None])
    worst = jnp.minimum(jnp.nanmax(progress.costs, axis=0), progress.reference)
    wavy = belief.models.hyperparameters.lengthscale[:m].min() < _WAVY
    return wavy | jnp.any(worst - nadir > nadir - ideal)


def _progress(design: Settings, belief: Belief, data: Data, n_rows: Array) -> Progress:
    m, after_start = design.n_responses, max(design.budget - design.n_initial, 1)
    remaining = (design.budget - n_rows).astype(data.unit.dtype) / after_start
    costs, front = _standing(m, belief, belief.outputs)
    reference, curvature = belief.zero[:m], belief.warp.spread[:m]
    if design.reference is None:
        reach = jnp.where(_looks_afar(n_rows, remaining), 1, remaining)
        reference = closing_in(belief.outputs[:m].T, front, belief.counted, curvature, reach)
    least = belief.warp.apply(jnp.zeros_like(data.zero[:, None]))[:m, 0]
    floor = jnp.where(data.floored[:m], least, -jnp.inf)
    return Progress(costs, front, reference, remaining, curvature, floor)


def _standing(m: int, belief: Belief, outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The costs and the front, as `Progress` holds them, if the rows have these (O, N) outputs."""
    feasible = belief.feasible(m, outputs)
    points = all_minimized(outputs[:m].T, jnp.where(feasible.any(), feasible, belief.counted))
    costs = jnp.where(points.mask[:, None], points.costs, jnp.nan)
    return costs, efficient(points, keep_duplicates=False) & feasible
