"""Numbers that say how good a set of objective values is."""

from jaxmoo.indicators._attainment import Attainment, attainment
from jaxmoo.indicators._contributions import hypervolume_contributions
from jaxmoo.indicators._distances import epsilon, gd, igd, igd_plus
from jaxmoo.indicators._estimate import Estimate, estimate_hypervolume
from jaxmoo.indicators._hypervolume import (
    hypervolume,
    hypervolume_history,
    hypervolume_limit,
)
from jaxmoo.indicators._reference import reference_point

__all__ = [
    "Attainment",
    "Estimate",
    "attainment",
    "epsilon",
    "estimate_hypervolume",
    "gd",
    "hypervolume",
    "hypervolume_contributions",
    "hypervolume_history",
    "hypervolume_limit",
    "igd",
    "igd_plus",
    "reference_point",
]
