"""Whether a run goes on, and if not, why."""

import collections
import enum
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmoo._tracing.arrays import Array, Scalar, is_traced


class Status(enum.IntEnum):
    """Whether a run goes on, and if not, why. Under tracing it is an integer array."""

    RUNNING = 0
    """More evaluations are wanted."""
    BUDGET = 1
    """The budget does not cover another useful evaluation."""
    IDENTIFIED = 2
    """Every alternative is certified optimal or certified dominated."""
    EXHAUSTED = 3
    """Nothing is left that could be evaluated."""
    INVALID_INPUT = 4
    """A setting or an evaluation broke the design's assumptions."""
    NUMERICAL_FAILURE = 5
    """A computation failed and could not be repaired."""
    CONVERGED = 6
    """A fit has reached its optimum."""
    TIMEOUT = 7
    """`optimize` paused at its `timeout`."""
    STALLED = 8
    """`optimize` paused, since its front had stopped improving."""


def next_status(status: Array, outcomes: Mapping[Status, Scalar]) -> Array:
    """The first outcome whose condition holds. A status other than `RUNNING` is kept."""
    for outcome, reached in outcomes.items():
        status = jnp.where((status == int(Status.RUNNING)) & reached, int(outcome), status)
    return status


def reopened(status: Array) -> Array:
    """`RUNNING` in place of `BUDGET`, for a run that has been granted more."""
    return jnp.where(status == int(Status.BUDGET), int(Status.RUNNING), status)


def tally(statuses: Array) -> str:
    """A line of text that counts the statuses of stacked runs."""
    counts = collections.Counter(Status(status).name for status in np.ravel(statuses))
    outcomes = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return f"runs of shape {np.shape(statuses)}, {outcomes}"


def as_status(code: Array) -> Any:
    """One concrete code as a `Status`; traced or stacked codes as they are."""
    return code if is_traced(code) or np.ndim(code) else Status(int(code))


def require_one_run(statuses: Array) -> None:
    """Refuse a stack of results, where only one makes sense."""
    if np.ndim(statuses):
        raise ValueError(
            f"The result holds runs of shape {np.shape(statuses)}. "
            "Pick one with jax.tree.map(lambda leaf: leaf[i], result); its front_mask marks "
            "the real rows."
        )
