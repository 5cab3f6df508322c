"""The map from a heavy-tailed output to the values that are modelled as normal, and back.

It is a shifted logarithm, with value 0 and slope 1 at 0. A curvature of 0 changes nothing.
"""

from jaxmoo._tracing.arrays import Array, namespace

_STRAIGHT = 1e-12


def warp(values: Array, curvature: Array) -> Array:
    """The modelled form of values. Those at or below `-1 / curvature` give minus infinity."""
    xp, curvature = namespace(values, curvature), curvature + _STRAIGHT
    return xp.log1p(xp.maximum(curvature * values, -1)) / curvature


def unwarp(modelled: Array, curvature: Array) -> Array:
    """The inverse of `warp`."""
    xp, curvature = namespace(modelled, curvature), curvature + _STRAIGHT
    return xp.expm1(xp.minimum(curvature * modelled, 60)) / curvature


def unwarped_mean(mean: Array, variance: Array, curvature: Array) -> Array:
    """The mean of `unwarp` of a normal variable."""
    return unwarp(mean + curvature * variance / 2, curvature)


def unwarped_covariance(first: Array, second: Array, covariance: Array, curvature: Array) -> Array:
    """The covariance of two unwarped normal variables, given their unwarped means."""
    stretch = (1 + curvature * first) * (1 + curvature * second)
    return stretch * unwarp(covariance, curvature**2)
