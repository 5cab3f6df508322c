"""Maximum a posteriori hyperparameters, for inputs in the unit cube and standardised outputs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from jaxmoo._numerics import lbfgs
from jaxmoo._numerics.factors import inverse_cholesky, with_noise
from jaxmoo._numerics.maths import matmul
from jaxmoo._tracing.tags import Fields, saved_as, upgrade
from jaxmoo.gp._kernels import Kernel, learned_values, with_learned
from jaxmoo.gp._pairs import Pairs
from jaxmoo.gp.inference import Hyperparameters, largest_variance, noise_variances, solve

_LEAST_GAIN = 0.01  # of log density: far below what the data can tell apart
_KERNEL_SPREAD = 1.5  # of the log-normal prior about the given value of a kernel's learned field


@saved_as("gp.LogNormal")
class LogNormal(NamedTuple):
    """A prior whose logarithm is normal. An infinite spread makes it flat."""

    median: ArrayLike
    spread: ArrayLike
    """The standard deviation of the logarithm."""


@saved_as("gp.Priors", version=2)
class Priors(NamedTuple):
    """Priors for inputs scaled to the unit cube and outputs scaled to a spread of 1.

    The lengthscale's median is multiplied by the root of the number of inputs, so that more inputs
    do not mean a rougher function (Hvarfner, Hellsten and Nardi 2024, "Vanilla Bayesian
    optimization performs great in high dimensions").
    """

    lengthscale: LogNormal = LogNormal(0.4, 1.25)
    variance: LogNormal = LogNormal(1.0, 1.5)
    noise: LogNormal = LogNormal(0.1, 1.5)
    """Of the noise's standard deviation."""


@upgrade(Priors, version=1)
def _with_noise_as_deviation(old: Fields) -> Fields:
    return old | {"noise": LogNormal(old["noise"].median ** 0.5, old["noise"].spread / 2)}


class Targets(NamedTuple):
    """What one output's model is fitted to."""

    residuals: jax.Array  # (N,) from the prior mean; NaN if missing
    errors: jax.Array | None = None  # (N,) standard errors; NaN where they are not known
    log_jacobian: jax.Array | None = None  # of the transformation that led to the residuals


class Transformation(NamedTuple):
    """A family of transformations of an output, with one positive parameter that a fit learns."""

    apply: Callable[[Any, jax.Array], Targets]  # from one output's data and the parameter
    prior: LogNormal


class Learned(NamedTuple):
    """What a fit finds, for each of M outputs."""

    hyperparameters: Hyperparameters
    fields: jax.Array | None  # (M, P) the kernel's learned fields, if it has any
    parameter: jax.Array | None  # (M,) that of the transformation, if there is one


def learn(
    kernel: Kernel,
    priors: Priors,
    x: jax.Array,
    targets: Any,
    *,
    noise: jax.Array | None,
    precision: float,
    transformation: Transformation | None = None,
    start: tuple[Learned, jax.Array] | None = None,
    max_steps: Any = 100,
    least_gain: Any = _LEAST_GAIN,
) -> Learned:
    """Fit each output along the first axis of `targets`, or of the data for `transformation`.

    `noise` holds known standard deviations, or is None to learn them. `precision` is the machine
    epsilon of the type that the model will be used in, and sets a floor under the noise. `start` is
    an earlier fit, and whether to begin there rather than at the priors' medians.
    """
    d, pairs, given = x.shape[1], Pairs.of(x, x, reused=True), learned_values(kernel)
    extra = [] if transformation is None else [transformation.prior]

    def pack(lengthscale: ArrayLike, *others: Any) -> jax.Array:
        parts = (jnp.broadcast_to(lengthscale, d), *others)
        return jnp.hstack([jnp.asarray(part, x.dtype) for part in parts if part is not None])

    every = (*priors, *(LogNormal(value, _KERNEL_SPREAD) for value in given), *extra)
    medians, spreads = (pack(*numbers) for numbers in zip(*every, strict=True))
    # The noise is searched as a variance, whose logarithm is twice that of the deviation.
    powers = jnp.ones_like(medians).at[d + 1].set(2)
    centre, spreads = powers * jnp.log(medians.at[:d].multiply(math.sqrt(d))), powers * spreads

    def one_output(args: tuple[Any, jax.Array | None, Learned | None]) -> Learned:
        data, known_noise, before = args

        def unpack(logs: jax.Array) -> tuple[Learned, Targets, jax.Array]:
            values = jnp.exp(jnp.clip(logs[: len(logs) - len(extra)], -30, 12))
            lengthscale, variance = values[:d], values[d]
            fields, parameter, y = values[d + 2 :] if given else None, None, data
            if transformation is not None:
                parameter = jnp.exp(jnp.clip(logs[-1], -10, 25))
                y = transformation.apply(data, parameter)
            real = ~jnp.isnan(y.residuals)
            largest = largest_variance(with_learned(kernel, fields), x, lengthscale, real)
            floor = precision * jnp.maximum(8, real.sum().astype(x.dtype) / 8) * variance * largest
            noise = values[d + 1] if known_noise is None else known_noise**2
            noise = jnp.sqrt(jnp.hypot(noise, floor))
            hyper = Hyperparameters(lengthscale, variance, noise, jnp.zeros_like(noise))
            return Learned(hyper, fields, parameter), y, floor

        def loss(logs: jax.Array) -> jax.Array:
            (hyper, fields, _), y, floor = unpack(logs)
            signal = hyper.variance * with_learned(kernel, fields).matrix(pairs, hyper.lengthscale)
            variances = noise_variances(hyper.noise, y.errors, floor)
            covariance = with_noise(signal, variances, ~jnp.isnan(y.residuals))
            jacobian = 0 if y.log_jacobian is None else y.log_jacobian
            penalty = jnp.square((logs - centre) / spreads).sum() / 2
            return penalty - _log_likelihood(covariance, y.residuals) - jacobian

        first = centre
        if start is not None and before is not None:
            earlier = powers * jnp.log(pack(*before.hyperparameters[:3], *before[1:]))
            first = jnp.where(start[1] & jnp.isfinite(earlier).all(), earlier, centre)
        if transformation is not None:
            # Close rows can fail to factorise at the floor, and a search cannot start from there.
            first = first.at[d + 1].max(first[d] + math.log(precision * 2 * len(x)))
        stop = {"max_steps": max_steps, "tolerance": least_gain / 10, "least_gain": least_gain}
        return unpack(lbfgs.minimize(loss, first, slack=1, **stop).x)[0]

    return lax.map(one_output, (targets, noise, start and start[0]))


@jax.custom_jvp
def _log_likelihood(covariance: jax.Array, y: jax.Array) -> jax.Array:
    return solve(inverse_cholesky(covariance, ~jnp.isnan(y)), y)[1]


@_log_likelihood.defjvp
def _log_likelihood_jvp(
    primals: tuple[jax.Array, jax.Array], tangents: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
    # Rasmussen and Williams 2006, equation 5.9: a third of the work of differentiating the factor.
    covariance, y = primals
    whitener = inverse_cholesky(covariance, ~jnp.isnan(y))
    weights, value = solve(whitener, y)
    gradient = (jnp.outer(weights, weights) - matmul(whitener.T, whitener)) / 2
    return value, (gradient * tangents[0]).sum() - (weights * tangents[1]).sum()
