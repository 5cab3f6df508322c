"""Search with Gaussian processes, for objectives that are expensive to evaluate."""

from jaxmoo.surrogate import _upgrades  # noqa: F401
from jaxmoo.surrogate._acquisition import (
    Acquisition,
    ChebyshevImprovement,
    ExpectedImprovement,
    HypervolumeImprovement,
    Progress,
    SampledHypervolumeImprovement,
)
from jaxmoo.surrogate._design import MOST_FEATURES as MOST_FEATURES
from jaxmoo.surrogate._design import Design, design
from jaxmoo.surrogate._expected import (
    log_expected_hypervolume_improvement,
    log_expected_improvement,
)
from jaxmoo.surrogate._minimize import minimize
from jaxmoo.surrogate._model import model
from jaxmoo.surrogate._result import Result
from jaxmoo.surrogate._settings import LARGEST_BUDGET as LARGEST_BUDGET
from jaxmoo.surrogate._state import State

__all__ = [
    "Acquisition",
    "ChebyshevImprovement",
    "Design",
    "ExpectedImprovement",
    "HypervolumeImprovement",
    "Progress",
    "Result",
    "SampledHypervolumeImprovement",
    "State",
    "design",
    "log_expected_hypervolume_improvement",
    "log_expected_improvement",
    "minimize",
    "model",
]
