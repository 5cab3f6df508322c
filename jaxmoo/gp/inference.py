"""Exact inference for independent outputs, on data that are already scaled.

`x` is (N, D). `y` is (M, N), and NaN where an output is missing or a row is padding.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.factors import cholesky, inverse_of, with_noise
from jaxmoo._numerics.maths import matmul, safe_sqrt
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.tags import Fields, saved_as, upgrade
from jaxmoo.gp._kernels import Kernel, with_learned
from jaxmoo.gp._pairs import Pairs


@saved_as("gp.Hyperparameters", version=2)
class Hyperparameters(NamedTuple):
    """For each of M outputs, in the units of the data."""

    lengthscale: Array
    """(M, D) one for each input."""
    variance: Array
    """(M,) of the function about its mean."""
    noise: Array
    """(M,) the standard deviation of an observation about the function."""
    mean: Array
    """(M,) the constant that the function returns to, far from the data."""


@upgrade(Hyperparameters, version=1)
def _with_noise_as_deviation(old: Fields) -> Fields:
    return old | {"noise": old["noise"] ** 0.5}


@saved_as("gp.Posterior")
class Posterior(NamedTuple):
    """The factorised training data, from which each prediction takes O(N^2) time."""

    hyperparameters: Hyperparameters  # the noise includes any jitter
    x: jax.Array
    whitener: jax.Array  # (M, N, N) the inverse of the Cholesky factor
    weights: jax.Array  # (M, N)
    log_likelihood: jax.Array  # (M,) NaN if no jitter was enough
    learned: Any = None  # (M, P) the kernel's learned fields; None to use those that were given


def condition(
    kernel: Kernel,
    hyperparameters: Hyperparameters,
    x: jax.Array,
    y: jax.Array,
    learned: Any = None,
    errors: Any = None,
) -> Posterior:
    """The posterior. If the Cholesky factorisation fails, jitter is added to the noise.

    `errors` are (M, N) standard errors, which replace the noise wherever they are not NaN.
    """
    pairs = Pairs.of(x, x)

    def one_output(args: tuple[Hyperparameters, Any, jax.Array, Any]) -> tuple[jax.Array, ...]:
        hyper, values, y, errors = args
        fitted_kernel, real = with_learned(kernel, values), ~jnp.isnan(y)
        signal = hyper.variance * fitted_kernel.matrix(pairs, hyper.lengthscale)
        largest = hyper.variance * largest_variance(fitted_kernel, x, hyper.lengthscale, real)
        variances = noise_variances(hyper.noise, errors)
        jitter, factor = repaired_cholesky(signal, variances, largest, real)
        whitener = inverse_of(factor, real)
        noise = jnp.where(jitter > 0, safe_sqrt(hyper.noise**2 + jitter), hyper.noise)
        return noise, whitener, *solve(whitener, y - hyper.mean)

    each = hyperparameters, learned, y, errors
    noise, whitener, weights, likelihood = lax.map(one_output, each)
    repaired = hyperparameters._replace(noise=noise)
    return Posterior(repaired, x, whitener, weights, likelihood, learned)


def noise_variances(noise: Array, errors: Array | None, floor: Any = 0) -> Array:
    """The variance of each row's noise: that of its error plus `floor`, or else that of all."""
    if errors is None:
        return noise**2
    known = ~jnp.isnan(errors)
    return jnp.where(known, jnp.where(known, errors, 0) ** 2 + floor, noise**2)


def predict(kernel: Kernel, posterior: Posterior, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The (M, Q) means and variances of the function at (Q, D) points."""
    prior = _for_each_output(kernel, posterior, lambda k, lengths: k.diagonal(x, lengths))
    mean, whitened = project(kernel, posterior, x)
    least = jnp.finfo(prior.dtype).eps * prior  # a smaller variance is only rounding error
    return mean, jnp.maximum(prior - jnp.square(whitened).sum(axis=1), least)


def project(kernel: Kernel, posterior: Posterior, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The (M, Q) posterior means, and the (M, N, Q) whitened cross-covariances `V`.

    The posterior covariance of an output is its prior covariance less `V.T @ V`.
    """
    pairs = Pairs.of(posterior.x, x)
    cross = _for_each_output(kernel, posterior, lambda k, lengths: k.matrix(pairs, lengths))
    shift = matmul(posterior.weights[:, None], cross)[:, 0]
    mean = jnp.add(posterior.hyperparameters.mean[:, None], shift)
    return mean, matmul(posterior.whitener, cross)


def draw_rows(
    key: jax.Array, kernel: Kernel, posterior: Posterior, n: int
) -> tuple[Posterior, jax.Array]:
    """`n` joint draws of the function at the training rows, in opposite pairs.

    It gives the posterior for those rows seen without noise, and the (M, n, N) draws whitened by
    it. A draw times the `V` of `project`, plus the prior mean, is the mean given that draw.
    """
    hyper, real = posterior.hyperparameters, jnp.diagonal(posterior.whitener, 0, 1, 2) != 0
    rounding = jnp.sqrt(16 * jnp.finfo(posterior.x.dtype).eps * hyper.variance)
    means = jnp.where(real, project(kernel, posterior, posterior.x)[0], jnp.nan)
    exact = condition(kernel, hyper._replace(noise=rounding), posterior.x, means, posterior.learned)
    # In whitened terms the prior is the identity, and the data take `explained` from it.
    factor = project(kernel, exact, posterior.x)[1]
    seen = matmul(posterior.whitener, factor.swapaxes(1, 2))
    explained = matmul(seen.swapaxes(1, 2), seen)

    def one_output(args: tuple[jax.Array, ...]) -> jax.Array:
        explained, real, normals = args
        left = jnp.eye(len(real), dtype=explained.dtype) - explained
        one = jnp.ones((), left.dtype)
        return matmul(normals, repaired_cholesky(left, 0 * one, one, real)[1].T)

    normals = jax.random.normal(key, (len(real), n // 2, real.shape[1]), means.dtype)
    deviations = lax.map(one_output, (explained, real, normals))
    centre = matmul(factor, posterior.weights[..., None])[:, None, :, 0]
    return exact, centre + jnp.hstack([deviations, -deviations])


def _for_each_output(
    kernel: Kernel, posterior: Posterior, covariances: Callable[[Kernel, Array], jax.Array]
) -> jax.Array:
    """`covariances(kernel, lengthscale)` for each output, times its variance."""

    def one(variance: Array, lengthscale: Array, values: Any) -> jax.Array:
        return jnp.multiply(variance, covariances(with_learned(kernel, values), lengthscale))

    hyper = posterior.hyperparameters
    return jax.vmap(one)(hyper.variance, hyper.lengthscale, posterior.learned)


def largest_variance(
    kernel: Kernel, x: jax.Array, lengthscale: Array, real: jax.Array
) -> jax.Array:
    """The largest prior variance at the rows marked `real`. It sets the scale of rounding."""
    if kernel.stationary:
        return kernel.diagonal(x[:1], lengthscale)[0]
    largest = kernel.diagonal(x, lengthscale).max(where=real, initial=0)
    return jnp.where(largest > 0, largest, 1)


def solve(whitener: jax.Array, residuals: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The weights `K^-1 residuals`, and the log marginal likelihood. NaN rows are left out."""
    real = ~jnp.isnan(residuals)
    whitened = matmul(whitener, jnp.where(real, residuals, 0))
    log_scales = jnp.log(jnp.where(real, jnp.diag(whitener), 1))
    terms = log_scales - jnp.square(whitened) / 2 - math.log(2 * math.pi) / 2
    return matmul(whitened, whitener), jnp.where(real, terms, 0).sum()


@jax.custom_jvp
def repaired_cholesky(
    signal: Array, noise: Array, variance: Array, real: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The variance to add to `noise` so that the Cholesky factorisation succeeds, and the factor.

    It tries 0, and then a few machine epsilons of `variance`, four times more at each try.
    """
    eps = jnp.finfo(signal.dtype).eps

    def fails(carry: tuple[jax.Array, jax.Array]) -> jax.Array:
        # A pivot of the size of rounding is a failure that happened to stay positive.
        sound = ~real | (jnp.square(jnp.diag(carry[1])) > 4 * eps * variance)
        return (carry[0] < 0) | ~sound.all() & (carry[0] < 1)

    def retry(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        share = jnp.where(carry[0] < 0, 0, 4 * jnp.maximum(carry[0], 2 * eps))
        return share, cholesky(with_noise(signal, noise + share * variance, real))

    untried = -jnp.ones((), signal.dtype), jnp.zeros_like(signal)
    share, factor = lax.while_loop(fails, retry, untried)
    return share * variance, factor


@repaired_cholesky.defjvp
def _repaired_cholesky_jvp(primals: Any, tangents: Any) -> Any:
    share = lax.stop_gradient(repaired_cholesky(*lax.stop_gradient(primals))[0] / primals[2])

    def factorised(signal: Array, noise: Array, variance: Array) -> Any:
        return share * variance, cholesky(with_noise(signal, noise + share * variance, primals[3]))

    return jax.jvp(factorised, primals[:3], tangents[:3])
