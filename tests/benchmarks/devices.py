"""An accelerator beside two cores of the same machine: `python -m tests.benchmarks.devices`.

It needs only jaxmoo's own dependencies, and Linux. The two sides run at the same time, each in a
process with cores of its own. Data are on the device before the clock starts.
"""

import functools
import json
import os
import subprocess
import sys

import jax
import numpy as np

import jaxmoo
from jaxmoo import bezier, evolution, indicators, pareto, problems, study, surrogate
from tests.benchmarks.timing import cases, header, ms, row, seconds, sized
from tests.instances import simulate_six, six_alternatives


def cloud(*shape):
    return jax.device_put(np.random.default_rng(0).random(sized(shape, smoke=(4, 2)), np.float32))


def sphere(*shape):
    points = cloud(*shape)
    return points / jax.numpy.linalg.norm(points, axis=-1, keepdims=True)


def on_data(function, make, *shape):
    return functools.partial(jax.jit(function), make(*shape))


def volume(points):
    return indicators.hypervolume(points, np.full(points.shape[-1], 1.1, np.float32))


def population(size):
    f = problems.get("dtlz2")
    design = evolution.nsga2(f.bounds, 3, budget=10 * size, population=size)
    return functools.partial(jaxmoo.run, jaxmoo.initialize(design, jax.random.key(0)), f)


def runs(design, f, n_runs):
    keys = jax.random.split(jax.random.key(0), n_runs)
    return functools.partial(study.run, design, f, keys, progress=False)


def evolutions(n_runs):
    f = problems.get("zdt1")
    return runs(evolution.nsga2(f.bounds, 2, budget=10_000), f, n_runs)


def searches(n_runs):
    f = problems.get("zdt1", 4)
    return runs(surrogate.design(f.bounds, 2, budget=30), f, n_runs)


def simplex(n):
    t = cloud(n, 4)
    t /= t.sum(axis=1, keepdims=True)
    y = jax.numpy.sin(t @ np.random.default_rng(0).random((t.shape[1], 10), np.float32))
    return functools.partial(jax.jit(lambda t, y: bezier.fit(t, y, 5).model), t, y)


mask = functools.partial(on_data, pareto.is_pareto_efficient)
ranks = functools.partial(on_data, pareto.rank)
WORK = {
    "Mask of a cloud, 1,000,000 x 3": lambda: mask(cloud, 1_000_000, 3),
    "Mask of a front, 100,000 x 5": lambda: mask(sphere, 100_000, 5),
    "Masks of 10,000 sets of 200 x 3": lambda: mask(cloud, 10_000, 200, 3),
    "Ranks of 10,000 sets of 200 x 3": lambda: ranks(cloud, 10_000, 200, 3),
    "Ranks of a cloud, 50,000 x 3": lambda: ranks(cloud, 50_000, 3),
    "Hypervolumes of 10,000 fronts of 100 x 3": lambda: on_data(volume, sphere, 10_000, 100, 3),
    "Bézier fit of degree 5, 1,000,000 samples": lambda: simplex(1_000_000),
    "NSGA-II, 10 generations of 20,000": lambda: population(20_000),
    "1,024 runs of NSGA-II, 10,000 evaluations": lambda: evolutions(1024),
    "4,096 identifications of six": lambda: runs(six_alternatives(), simulate_six, 4096),
    "64 surrogate searches, 30 evaluations": lambda: searches(64),
}


def measure(names):
    print(json.dumps(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}"), flush=True)
    for name in names:
        print(json.dumps(seconds(WORK[name]())), flush=True)


def side(names, cores, **environment):
    """What `measure` prints in a process on these cores, line by line."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))]
    command = [*pinned, sys.executable, "-m", __spec__.name, "--measure", *names]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)
    return map(json.loads, process.stdout)


def compare(names):
    cores = sorted(os.sched_getaffinity(0))
    device, cpu = side(names, cores[2:] or cores), side(names, cores[:2], JAX_PLATFORMS="cpu")
    columns = "Work", "Device, ms", "Two cores, ms", "Ratio", "First call on the device, s"
    header(f"{next(device)}, beside {next(cpu)}", *columns)
    for name, (first, ours), (_, theirs) in zip(names, device, cpu, strict=True):
        row(name, ms(ours), ms(theirs), f"{theirs / ours:.1f}", f"{first:.1f}")


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[:1] == ["--measure"]:
        measure(words[1:])
    else:
        compare(cases(name for name in WORK if not words or any(w in name for w in words)))
