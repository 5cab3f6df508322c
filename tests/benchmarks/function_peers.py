"""For the calls in `tests/calls.py` that have a peer: its name, and a function of the arguments."""

import warnings

import moocore
import numpy as np
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.operators.crossover.sbx import cross_sbx
from pymoo.operators.mutation.pm import mut_pm
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

RNG = np.random.default_rng(0)


def attainment(costs):
    runs = [moocore.filter_dominated(run) for run in costs]
    labels = np.repeat(np.arange(len(runs)), list(map(len, runs)))
    return moocore.eaf(np.concatenate(runs), labels, percentiles=[1, 50, 100])


def select(costs, n):
    survival, pool = RankAndCrowding(), Population.new(F=costs)
    return len(survival.do(Problem(), pool, n_survive=n, random_state=RNG))


def crossover(mothers, fathers, key):
    ends, ones = np.tile([[0.0], [1.0]], mothers.shape[1]), np.ones((len(mothers), 1))
    return cross_sbx(
        np.stack([mothers, fathers]), *ends, 15 * ones, ones / 2, ones / 2, random_state=RNG
    )


def mutation(x, key):
    ends, ones = np.tile([[0.0], [1.0]], x.shape[1]), np.ones(len(x))
    return mut_pm(x, *ends, 20 * ones, ones / x.shape[1], at_least_once=False, random_state=RNG)


def gaussian_process(x, y):
    kernel = 1.0 * kernels.Matern(np.ones(x.shape[1]), nu=2.5) + kernels.WhiteKernel(0.01)
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y).alpha_


def of_moocore(function, **options):
    return "moocore", lambda **arguments: function(*arguments.values(), **options)


PEERS = {
    "pareto.is_pareto_efficient": of_moocore(moocore.is_nondominated, keep_weakly=True),
    "pareto.rank": of_moocore(moocore.pareto_rank),
    "pareto.crowding_distance": ("pymoo", lambda costs: calc_crowding_distance(costs)),
    "indicators.hypervolume": of_moocore(moocore.hypervolume),
    "indicators.hypervolume_contributions": of_moocore(moocore.hv_contributions),
    "indicators.igd": of_moocore(moocore.igd),
    "indicators.igd_plus": of_moocore(moocore.igd_plus),
    "indicators.epsilon": of_moocore(moocore.epsilon_additive),
    "indicators.attainment": ("moocore", attainment),
    "sampling.latin_hypercube": (
        "SciPy",
        lambda key, n, bounds: qmc.LatinHypercube(len(bounds)).random(n),
    ),
    "sampling.halton": ("SciPy", lambda key, n, bounds: qmc.Halton(len(bounds)).random(n)),
    "gp.fit": ("scikit-learn", gaussian_process),
    "evolution.select": ("pymoo", select),
    "evolution.simulated_binary_crossover": ("pymoo", crossover),
    "evolution.polynomial_mutation": ("pymoo", mutation),
}
