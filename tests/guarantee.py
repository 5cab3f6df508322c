"""Count the runs in which identification says anything false, at any step."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

import jaxmoo
from jaxmoo import identification

EPSILON = 0.125  # exact in binary, like the means that differ by it


def uniform(means, key, x):
    return means[x] + jax.random.uniform(key, means[x].shape, minval=-0.2, maxval=0.2)


def bernoulli(means, key, x):
    return (jax.random.uniform(key, means[x].shape) < means[x]).astype(float)


def skewed(means, key, x):
    """Mostly a little above the mean, and one time in twenty at 0."""
    return jnp.where(jax.random.uniform(key, means[x].shape) < 0.05, 0, means[x] / 0.95)


def correlated(means, key, x):
    """One draw decides all objectives, the second of them in reverse."""
    draw = jax.random.uniform(key, (len(x), 1))
    return (jnp.where(jnp.arange(3)[None] == 1, 1 - draw, draw) < means[x]).astype(float)


def normal(means, key, x):
    return means[x] + 0.2 * jax.random.normal(key, means[x].shape)


_MIXED = [[0.25, 0.5, 0.5], [0.5, 0.25, 0.5], [0.5, 0.5, 0.5], [0.625, 0.375, 0.625]]
SCENARIOS = {
    "cycle": ([[0.4, 0.47, 0.54], [0.54, 0.4, 0.47], [0.47, 0.54, 0.4], [0.7, 0.7, 0.7]], uniform),
    "chain": ([[0.55, 0.2, 0.5], [0.45, 0.35, 0.5], [0.35, 0.5, 0.5], [0.25, 0.65, 0.5]], uniform),
    "equal means": ([[0.5] * 3] * 4, bernoulli),
    "gaps of exactly epsilon": ([[0.25 + k * EPSILON] * 3 for k in range(4)], bernoulli),
    "Bernoulli": (_MIXED, bernoulli),
    "skewed": (_MIXED, skewed),
    "correlated": (_MIXED, correlated),
    "normal": (_MIXED, normal),
}


NOISES = (uniform, bernoulli, skewed, correlated, normal)


def any_noise(which, means, key, x):
    """One function for all, so that the scenarios share their compilation."""
    return jax.lax.switch(which, NOISES, means, key, x)


def says_something_false(result, means):
    design = result.design
    epsilon = design.epsilon[None]
    differences = means[:, None] - means[None]  # [j, k]: j's mean less k's
    beaten = (differences <= -epsilon[None]).all(axis=2).any(axis=0)
    slack = epsilon if design.discard == "epsilon" else 0
    covered = (means[result.dominated_by] < means + slack).all(axis=1)
    covered &= result.plausible[result.dominated_by]
    false = (result.certified_optimal & beaten) | (result.certified_dominated & ~covered)
    if design.discard == "epsilon":
        no_worse = (differences <= 0).all(axis=2) & ~jnp.eye(len(means), dtype=bool)
        false |= result.certified_optimal & (no_worse & result.plausible[:, None]).any(axis=0)
    return false.any() | ((means < result.lower) | (means > result.upper)).any()


@functools.partial(jax.jit, static_argnames="in_turn")
def checked_runs(design, f, means, keys, in_turn):
    """For each key, whether a false statement was ever made, and the last result.

    On a CPU the runs are quicker in turn, since under `vmap` each lasts as long as the longest.
    """

    def step(key, state, erred):
        proposal = jaxmoo.choose_next(state)
        y = f(jax.random.fold_in(key, state.n_evaluations), proposal.x)
        state = jaxmoo.update(state, proposal, y)
        return state, erred | says_something_false(jaxmoo.summarize(state), means)

    def one_run(key):
        state, erred = jax.lax.while_loop(
            lambda carry: carry[0].status == int(jaxmoo.Status.RUNNING),
            lambda carry: step(key, *carry),
            (jaxmoo.initialize(design), False),
        )
        return erred, jaxmoo.summarize(state)

    return jax.lax.map(one_run, keys) if in_turn else jax.vmap(one_run)(keys)


def check_scenario(name, discard, n_runs=1000, in_turn=False):
    means, noise = SCENARIOS[name]
    means = jnp.array(means)
    assumption = {"noise_scale": 0.2} if noise is normal else {"bounds": (0, 1)}
    design = identification.design(4, 3, epsilon=EPSILON, discard=discard, **assumption)
    keys = jax.random.split(jax.random.key(len(name)), n_runs)
    erred, results = checked_runs(
        design, Partial(any_noise, NOISES.index(noise), means), means, keys, in_turn
    )
    return np.mean(erred), results


def check_sorting_networks(folder, discard, n_runs, in_turn=False):
    """The 206 designs of Zuluaga, Milder and Püschel, with noise of 2% of each range."""
    values = np.loadtxt(folder / "snw/sort_256.csv", delimiter=";")[:, 3:] * [1, -1]
    scale = 0.02 * np.ptp(values, axis=0)
    design = identification.design(206, 2, noise_scale=scale, epsilon=scale, discard=discard)
    means = jnp.asarray(values)

    def simulate(key, x):
        return means[x] + jnp.asarray(scale)[None] * jax.random.normal(key, (len(x), 2))

    erred, results = checked_runs(
        design, Partial(simulate), means, jax.random.split(jax.random.key(0), n_runs), in_turn
    )
    return np.mean(erred), results, values
