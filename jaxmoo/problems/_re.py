"""The RE suite, in its two forms: with constraints, and with their violation as an objective.

Tanabe and Ishibuchi 2020, "An easy-to-use real-world multi-objective optimization problem suite".
Integer and stock-size variables are real, and are rounded inside the formulas. A reference point
is a tenth of the front's range beyond its nadir: the published nadir for `re21` to `re41` and
`re61`, and for the others that of a long search.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxmoo.problems import _mechanics, _surfaces
from jaxmoo.problems._engineering import BEAM_BOUNDS, CAR_BOUNDS
from jaxmoo.problems._mechanics import Outputs
from jaxmoo.problems._registry import Facts, register


class _Model(NamedTuple):
    """The formulas and bounds that the two forms of a problem share."""

    formula: Callable[[jax.Array], Outputs]
    bounds: Sequence[tuple[float, float]]
    n_constraints: int
    summary: str


def _unconstrained(name: str, model: _Model, *reference: float) -> Callable[..., Any]:
    def formula(x: jax.Array) -> jax.Array:
        y, g = model.formula(x)
        return jnp.stack([*y, jnp.maximum(jnp.stack(g), 0).sum()] if g else y)

    last = " The last objective is the total violation of its constraints."
    summary = model.summary + last * bool(model.n_constraints)
    return _registered(formula, name, summary, Facts(model.bounds, reference))


def _constrained(name: str, model: _Model, *reference: float) -> Callable[..., Any]:
    def formula(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        y, g = model.formula(x)
        return jnp.stack(y), jnp.stack(g)

    facts = Facts(model.bounds, reference, n_constraints=model.n_constraints)
    return _registered(formula, name, f"{model.summary} It returns `(y, g)`.", facts)


def _registered(formula: Any, name: str, summary: str, facts: Any) -> Callable[..., Any]:
    formula.__name__ = formula.__qualname__ = name
    formula.__doc__ = f"{summary}\n\nFrom the RE suite of Tanabe and Ishibuchi 2020."
    return register(len(facts.bounds), lambda d: facts)(formula)


_FOUR_BARS = _Model(
    _mechanics.four_bar_truss,
    [(1, 3), (math.sqrt(2), 3), (math.sqrt(2), 3), (1, 3)],
    0,
    "A four-bar truss's volume and displacement.",
)
_CONCRETE = _Model(
    _mechanics.concrete_beam,
    [(0.2, 15), (0, 20), (0, 40)],
    2,
    "A reinforced concrete beam's cost. At a width of 0 its constraints are not finite.",
)
_VESSEL = _Model(
    _mechanics.pressure_vessel,
    [(1, 100), (1, 100), (10, 200), (10, 240)],
    3,
    "A pressure vessel's cost.",
)
_HATCH = _Model(_mechanics.hatch_cover, [(0.5, 4), (0.5, 50)], 4, "A hatch cover's weight.")
_SPRING = _Model(
    _mechanics.coil_spring, [(1, 70), (0.6, 3), (0.09, 0.5)], 5, "A coil spring's volume."
)
_TWO_BARS = _Model(
    _mechanics.two_bar_truss,
    [(1e-5, 100), (1e-5, 100), (1, 3)],
    3,
    "A two-bar truss's volume and stress.",
)
_WELD = _Model(_mechanics.welded_beam, BEAM_BOUNDS, 4, "A welded beam's cost and deflection.")
_BRAKE = _Model(
    _mechanics.disc_brake,
    [(55, 80), (75, 110), (1000, 3000), (11, 20)],
    4,
    "A disc brake's mass and stopping time. At equal radii they are not finite.",
)
_CRASH = _Model(_surfaces.frontal_crash, [(1, 3)] * 5, 0, "`vehicle_safety`, by its other name.")
_REDUCER = _Model(
    _mechanics.speed_reducer,
    [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
    11,
    "A speed reducer's weight and shaft stress.",
)
_GEARS = _Model(
    _mechanics.gear_train, [(12, 60)] * 4, 1, "A gear train's error of ratio and largest gear."
)
_INJECTOR = _Model(
    _surfaces.rocket_injector,
    [(0, 1)] * 4,
    0,
    "A rocket injector's face temperature, flame length and tip temperature.",
)
_SIDE = _Model(_surfaces.side_impact, CAR_BOUNDS, 10, "`car_side_impact`, with unscaled limits.")
_SHIP = _Model(
    _mechanics.ship,
    [(150, 274.32), (20, 32.31), (13, 25), (10, 11.71), (14, 18), (0.63, 0.75)],
    9,
    "A bulk carrier's cost per tonne, its weight, and minus its yearly cargo.",
)
_DRAINS = _Model(
    _mechanics.storm_drains,
    [(0.01, 0.45), (0.01, 0.1), (0.01, 0.1)],
    7,
    "Five costs of a storm drainage system.",
)
_CAB = _Model(
    _surfaces.car_cab,
    CAR_BOUNDS,
    0,
    "A car's weight and eight loads in a crash, with its four random variables at their means.",
)

re21 = _unconstrained("re21", _FOUR_BARS, 3051.222, 0.04372386)
re22 = _unconstrained("re22", _CONCRETE, 396.8012, 198.017)
re23 = _unconstrained("re23", _VESSEL, 6435.675, 1417537)
re24 = _unconstrained("re24", _HATCH, 523.7189, 48.7101)
re25 = _unconstrained("re25", _SPRING, 0.4406083, 2447136)
re31 = _unconstrained("re31", _TWO_BARS, 550.0029, 9070832, 21295912)
re32 = _unconstrained("re32", _WELD, 41.56045, 19317.76, 467569274)
re33 = _unconstrained("re33", _BRAKE, 5.909523, 3.327261, 27.5)
re34 = _unconstrained("re34", _CRASH, 1698.549, 11.20566, 0.28646)
re35 = _unconstrained("re35", _REDUCER, 7062.784, 1796.137, 437.0948)
re36 = _unconstrained("re36", _GEARS, 6.524092, 60.4, 0.3912927)
re37 = _unconstrained("re37", _INJECTOR, 1.087551, 1.051759, 1.129434)
re41 = _unconstrained("re41", _SIDE, 41.66196, 4.51145, 13.33946, 10.44342)
re42 = _unconstrained("re42", _SHIP, -480, 17260, 5368, 14.62)
re61 = _unconstrained("re61", _DRAINS, 82602.58, 1482, 3110281, 7766173, 96522.78, 2.76094)
re91 = _unconstrained("re91", _CAB, 45.4, 1.106, 0.985, 0.83, 1.584, 1.188, 1.128, 1.041, 1.043)

concrete_beam = _constrained("concrete_beam", _CONCRETE, 396.8012)
pressure_vessel = _constrained("pressure_vessel", _VESSEL, 6435.675)
hatch_cover = _constrained("hatch_cover", _HATCH, 523.7189)
coil_spring = _constrained("coil_spring", _SPRING, 0.4406083)
cre21 = _constrained("cre21", _TWO_BARS, 0.1096, 109_800)
cre22 = _constrained("cre22", _WELD, 38.63, 0.0122)
cre23 = _constrained("cre23", _BRAKE, 5.71, 3.217)
cre24 = _constrained("cre24", _REDUCER, 6081, 1360)
cre25 = _constrained("cre25", _GEARS, 3.583, 49.4)
cre31 = _constrained("cre31", _SIDE, 44.69, 4.041, 12.7)
cre32 = _constrained("cre32", _SHIP, -567, 11310, 5176)
cre51 = _constrained("cre51", _DRAINS, 74900, 1481, 3_110_000, 7_422_000, 27470)
