"""Pictures. Each takes `ax=`, returns what it drew on, and never calls `show`."""

from jaxmoo.plot._bezier import bezier
from jaxmoo.plot._effects import effects, leave_one_out
from jaxmoo.plot._fronts import domination_depth, front, knee
from jaxmoo.plot._identification import uncertain_front
from jaxmoo.plot._indicators import attainment, history, progress
from jaxmoo.plot._inputs import efficient_inputs
from jaxmoo.plot._models import contours, surfaces

__all__ = [
    "attainment",
    "bezier",
    "contours",
    "domination_depth",
    "effects",
    "efficient_inputs",
    "front",
    "history",
    "knee",
    "leave_one_out",
    "progress",
    "surfaces",
    "uncertain_front",
]
