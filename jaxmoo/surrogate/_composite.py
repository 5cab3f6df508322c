"""The expected improvement of a score of modelled objectives.

Astudillo and Frazier 2019, "Bayesian optimization of composite functions". The score is only ever
called on draws of the objectives, between compiled steps. The gradient comes from weighting those
draws, so the score needs no derivative, and may be NumPy code.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._numerics.control_flow import repeat_eagerly
from jaxmoo._numerics.maths import extremes, matmul
from jaxmoo._tracing.arrays import Array, namespace, to_host
from jaxmoo.surrogate import _maximize
from jaxmoo.surrogate._belief import Belief, believe
from jaxmoo.surrogate._data import Data, Units
from jaxmoo.surrogate._failures import log_success
from jaxmoo.surrogate._fit import Fit
from jaxmoo.surrogate._maximize import Climb
from jaxmoo.surrogate._settings import Settings

_N_DRAWS = 64
_N_SCATTERS = 16  # of 32,768 draws each, while all scores are equal
_SOFTNESS = 1e-9  # of the edge of the improvement, in units of the gains


class _Outlook(NamedTuple):
    """What all the candidates for one evaluation share."""

    design: Settings
    data: Data
    belief: Belief
    normals: jax.Array  # (M, 1, S)
    any_feasible: jax.Array
    key: jax.Array


def maximize(
    design: Settings, fit: Fit, data: Data, n_rows: Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Candidates for the next point, and their scores."""
    outlook, shares, rows = _look(design.without_function(), fit, data, n_rows, key)
    xp, dtype = namespace(design, outlook), data.unit.dtype
    units, signs = (data.units, design.goals.minimize)
    if xp is np:
        units, signs, rows = to_host((units, signs, rows))

    def scores_of(shares: Array) -> Array:
        return _scores(design, units, signs, xp.asarray(shares))

    known = scores_of(shares)
    best, worst = extremes(known, rows & xp.isfinite(known))
    best, varied = xp.where(best < np.inf, best, 0), best < worst
    # The runner-up bounds the unit, which a penalty in the score would otherwise set.
    runner_up = extremes(known, rows & (known > best))[0]
    spread = xp.minimum(worst - best, 1000 * (runner_up - best))
    spread = xp.where(varied, spread, xp.where(best == 0, 1, xp.abs(best)))

    def gains_of(shares: Array) -> Array:
        """How far draws beat the best score, in units of `spread`. A failed score loses."""
        gains = (best - scores_of(shares)) / spread
        return xp.where(xp.isfinite(gains), xp.clip(gains, -1e6, 1e6), -1e6).astype(dtype)

    samples, mean, deviation, shares = _sample(outlook, rows & (known <= best))

    def scatter(i: Array, goal: tuple[Array, Array]) -> tuple[Array, Array]:
        draws, reach, shares = _scatter(outlook, mean, deviation, i)
        return _better_goal(goal, draws, reach, gains_of(shares))

    nowhere = xp.zeros(design.n_responses, dtype), xp.asarray(-1, dtype)
    goal, _ = repeat_eagerly(xp.where(varied, 1, _N_SCATTERS), scatter, nowhere)

    def rough(points: jax.Array) -> jax.Array:
        draws = shares if points is samples else _draws(outlook, points)
        return _rough(outlook, goal, points, gains_of(draws))

    samples, scores = _maximize.sweep(rough, design.space, samples)
    start = _start(outlook, samples, scores)

    def step(_: Array, carry: tuple[Climb, Array]) -> tuple[Climb, Array]:
        return _step(outlook, goal, carry[0], gains_of(carry[1]))

    climb, _ = repeat_eagerly(_maximize.count_steps(*data.unit.shape), step, start)
    return _beside(climb, samples, scores)


_beside = jax.jit(Climb.beside)


def _scores(design: Settings, units: Units, minimize: Array, shares: Array) -> Array:
    """The scores of (..., M) objectives, which are given as shares of their ranges.

    A score may refuse an impossible prediction, such as a negative mass. It then gets them with the
    signs that were seen, or failing that, within the ranges that were seen.
    """
    xp, flat = namespace(units, minimize, shares), shares.reshape(-1, shares.shape[-1])

    def scores_within(low: Any, high: Any) -> Array:
        y = xp.clip(units.undo(flat), low, high)
        with np.errstate(all="ignore"):
            return design.targets(xp.where(minimize[None], y, -y)).reshape(shares.shape[:-1])

    if xp is jnp:
        return scores_within(None, None)
    low, high = units.undo(np.outer([0, 1], np.ones(flat.shape[1])))[:, None]
    signed = np.where(low >= 0, low / 1024, -np.inf), np.where(high <= 0, high / 1024, np.inf)
    for limits in ((-np.inf, np.inf), signed):
        with contextlib.suppress(ArithmeticError, AssertionError, ValueError):
            return scores_within(*limits)
    try:
        return scores_within(low, high)
    except Exception as error:
        error.add_note(
            "The search calls scalarize on batches of predictions too. To model the score itself, "
            "pass acquisition=surrogate.ExpectedImprovement()."
        )
        raise


@jax.jit
def _look(
    design: Settings, fit: Fit, data: Data, n_rows: Array, key: jax.Array
) -> tuple[_Outlook, jax.Array, jax.Array]:
    """The outlook, the (N, M) objectives of the rows, and those of them that the best is among."""
    m, belief = design.n_responses, believe(design, fit, data, n_rows, None)
    feasible = belief.feasible(m, belief.outputs)
    rows = jnp.where(feasible.any(), feasible, belief.counted)
    shares = belief.warp.undo(belief.outputs[:m]).T
    if not design.noisy:  # ties between scores must survive
        shares = jnp.where(jnp.isnan(data.shares[:m].T), shares, data.shares[:m].T)
    shares = jnp.where(rows[:, None], shares, jnp.nan_to_num(shares[rows.argmax()])[None])
    # With exactly the mean and covariance of a normal, a linear score gets its exact gradient.
    half = jax.random.normal(jax.random.fold_in(key, 1), (m, _N_DRAWS // 2), shares.dtype)
    factor = jnp.linalg.cholesky(matmul(half, half.T) / half.shape[1])
    half = lax.linalg.triangular_solve(factor, half, left_side=True, lower=True)
    normals = jnp.hstack([half, -half])[:, None]
    return _Outlook(design, data, belief, normals, feasible.any(), key), shares, rows


def _as_shares(outlook: _Outlook, draws: jax.Array) -> jax.Array:
    """(Q, S, M) shares from (M, Q, S) modelled values."""
    shares = outlook.belief.warp.undo(draws.reshape(len(draws), -1))
    return shares.T.reshape(*draws.shape[1:], -1)


def _draw(outlook: _Outlook, unit: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The (M, Q, 1) means and deviations of the objectives at unit points, and their draws."""
    m = outlook.design.n_responses
    mean, deviation = (a[:m, :, None] for a in outlook.belief.predict(outlook.design, unit))
    return mean, deviation, _as_shares(outlook, mean + deviation * outlook.normals)


@jax.jit
def _sample(outlook: _Outlook, parents: jax.Array) -> tuple[jax.Array, ...]:
    samples = _maximize.sample_around(outlook.design.space, outlook.data.unit, parents, outlook.key)
    return samples, *_draw(outlook, samples)


@jax.jit
def _scatter(
    outlook: _Outlook, mean: jax.Array, deviation: jax.Array, i: Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Draws from widened predictions, by how much each was widened, and their shares."""
    reach = np.geomspace(0.02, 0.5, _N_DRAWS, dtype=mean.dtype)
    shape = (*mean.shape[:2], _N_DRAWS)
    steps = jax.random.uniform(jax.random.fold_in(outlook.key, 2 + i), shape, mean.dtype, -2, 2)
    draws = mean + (deviation + reach[None, None]) * steps
    return draws, jnp.asarray(reach), _as_shares(outlook, draws)


@jax.jit
def _better_goal(
    goal: tuple[Array, Array], draws: jax.Array, reach: jax.Array, gains: jax.Array
) -> tuple[Array, Array]:
    """Modelled values that improve on the best score and lie near a prediction, and their merit."""
    merits = (jnp.maximum(gains, 0) / reach[None]).ravel()
    best = merits.argmax()
    found = draws.reshape(len(draws), -1)[:, best], merits[best]
    return jax.tree.map(lambda new, old: jnp.where(found[1] > goal[1], new, old), found, goal)


def _score(outlook: _Outlook, goal: jax.Array, gains: jax.Array) -> Callable[..., jax.Array]:
    """The score at the points whose draws had these (Q, S) gains, with its gradient there."""
    design, belief, normals = outlook.design, outlook.belief, outlook.normals
    # A heavy tail ranks the draws that do not improve (Ament et al. 2023).
    edge = gains / _SOFTNESS
    logs = jnp.log(_SOFTNESS * (jax.nn.softplus(edge) + 0.1 / (1 + edge**2)))
    weights = (jax.nn.softmax(logs, axis=1) - 1 / _N_DRAWS)[None]
    slopes = (weights * normals).sum(axis=2), (weights * normals**2).sum(axis=2)
    value = jax.nn.logsumexp(logs, axis=1, b=1 / _N_DRAWS)
    # On a plateau the draws show no way, and the point heads for the goal instead.
    lost = (gains.max(axis=1) == gains.min(axis=1)) & (gains[:, 0] <= _SOFTNESS)

    def score(unit: jax.Array) -> jax.Array:
        m, predicted = design.n_responses, belief.predict(design, unit)
        mean, deviation = (a[:m] for a in predicted)
        move = (slopes[0] * mean + slopes[1] * deviation) / lax.stop_gradient(deviation)
        gain = value + (move - lax.stop_gradient(move)).sum(axis=0)
        distance = (jnp.square(mean - goal[:, None]) + deviation**2 / 4).sum(axis=0)
        gain = jnp.where(lost, -70 - jnp.log(distance + 1e-9), gain)
        if design.goals.n_constraints:
            gain = jnp.where(outlook.any_feasible, gain, 0) + belief.log_feasible(m, *predicted)
        return gain + log_success(design, outlook.data, unit)

    return score


@jax.jit
def _draws(outlook: _Outlook, unit: jax.Array) -> jax.Array:
    return _draw(outlook, unit)[2]


@jax.jit
def _rough(outlook: _Outlook, goal: jax.Array, samples: jax.Array, gains: jax.Array) -> jax.Array:
    return jnp.nan_to_num(_score(outlook, goal, gains)(samples), nan=-jnp.inf)


@jax.jit
def _start(outlook: _Outlook, samples: jax.Array, scores: jax.Array) -> tuple[Climb, jax.Array]:
    climb = Climb.from_best(samples, scores)
    return climb, _draw(outlook, climb.x)[2]


@jax.jit
def _step(
    outlook: _Outlook, goal: jax.Array, climb: Climb, gains: jax.Array
) -> tuple[Climb, jax.Array]:
    space = outlook.design.space
    climb = climb.step(_score(outlook, goal, gains), space)
    return climb, _draw(outlook, space.repair(climb.x))[2]
