"""Try a user's parts on made-up data, so that a bad one fails before any evaluation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo import gp
from jaxmoo._precision import exact
from jaxmoo._tracing.arrays import is_traced
from jaxmoo._tracing.parts import call_purely, users_code
from jaxmoo.surrogate._acquisition import Acquisition, Progress


def check_acquisition(acquisition: Acquisition, m: int, dtype: np.dtype) -> None:
    """Raise if the acquisition cannot score `m` objectives."""
    rng, rows = np.random.default_rng(0), np.arange(m + 3)  # no two axes have the same length
    costs = np.where(rows[:, None] < 3, rng.normal(size=(m + 3, m)), np.nan).astype(dtype)
    costs[0] = -3
    reference, curvature, floor = (np.full(m, value, dtype) for value in (4, 0.1, -np.inf))
    fields = costs, rows == 0, reference, dtype.type(1), curvature, floor
    progress = Progress(*map(jnp.asarray, fields))
    mean = rng.normal(size=(m + 2, m)).astype(dtype)
    # Ready-made ones raise while they are traced, which is quicker than compiling them.
    run = _trial_scores if users_code(acquisition) else _trial_scores.eval_shape
    scores = run(acquisition, mean, progress)
    if scores.shape != (len(mean),):
        raise ValueError(
            f"acquisition must give one score for each row of its (Q, M) predictions, but for "
            f"{mean.shape} gave shape {scores.shape}."
        )
    if isinstance(scores, jax.Array) and not is_traced(scores) and np.isnan(scores).all():
        raise ValueError(
            "acquisition gives NaN for every prediction. progress.costs has rows of NaN: use "
            "jnp.nanmin and its like, or where=progress.front."
        )


@jax.jit
def _trial_scores(acquisition: Acquisition, mean: jax.Array, progress: Progress) -> jax.Array:
    prepared = call_purely(acquisition.prepare, jax.random.key(0), progress)
    return jnp.asarray(call_purely(acquisition, mean, jnp.ones_like(mean), prepared))


def checked_kernel(kernel: Any, n_features: int) -> gp.Kernel:
    """The argument `kernel`, which must be a covariance."""
    found = gp.cast_kernel(gp.as_kernel(kernel), exact.float_type())
    if not isinstance(kernel, str):
        x = np.random.default_rng(0).random((12, n_features)).astype(exact.float_type())
        matrix = _kernel_matrix(found, x)
        if not is_traced(matrix) and not _is_covariance(np.asarray(matrix, float)):
            raise ValueError(
                "kernel must be finite, symmetric and positive semidefinite, and on random points "
                "it is not. It is a covariance, which is largest for equal points, not a distance."
            )
    return found


@jax.jit
def _kernel_matrix(kernel: gp.Kernel, x: jax.Array) -> jax.Array:
    return kernel.matrix(gp.Pairs.of(x, x), jnp.full_like(x[0], x.shape[1] ** 0.5 / 2))


def _is_covariance(matrix: np.ndarray) -> bool:
    rounding = 1e-4 * np.abs(matrix).max()
    symmetric = np.isfinite(matrix).all() and (np.abs(matrix - matrix.T) <= rounding).all()
    return bool(symmetric and np.linalg.eigvalsh(matrix)[0] >= -rounding)
