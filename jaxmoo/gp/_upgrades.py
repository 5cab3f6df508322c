"""Models in older files."""

import numpy as np

from jaxmoo._tracing.tags import Fields, upgrade
from jaxmoo.gp._model import Model
from jaxmoo.gp._profiles import KERNELS_BY_NAME


@upgrade(Model, version=1)
def _with_kernel_as_part(old: Fields) -> Fields:
    return old | {"kernel": KERNELS_BY_NAME[old["kernel"]]}


@upgrade(Model, version=2)
def _with_observations(old: Fields) -> Fields:
    """The observations are the covariance times the weights."""
    posterior = old["posterior"]
    whitener, weights = np.asarray(posterior.whitener, float), np.asarray(posterior.weights)
    real = np.diagonal(whitener, axis1=-2, axis2=-1) != 0
    factor = np.linalg.inv(whitener + ~real[..., None] * np.eye(real.shape[-1]))
    residuals = (factor @ (factor.mT @ weights[..., None]))[..., 0]
    observed = np.where(
        real, np.asarray(posterior.hyperparameters.mean)[..., None] + residuals, np.nan
    )
    n_rows = real.shape[-1] - real.any(axis=-2)[..., ::-1].argmax(axis=-1)
    return old | {"observed": observed.mT.astype(weights.dtype), "n_rows": np.int32(n_rows)}
