"""Fit the Gaussian processes of a search to the evaluations so far."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._inputs.points import all_minimized
from jaxmoo._numerics.maths import extremes
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.tags import saved_as
from jaxmoo.gp import inference, learned_values
from jaxmoo.gp.inference import Hyperparameters
from jaxmoo.gp.learning import Learned, LogNormal, Priors, Targets, Transformation, learn
from jaxmoo.pareto.kernels import ranks
from jaxmoo.surrogate._data import FARTHEST, Data, excess
from jaxmoo.surrogate._settings import Settings
from jaxmoo.surrogate._sizes import MOST_MODELLED
from jaxmoo.surrogate._warp import Warp, fit_warp

_FEW_ROWS = 64
# With few points, loose priors switch variables off by chance, and the search then neglects them.
_NOISE_FREE = Priors(LogNormal(0.75, 0.55), LogNormal(10, 1.2), LogNormal(1e-3, 1.5))
_NOISY = _NOISE_FREE._replace(noise=LogNormal(0.1, 1))
NO_WARP = 1e-4
_STRENGTH = LogNormal(10, 3)
# What a warp must gain in log likelihood per row. A mild one fits a little better, but makes the
# model too sure that the least value has been seen.
_TOLL = 0.45
_PESSIMISM = 1.5  # the prior mean, in units of the worst value's distance from the average


@saved_as("surrogate.Fit", version=2)
class Fit(NamedTuple):
    """What the models have learned."""

    hyperparameters: Hyperparameters
    learned: jax.Array | None  # (O, P) the kernel's learned fields, if it has any
    strength: jax.Array  # (O,) of each output's warp
    n: Array  # how many evaluations these were learned from
    corrections: jax.Array  # (N, O) if noisy, means less observations, over `2 ** Units.exponent`


class Training(NamedTuple):
    """The rows that the models are conditioned on, in the modelled form."""

    rows: Any  # (R,) their indices in the data, or a slice
    x: jax.Array  # (R, F)
    outputs: jax.Array  # (O, R)
    errors: jax.Array | None
    mean: jax.Array  # (O,) the prior's
    warp: Warp


def modelled_rows(design: Settings, data: Data, n_rows: Array) -> Any:
    """All rows, or if they are too many, the latest half and then those on the best fronts."""
    if len(data.unit) <= MOST_MODELLED:
        return slice(None)
    m, index = design.n_responses, jnp.arange(len(data.unit), dtype=jnp.int32)
    beyond = jnp.maximum(excess(data.shares, m, data.zero, data.low), 0).sum(axis=0)
    points = all_minimized(data.shares[:m].T, ~jnp.isnan(data.shares).any(axis=0))
    fronts = jnp.where(
        points.mask, ranks(dataclasses.replace(points, violation=beyond)), len(index)
    )
    fronts = jnp.where(index >= n_rows - MOST_MODELLED // 2, -1, fronts)
    shuffled = index * 1597 % 2584  # Fibonacci numbers, which spread any prefix evenly
    return jnp.sort(jnp.lexsort((shuffled, fronts, index >= n_rows))[:MOST_MODELLED])


def training(design: Settings, strength: jax.Array, data: Data, n_rows: Array) -> Training:
    """The training data, given the strength of each warp."""
    rows = modelled_rows(design, data, n_rows)
    columns = _columns(design, data, rows)
    strength = jnp.where(strength < 1, NO_WARP, strength)  # only the prior holds a weak one up
    warp, outputs, errors, mean, _ = jax.vmap(_modelled)(columns, strength)
    return Training(rows, design.space.features(data.unit[rows]), outputs, errors, mean, warp)


def posterior(design: Settings, fit: Fit, known: Training) -> inference.Posterior:
    """The models, conditioned on the training data."""
    hyper = fit.hyperparameters._replace(mean=known.mean)
    given = known.x, known.outputs, fit.learned, known.errors
    return inference.condition(design.kernel, hyper, *given)


def fit_models(design: Settings, data: Data, before: Fit) -> Fit:
    """The fit to the data. Past a few dozen rows, most updates keep the hyperparameters."""
    earlier = jnp.arange(len(data.unit), dtype=jnp.int32) < before.n
    low, high = extremes(data.shares, earlier[None] & ~jnp.isnan(data.shares), axis=1)
    rescaled = ((high - low < 0.75) & (data.shares > 0).any(axis=1)).any()
    due = rescaled | (data.n <= _FEW_ROWS) | (data.n >= before.n + before.n // 6)
    # Now and then a fit starts from the priors, so that a poor early one does not persist.
    cold = (data.n <= _FEW_ROWS) & (data.n // 8 > before.n // 8) | (data.n >= 2 * before.n)
    fit = lax.cond(due, lambda: _learned(design, data, before, cold), lambda: before)
    return _with_corrections(design, data, fit) if design.noisy else fit


def _learned(design: Settings, data: Data, before: Fit, cold: Array) -> Fit:
    """New hyperparameters and warps, found from the earlier ones unless `cold`."""
    rows = modelled_rows(design, data, data.n)
    x = design.space.features(data.unit[rows])

    def targets(column: _Column, strength: jax.Array) -> Targets:
        _, outputs, errors, mean, log_jacobian = _modelled(column, strength)
        toll = _TOLL * (column.shares > 0).sum(dtype=x.dtype) * strength / (strength + 2)
        return Targets(outputs - mean, errors, log_jacobian - toll)

    earlier = Learned(before.hyperparameters, before.learned, before.strength)
    found = learn(
        design.kernel,
        _NOISY if design.noisy else _NOISE_FREE,
        x,
        _columns(design, data, rows),
        noise=None,
        precision=float(jnp.finfo(x.dtype).eps),
        transformation=Transformation(targets, _STRENGTH),
        start=(earlier, jnp.logical_not(cold)),
        max_steps=50,
        least_gain=0.05,
    )
    return Fit(
        found.hyperparameters,
        found.fields,
        jnp.asarray(found.parameter),
        data.n,
        before.corrections,
    )


def _with_corrections(design: Settings, data: Data, fit: Fit) -> Fit:
    """The fit, with the distance from each observation to its posterior mean."""
    known = training(design, fit.strength, data, data.n)
    models = posterior(design, fit, known)
    mean, variance = inference.predict(design.kernel, models, design.space.features(data.unit))
    variance += models.hyperparameters.noise[:, None] ** 2
    shares = known.warp.undo(mean + known.warp.spread[:, None] * variance / 2)
    corrections = jnp.nan_to_num(shares - data.shares) * data.units.span[:, None]
    return fit._replace(corrections=fit.corrections.at[: len(data.unit)].set(corrections.T))


def initial_fit(design: Settings) -> Fit:
    """A placeholder with the shapes of a fit, for a state with no data."""
    dtype, shape = design.space.ends.dtype, (design.n_outputs, design.space.n_features)
    ones, given = jnp.ones(design.n_outputs, dtype), learned_values(design.kernel)
    return Fit(
        Hyperparameters(jnp.full(shape, 0.5, dtype), ones, ones / 32, 0 * ones),
        jnp.outer(ones, jnp.stack(given)) if given else None,
        ones,
        jnp.int32(0),
        jnp.zeros((design.budget, design.n_outputs), dtype),
    )


class _Column(NamedTuple):
    """One output's data."""

    shares: jax.Array
    errors: jax.Array | None
    lowest: jax.Array  # the least share that the warp must reach
    pessimism: jax.Array


def _columns(design: Settings, data: Data, rows: Any) -> _Column:
    is_response = jnp.arange(design.n_outputs) < design.n_responses
    has_limit = ~is_response | (design.reference is not None)
    lowest = jnp.where(has_limit, jnp.minimum(data.zero, 0), 0)
    if data.low is not None:
        lowest = jnp.minimum(lowest, jnp.where(is_response | (data.low <= -FARTHEST), 0, data.low))
    errors = None if data.errors is None else data.errors[:, rows]
    pessimism = jnp.where(is_response, _PESSIMISM, 0).astype(lowest.dtype)
    return _Column(data.shares[:, rows], errors, lowest, pessimism)


def _modelled(column: _Column, strength: jax.Array) -> tuple[Any, ...]:
    """The warp, the modelled values and errors, their prior mean, and the log Jacobian.

    The prior mean of an objective is pessimistic, which keeps the search out of the corners (De
    Ath, Fieldsend and Everson 2020, "What do you mean? The role of the mean function in Bayesian
    optimisation").
    """
    warp, outputs, slopes = fit_warp(column.shares, strength, column.lowest)
    errors = None
    if column.errors is not None:
        known = jnp.isfinite(column.errors)
        errors = jnp.where(known, jnp.where(known, column.errors, 0) * slopes, jnp.nan)
    mean = column.pessimism * outputs.max(where=~jnp.isnan(outputs), initial=0)
    # The least value may be a floor, whose density would grow with the strength without end.
    return warp, outputs, errors, mean, jnp.log(slopes).sum(where=column.shares > 0)
