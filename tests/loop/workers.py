"""Functions for other processes, which must be able to import them."""

import os

import numpy as np

DRAWS = []


def dies_in_a_corner(x):
    if x["a"] > 0.6:
        os._exit(1)
    if x["a"] < 0.2:
        raise ArithmeticError("too small")
    return x["a"], 1 - x["a"] + x["b"]


def noted_draw(alternative):
    DRAWS.append(draw := np.random.default_rng().random(2))
    return draw
