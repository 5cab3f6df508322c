"""The surrogate search with default settings on real problems, beside the peers' kept runs.

`python -m tests.benchmarks.surrogate_wide [part ...]`, where the parts are `tuning`, `held_out`,
`bbob`, `hard_cases` and `many_variables`. The last takes ten minutes, and runs only if named.
"""

import resource
import sys
import time

import jax
import numpy as np

import jaxmoo
from jaxmoo import evolution, problems, surrogate
from tests.benchmarks import surrogate_peers as peers
from tests.benchmarks.surrogate_workloads import BBOB, HELD_OUT, TUNING, hypervolume
from tests.benchmarks.timing import cases, header, row, runs_peer, sized

SEEDS = cases(range(10))
_RESOLUTION = 1e-5  # of a gap; the largest hypervolumes are known no better


def solve(design, f, seed):
    state = jaxmoo.initialize(design, jax.random.key(seed))
    return jaxmoo.summarize(jaxmoo.run_python(state, f, progress=False))


def our_gap(workload, seed):
    """The gap of a run by ask and tell, in float64 as the peers' are."""
    rng = np.random.default_rng(seed)

    def f(x):
        y, g = workload.observe(workload.as_array(x), rng)
        return (y, g) if workload.n_constraints else y

    x = solve(workload.design(), f, seed).evaluated_x
    return workload.gap(workload.hypervolume(workload.as_array(x)))


def their_gaps(peer, name, workload):
    return [workload.gap(volume) for volume, _ in peers.kept(peer, name)]


def gaps_table(title, workloads):
    header(f"{title}: median gap (runs)", "Problem", "jaxmoo", *peers.PEERS)
    ratios = {"Optuna's better sampler": [], "Ax": []}
    for name, workload in cases(workloads.items()):
        runs = {"jaxmoo": [our_gap(workload, seed) for seed in SEEDS]}
        runs |= {peer: their_gaps(peer, name, workload) for peer in peers.PEERS}
        gap = {who: max(np.median(each), _RESOLUTION) for who, each in runs.items() if each}
        row(name, *(f"{gap[who]:.2g} ({len(runs[who])})" if who in gap else "" for who in runs))
        if name.startswith("RE"):
            optuna = min(value for who, value in gap.items() if who.startswith("Optuna"))
            ratios["Optuna's better sampler"].append(gap["jaxmoo"] / optuna)
            ratios["Ax"] += [gap["jaxmoo"] / gap["Ax"]] if "Ax" in gap else []
    for peer, each in ratios.items():
        mean = np.exp(np.log(each).mean())
        print(
            f"\nOn {len(each)} RE problems, over {peer}: {mean:.2g}, and at worst {max(each):.2g}."
        )


def tuning():
    gaps_table("Tuning", TUNING)


def held_out():
    gaps_table("Held out", HELD_OUT)


def bbob():
    header("bbob-biobj, share of targets reached", "Peer", "Functions", "jaxmoo", "Peer")
    if not runs_peer("cocoex"):
        return
    ours = {name: our_gap(workload, 0) for name, workload in cases(BBOB.items())}
    for peer in peers.PEERS:
        theirs = {name: their_gaps(peer, name, BBOB[name]) for name in ours}
        if pairs := [(ours[name], gaps[0]) for name, gaps in theirs.items() if gaps]:
            reached = np.array(pairs)[..., None] <= np.geomspace(1, 1e-5, 26)
            row(peer, len(pairs), *reached.mean(axis=(0, 2)).round(3))


def hard_cases():
    header("Hard cases, 10 seeds", "Case", "Measure", "Median", "Worst (seeds)")
    cube = [(0, 1)] * 4

    def report(case, measure, value, worst=max):
        values = [value(seed) for seed in SEEDS]
        bad = worst(values)
        row(case, measure, f"{np.median(values):.3g}", f"{bad:.3g} ({values.count(bad)})")

    def random_point(seed):
        return np.random.default_rng(seed).uniform(0.1, 0.9, 3)

    def bowl(penalty, seed):
        def f(x):
            return np.where(x[:, 0] > 0.8, penalty, np.square(x - [0.6, 0.3, 0.45]).sum(axis=1))

        return solve(surrogate.design(cube[:3], 1, budget=sized(40, smoke=2)), f, seed).fun

    def zdt1(penalty, seed):
        def f(x):
            return np.where(x[:, 1:2] > 0.8, penalty, problems.zdt1(x))

        front = solve(surrogate.design(cube, 2, budget=60), f, seed).front_y
        return hypervolume(front, np.full(2, 1.1))

    def ball(seed):
        def f(x):
            return x[:, :2], np.linalg.norm(x - random_point(seed), axis=1, keepdims=True) - 0.08

        g = solve(surrogate.design(cube[:3], 2, budget=40, constraints=1), f, seed).evaluated_g
        return min(np.flatnonzero(g <= 0) + 1, default=np.inf)

    def desirability(seed):
        slopes = np.array([[3, -1], [1, 2], [0.5, 1]])

        def score(y):
            misses = np.abs(y - random_point(seed) @ slopes) / 0.05
            return -np.sqrt(np.clip(1 - misses, 0, 1).prod(axis=1))

        design = surrogate.design(cube[:3], 2, budget=30, scalarize=score)
        return -solve(design, lambda x: x @ slopes, seed).fun

    def pieces(problem, ends, seed):
        """A piece counts if a point lies in it, and near the Pareto set."""
        m = problem.n_objectives
        x = solve(surrogate.design(problem.bounds, m, budget=60), problem, seed).front_x
        cells = np.digitize(x[x[:, m - 1 :].mean(axis=1) < 0.02, : m - 1], ends)
        return len(np.unique(cells[(cells % 2).all(axis=1)], axis=0))

    zdt3 = problems.get("zdt3", 4), [0, 0.09, 0.18, 0.26, 0.4, 0.46, 0.61, 0.66, 0.82, 0.86]
    dtlz7 = problems.get("dtlz7", 5), [0, 0.26, 0.63, 0.87]
    penalties = cases((np.nan, 1e3, 1e6))
    for p in penalties:
        report(f"A bowl, of which a fifth gives {p:g}", "least value", lambda s, p=p: bowl(p, s))
    for p in sized(penalties, smoke=()):
        report(f"ZDT1, of which a fifth gives {p:g}", "hypervolume", lambda s, p=p: zdt1(p, s), min)
    others = [
        ("A feasible ball of radius 0.08", "evaluations to find it", ball, max),
        ("A narrow desirability", "its value after 30", desirability, min),
        ("ZDT3", "pieces found, of 5", lambda seed: pieces(*zdt3, seed), min),
        ("DTLZ7", "pieces found, of 4", lambda seed: pieces(*dtlz7, seed), min),
    ]
    for case in sized(others, smoke=()):
        report(*case)


def ellipsoids(n_variables):
    """Two rotated quadratics with a condition number of 10, each 1 at the other's minimum."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(0.15, 0.85, (2, n_variables))
    rotation = np.linalg.qr(rng.normal(size=(n_variables, n_variables)))[0]
    axes = rotation * np.geomspace(1, 10, n_variables)[None] ** 0.5
    axes /= np.linalg.norm((centres[0] - centres[1]) @ axes)
    return lambda x: np.square((x[:, None] - centres) @ axes).sum(axis=2)


def many_variables():
    title = "60 variables, 2,000 evaluations in batches of 50: hypervolume"
    header(title, "Problem", "Best evolution", "jaxmoo", "Seconds", "Peak GB")
    box = [(0, 1)] * 60
    for name, f, reference in (("Ellipsoids", ellipsoids(60), 2), ("ZDT1", problems.zdt1, 4.4)):

        def volume(design, f=f, reference=reference):
            return hypervolume(solve(design, f, 0).front_y, np.full(2, reference))

        recipes = evolution.nsga2, evolution.nsga3, evolution.front_only, evolution.age_fitness
        evolved = [
            recipe(box, 2, budget=2000, population=n) for recipe in recipes for n in (20, 50)
        ]
        best, start = max(map(volume, evolved)), time.perf_counter()
        ours = volume(surrogate.design(box, 2, budget=2000, batch=50))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(name, f"{best:.4g}", f"{ours:.4g}", f"{time.perf_counter() - start:.0f}", f"{peak:.1f}")


if __name__ == "__main__":
    usual = sized(["tuning", "held_out", "bbob", "hard_cases"], smoke=["tuning", "bbob"])
    for part in sys.argv[1:] or usual:
        globals()[part]()
