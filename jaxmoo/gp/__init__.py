"""Gaussian process regression that stays sound in float32."""

from jaxmoo.gp import _upgrades  # noqa: F401
from jaxmoo.gp._fit import condition, fit
from jaxmoo.gp._kernels import Kernel, Stationary, learned
from jaxmoo.gp._kernels import learned_values as learned_values
from jaxmoo.gp._model import FunctionSample, LeaveOneOut, Model, Prediction
from jaxmoo.gp._model import cast_kernel as cast_kernel
from jaxmoo.gp._pairs import Pairs as Pairs
from jaxmoo.gp._profiles import RBF, Matern52
from jaxmoo.gp._profiles import as_kernel as as_kernel
from jaxmoo.gp.inference import Hyperparameters
from jaxmoo.gp.learning import LogNormal, Priors

__all__ = [
    "RBF",
    "FunctionSample",
    "Hyperparameters",
    "Kernel",
    "LeaveOneOut",
    "LogNormal",
    "Matern52",
    "Model",
    "Prediction",
    "Priors",
    "Stationary",
    "condition",
    "fit",
    "learned",
]
