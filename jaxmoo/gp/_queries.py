"""The compiled work behind a model's methods, on scaled points and in the modelled form."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.control_flow import in_blocks, pass_size
from jaxmoo._numerics.maths import matmul
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.tags import saved_as
from jaxmoo.gp import inference
from jaxmoo.gp._kernels import Kernel, with_learned
from jaxmoo.gp._pairs import Pairs
from jaxmoo.gp.inference import Posterior

_N_WAVES = 1024


@jax.jit
def predict(kernel: Kernel, posterior: Posterior, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The (Q, M) means and variances."""
    return _in_passes(lambda block: inference.predict(kernel, posterior, block), x)


@jax.jit
def joint(kernel: Kernel, posterior: Posterior, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The (M, Q) means and the (M, Q, Q) covariances."""
    mean, whitened = inference.project(kernel, posterior, x)
    each = _settings(posterior), whitened
    return mean, lax.map(lambda args: _covariance(kernel, x, *args), each)


@functools.partial(jax.jit, static_argnames="n")
def sample(
    kernel: Kernel, posterior: Posterior, x: jax.Array, real: jax.Array, key: jax.Array, n: int
) -> jax.Array:
    """(n, Q, M) joint draws at the points that `real` marks."""
    mean, whitened = inference.project(kernel, posterior, x)

    def one_output(args: Any) -> Array:
        (lengthscale, variance, values), _, normals = args
        covariance = _covariance(kernel, x, *args[:2])
        largest = inference.largest_variance(with_learned(kernel, values), x, lengthscale, real)
        _, factor = inference.repaired_cholesky(covariance, 0 * variance, variance * largest, real)
        return matmul(factor, normals)

    normals = jax.random.normal(key, (*mean.shape, n), x.dtype)
    return (mean[..., None] + lax.map(one_output, (_settings(posterior), whitened, normals))).T


@jax.jit
def left_out(posterior: Posterior) -> tuple[jax.Array, jax.Array]:
    """For each row, how far it lies above its prediction from the others, and that variance.

    Rasmussen and Williams 2006, equation 5.12.
    """
    precision = jnp.square(posterior.whitener).sum(axis=1)
    variance = 1 / jnp.where(precision > 0, precision, 1)
    return (posterior.weights * variance).T, variance.T


@saved_as("gp.Waves")
class Waves(NamedTuple):
    """A draw from the prior, less its mean, as a sum of F waves for each output."""

    frequencies: jax.Array  # (M, F, D)
    amplitudes: jax.Array  # (M, 2, F) of the cosines and the sines

    def at(self, x: jax.Array) -> jax.Array:
        """The (M, Q) values."""
        phases = matmul(self.frequencies, x.T)
        cosines, sines = self.amplitudes[:, 0, :, None], self.amplitudes[:, 1, :, None]
        return (cosines * jnp.cos(phases) + sines * jnp.sin(phases)).sum(axis=1)


@jax.jit
def draw_function(
    kernel: Kernel, posterior: Posterior, errors: jax.Array | None, key: jax.Array
) -> tuple[Waves, jax.Array]:
    """A draw from the prior, and the weights that condition it on the data.

    Wilson et al. 2020, "Efficiently sampling functions from Gaussian process posteriors".
    """
    (m, n), x = posterior.weights.shape, posterior.x

    def one_output(key: jax.Array, settings: Any) -> Waves:
        (lengthscale, variance, values), keys = settings, jax.random.split(key)
        shape = jax.ShapeDtypeStruct((_N_WAVES, x.shape[1]), x.dtype)
        frequencies, weights = with_learned(kernel, values).spectrum(keys[0], shape)
        sizes = jnp.sqrt(variance * weights / _N_WAVES)[None]
        amplitudes = sizes * jax.random.normal(keys[1], (2, _N_WAVES), x.dtype)
        return Waves(frequencies / lengthscale[None], amplitudes)

    keys = jax.random.split(key, m + 1)
    waves = jax.vmap(one_output)(keys[1:], _settings(posterior))
    noise = posterior.hyperparameters.noise[:, None]
    deviations = jnp.sqrt(inference.noise_variances(noise, None if errors is None else errors.T))
    observed = waves.at(x) + deviations * jax.random.normal(keys[0], (m, n), x.dtype)
    whitened = matmul(posterior.whitener, observed[..., None])
    return waves, posterior.weights - matmul(posterior.whitener.swapaxes(1, 2), whitened)[..., 0]


@jax.jit
def evaluate(kernel: Kernel, posterior: Posterior, x: jax.Array, waves: Waves) -> jax.Array:
    """The (Q, M) values of a drawn function, whose weights `posterior` holds."""
    return _in_passes(lambda x: inference.project(kernel, posterior, x)[0] + waves.at(x), x)


def _settings(posterior: Posterior) -> tuple[Any, ...]:
    hyper = posterior.hyperparameters
    return hyper.lengthscale, hyper.variance, posterior.learned


def _covariance(kernel: Kernel, x: jax.Array, settings: Any, whitened: jax.Array) -> jax.Array:
    lengthscale, variance, values = settings
    prior = variance * with_learned(kernel, values).matrix(Pairs.of(x, x), lengthscale)
    return prior - matmul(whitened.T, whitened)


def _in_passes(function: Any, x: jax.Array) -> Any:
    """Map a function from (Q, D) points to (M, Q) arrays over blocks, giving (Q, M) arrays."""
    results = lax.map(function, in_blocks(x, len(x) // pass_size(cpu=256, accelerator=4096)))
    return jax.tree.map(lambda a: a.swapaxes(1, 2).reshape(-1, a.shape[1])[: len(x)], results)
