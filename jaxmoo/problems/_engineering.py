"""Design problems from engineering. Their true fronts are not known."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo.problems import _mechanics, _surfaces
from jaxmoo.problems._registry import Facts, register


@register(5, lambda d: Facts((1, 3), (1864.72022, 11.81993945, 0.2903999384)))
def vehicle_safety(x: jax.Array) -> jax.Array:
    """A car's mass, acceleration in a frontal crash and toe-board intrusion, from five gauges.

    Liao, Li, Yang, Zhang and Li 2008, "Multiobjective optimization for crash safety design of
    vehicles using stepwise regression model", as problem RE3-5-4 of Tanabe and Ishibuchi 2020.
    """
    return jnp.stack(_surfaces.frontal_crash(x)[0])


BEAM_BOUNDS = [(0.125, 5), (0.1, 10), (0.1, 10), (0.125, 5)]


@register(4, lambda d: Facts(BEAM_BOUNDS, (40, 0.015), n_constraints=4))
def welded_beam(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The cost and deflection of a welded beam, under limits on shear, stress, shape and buckling.

    Deb and Sundar 2006, "Reference point based multi-objective optimization using evolutionary
    algorithms". The variables are the weld's size and length and the beam's depth and breadth.
    """
    y, g = _mechanics.welded_beam(x, polar=1, rigidity=64746.022)
    return jnp.stack(y), jnp.stack(g) / np.array([13_600, 30_000, 4.875, 6000], x.dtype)


CAR_BOUNDS = [(0.5, 1.5), (0.45, 1.35), (0.5, 1.5), (0.5, 1.5), (0.875, 2.625), *[(0.4, 1.2)] * 2]


@register(7, lambda d: Facts(CAR_BOUNDS, (45.4872, 4.5114, 13.3394), n_constraints=10))
def car_side_impact(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A car's weight, the pubic force and the pillar's velocity in a side impact, with ten limits.

    Gu et al. 2001, "Optimisation and robustness for crashworthiness of side impact", with the
    objectives of Jain and Deb 2014. Printed coefficients differ between sources; these give the
    values of pymoo's version, with the two material constants at 0.345 and 0.192.
    """
    y, g = _surfaces.side_impact(x)
    return jnp.stack(y), jnp.stack(g) / np.array(_surfaces.SIDE_IMPACT_LIMITS, x.dtype)
