"""Maximise a score over the points of the unit cube that have not been evaluated."""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.control_flow import repeat, repeat_eagerly
from jaxmoo._tracing.arrays import Array
from jaxmoo.space import Space

_N_UNIFORM = 128
_N_LOCAL = 256
_N_CHORDS = 128
_N_STARTS = 8
N_CANDIDATES = _N_UNIFORM + _N_LOCAL + _N_CHORDS + _N_STARTS
_SAME_POINT_TOLERANCE = 1e-7  # in every variable


class Climb(NamedTuple):
    """Gradient ascent from a few starts, by resilient propagation (Riedmiller and Braun 1993).

    It uses only the signs of the gradient, which suits a log score whose gradient spans many orders
    of magnitude.
    """

    x: jax.Array  # (K, D) before snapping
    sizes: jax.Array
    signs: jax.Array
    best_x: jax.Array
    best_scores: jax.Array

    @classmethod
    def from_best(cls, samples: jax.Array, scores: jax.Array) -> Self:
        """Start from the best sample of each of a few groups."""
        best = scores.reshape(_N_STARTS, -1).argmax(axis=1)
        starts = samples.reshape(_N_STARTS, -1, samples.shape[1])[jnp.arange(_N_STARTS), best]
        zeros = jnp.zeros_like(starts)
        return cls(starts, zeros + 0.02, zeros, starts, zeros[:, 0] - jnp.inf)

    def step(self, score: Callable[[jax.Array], jax.Array], space: Space) -> Self:
        """Score the points, keep the best, and move."""
        snapped = space.repair(self.x)
        scores, pull_back = jax.vjp(score, snapped)
        [gradients] = pull_back(jnp.ones_like(scores))
        signs = jnp.sign(
            space.along_rules(snapped, jnp.nan_to_num(gradients, posinf=1e30, neginf=-1e30))
        )
        higher, x = scores > self.best_scores, jnp.where(space.discrete[None], self.x, snapped)
        turned = signs * self.signs < 0
        sizes = jnp.minimum(self.sizes * jnp.where(turned, 0.4, 1.3).astype(signs.dtype), 0.2)
        return self._replace(
            x=jnp.clip(x + signs * sizes, 0, 1),
            sizes=sizes,
            signs=jnp.where(turned, 0, signs),
            best_x=jnp.where(higher[:, None], snapped, self.best_x),
            best_scores=jnp.where(higher, scores, self.best_scores),
        )

    def beside(self, samples: jax.Array, scores: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The best points that were reached and then the samples, with their scores."""
        # Rough scores must not win by their error.
        excess = jnp.nan_to_num(jnp.maximum(scores.max() - self.best_scores.max(), 0), posinf=0)
        points = jnp.vstack([self.best_x, samples])
        return points, jnp.concatenate([self.best_scores, scores - excess * 1.001])


def count_steps(n_rows: int, n_variables: int) -> int:
    """How long to climb. Among many rows a step costs more, and the samples start closer."""
    return 24 if n_rows <= 128 else min(8 + n_variables, 24)


def sweep(
    score: Callable[[jax.Array], jax.Array], space: Space, samples: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The samples and their scores. Between them they try each row of any table."""
    if not (count := space.n_sweeps(len(samples))):
        return samples, score(samples)

    def step(i: Array, best: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        points = _swept(space, samples, i - 1)
        return _better(best, (points, score(points)))

    return repeat_eagerly(count + 1, step, (samples, jnp.full_like(samples[:, 0], -jnp.inf)))


_swept = jax.jit(lambda space, samples, i: space.swept(samples, i))


@jax.jit
def _better(old: tuple[jax.Array, ...], new: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
    higher = new[1] > old[1]
    return jnp.where(higher[:, None], new[0], old[0]), jnp.where(higher, new[1], old[1])


def maximize(
    score: Callable[[jax.Array], jax.Array],
    space: Space,
    samples: jax.Array,
    scores: jax.Array,
    n_steps: int,
) -> tuple[jax.Array, jax.Array]:
    """Candidates and their scores: the samples, and the best of them refined."""
    scores = jnp.nan_to_num(scores, nan=-jnp.inf)
    start = Climb.from_best(samples, scores)
    return repeat(n_steps, lambda _, climb: climb.step(score, space), start).beside(samples, scores)


def with_best_chord(
    score: Callable[[jax.Array], jax.Array], points: jax.Array, scores: jax.Array, margin: float
) -> jax.Array:
    """The scores, with a chord on top if `score` puts it a margin above the best candidate."""
    first = N_CANDIDATES - _N_CHORDS
    rivals = jnp.vstack([points[scores.argmax()], points[first:]])
    rescored = jnp.nan_to_num(score(rivals), nan=-jnp.inf)
    best = rescored[1:].argmax()
    wins = rescored[1 + best] > rescored[0] + margin
    return jnp.where(wins, scores.at[first + best].set(jnp.inf), scores)


def sample_around(space: Space, seen: jax.Array, parents: jax.Array, key: jax.Array) -> jax.Array:
    """Uniform points, points around the rows of `seen` that `parents` marks, and their chords."""
    d, dtype = seen.shape[1], seen.dtype
    draws = jax.random.uniform(key, (_N_UNIFORM + 3 * _N_LOCAL, d + 2), dtype)
    uniform, (steps, changes, others) = draws[:_N_UNIFORM, :d], jnp.split(draws[_N_UNIFORM:], 3)
    totals = jnp.cumsum(parents, dtype=dtype)
    picked = (totals[None] <= steps[:, -1:] * totals[-1]).sum(axis=1)
    centres = seen[jnp.minimum(picked, len(seen) - 1)]
    # Each sample changes about three variables, by a hundredth of the range up to all of it.
    moved = centres + (2 * steps[:, :d] - 1) * 0.01 ** steps[:, -2:-1]
    is_choice = space.unordered[None]
    moved = jnp.where(is_choice, others[:, :d], moved)
    changes = changes[:, :d]
    chance = jnp.maximum(jnp.where(is_choice, 1 / d, 3 / d), changes.min(axis=1, keepdims=True))
    local = space.nudged(key, centres, jnp.where(changes <= chance, moved, centres))

    # Lines through two efficient points follow the Pareto set, into its gaps and past its ends.
    first, second = jnp.split(centres, 2)
    along = (others[:_N_CHORDS, -1:] - 0.5) * (1 + 14 * others[:_N_CHORDS, -2:-1]) + 0.5
    chords = jnp.where(is_choice, first, first + along * (second - first))
    return space.repair(jnp.vstack([space.spread(key, uniform), local, chords]))


def best_unseen(space: Space, points: jax.Array, scores: jax.Array, seen: jax.Array) -> jax.Array:
    """The best-scoring point that is not in `seen`, or failing that, any other."""
    # With one more distinct point than there are rows seen, one must be new, if the space has any.
    points = jnp.vstack([points, space.reserve(len(seen) + 1)])
    lowest = jnp.finfo(scores.dtype).min
    scores = jnp.concatenate([jnp.maximum(scores, lowest / 2), jnp.full(len(seen) + 1, lowest)])

    def is_repeat(scores: jax.Array) -> jax.Array:
        return same_point(points[scores.argmax()][None], seen).any() & (scores.max() > -jnp.inf)

    scores = lax.while_loop(is_repeat, lambda s: s.at[s.argmax()].set(-jnp.inf), scores)
    return points[scores.argmax()]


def same_point(a: Array, b: Array) -> jax.Array:
    """(A, B) whether each row of `a` equals each row of `b`, within a tolerance."""
    return (jnp.abs(a[:, None] - b[None]) <= _SAME_POINT_TOLERANCE).all(axis=2)
