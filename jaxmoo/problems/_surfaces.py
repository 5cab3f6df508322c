"""Design problems whose formulas are polynomials that were fitted to simulations."""

import jax

from jaxmoo.problems._mechanics import Outputs

SIDE_IMPACT_LIMITS = (1, 0.32, 0.32, 0.32, 32, 32, 32, 4, 9.9, 15.7)


def frontal_crash(x: jax.Array) -> Outputs:
    a, b, c, d, e = x
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    acceleration = (
        6.5856
        + a * (1.15 - 0.1106 * a - 0.3695 * d + 0.0861 * e)
        + b * (0.3628 * d - 1.0427)
        + c * (0.9738 - 0.3437 * c)
        + d * (0.8364 + 0.1764 * d)
    )
    intrusion = (
        -0.0551
        + a * (0.0181 - 0.0073 * b)
        + b * (0.1024 - 0.0241 * b + 0.024 * c - 0.0118 * d)
        + c * (0.0421 - 0.0204 * d - 0.008 * e)
        + 0.0109 * d**2
    )
    return [mass, acceleration, intrusion], []


def side_impact(x: jax.Array) -> Outputs:
    a, b, c, d, e, f, g = x
    pillar, floor = 0.345, 0.192
    weight = 1.98 + 4.9 * a + 6.67 * b + 6.98 * c + 4.01 * d + 1.78 * e + 1e-5 * f + 2.73 * g
    pubic_force = 4.72 - 0.5 * d - 0.19 * b * c
    pillar_velocity = 10.58 - b * (0.674 * a + 1.95 * pillar)
    door_velocity = 16.45 - 0.489 * c * g - 0.843 * e * f
    abdomen_load = 1.16 - 0.3717 * b * d - 0.0484 * floor * c
    chest_viscous = [
        0.261
        - a * (0.0159 * b + 0.188 * pillar)
        - 0.019 * b * g
        + 0.0144 * c * e
        + 0.08045 * floor * f,
        0.214
        - a * (0.131 * pillar + 0.0704 * floor)
        + b * (0.03099 * f - 0.018 * (b + g))
        + c * (0.0208 * pillar + 0.121 * floor)
        + e * (0.00817 - 0.00364 * f),
        0.74 + b * (0.227 * b - 0.61) - floor * (0.163 * c + 0.166 * g),
    ]
    rib_deflection = [
        28.98 + 3.818 * c - 4.2 * a * b + 6.63 * floor * f - 7.77 * pillar * g,
        33.86 + 2.95 * c - 5.057 * a * b + pillar * (22 * floor - 11 * b - 9.98 * g),
        46.36 - 9.9 * b - 12.9 * pillar * a,
    ]
    loads = [abdomen_load, *chest_viscous, *rib_deflection, pubic_force]
    loads += [pillar_velocity, door_velocity]
    y = [weight, pubic_force, (pillar_velocity + door_velocity) / 2]
    return y, [load - limit for load, limit in zip(loads, SIDE_IMPACT_LIMITS, strict=True)]


def car_cab(x: jax.Array) -> Outputs:
    """The side impact's weight, and its loads as shares of their limits, with the ribs averaged."""
    (weight, *_), g = side_impact(x)
    shares = [1 + excess / limit for excess, limit in zip(g, SIDE_IMPACT_LIMITS, strict=True)]
    # Two coefficients differ from those of the side impact.
    weight, abdomen = weight - 0.03 * x[4], shares[0] - 0.4356 * 0.192 * x[2]
    return [weight, abdomen, *shares[1:4], sum(shares[5:7], shares[4]) / 3, *shares[7:]], []


def rocket_injector(x: jax.Array) -> Outputs:
    angle, fuel, oxygen, tip = x
    face_temperature = (
        0.692
        + angle * (0.477 - 0.167 * angle - 0.0129 * fuel - 0.0634 * oxygen - 0.0521 * tip)
        + fuel * (0.0796 * fuel - 0.687 - 0.0257 * oxygen + 0.00156 * tip)
        + oxygen * (0.0877 * oxygen - 0.08 + 0.00198 * tip)
        + tip * (0.0184 * tip - 0.065)
    )
    flame_length = (
        0.153
        + angle * (0.175 * angle - 0.322 + 0.0185 * fuel - 0.251 * oxygen + 0.0134 * tip)
        + fuel * (0.396 - 0.0701 * fuel + 0.179 * oxygen + 0.0296 * tip)
        + oxygen * (0.424 + 0.015 * oxygen + 0.0752 * tip)
        + tip * (0.0226 + 0.0192 * tip)
    )
    tip_temperature = (
        0.37
        + angle * (0.0141 * fuel - 0.205 + 0.208 * oxygen + tip * (0.353 - 0.184 * tip))
        + angle**2 * (0.202 * fuel - 0.135 - 0.281 * oxygen)
        + fuel * (0.0307 + oxygen * (0.281 * (oxygen - angle) - 0.0301))
        + fuel**2 * (0.0998 - 0.342 * angle - 0.245 * oxygen)
        + oxygen * (0.108 - 0.226 * oxygen - 0.0497 * tip)
        + tip * (1.019 - 0.423 * tip)
    )
    return [face_temperature, flame_length, tip_temperature], []
