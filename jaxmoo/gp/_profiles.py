"""The ready-made kernels, which have names."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxmoo._inputs.settings import as_option
from jaxmoo._tracing.pytree import pytree
from jaxmoo.gp._kernels import Kernel, Smooth, checked_kernel


@pytree(tag="gp.RBF")
class RBF(Smooth):
    """The squared exponential, for very smooth functions. `"rbf"` names it."""

    def profile(self, squared: jax.Array) -> jax.Array:
        return jnp.exp(-squared / 2)

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        return jax.random.normal(key, like.shape, like.dtype), jnp.ones(like.shape[0], like.dtype)

    def __str__(self) -> str:
        return "rbf"


@pytree(tag="gp.Matern52")
class Matern52(Smooth):
    """Matérn 5/2, for twice differentiable functions. `"matern52"` names it."""

    def profile(self, squared: jax.Array) -> jax.Array:
        return _matern52(squared)

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        # The spectrum is Student's t with five degrees of freedom. Its tail is all that dense data
        # leave uncertain, so the scales are drawn with one degree, and weighted.
        normals = jax.random.normal(key, (like.shape[0], like.shape[1] + 1), like.dtype)
        chi = jnp.maximum(jnp.abs(normals[:, 0]), 1e-4)
        return normals[:, 1:] * 5**0.5 / chi[:, None], chi**4 / 3

    def __str__(self) -> str:
        return "matern52"


@jax.custom_jvp
def _matern52(squared: jax.Array) -> jax.Array:
    r = jnp.sqrt(5 * squared)
    return (1 + r + r * r / 3) * jnp.exp(-r)


def _matern52_tangent(tangent: jax.Array, _: jax.Array, squared: jax.Array) -> jax.Array:
    # The closed form avoids the 0 / 0 that autodiff of the square root gives at distance 0.
    r = jnp.sqrt(5 * jnp.maximum(squared, jnp.finfo(squared.dtype).tiny))
    return -5 / 6 * (1 + r) * jnp.exp(-r) * tangent


_matern52.defjvps(_matern52_tangent)


KERNELS_BY_NAME: dict[str, Kernel] = {"matern52": Matern52(), "rbf": RBF()}


def as_kernel(kernel: Any) -> Kernel:
    """The argument `kernel`: a kernel, a name, or a function of two points."""
    if isinstance(kernel, str):
        return KERNELS_BY_NAME[as_option(kernel, "kernel", KERNELS_BY_NAME)]
    return checked_kernel(kernel)
