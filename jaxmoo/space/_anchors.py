"""Find points of a space when it is defined: all of them if they are few."""

import itertools
import math
from typing import Any

import jax
import numpy as np

from jaxmoo._precision import bits
from jaxmoo._precision.padding import pad_to
from jaxmoo.space._ruled import Ruled
from jaxmoo.space._structured import Anchors, Structured

_ENOUGH = 2049  # distinct points: more than a surrogate search can use up
_ENOUGH_IF_REAL = 512
_MOST_LISTED = 2**22  # numbers in a list of all points
_BATCH = 2048
_FRESH_ROUNDS, _ROUNDS = 16, 256
_WALK = 48  # steps of hit-and-run


def listed_anchors(space: Structured) -> Anchors | None:
    """The anchors of a space without rules; None if its points are too many to run out of."""
    points = _every_point(space, 4 * _ENOUGH)
    return None if points is None else _as_anchors(space, points, _ENOUGH)


def found_anchors(space: Ruled, witness: np.ndarray | None) -> Anchors:
    """Points that keep the rules. `witness` has the offsets of one that keeps the linear ones."""
    with jax.core.eval_context():
        if (points := _every_point(space, _MOST_LISTED // len(space.names))) is not None:
            batches = pad_to(points, -(-len(points) // _BATCH) * _BATCH)
            each = [_judged(space, one) for one in np.split(batches, len(batches) // _BATCH)]
            found, wanted = points[np.concatenate(each)[: len(points)] == 0], _ENOUGH
            reason = f"each of its {len(points):,} points breaks one."
        else:
            few = space.discrete.all() and len(space.names) <= 128
            wanted = _ENOUGH if few else _ENOUGH_IF_REAL
            found = _searched(space, witness, wanted)
            reason = (
                "each point that was tried breaks one. If the region is only very small, narrow "
                "the bounds, use space.linear, or let the rule return a number that falls to 0."
            )
    real = np.array(space.ruled) & ~space.discrete & (np.asarray(space.levels) > 1)
    if space.where and real.any() and len(found) and np.isin(found[:, real], [0, 1]).all():
        raise ValueError(
            "The rules hold only in corners of the space. State an equality of reals with "
            "space.linear, since rounding breaks it in a function."
        )
    if not len(found):
        raise ValueError(f"The rules leave the space empty: {reason}")
    return _as_anchors(space, found, wanted)


def _as_anchors(space: Structured, points: np.ndarray, wanted: int) -> Anchors:
    count = np.array(len(points) if len(points) < wanted else np.inf, space.ends.dtype)
    return Anchors(np.random.default_rng(0).permutation(points)[:wanted], count)


def _every_point(space: Structured, most: int) -> np.ndarray | None:
    """All distinct unit points, whatever the rules; None if there are more than `most`."""
    levels = np.asarray(space.levels)
    done: set[str] = set()
    offsets = space._offsets_from_unit(space.centre)
    while len(done) < len(space.groups):
        ready = (g for g in space.groups if g.name not in done and done >= dict(g.when).keys())
        done.add((group := next(ready)).name)
        active, size = space._active_at(offsets)[:, group.start], group.size or 1
        if not active.any():
            continue
        if size > 32 or (n := levels[group.start]) > most:
            return None
        values, is_order = range(int(n)), group.role == "permutation"
        if active.sum() * (math.factorial(size) if is_order else n**size) > most:
            return None
        each = (
            itertools.permutations(values) if is_order else itertools.product(values, repeat=size)
        )
        options = np.array(list(each), float)
        grown = np.repeat(offsets[active], len(options), axis=0)
        grown[:, group.columns] = np.tile(options, (int(active.sum()), 1))
        offsets = np.vstack([offsets[~active], grown])
    return np.asarray(space._unit_from_offsets(offsets), space.ends.dtype)


def _searched(space: Ruled, witness: np.ndarray | None, wanted: int) -> np.ndarray:
    """Distinct points that keep the rules: uniform draws, or failing that, bred from the best."""
    rng, dtype, shape = np.random.default_rng(0), space.ends.dtype, (_BATCH, len(space.names))
    best, excess, n_found, idle = np.zeros((0, shape[1]), dtype), np.zeros(0, np.float32), 0, 0
    for i in range(_ROUNDS):
        points = rng.random(shape).astype(dtype)
        if witness is not None and space.polytope is not None:
            start = space._offsets_from_unit(points[:1].astype(float))
            start[:, list(space.polytope.columns)] = witness
            points[:1] = space._unit_from_offsets(start)
            if i < _FRESH_ROUNDS // 2:  # later ones stay on the boundary, where some rules hold
                points[1:] = _walked(space, np.asarray(_settled(space, points)[0])[1:], rng)
        if i >= _FRESH_ROUNDS:
            points[_BATCH // 2 :] = _bred(space, best, _BATCH // 2, rng)
        points, violations = _settled(space, points)
        best, excess = np.vstack([best, points]), np.concatenate([excess, violations])
        distinct = np.sort(np.unique(best.astype(float).round(6), return_index=True, axis=0)[1])
        order = distinct[np.argsort(excess[distinct], kind="stable")]
        before, n_found = n_found, int((excess[order] == 0).sum())
        order = order[: max(n_found, 128 * (not n_found))]
        best, excess = best[order], excess[order]
        idle = idle + 1 if n_found == before > 0 and i >= _FRESH_ROUNDS else 0
        if n_found >= wanted or idle >= 8:
            break
    return best[excess == 0]


def _bred(space: Ruled, parents: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Children by differential evolution. Half change in every column, and half in about two."""
    one, first, second = parents[rng.integers(len(parents), size=(3, n))]
    noise = rng.normal(size=one.shape) * 1e-5 ** rng.random((n, 1))
    moved = np.where(
        space.unordered[None], rng.random(one.shape), one + 0.7 * (first - second) + noise
    )
    chance = np.where(rng.random((n, 1)) < 0.5, 1, 2 / one.shape[1])
    return np.clip(np.where(rng.random(one.shape) < chance, moved, one), 0, 1)


def _walked(space: Ruled, unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points on the polytope's boundary, spread evenly through it by hit-and-run.

    Each direction is the difference of two points, so it keeps the equalities and suits any shape.
    """
    assert space.polytope is not None
    columns, table = list(space.polytope.columns), bits.unpack(space.polytope.words)
    table = table[table[:, -2] < table[:, -1]]
    matrix = np.vstack([table[:, :-2], np.eye(len(columns))])
    low = np.concatenate([table[:, -2], np.zeros(len(columns))])[None]
    high = np.concatenate([table[:, -1], space.polytope.span])[None]
    offsets = np.array(space._offsets_from_unit(unit.astype(float)))
    points = (offsets[:, columns] + offsets[:, columns].mean(axis=0, keepdims=True)) / 2
    for _ in range(_WALK if len(columns) <= 64 else 0):
        ways = points[rng.permutation(len(points))] - points[rng.permutation(len(points))]
        sums, slopes = points @ matrix.T, ways @ matrix.T
        with np.errstate(all="ignore"):
            ends: Any = np.sort([(low - sums) / slopes, (high - sums) / slopes], axis=0)
        moves = abs(slopes) > 1e-9 * (abs(matrix) @ space.polytope.span)[None]
        back = np.minimum(ends[0].max(axis=1, where=moves, initial=-4), 0)
        ahead = np.maximum(ends[1].min(axis=1, where=moves, initial=4), 0)
        points += rng.uniform(back, ahead)[:, None] * ways
    dither = rng.random(points.shape)
    offsets[:, columns] = np.where([space.polytope.discrete], np.floor(points + dither), points)
    return np.asarray(space._unit_from_offsets(offsets))


_judged = jax.jit(Ruled.violations)


@jax.jit
def _settled(space: Ruled, unit: np.ndarray) -> tuple[jax.Array, jax.Array]:
    points = space.settled(jax.numpy.asarray(unit))
    return points, space.violations(points)
