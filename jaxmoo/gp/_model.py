"""A Gaussian process in the user's units."""

import dataclasses
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmoo._inputs.checks import as_floats, as_scalar, require
from jaxmoo._inputs.settings import as_count, as_key, check_entries
from jaxmoo._inputs.tables import as_columns, labels_of
from jaxmoo._precision.boundary import call_wide
from jaxmoo._precision.padding import bucket_size, pad_to_bucket
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, is_traced, like_input, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as
from jaxmoo.gp import _queries, warping
from jaxmoo.gp._kernels import Kernel, with_learned
from jaxmoo.gp.inference import Hyperparameters, Posterior
from jaxmoo.gp.scaling import Scaling
from jaxmoo.loop import Status
from jaxmoo.space import Space

MOST_ROWS = 4096


@saved_as("gp.Prediction")
class Prediction(NamedTuple):
    """The mean and variance of the function itself, without observation noise."""

    mean: Array
    variance: Array


@saved_as("gp.LeaveOneOut")
class LeaveOneOut(NamedTuple):
    """Each observation beside its prediction from the others: (N, M), or (N,). NaN if missing."""

    observed: Array
    mean: Array
    variance: Array
    """With the noise of an observation."""
    residual: Array
    """In standard deviations. If the model is right, these are standard normal."""
    low: Array
    high: Array
    """The ends of the 95% interval."""


@pytree(tag="gp.Model", version=3)
class Model:
    """What `fit`, `condition` and `surrogate.model` return. It passes through JAX's transforms."""

    kernel: Kernel
    """As it was given."""
    columns: tuple[str, ...] | None = static()  # of the data frame that it was fitted to
    single_output: bool = static()
    inputs: Scaling
    outputs: Scaling
    posterior: Posterior
    observed: Array  # (N, M) in the modelled form; NaN if missing
    n_rows: Array  # of those, before padding
    errors: Array | None = None  # (N, M) likewise; NaN where the noise of the output applies
    curvature: Array | None = None
    """(M,) if it is a search's model: by how much each output's tail was pulled in."""
    space: Space | None = None  # the variables of a search
    names: tuple[str, ...] | None = static(default=None)
    """Of the outputs, if they have any."""

    @property
    def hyperparameters(self) -> Hyperparameters:
        """In the units of the data. The noise includes whatever had to be added to factorise.

        It is that of the rows that came with no noise of their own.
        """
        hyper, unit = self.posterior.hyperparameters, self.outputs.unit
        lengthscale = hyper.lengthscale * self.inputs.unit[None]
        variance, noise = hyper.variance * unit**2, hyper.noise * namespace(unit).abs(unit)
        return Hyperparameters(lengthscale, variance, noise, self._values(hyper.mean[None])[0])

    @property
    def kernels(self) -> list[Kernel]:
        """For each output, the kernel with its `learned` fields as they were fitted."""
        learned = self.posterior.learned
        each = [None] * len(self.outputs.unit) if learned is None else learned
        return [with_learned(self.kernel, values) for values in each]

    @property
    def log_marginal_likelihood(self) -> Array:
        """(M,) the log density of each output's observations."""
        xp, whitener = namespace(self), self.posterior.whitener
        counts = (xp.diagonal(whitener, axis1=-2, axis2=-1) != 0).sum(axis=-1)
        log_units = counts.astype(whitener.dtype) * xp.log(abs(self.outputs.unit))
        if self.curvature is not None:
            log_units += self.curvature * xp.nansum(self.observed, axis=-2)
        return self.posterior.log_likelihood - log_units

    @property
    def status(self) -> Array:
        """`NUMERICAL_FAILURE` if a traced fit could not be repaired, and else `CONVERGED`."""
        xp = namespace(self)
        converged = xp.isfinite(self.posterior.log_likelihood).all(axis=-1)
        return xp.where(converged, int(Status.CONVERGED), int(Status.NUMERICAL_FAILURE))

    def predict(self, x: ArrayLike) -> Prediction:
        """At (..., D) points, the (..., M) means and variances; (...) if `y` was a vector."""
        (mean, variance), shape = self._at_each(_queries.predict, x)
        return _shaped(self._moments(mean, variance), shape, x)

    def interval(self, x: ArrayLike, level: float = 0.95) -> tuple[Array, Array]:
        """The low and high ends of the function's central interval, shaped as for `predict`."""
        share = as_scalar(level, "level")
        require((share > 0) & (share < 1), share, "level", "between 0 and 1")
        (mean, variance), shape = self._at_each(_queries.predict, x)
        return _shaped(self._ends(mean, variance, share), shape, x)

    def covariance(self, x: ArrayLike) -> Array:
        """Between the function's values at Q <= 4,096 points: (M, Q, Q); (Q, Q) for a vector y."""
        given, n_rows, _ = self._jointly(x)
        mean, joint = call_wide(_queries.joint, *given)
        mean, joint, unit = in_common(
            mean[:, :n_rows], joint[:, :n_rows, :n_rows], self.outputs.unit
        )
        if self.curvature is not None:
            bend = self.curvature[:, None]
            mean = warping.unwarped_mean(mean, joint.diagonal(0, 1, 2), bend)
            joint = warping.unwarped_covariance(
                mean[..., None], mean[:, None], joint, bend[..., None]
            )
        joint = joint * unit[:, None, None] ** 2
        return like_input(joint[0] if self.single_output else joint, x)

    def sample(self, key: Array, x: ArrayLike, n: int = 1) -> Array:
        """`n` joint draws of the function at up to 4,096 points: (n, ..., M)."""
        (given, n_rows, shape), n = self._jointly(x), as_count(n, "n")
        check_entries(n=n, points=math.prod(shape))
        real = np.arange(len(given[2])) < n_rows
        draws = call_wide(_queries.sample, *given, real, as_key(key), n=n)[:, :n_rows]
        return like_input(self._values(draws).reshape(n, *shape), x)

    def sample_function(self, key: Array) -> "FunctionSample":
        """One draw of the whole function, which can be called anywhere and differentiated.

        Its prior part is 1,024 random waves, so the kernel needs a `spectrum`. Over keys, its
        values have the model's mean and covariance. Use `jax.vmap` for many draws.
        """
        kernel, posterior, _ = self._in_common_dtype(self.posterior.x)
        waves, weights = call_wide(
            _queries.draw_function, kernel, posterior, self.errors, as_key(key)
        )
        drawn = dataclasses.replace(self, posterior=posterior._replace(weights=weights))
        return FunctionSample(drawn, waves)

    def leave_one_out(self) -> LeaveOneOut:
        """How well each row is predicted from the others, with the hyperparameters kept.

        Under tracing, the rows of padding are there too, as NaN.
        """
        excess, variance = call_wide(_queries.left_out, self.posterior)
        xp = namespace(self, excess)
        observed, excess, variance = in_common(self.observed, excess, variance)
        mean, variance = observed - excess, xp.where(xp.isnan(observed), np.nan, variance)
        found = LeaveOneOut(
            self._values(observed),
            *self._moments(mean, variance),
            xp.sign(self.outputs.unit)[None] * excess / xp.sqrt(variance),
            *self._ends(mean, variance, 0.95),
        )
        rows = slice(None if is_traced(self.n_rows) else int(self.n_rows))
        return jax.tree.map(lambda a: a[rows, 0] if self.single_output else a[rows], found)

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.outputs.unit) != 1:
            return f"gp.Model({self.kernel}, ...)"
        lines = [f"Gaussian process with a {self.kernel} kernel"]
        errors = np.nan if self.errors is None else self.errors
        shared: Any = (np.isnan(errors) & ~np.isnan(self.observed)).any(axis=0)
        outputs = zip(*self.hyperparameters, strict=True)
        for i, (lengthscale, variance, noise, _) in enumerate(outputs):
            name = self.names[i] if self.names else f"output {i}"
            lengths = ", ".join(f"{length:.3g}" for length in lengthscale)
            lines.append(
                f"- {name}: lengthscales {lengths}; deviation {variance**0.5:.3g}; "
                f"noise {f'{noise:.3g}' if shared[i] else 'as given'}"
            )
        return "\n".join(lines)

    def _values(self, modelled: Array) -> Array:
        """(..., M) modelled values in the user's units."""
        if self.curvature is not None:
            modelled, bend = in_common(modelled, self.curvature)
            modelled = warping.unwarp(modelled, bend.reshape((1,) * (modelled.ndim - 1) + (-1,)))
        return self.outputs.undo(modelled)

    def _moments(self, mean: Array, variance: Array) -> Prediction:
        """(Q, M) normal predictions in the user's units."""
        if self.curvature is not None:
            mean, variance, bend = in_common(mean, variance, self.curvature[None])
            mean = warping.unwarped_mean(mean, variance, bend)
            variance = warping.unwarped_covariance(mean, mean, variance, bend)
        variance, unit = in_common(variance, self.outputs.unit)
        return Prediction(self.outputs.undo(mean), variance * unit[None] ** 2)

    def _ends(self, mean: Array, variance: Array, level: Any) -> tuple[Array, Array]:
        xp = namespace(self, mean, level)
        ndtri = jax.scipy.special.ndtri if is_traced(level) else NormalDist().inv_cdf
        reach = xp.asarray(ndtri((1 + level) / 2), mean.dtype) * xp.sqrt(variance)
        ends = self._values(mean - reach), self._values(mean + reach)
        return xp.minimum(*ends), xp.maximum(*ends)

    def _at_each(self, query: Any, x: ArrayLike, *more: Any) -> tuple[Any, tuple[int, ...]]:
        """A query's (Q, M) answers at the points, and the shape of a prediction there."""
        points, shape = self._scaled(x)
        padded = points if is_traced(self) else pad_to_bucket(points, fine_from=4096)
        answers = call_wide(query, *self._in_common_dtype(padded, *more))
        return jax.tree.map(lambda values: values[: len(points)], answers), shape

    def _jointly(self, x: ArrayLike) -> tuple[tuple[Any, ...], int, tuple[int, ...]]:
        """The padded arguments of a joint query, the number of points, and a prediction's shape."""
        points, shape = self._scaled(x)
        n_rows = as_count(len(points), "The number of points in x", most=MOST_ROWS)
        require(namespace(points).abs(points) < np.inf, points, "x", "finite")
        padding = bucket_size(n_rows, fine_from=64) - n_rows
        points = namespace(points).pad(points, ((0, padding), (0, 0)))
        return self._in_common_dtype(points), n_rows, shape

    def _scaled(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """The points as scaled (Q, D) rows, and the shape of a prediction at them."""
        d, m = len(self.inputs.unit), len(self.outputs.unit)
        if self.space is not None and not self.space.linear:
            points = self.space.features(self.space.to_unit(x))
        elif self.columns and labels_of(x):
            points = as_columns(x, self.columns, "x")
        else:
            points = as_floats(x, "x")
        if d == 1 and points.shape[-1:] != (1,):
            points = points[..., None]
        if points.shape[-1:] != (d,):
            raise ValueError(f"x must have shape (..., {d}), like the data, not {points.shape}.")
        shape = points.shape[:-1] if self.single_output else (*points.shape[:-1], m)
        return self.inputs.apply(points.reshape(-1, d)), shape

    def _in_common_dtype(self, points: Array, *more: Any) -> tuple[Any, ...]:
        """The kernel, the posterior, the points and anything more, in one dtype."""
        leaves, structure = jax.tree.flatten((self.posterior, points, *more))
        leaves = in_common(*leaves)
        return cast_kernel(self.kernel, leaves[0].dtype), *jax.tree.unflatten(structure, leaves)


@pytree(tag="gp.FunctionSample")
class FunctionSample:
    """What `Model.sample_function` returns."""

    model: Model  # with the weights of this draw
    waves: _queries.Waves

    def __call__(self, x: ArrayLike) -> Array:
        """The values at (..., D) points, shaped as for `Model.predict`."""
        values, shape = self.model._at_each(_queries.evaluate, x, self.waves)
        return _shaped(self.model._values(values), shape, x)


def _shaped(answers: Any, shape: tuple[int, ...], x: ArrayLike) -> Any:
    return like_input(jax.tree.map(lambda values: values.reshape(shape), answers), x)


def cast_kernel(kernel: Kernel, dtype: np.dtype) -> Kernel:
    """The kernel with its float fields cast to `dtype`."""
    return jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, kernel)
