"""Expected improvements for users' own predictions."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.checks import as_floats, broadcast, require
from jaxmoo._inputs.points import as_directions, directions_for, with_reference
from jaxmoo._inputs.tables import labels_of, like_cells, like_columns, like_rows
from jaxmoo._precision.boundary import call_wide
from jaxmoo._precision.padding import bucket_size, pad_to_bucket
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, like_input, namespace
from jaxmoo.surrogate import _improvement

_MOST_ROWS = 2048


def log_expected_improvement(
    mean: ArrayLike, deviation: ArrayLike, best: float, minimize: bool = True
) -> Array:
    """The log of how much normal predictions are expected to improve on `best`, with no underflow.

    Example:
        >>> round(float(log_expected_improvement(40, 1, best=0)), 5)
        -808.29857
    """
    means, level = as_floats(mean, "mean"), as_floats(like_cells(best, mean, "best"), "best")
    deviations = as_floats(like_cells(deviation, mean, "deviation"), "deviation")
    require(namespace(level).abs(level) < np.inf, level, "best", "finite")
    means, deviations, level = in_common(means, deviations, level)
    means, deviations, level = broadcast(mean=means, deviation=deviations, best=level)
    directions = as_directions(minimize, 1)
    excess = namespace(means, directions).where(directions[0], means - level, level - means)
    no_front = (np.empty((0, 1), np.float32), np.float32(0))
    result = log_expected_hypervolume_improvement(
        excess[..., None], deviations[..., None], *no_front
    )
    return like_input(result, mean)


def log_expected_hypervolume_improvement(
    mean: ArrayLike,
    deviation: ArrayLike,
    front: ArrayLike,
    reference: ArrayLike,
    minimize: ArrayLike = True,
) -> Array:
    """The log of the hypervolume that independent normal predictions are expected to add.

    It is exact, and differentiable in the means and deviations.

    Args:
        mean, deviation: (..., M) predictions, for up to four objectives.
        front: (N, M) values so far, with N at most 2,048. Rows with a NaN are padding.
        reference: (M,) the hypervolume's reference point.
        minimize: One bool, or one per objective.

    Example:
        >>> certain = log_expected_hypervolume_improvement([1, 1], 0, [[5, 5]], reference=[3, 3])
        >>> round(float(np.exp(certain)), 9)
        4.0
    """
    named = front if labels_of(front) or not labels_of(mean) else mean
    minimize = directions_for(front, minimize, mean)
    reference = like_columns(reference, named, "reference")
    points, reference = with_reference(front, reference, minimize, None, None, name="front")
    means = as_floats(like_columns(mean, named, "mean"), "mean")
    if getattr(deviation, "ndim", 0) == 2:
        deviation = like_rows(deviation, mean, "deviation")
    deviations = as_floats(like_columns(deviation, named, "deviation"), "deviation")
    m = points.costs.shape[-1]
    if points.costs.ndim != 2 or len(points.costs) > _MOST_ROWS or m > _improvement.MOST_OBJECTIVES:
        raise ValueError(
            f"front must be (N, M) with N <= {_MOST_ROWS:,} and M <= 4, not {points.costs.shape}."
        )
    if means.shape[-1:] != (m,):
        raise ValueError(f"mean must have shape (..., {m}), like the front, not {means.shape}.")
    require(deviations >= 0, deviations, "deviation", "at least 0")
    means, deviations, values, reference = in_common(means, deviations, points.costs, reference)
    means, deviations = broadcast(mean=means, deviation=deviations)
    shape, predictions = means.shape[:-1], [a.reshape(-1, m) for a in (means, deviations)]
    n_rows, predictions = len(predictions[0]), pad_to_bucket(predictions, fine_from=1024)
    extra = bucket_size(len(values)) - len(values)
    values = namespace(values).pad(values, ((0, extra), (0, 0)), constant_values=np.nan)
    result = call_wide(_log_improvement, *predictions, values, reference, points.minimize)
    return like_input(result[:n_rows].reshape(shape), mean)


@jax.jit
def _log_improvement(
    mean: jax.Array,
    deviation: jax.Array,
    front: jax.Array,
    reference: jax.Array,
    minimize: jax.Array,
) -> jax.Array:
    signs = jnp.where(minimize, 1, -1).astype(mean.dtype)
    values, reference = jax.lax.stop_gradient((signs[:, None] * front.T, signs * reference))
    boxes = _improvement.nondominated_boxes(values, jnp.ones(len(front), bool), reference)
    mean, deviation = signs[:, None] * mean.T, deviation.T
    # The formulas divide by the deviation. Its floor follows the units, to stay negligible.
    tiny = jnp.finfo(mean.dtype).tiny
    unit = jax.lax.stop_gradient(jnp.abs(reference[:, None] - mean)).clip(tiny**0.25, 1)
    least = jnp.where(deviation > 0, tiny**0.5, tiny**0.25 * unit)
    return _improvement.log_box_improvement(mean, jnp.maximum(deviation, least), boxes, None)
