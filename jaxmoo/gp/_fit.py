"""From data to a model: with hyperparameters that are learned, or given."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxmoo._inputs.checks import as_floats, one_per, require
from jaxmoo._inputs.settings import as_instance
from jaxmoo._inputs.tables import as_table, column_names
from jaxmoo._precision import exact
from jaxmoo._precision.boundary import call_wide
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, is_traced, namespace
from jaxmoo.gp import inference
from jaxmoo.gp._data import in_column_order, scaled_data, scaled_noise, scaled_setting
from jaxmoo.gp._kernels import Kernel
from jaxmoo.gp._model import Model, cast_kernel
from jaxmoo.gp._profiles import as_kernel
from jaxmoo.gp.inference import Hyperparameters, Posterior
from jaxmoo.gp.learning import Priors, Targets, learn
from jaxmoo.gp.scaling import Scaling

# With x64 on the fit converges fully, so that finite differences agree with its derivative.
_TIGHT_STOPPING: dict[str, Any] = {"max_steps": 500, "least_gain": 1e-11}


def fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    kernel: Kernel | str | Callable[..., Any] = "matern52",
    noise: ArrayLike | None = None,
    priors: Priors | None = None,
    mask: ArrayLike | None = None,
) -> Model:
    """Fit an independent Gaussian process to each output, with a lengthscale for each input.

    The hyperparameters maximise the marginal likelihood times the priors, by L-BFGS. Each step
    takes O(N^3 + N^2 D) time; N is at most 4,096, N^2 D at most 2^29, and N^2 M at most 2^31.
    Derivatives with respect to the data, `noise` and `priors` include the hyperparameters' move.

    Args:
        x: (N, D) inputs, (N,), or a dict of columns. Rows may repeat.
        y: (N, M) outputs, or (N,). A NaN is a missing value of that output.
        kernel: `"matern52"`, `"rbf"`, a `Kernel`, or a function of two points. Its `learned`
            fields are fitted too, for each output.
        noise: The standard deviation of the noise, if it is known; 0 interpolates. It is one
            number, one for each output, or one for each row, (N,) or (N, M). The values where that
            is NaN share a noise that is learned.
        priors: By default `Priors()`.
        mask: (N,), false on padding.

    Example:
        >>> x = np.linspace(0, 3, 12)
        >>> model = fit(x, np.sin(x), noise=0)
        >>> model.predict([0.5, 1.5]).mean.round(2)
        array([0.48, 1.  ])
    """
    kernel = as_kernel(kernel)
    (inputs, scaled_x), (outputs, scaled_y) = scaled_data(x, y, kernel, mask)
    noise, errors = scaled_noise(noise, x, y, outputs, scaled_y)
    priors = Priors() if priors is None else as_instance(priors, Priors, "priors", "gp.Priors")
    for value in jax.tree.leaves(priors):
        require(as_floats(value, "priors") > 0, value, "A number in priors", "positive")
    priors = jax.tree.map(lambda value: namespace(value).asarray(value, scaled_x.dtype), priors)
    # Under `jit` or `grad` the model will work in this type, whatever it was fitted in.
    precision = float(max(np.finfo(exact.float_type()).eps, np.finfo(scaled_x.dtype).eps))
    data = (scaled_x, scaled_y, noise, errors, priors)
    posterior = call_wide(
        _fit_scaled, cast_kernel(kernel, scaled_x.dtype), *data, precision=precision
    )
    return _checked_model(kernel, x, y, inputs, outputs, posterior, scaled_y, errors)


def condition(
    x: ArrayLike,
    y: ArrayLike,
    *,
    lengthscale: ArrayLike,
    variance: ArrayLike = 1,
    noise: ArrayLike = 0,
    mean: ArrayLike = 0,
    kernel: Kernel | str | Callable[..., Any] = "matern52",
    mask: ArrayLike | None = None,
) -> Model:
    """The posterior for given hyperparameters, in the units of the data. It is differentiable.

    If the covariance cannot be factorised, as with repeated rows and no noise, noise is added until
    it can, and `hyperparameters.noise` shows how much. A setting that is labelled, such as a dict,
    follows the columns of x or y.

    Args:
        x, y, kernel, mask: As for `fit`.
        lengthscale: One value, (D,) or (M, D).
        variance, mean: Of the function, for each output.
        noise: Its standard deviation: one number, or one for each output or each row.

    Example:
        >>> condition([0, 1], [1, 2], lengthscale=1).predict([0, 100]).mean.round(6)
        array([1., 0.])
    """
    kernel = as_kernel(kernel)
    (inputs, scaled_x), (outputs, scaled_y) = scaled_data(x, y, kernel, mask)
    shape = (len(outputs.unit), len(inputs.unit))
    lengths = as_floats(in_column_order(lengthscale, x, "lengthscale"), "lengthscale")
    if lengths.shape not in ((), shape[1:], shape):
        raise ValueError(f"lengthscale must be one value, or have shape {shape[1:]} or {shape}.")
    require(lengths > 0, lengths, "lengthscale", "positive")
    level = one_per(as_floats(in_column_order(mean, y, "mean"), "mean"), shape[0], "mean", "output")
    require(namespace(level).abs(level) < np.inf, level, "mean", "finite")
    common, errors = scaled_noise(0 if noise is None else noise, x, y, outputs, scaled_y)
    if errors is not None:
        require(~namespace(errors).isnan(errors) | (scaled_y != scaled_y), errors, "noise", "known")
    given = (
        namespace(lengths).broadcast_to(lengths, shape),
        inputs.unit,
        scaled_setting(in_column_order(variance, y, "variance"), outputs.unit**2, "variance"),
        0 * outputs.unit if common is None else common,
        outputs.apply(level[None])[0],
    )
    scaled_x, scaled_y, lengths, unit, *rest = in_common(scaled_x, scaled_y, *given)
    hyperparameters = Hyperparameters(lengths / unit[None], *rest)
    posterior = call_wide(
        _condition_scaled,
        cast_kernel(kernel, scaled_x.dtype),
        hyperparameters,
        scaled_x,
        scaled_y,
        errors,
    )
    return _checked_model(kernel, x, y, inputs, outputs, posterior, scaled_y, errors)


@functools.partial(jax.jit, static_argnames="precision")
def _fit_scaled(
    kernel: Kernel,
    x: jax.Array,
    y: jax.Array,
    noise: jax.Array | None,
    errors: jax.Array | None,
    priors: Priors,
    precision: float,
) -> Posterior:
    known = None if noise is None else noise.astype(x.dtype)
    stop = _TIGHT_STOPPING if precision < np.finfo(np.float32).eps else {}
    targets = Targets(y.T, None if errors is None else errors.T.astype(x.dtype))
    found = learn(kernel, priors, x, targets, noise=known, precision=precision, **stop)
    return inference.condition(kernel, found.hyperparameters, x, y.T, found.fields, targets.errors)


@jax.jit
def _condition_scaled(
    kernel: Kernel, hyperparameters: Hyperparameters, x: jax.Array, y: jax.Array, errors: Any
) -> Posterior:
    errors = None if errors is None else errors.T.astype(x.dtype)
    return inference.condition(kernel, hyperparameters, x, y.T, errors=errors)


def _checked_model(
    kernel: Kernel,
    x: ArrayLike,
    y: ArrayLike,
    inputs: Scaling,
    outputs: Scaling,
    posterior: Posterior,
    observed: Array,
    errors: Array | None,
) -> Model:
    """The `Model`. It raises if a concrete posterior could not be factorised."""
    if not is_traced(posterior) and not np.isfinite(posterior.log_likelihood).all():
        raise FloatingPointError(
            "The covariance could not be factorised. Rescale x and y, or if the kernel is your "
            "own, check that it is finite and positive definite."
        )
    columns, names = (tuple(column_names(table) or ()) or None for table in (x, y))
    values = as_table(y, "y")
    data = posterior, observed, np.asarray(len(values), np.int32), errors
    return Model(kernel, columns, values.ndim == 1, inputs, outputs, *data, names=names)
