"""A simulated fed-batch fermentation."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo.problems._registry import Facts, register

_BOUNDS = [(60, 120), (0.05, 18), (293, 303), (0.05, 18), (0.01, 0.5), (500, 700), (5, 6.5)]
_MOST_HOURS = 2500


@register(7, lambda d: Facts(_BOUNDS, (25.935, 57.612, 935.5)))
def penicillin(x: jax.Array) -> jax.Array:
    """Minus the yield of penicillin, the carbon dioxide given off, and the hours of fermentation.

    Liang and Lai 2021, "Scalable Bayesian optimization accelerates process optimization of
    penicillin production", with BoTorch's objectives and reference point. The variables are the
    first volume and biomass, the temperature, the first glucose, the feed's rate and strength, and
    the pH. It runs in steps of an hour until the tank is full, the glucose gone or the yield falls.
    """
    volume, biomass, kelvin, glucose, feed, strength, ph = x
    evaporation = 2.5e-4 * jnp.expm1((373 - kelvin) / 20)
    acid, energy = 10**-ph, 1.9872 * kelvin
    vigour = 7000 * jnp.exp(-5100 / energy) - jnp.exp(33 * math.log(10) - 50_000 / energy)
    fastest = 0.092 * vigour / (1 + 1e-10 / acid + acid / 7e-5)

    def hour(carry: Any, _: None) -> tuple[Any, None]:
        tank, running = carry
        volume, biomass, glucose, product, _, _ = tank
        glucose = jnp.maximum(glucose, 0)  # it is negative only once the run is over
        inflow = feed - evaporation * volume
        dilution = inflow / volume
        growth = biomass * fastest * glucose / (0.15 * biomass + glucose)
        made = biomass * 0.005 * glucose / (2e-4 + glucose + 10 * glucose**2)
        eaten = growth / 0.45 + made / 0.9 + 0.014 * biomass
        more_biomass, gain = growth - dilution * biomass, made - (0.04 + dilution) * product
        more_glucose = feed * strength / volume - eaten - dilution * glucose
        gas = 0.143 * more_biomass + 4e-7 * biomass + 1e-4
        changes = (inflow, more_biomass, more_glucose, gain, gas, 1)
        tank = [jnp.where(running, a + b, a) for a, b in zip(tank, changes, strict=True)]
        return (tank, running & (tank[0] <= 180) & (tank[2] >= 0) & (gain >= 1e-11)), None

    start = [volume, biomass, glucose, *[jnp.zeros_like(volume)] * 3]
    *_, product, gas, hours = lax.scan(hour, (start, jnp.array(True)), length=_MOST_HOURS)[0][0]
    return jnp.stack([-product, gas, hours])
