"""Tables, rules, permutations, workers and Optuna: `python -m tests.benchmarks.experiments`."""

import functools
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import jax
import moocore
import numpy as np
import optuna
import pandas as pd

import jaxmoo
from jaxmoo import evolution, interop, pareto, space, surrogate
from tests.benchmarks.surrogate_workloads import HELD_OUT, TUNING
from tests.benchmarks.timing import cases, header, ms, row, runs_peer, seconds, sized

SEEDS = cases(range(10))
optuna.logging.set_verbosity(optuna.logging.ERROR)


def solve(design, f, seed, **options):
    state = jaxmoo.initialize(design, jax.random.key(seed))
    return jaxmoo.summarize(jaxmoo.run_python(state, f, progress=False, **options))


def materials(n, seed):
    """Random candidates with five descriptors, and two properties that depend on four of them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((n, 4)), columns=list("abcd"))
    frame["family"] = rng.choice(["oxide", "metal", "polymer"], n)
    shift, phase = (
        dict(zip(frame.family.unique(), rng.normal(0, 0.1, 3), strict=True)),
        rng.random(),
    )
    first = frame.a + 0.5 * (frame.b - 0.4) ** 2 + 0.2 * frame.c + frame.family.map(shift)
    second = (1 - frame.a) ** 2 + 0.3 * np.sin(3 * frame.b + phase) * frame.c
    return frame, np.column_stack([first, second])


def tables():
    columns = "Rows", "Evaluations", "Efficient rows", "Share found", "At random", "ms a step"
    header(f"A table of candidates, mean of {len(SEEDS)} tables", *columns)
    for n, budget in sized(((60, 24), (2000, 60), (100_000, 60)), smoke=()):
        found, counts, times = [], [], []
        for seed in SEEDS:
            frame, values = materials(n, seed)
            design, began = surrogate.design(space.table(frame), 2, budget=budget), time.time()
            result = solve(design, lambda x, values=values: values[x["row"]], seed)
            times.append((time.time() - began) / budget)
            best = np.flatnonzero(pareto.is_pareto_efficient(values))
            found.append(np.isin(best, result.front_x["row"]).mean())
            counts.append(len(best))
        shares = f"{np.mean(found):.2f}", f"{budget / n:.2g}"
        row(f"{n:,}", budget, f"{np.mean(counts):.0f}", *shares, ms(np.median(times)))


def mixtures():
    """Six shares that sum to 1, against the same search on five, penalised past the simplex."""
    names, centres = list("abcdef"), np.random.default_rng(0).dirichlet(np.ones(6), 2)
    rules = [space.linear(dict.fromkeys(names, 1), low=1, high=1), lambda x: x["a"] * x["b"] < 0.2]

    def distances(x):
        return np.square(x[:, None] - centres[None]).sum(axis=2)

    def as_constraint(x):
        return distances(np.column_stack([x, 1 - x.sum(axis=1)])), x.sum(axis=1) - 1

    front = distances(centres[0] + np.linspace(0, 1, 2000)[:, None] * (centres[1] - centres[0]))
    reference = 1.5 * front.max(axis=0)
    ways = {
        "rules": (
            surrogate.design(space.define(dict.fromkeys(names, (0, 1)), where=rules), 2, budget=40),
            lambda x: distances(np.column_stack(list(x.values()))),
        ),
        "a constraint on the outputs": (
            surrogate.design([(0, 1)] * 5, 2, budget=40, constraints=1),
            as_constraint,
        ),
    }
    columns = "Stated as", "Median gap", "Proposals that break it", "ms a step", "First run, s"
    header("A mixture of six, 40 evaluations", *columns)
    for name, (design, f) in sized(ways.items(), smoke=()):
        first, later = seconds(functools.partial(solve, design, f, 0))
        results = [solve(design, f, seed) for seed in SEEDS]
        volumes = [
            moocore.hypervolume(one.front_y, ref=reference) if len(one.front_y) else 0
            for one in results
        ]
        gap = 1 - np.median(volumes) / moocore.hypervolume(front, ref=reference)
        broken = sum((one.violation > 0).sum() for one in results)
        row(name, f"{gap:.3f}", f"{broken} of {40 * len(SEEDS)}", ms(later / 40), f"{first:.0f}")


def in_pymoo(f, n, budget, seed, is_order):
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover import ox, pntx
    from pymoo.operators.mutation import bitflip, inversion
    from pymoo.operators.sampling import rnd
    from pymoo.optimize import minimize

    class Batched(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = f(x)

    parts = rnd.BinaryRandomSampling(), pntx.TwoPointCrossover(), bitflip.BitflipMutation()
    if is_order:
        parts = rnd.PermutationRandomSampling(), ox.OrderCrossover(), inversion.InversionMutation()
    algorithm = NSGA2(
        100, parts[0], crossover=parts[1], mutation=parts[2], eliminate_duplicates=True
    )
    return minimize(Batched(n, 2, xl=0, xu=n - 1), algorithm, ("n_eval", budget), seed=seed).F


def discrete():
    rng, budget = np.random.default_rng(0), sized(20_000, smoke=200)
    cities, worth = rng.random((2, 40, 2)), rng.random((100, 2))

    pairs = rng.normal(size=(2, 60, 60)) * (rng.random((2, 60, 60)) < 0.2)

    def quadratic(x):
        return np.einsum("bi,mij,bj->bm", x * 1.0, pairs, x * 1.0, optimize=True)

    def tours(x):
        return np.linalg.norm(cities[:, x] - cities[:, np.roll(x, 1, axis=1)], axis=3).sum(axis=2).T

    work = {
        "Two tours of 40 cities": (space.permutation(40), tours, [25, 25]),
        "Two quadratics of 60 booleans": (space.boolean(60), quadratic, [30, 30]),
        "Worth and weight of 100 items": (
            space.boolean(100),
            lambda x: x @ worth * [-1, 1],
            [0, 55],
        ),
    }
    columns = "Problem", "Hypervolume", "pymoo's", "s", "pymoo's"
    header(f"NSGA-II on permutations and booleans, {budget:,} evaluations, median", *columns)
    for name, (variable, f, reference) in cases(work.items()):
        design = evolution.nsga2(variable, 2, budget=budget)
        runs = (
            lambda seed, design=design, f=f: solve(design, f, seed).front_y,
            functools.partial(in_pymoo, f, variable.size, budget, is_order=f is tours),
        )
        volumes = [
            [moocore.hypervolume(run(seed), ref=reference) for seed in SEEDS[:5]] for run in runs
        ]
        times = [seconds(functools.partial(run, 0))[1] for run in runs]
        row(name, *(f"{np.median(v):.4g}" for v in volumes), *(f"{t:.2f}" for t in times))


def sleeping(x):
    began = time.time()
    time.sleep(sized(0.5 + x[0] * 1000 % 1, smoke=0))
    return x[0], 1 - x[0] ** 0.5 + x[1:].sum(), began - time.time()


def on_dask():
    from distributed import Client, LocalCluster

    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return Client(
        LocalCluster(n_workers=4, threads_per_worker=1, host="127.0.0.1", **options)
    ).get_executor()


def workers():
    """The constraint, which always holds, carries the time that each evaluation took."""
    header(
        "4 workers, 60 evaluations of 0.5 to 1.5 s, with a checkpoint", "Executor", "Method", "Busy"
    )
    options = {"budget": sized(60, smoke=8), "constraints": 1}
    designs = {
        "evolution": evolution.nsga2(
            [(0, 1)] * 4, 2, population=20, keep_evaluations=True, **options
        ),
        "surrogate": surrogate.design([(0, 1)] * 4, 2, **options),
    }
    pools = {
        "threads": lambda: ThreadPoolExecutor(4),
        "processes": lambda: ProcessPoolExecutor(4, multiprocessing.get_context("spawn")),
        "Dask": on_dask,
    }
    for name, make in cases(pools.items()):
        with make() as pool, tempfile.TemporaryDirectory() as folder:
            for method, design in cases(designs.items()):
                given = {"batched": False, "executor": pool, "workers": 4}
                solve(design, lambda x: (*x[:2], -1), 0, batched=False, workers=4)  # compiles
                solve(design, sleeping, 0, until=1, **given)
                began = time.time()
                result = solve(design, sleeping, 1, checkpoint=f"{folder}/{method}", **given)
                row(name, method, f"{-result.evaluated_g.sum() / 4 / (time.time() - began):.1%}")


def with_sampler(workload, sampler):
    def objective(trial):
        suggest = {"r": trial.suggest_float, "i": trial.suggest_int}
        x = [
            suggest[kind](f"x{i}", low, high)
            if kind in suggest
            else trial.suggest_categorical(f"x{i}", list(range(high + 1)))
            for i, (kind, low, high) in enumerate(workload.variables)
        ]
        y, g = workload.truth([x])
        for i, value in enumerate(g[0]):
            trial.set_constraint(str(i), value)
        points.append(x)
        return y[0].tolist()

    points, began = [], time.perf_counter()
    study = optuna.create_study(directions=["minimize"] * len(workload.reference), sampler=sampler)
    study.optimize(objective, workload.budget)
    return workload.gap(workload.hypervolume(np.array(points, float))), time.perf_counter() - began


def in_optuna():
    from tests.benchmarks.surrogate_wide import our_gap

    columns = (
        "The search itself",
        "Sampler",
        "With `n_trials`",
        "`GPSampler`, one run",
        "s",
        "Its s",
    )
    header("As Optuna's sampler, 60 trials: median gap, and time", "Problem", *columns)
    for name in cases(("RE21", "RE24", "RE25", "RE35", "RE37")):
        workload = TUNING.get(name) or HELD_OUT[name]
        own = np.median([our_gap(workload, seed) for seed in sized(SEEDS, smoke=[])] or np.nan)
        runs = [
            np.median(
                [
                    with_sampler(
                        workload,
                        interop.OptunaSampler(
                            seed=seed, n_trials=n, n_startup_trials=sized(None, smoke=99)
                        ),
                    )
                    for seed in SEEDS
                ],
                axis=0,
            )
            for n in (None, workload.budget)
        ]
        peer = (np.nan, np.nan)
        if runs_peer("torch"):
            peer = with_sampler(workload, optuna.samplers.GPSampler(seed=0))
        gaps = own, runs[0][0], runs[1][0], peer[0]
        row(
            name,
            *(f"{gap:.2g}" for gap in gaps),
            f"{runs[0][1]:.2f}",
            f"{peer[1]:.1f} ({peer[1] / runs[0][1]:.0f}x)",
        )


if __name__ == "__main__":
    parts = {one.__name__: one for one in (tables, mixtures, discrete, workers, in_optuna)}
    for part in sys.argv[1:] or parts:
        parts[part]()
