"""The studies behind `format_1_*.npz`: checkpoints in format 1, with half of the runs done."""

import jax

from jaxmoo import evolution, problems, study
from tests.instances import simulate_six, six_alternatives


def evolved(**options):
    design = evolution.nsga2([(-4, 4)], 2, budget=24, population=8, minimize=[True, False])
    keys = jax.random.split(jax.random.key(0), 4)
    return study.run(design, problems.schaffer_n1, keys, at=[16], progress=False, **options)


def identified(**options):
    keys = jax.random.split(jax.random.key(0), 4)
    return study.run(six_alternatives(budget=100), simulate_six, keys, progress=False, **options)
