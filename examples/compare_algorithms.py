"""Four algorithms on six problems over 30 seeds, with the table and the figure for a paper."""

import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib import pyplot

import jaxmoo
from jaxmoo import evolution, indicators, plot, problems, study

names = sys.argv[1:] or ["zdt1", "zdt2", "zdt3", "zdt6", "dtlz2", "dtlz7"]
algorithms = [evolution.nsga2, evolution.nsga3, evolution.front_only, evolution.age_fitness]
keys, counts = jax.random.split(jax.random.key(0), 30), np.arange(250, 5001, 250)

_, panels = pyplot.subplots(2, 3, figsize=(12, 7), layout="constrained")
volumes = {}
for name, ax in zip(names, panels.flat, strict=False):
    problem = problems.get(name, n_variables=8)

    def hypervolume(state, reference=problem.reference):
        return indicators.hypervolume(jaxmoo.summarize(state), reference)

    for algorithm in algorithms:
        design = algorithm(problem.bounds, problem.n_objectives, budget=5000, population=50)
        _, history = study.run(design, problem, keys, at=counts, record=hypervolume, progress=False)
        volumes[name, algorithm.__name__] = history.values
        plot.history(history.values, counts, label=algorithm.__name__, name="Hypervolume", ax=ax)
    ax.set_title(name)

print(pd.DataFrame(study.compare(volumes, minimize=False, key=keys[0])).to_string(index=False))
Path("pictures").mkdir(exist_ok=True)
pyplot.savefig("pictures/comparison.png", dpi=90)
