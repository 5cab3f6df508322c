"""The formulas of the RE suite's design problems. Each gives objectives, and constraints `g <= 0`.

The constants are those of the suite's own code, also where its sources print others.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

Outputs = tuple[list[jax.Array], list[jax.Array]]

# fmt: off
# The suite's list has 10 where its source has 3.10.
_BAR_AREAS = (
    0.2, 0.31, 0.4, 0.44, 0.6, 0.62, 0.79, 0.8, 0.88, 0.93, 1, 1.2, 1.24, 1.32, 1.4, 1.55, 1.58,
    1.6, 1.76, 1.8, 1.86, 2, 2.17, 2.2, 2.37, 2.4, 2.48, 2.6, 2.64, 2.79, 2.8, 3, 3.08, 3.16, 3.41,
    3.52, 3.6, 3.72, 3.95, 3.96, 4, 4.03, 4.2, 4.34, 4.4, 4.65, 4.74, 4.8, 4.84, 5, 5.28, 5.4, 5.53,
    5.72, 6, 6.16, 6.32, 6.6, 7.11, 7.2, 7.8, 7.9, 8, 8.4, 8.69, 9, 9.48, 10, 10.27, 11, 11.06,
    11.85, 12, 13, 14, 15,
)
_WIRE_GAUGES = (
    0.08, 0.092, 0.105, 0.12, 0.135, 0.148, 0.162, 0.177, 0.192, 0.207, 0.225, 0.244, 0.263, 0.283,
    0.307, 0.331, 0.362, 0.394, 0.4375, 0.5,
)
# fmt: on


def _nearest(value: jax.Array, stock: tuple[float, ...]) -> jax.Array:
    sizes = np.array(stock, value.dtype)
    return jnp.asarray(sizes)[jnp.abs(sizes - value).argmin()]


def four_bar_truss(x: jax.Array) -> Outputs:
    a, b, c, d = x
    volume = 200 * (2 * a + math.sqrt(2) * b + jnp.sqrt(c) + d)
    displacement = 0.02 * (1 / a + math.sqrt(2) * (1 / b - 1 / c) + 1 / d)
    return [volume, displacement], []


def concrete_beam(x: jax.Array) -> Outputs:
    steel, width, depth = _nearest(x[0], _BAR_AREAS), x[1], x[2]
    strength = steel * (depth - 7.735 * steel / width)
    return [29.4 * steel + 0.6 * width * depth], [180 - strength, depth / width - 4]


def pressure_vessel(x: jax.Array) -> Outputs:
    (shell, head), (radius, length) = jnp.round(x[:2]) / 16, x[2:]
    cost = (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + shell**2 * (3.1661 * length + 19.84 * radius)
    )
    volume = math.pi * radius**2 * (length + 4 * radius / 3)
    return [cost], [0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume]


def hatch_cover(x: jax.Array) -> Outputs:
    flange, height = x
    bending, shear = 4500 / (flange * height), 1800 / height
    deflection, buckling = 562 / (700 * flange * height**2), 7000 * flange**2
    shares = [bending / 700, shear / 450, deflection / 1.5, bending / buckling]
    return [flange + 120 * height], [share - 1 for share in shares]


def coil_spring(x: jax.Array) -> Outputs:
    """One of the suite's six constraints is 0 everywhere, and is left out."""
    coils, diameter, wire = jnp.round(x[0]), x[1], _nearest(x[2], _WIRE_GAUGES)
    index = diameter / wire
    wahl = (4 * index - 1) / (4 * index - 4) + 0.615 / index
    compliance = 8 * coils * index**3 / (11.5e6 * wire)
    g = [
        8000 * wahl * index / (math.pi * wire**2) - 189_000,
        1000 * compliance + 1.05 * (coils + 2) * wire - 14,
        3 - index,
        300 * compliance - 6,
        700 * compliance - 1.25,
    ]
    return [math.pi**2 * diameter * wire**2 * (coils + 2) / 4], g


def two_bar_truss(x: jax.Array) -> Outputs:
    first, second, height = x
    long, short = jnp.sqrt(16 + height**2), jnp.sqrt(1 + height**2)
    volume, stress = first * long + second * short, 20 * long / (first * height)
    return [volume, stress], [volume - 0.1, stress - 1e5, 80 * short / (second * height) - 1e5]


def welded_beam(x: jax.Array, polar: float = 2, rigidity: float = 4.013 * 5e6 / 196) -> Outputs:
    """Sources differ in the factors of the weld's polar moment and of the buckling load."""
    size, length, depth, breadth = x
    cost = 1.10471 * size**2 * length + 0.04811 * depth * breadth * (14 + length)
    deflection = 2.1952 / (depth**3 * breadth)
    radius = jnp.sqrt(length**2 + (size + depth) ** 2) / 2
    direct = 6000 / (math.sqrt(2) * size * length)
    moment = polar * (length**2 / 12 + (size + depth) ** 2 / 4)
    torsional = direct * (14 + length / 2) * radius / moment
    shear = jnp.sqrt(direct**2 + torsional**2 + direct * torsional * length / radius)
    stress = 504_000 / (depth**2 * breadth)
    buckling = rigidity * (1 - 0.0282346 * depth) * depth * breadth**3
    return [cost, deflection], [shear - 13_600, stress - 30_000, size - breadth, 6000 - buckling]


def disc_brake(x: jax.Array) -> Outputs:
    inner, outer, force, surfaces = x
    squares, cubes = outer**2 - inner**2, outer**3 - inner**3
    torque = force * surfaces * cubes / squares
    g = [
        20 - (outer - inner),
        force / (3.14 * squares) - 0.4,
        2.22e-3 * force * cubes / squares**2 - 1,
        900 - 0.0266 * torque,
    ]
    return [4.9e-5 * squares * (surfaces - 1), 9.82e6 / torque], g


def speed_reducer(x: jax.Array) -> Outputs:
    face, module, teeth, spans, shafts = x[0], x[1], jnp.round(x[2]), x[3:5], x[5:]
    pitch = module * teeth
    weight = (
        0.7854 * face * module**2 * (10 * teeth**2 / 3 + 14.933 * teeth - 43.0934)
        + (shafts**2 * (7.477 * shafts + 0.7854 * spans - 1.508 * face)).sum()
    )
    torsion = np.array([1.69e7, 1.575e8], x.dtype)
    stresses = 10 * jnp.sqrt((745 * spans / pitch) ** 2 + torsion) / shafts**3
    g = [
        1 / (face * module * pitch) - 1 / 27,
        1 / (face * pitch**2) - 1 / 397.5,
        *(spans**3 / (pitch * shafts**4) - 1 / 1.93),
        pitch - 40,
        face / module - 12,
        5 - face / module,
        1.9 + 1.5 * shafts[0] - spans[0],
        1.9 + 1.1 * shafts[1] - spans[1],
        stresses[0] - 1300,
        stresses[1] - 1100,
    ]
    return [weight, stresses[0]], g


def gear_train(x: jax.Array) -> Outputs:
    a, b, c, d = teeth = jnp.round(x)
    error = jnp.abs(6.931 - c * d / (a * b))
    return [error, teeth.max()], [error / 6.931 - 0.5]


def ship(x: jax.Array) -> Outputs:
    """The suite multiplies the distance by the speed for the days at sea, and so does this."""
    length, beam, depth, draught, knots, block = x
    displacement = 1.025 * length * beam * draught * block
    froude = 0.5144 * knots / jnp.sqrt(9.8065 * length)
    admiralty = 4456.51 + block * (4977.06 * block - 8105.61)
    admiralty += froude * (block * (12817 - 10847.2 * block) - 6960.32)
    power = displacement ** (2 / 3) * knots**3 / admiralty
    steel = 0.034 * length**1.7 * beam**0.7 * depth**0.4 * block**0.5
    outfit = length**0.8 * beam**0.6 * depth**0.3 * block**0.1
    light = steel + outfit + 0.17 * power**0.9
    deadweight = displacement - light

    at_sea, daily_fuel = 5000 / 24 * knots, 0.00456 * power + 0.2
    cargo = deadweight - daily_fuel * (at_sea + 5) - 2 * jnp.sqrt(deadweight)
    trips = 350 / (at_sea + cargo / 4000 + 1)
    capital = 0.26 * (2000 * steel**0.85 + 3500 * outfit + 2400 * power**0.8)
    voyage = 105 * daily_fuel * at_sea + 6.3 * deadweight**0.8
    yearly_cost = capital + 40_000 * deadweight**0.3 + voyage * trips
    metacentre = 0.53 * draught + (0.085 - 0.002 / block) * beam**2 / draught
    g = [
        6 - length / beam,
        length / depth - 15,
        length / draught - 19,
        draught - 0.45 * deadweight**0.31,
        draught - 0.7 * (depth + 1),
        deadweight - 500_000,
        3000 - deadweight,
        froude - 0.32,
        0.07 * beam + 1 + 0.52 * depth - metacentre,
    ]
    return [yearly_cost / (cargo * trips), light, -cargo * trips], g


def storm_drains(x: jax.Array) -> Outputs:
    storage, treatment, overflow = x
    product = storage * treatment
    y = [
        106780.37 * (treatment + overflow) + 61704.67,
        3000 * storage,
        305_700 * 2289 / (0.06 * 2289) ** 0.65 * treatment,
        250 * 2289 * jnp.exp(2.74 - 39.75 * treatment + 9.9 * overflow),
        25 * (1.39 / product + 4940 * overflow - 80),
    ]
    g = [
        0.00139 / product + 4.94 * overflow - 1.08,
        0.000306 / product + 1.082 * overflow - 1.0986,
        12.307 / product + 49408.24 * overflow - 45948.98,
        2.098 / product + 8046.33 * overflow - 16696.71,
        2.138 / product + 7883.39 * overflow - 10705.04,
        0.417 * product + 1721.26 * overflow - 2136.54,
        0.164 / product + 631.13 * overflow - 604.48,
    ]
    return y, g
