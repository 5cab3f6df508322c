"""What a surrogate search has found so far."""

from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.names import listing
from jaxmoo._precision import bits
from jaxmoo._precision.violations import total_violation
from jaxmoo._tracing.arrays import Array, namespace, to_host
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo.loop.kit import FrontResult, LeastViolating, as_plain, front_rows, lowest_row
from jaxmoo.pareto import is_pareto_efficient
from jaxmoo.surrogate._data import Evaluations, scale_exponents
from jaxmoo.surrogate._reference import reported_reference
from jaxmoo.surrogate._settings import Settings


@pytree(tag="surrogate.Result", version=2)
class Result(FrontResult):
    """The front, and every evaluation. If noisy, `front_y` holds posterior means.

    `fun` is then the score of those, or if only the score is modelled, its own posterior mean.
    """

    minimize: Array
    """(M,) the directions."""
    reference: Array | None
    """(M,) the reference point, given or inferred; None in a search for one point."""
    scores: Array | None
    """(N,) in a search for one point, what it minimised: NaN if failed or infeasible."""
    x: Any
    """In a search for one point, the best input."""
    fun: Array | None
    """Its score, or its one objective."""
    note: str = static(default="")

    @property
    def nfev(self) -> Array:
        """`n_evaluations`, as SciPy calls it."""
        return self.n_evaluations

    @property
    def constrained(self) -> bool:
        return self.evaluated_g.shape[-1] > 0

    def remarks(self) -> list[str]:
        lines = super().remarks()
        if self.reference is not None and np.isfinite(self.reference).all():
            lines.append(f"- Reference point: {listing(f'{at:.6g}' for at in self.reference)}")
        if self.fun is not None and not np.isnan(self.fun):
            lines.append(f"- Best value {self.fun:.6g} at {as_plain(self.x)}")
        return lines + ([f"- {self.note}"] if self.note else [])


def summarize(
    fields: dict[str, Any], design: Settings, rows: Evaluations, corrections: Array
) -> Result:
    """The result of one state or of a stack; a concrete one is in NumPy, at full precision.

    `fields` are those that all searches share.
    """
    m, xp = design.n_targets, namespace(design, fields, rows, corrections)
    if xp is np:
        design, rows, corrections = to_host((design, rows, corrections))
    minimize, count = design.goals.minimize, fields["n_evaluations"]
    if xp is np and not count.ndim:
        rows = jax.tree.map(lambda a: a[:count], rows)
    x, y, outputs = rows.x, bits.unpack(rows.y), bits.unpack(rows.outputs)
    numbers = xp.broadcast_to(xp.arange(y.shape[-2], dtype=np.int32), y.shape[:-1])
    evaluated_rows = numbers < count[..., None]
    succeeded, estimates = xp.isfinite(outputs).all(axis=-1), outputs
    directions, scalarized = minimize[..., None, :], design.scalarize is not None
    front_y = y
    if design.noisy:
        front_y, estimates = _posterior_means(design, rows, corrections[..., : y.shape[-2], :])
        estimates = xp.where(succeeded[..., None], estimates, np.nan)
    observed, violation = (
        xp.where(succeeded, total_violation(design.goals.excess(values[..., m:])), np.nan)
        for values in (outputs, estimates)
    )
    violation = xp.where(rows.outside, np.nan, violation)
    costs = xp.where(directions, front_y, -front_y)
    efficient = is_pareto_efficient(costs, violation=violation, keep_duplicates=not design.noisy)

    reference = scores = best_x = best = None
    if m == 1:
        scores = xp.where(violation <= 0, estimates[..., 0], np.nan)
        best, best_x = _best_point(design, scores, x)
        best = (best if scalarized else xp.where(minimize[..., 0], best, -best))[()]
    elif design.reference is not None:
        reference = bits.unpack(design.reference)
    else:
        reference = reported_reference(costs, efficient, evaluated_rows & ~xp.isnan(violation))
        reference = xp.where(minimize, reference, -reference)
    nearest = None
    if design.goals.n_constraints:
        least, (nearest_y,) = lowest_row(violation, front_y)
        nearest = LeastViolating(_best_point(design, violation, x)[1], nearest_y, least)
    front_x, front_y = front_rows(x, front_y, efficient, minimize)
    return Result(
        **fields,
        front_x=design.space.from_numbers(bits.unpack(front_x)),
        front_y=front_y,
        least_violating=nearest,
        evaluated_x=design.space.from_numbers(bits.unpack(x)),
        evaluated_y=y,
        evaluated_g=outputs[..., m:],
        failed=evaluated_rows & ~succeeded,
        violation=observed,
        outside=rows.outside,
        efficient=efficient,
        reference=reference,
        scores=scores,
        x=best_x,
        fun=best,
    )


def _posterior_means(
    design: Settings, rows: Evaluations, corrections: Array
) -> tuple[Array, Array]:
    """The objectives and the outputs, with whatever was modelled moved to its posterior mean."""
    xp, m = namespace(design, rows, corrections), design.n_responses
    y, outputs = bits.unpack(rows.y), bits.unpack(rows.outputs)
    exponents = scale_exponents(rows.outputs)
    if design.composite:
        exponents = xp.concatenate([scale_exponents(rows.y), exponents[..., 1:]], axis=-1)
    shifts = xp.ldexp(corrections.astype(y.dtype), exponents[..., None, :])
    if design.models_objectives:
        y = y + xp.where(design.goals.minimize[..., None, :], shifts[..., :m], -shifts[..., :m])
    if not design.composite:
        return y, outputs + shifts
    g = outputs[..., 1:] + shifts[..., m:]
    return y, xp.concatenate([xp.asarray(_scores(design, y), y.dtype), g], axis=-1)


def _scores(design: Settings, y: Array) -> Array:
    """The (..., N, 1) scores of one run or of a stack."""
    if y.ndim > 2 and jax.tree.leaves(design.scalarize):  # each run has a function of its own
        return jax.vmap(_scores)(design, y)
    xp, rows = namespace(design, y), y.reshape(-1, y.shape[-1])
    scores = design.targets(rows) if len(rows) else xp.zeros((0, 1))
    return scores.reshape(*y.shape[:-1], 1)


def _best_point(design: Settings, scores: Array, x: Array) -> tuple[Array, Any]:
    """The lowest score and its point; NaN if no point has one."""
    best, (numbers,) = lowest_row(scores, bits.unpack(x))
    return best, design.space.from_numbers(numbers)
