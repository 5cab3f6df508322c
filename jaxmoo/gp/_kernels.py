"""Kernels: the covariance of two points, and how kernels combine."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._inputs.checks import as_positive, as_scalar
from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.parts import FromFunction, as_part
from jaxmoo._tracing.pytree import pytree
from jaxmoo.gp._pairs import Pairs


def learned(default: float) -> Any:
    """Declare a kernel's field as one positive number that a fit learns, from its value on."""
    return dataclasses.field(default=default, metadata={"learned": True})


class Kernel(abc.ABC):
    """The covariance of two points. Subclass it as a `loop.pytree`, or pass a function of two.

    A model multiplies it by a variance, and divides each input by a lengthscale first. Kernels
    combine with `+` and `*`, and a number times a kernel is a weight that a fit learns.
    """

    @abc.abstractmethod
    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        """For two (D,) points whose inputs are divided by their lengthscales."""

    def stretched(self, factor: float) -> "Kernel":
        """This kernel with `factor` times the lengthscales, which a fit learns. It suits sums."""
        return Stretched(self, _parameter(factor, "factor"))

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, _as_term(other))

    def __radd__(self, other: Any) -> "Kernel":
        return Sum(_as_term(other), self)

    def __mul__(self, other: Any) -> "Kernel":
        return Product(self, _as_term(other))

    def __rmul__(self, other: Any) -> "Kernel":
        return Product(_as_term(other), self)

    def matrix(self, pairs: Pairs, lengthscale: Array) -> jax.Array:
        """The (A, B) covariances. Override it only for speed."""
        a, b = pairs.a / lengthscale[None], pairs.b / lengthscale[None]
        return jax.vmap(jax.vmap(self._entry, (None, 0)), (0, None))(a, b)

    def diagonal(self, x: jax.Array, lengthscale: Array) -> jax.Array:
        """The (N,) variances at (N, D) points."""
        return jax.vmap(lambda point: self._entry(point, point))(x / lengthscale[None])

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        """Random frequencies with the (F, D) shape and dtype of `like`, and (F,) weights.

        The mean of `weight * cos(frequency @ (a - b))` is the covariance. Only
        `Model.sample_function` needs this.
        """
        raise TypeError(
            f"The kernel {type(self).__name__} has no spectrum, so its functions cannot be drawn. "
            "Define Kernel.spectrum, or draw at given points with Model.sample."
        )

    @property
    def stationary(self) -> bool:
        """Whether it is known that shifting both points changes nothing."""
        return False

    def _entry(self, a: jax.Array, b: jax.Array) -> jax.Array:
        """The covariance of two points, with a finite gradient where they coincide.

        A distance has no gradient at 0, so the gradient is taken at a point nudged aside.
        """
        step = 8 * jnp.finfo(a.dtype).eps * lax.stop_gradient(jnp.abs(b) + 1)
        nudged = jnp.asarray(self(a, jnp.where(a == b, b + step, b)))
        if nudged.shape:
            raise ValueError(
                f"kernel must give one number for two points, not shape {nudged.shape}."
            )
        value = lax.stop_gradient(self(a, b)) + (nudged - lax.stop_gradient(nudged))
        return value.astype(a.dtype)


class Stationary(Kernel):
    """A kernel of the distance alone. It is faster than a general one, and right at any offset."""

    @abc.abstractmethod
    def profile(self, squared: jax.Array) -> jax.Array:
        """The covariance at each of an array of squared distances."""

    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self._differentiable_profile(jnp.square(a - b).sum())

    def matrix(self, pairs: Pairs, lengthscale: Array) -> jax.Array:
        return self._differentiable_profile(pairs.squared_distances(lengthscale))

    def diagonal(self, x: jax.Array, lengthscale: Array) -> jax.Array:
        return jnp.broadcast_to(self.profile(jnp.zeros((), x.dtype)), len(x)).astype(x.dtype)

    @property
    def stationary(self) -> bool:
        return True

    def _differentiable_profile(self, squared: jax.Array) -> jax.Array:
        """`profile`, with gradient 0 at distance 0, where a square root would give NaN."""
        apart = self.profile(jnp.where(squared > 0, squared, 1))
        together = self.profile(jnp.zeros((), squared.dtype))
        return jnp.where(squared > 0, apart, together).astype(squared.dtype)


class Smooth(Stationary):
    """A stationary kernel whose profile is differentiable at 0, and so needs no guard there."""

    def _differentiable_profile(self, squared: jax.Array) -> jax.Array:
        return self.profile(squared)


@pytree(tag="gp.Constant")
class Constant(Smooth):
    """The same covariance for all pairs."""

    value: Any = learned(1.0)

    def profile(self, squared: jax.Array) -> jax.Array:
        return jnp.full_like(squared, self.value)

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        return jnp.zeros(like.shape, like.dtype), jnp.full(like.shape[0], self.value, like.dtype)


@pytree(tag="gp.Stretched")
class Stretched(Kernel):
    """What `Kernel.stretched` returns."""

    kernel: Kernel
    factor: Any = learned(1.0)

    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self.kernel(a / self.factor, b / self.factor)

    def matrix(self, pairs: Pairs, lengthscale: Array) -> jax.Array:
        return self.kernel.matrix(pairs, lengthscale * self.factor)

    def diagonal(self, x: jax.Array, lengthscale: Array) -> jax.Array:
        return self.kernel.diagonal(x, lengthscale * self.factor)

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        frequencies, weights = self.kernel.spectrum(key, like)
        return frequencies / self.factor, weights

    @property
    def stationary(self) -> bool:
        return self.kernel.stationary


@pytree
class _Combination(Kernel):
    left: Kernel
    right: Kernel

    @abc.abstractmethod
    def _combine(self, left: jax.Array, right: jax.Array) -> jax.Array: ...

    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return self._combine(self.left(a, b), self.right(a, b))

    def matrix(self, pairs: Pairs, lengthscale: Array) -> jax.Array:
        return self._combine(*(one.matrix(pairs, lengthscale) for one in (self.left, self.right)))

    def diagonal(self, x: jax.Array, lengthscale: Array) -> jax.Array:
        return self._combine(*(one.diagonal(x, lengthscale) for one in (self.left, self.right)))

    def _spectra(self, key: jax.Array, like: Any) -> Any:
        first, second = jax.random.split(key)
        return self.left.spectrum(first, like), self.right.spectrum(second, like)

    @property
    def stationary(self) -> bool:
        return self.left.stationary and self.right.stationary


@pytree(tag="gp.Sum")
class Sum(_Combination):
    """`left + right`."""

    def _combine(self, left: jax.Array, right: jax.Array) -> jax.Array:
        return left + right

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        key, coins = jax.random.split(key)
        (a, of_a), (b, of_b) = self._spectra(key, like)
        left = jax.random.bernoulli(coins, shape=of_a.shape)
        return jnp.where(left[:, None], a, b), 2 * jnp.where(left, of_a, of_b)


@pytree(tag="gp.Product")
class Product(_Combination):
    """`left * right`."""

    def _combine(self, left: jax.Array, right: jax.Array) -> jax.Array:
        return left * right

    def spectrum(self, key: jax.Array, like: Any) -> tuple[jax.Array, jax.Array]:
        (a, of_a), (b, of_b) = self._spectra(key, like)
        return a + b, of_a * of_b


@pytree(tag="gp.KernelFunction")
class KernelFunction(FromFunction, Kernel):
    """A function as a `Kernel`."""

    def __str__(self) -> str:
        return getattr(getattr(self.function, "func", None), "__name__", "custom")


def checked_kernel(kernel: Any) -> Kernel:
    """A `Kernel` with checked learned fields, from a kernel or a function of two points."""
    found = as_part(kernel, Kernel, "kernel", KernelFunction, narrow=False)
    return _map_learned(lambda value: _parameter(value, "A learned field of kernel"), found)


def _as_term(other: Any) -> Kernel:
    if callable(other):
        return checked_kernel(other)
    return Constant(_parameter(other, "A kernel's weight"))


def _parameter(value: Any, name: str) -> Any:
    return as_positive(as_scalar(value, name), name)


def learned_values(kernel: Kernel) -> list[Any]:
    """The values of the fields declared `learned`, including those of nested kernels."""
    values: list[Any] = []

    def note(value: Any) -> Any:
        values.append(value)
        return value

    _map_learned(note, kernel)
    return values


def with_learned(kernel: Kernel, values: jax.Array | np.ndarray | None) -> Kernel:
    """The kernel with its learned fields set to the (P,) values; unchanged for None."""
    if values is None:
        return kernel
    remaining = iter(values)
    return _map_learned(lambda _: next(remaining), kernel)


def _map_learned(function: Callable[[Any], Any], kernel: Any) -> Any:
    """The kernel with `function` applied to each learned field, in a fixed order."""

    def visit(node: Any) -> Any:
        return _map_learned(function, node) if isinstance(node, Kernel) else node

    changes = {}
    for field in dataclasses.fields(kernel) if dataclasses.is_dataclass(kernel) else ():
        value = getattr(kernel, field.name)
        if field.metadata.get("learned"):
            changes[field.name] = function(value)
        elif not field.metadata.get("static"):
            changes[field.name] = jax.tree.map(
                visit, value, is_leaf=lambda n: isinstance(n, Kernel)
            )
    return dataclasses.replace(kernel, **changes) if changes else kernel
