"""The surrogate loop beside its peers: `python -m tests.benchmarks.surrogate [part ...]`.

The parts are `gaps`, `speed`, `large_step` and `scalar` (spotoptim needs Python 3.13).
"""

import sys
import time

import jax
import numpy as np

import jaxmoo
from jaxmoo import problems, scalarize, surrogate
from tests.benchmarks import surrogate_peers as peers
from tests.benchmarks.surrogate_wide import our_gap, their_gaps
from tests.benchmarks.surrogate_workloads import TEXTBOOK, Workload
from tests.benchmarks.timing import cases, header, row, runs_peer, seconds, sized


def gaps():
    header(
        "Median hypervolume gap",
        "Problem",
        "jaxmoo, 20 seeds",
        "First 10",
        "Random",
        "BoTorch (runs)",
    )
    for name, workload in cases(TEXTBOOK.items()):
        ours = [our_gap(workload, seed) for seed in cases(range(20))]
        random, botorch = (their_gaps(peer, name, workload) for peer in ("Random", "BoTorch"))
        theirs = f"{np.median(botorch):.3g} ({len(botorch)})" if botorch else ""
        row(name, *(f"{np.median(each):.3g}" for each in (ours, ours[:10], random)), theirs)


def speed():
    header("One run, s", "Problem", "Optuna", "Compiled", "With compilation")
    if has_peer := runs_peer("optuna") and runs_peer("torch"):
        import optuna.samplers._gp.sampler  # noqa: F401 (so that it is not charged for loading)
        import torch  # noqa: F401

    for name in cases(("BraninCurrin", "ZDT1", "DTLZ2")):
        jax.clear_caches()
        workload = TEXTBOOK[name]
        state = jaxmoo.initialize(workload.design(), jax.random.key(0))
        first, later = seconds(lambda s=state, f=workload.f: jaxmoo.summarize(jaxmoo.run(s, f)))
        start = time.perf_counter()
        if has_peer:
            peers.run("Optuna GP", workload, 0)
        peer = time.perf_counter() - start
        row(
            name,
            f"{peer:.1f}",
            f"{later:.2f} ({peer / later:.0f}x)",
            f"{first:.1f} ({peer / first:.1f}x)",
        )


def large_step():
    header(
        "One step at 500 observations in 20 variables, s", "BoTorch", "Compiled", "With compilation"
    )
    n_variables, n_observations = sized((20, 500), smoke=(2, 12))
    problem = problems.get("zdt1", n_variables)
    workload = Workload(problem, problem.bounds, np.array([1.1, 7]), 0)
    x = peers.random_search(workload, 0, n_observations)
    state = jaxmoo.initialize(
        surrogate.design(problem.bounds, 2, budget=2 * n_observations, reference=[1.1, 7]),
        jax.random.key(0),
    )
    first, later = seconds(lambda: jaxmoo.choose_next(jaxmoo.update(state, x, problem(x))))
    start = time.perf_counter()
    if runs_peer("botorch"):
        peers.botorch_step(workload, x, problem(x))
    row(f"{time.perf_counter() - start:.1f}", f"{later:.2f}", f"{first:.1f}")


def scalar():
    if runs_peer("spotoptim"):
        from spotoptim import SpotOptim

    header("Weighted Fonseca-Fleming", "Method", "Within 1e-4", "s per run", "First call, s")
    bounds, score = [(-4, 4)] * 2, scalarize.weighted_sum([0.5, 0.5])
    budget = sized(30, smoke=16)

    def ours(seed):
        settings = {"budget": budget, "n_initial": 15, "scalarize": score, "progress": False}
        return surrogate.minimize(
            problems.fonseca_fleming, bounds, key=jax.random.key(seed), **settings
        ).fun

    def theirs(seed):
        settings = {"max_iter": budget, "n_initial": 15, "seed": seed, "fun_mo2so": score}
        return SpotOptim(fun=problems.fonseca_fleming, bounds=bounds, **settings).optimize().fun

    methods = [("`surrogate.minimize`", ours, 20)]
    if runs_peer("spotoptim"):
        methods.append(("spotoptim", theirs, 3))
    for name, method, n_seeds in methods:
        hits, times = 0, []
        for seed in cases(range(n_seeds)):
            start = time.perf_counter()
            hits += abs(method(seed) - 0.490067) < 1e-4
            times.append(time.perf_counter() - start)
        row(name, f"{hits} of {n_seeds}", f"{np.median(times):.3f}", f"{times[0]:.1f}")


if __name__ == "__main__":
    usual = ["gaps", "speed", "large_step"]
    for part in sys.argv[1:] or sized(usual, smoke=[*usual, "scalar"]):
        globals()[part]()
