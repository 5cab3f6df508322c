"""A tour of jaxmoo. It prints what it finds, and saves pictures in ./pictures."""

from pathlib import Path

import jax
import jax.numpy as jnp
import pandas as pd
from matplotlib import pyplot
from vega_datasets import local_data

import jaxmoo
from jaxmoo import bezier, identification, indicators, pareto, plot, problems, surrogate, symbolic

PICTURES = Path("pictures")


def save(name):
    PICTURES.mkdir(exist_ok=True)
    pyplot.savefig(PICTURES / f"{name}.png", dpi=110)
    pyplot.close()
    print(f"Saved {PICTURES / name}.png")


def efficient_cars():
    """Which cars does no other beat on both power and fuel economy?"""
    cars = pd.read_json(local_data.cars.filepath)  # Auto MPG; some rows have missing values
    merits = cars[["Horsepower", "Miles_per_Gallon"]]
    efficient = pareto.is_pareto_efficient(merits, minimize=False)
    print(f"{efficient.sum()} of {len(cars)} cars are efficient:")
    print(cars.loc[efficient, ["Name", *merits]].sort_values("Horsepower").to_string(index=False))
    plot.front(merits, minimize=False)
    save("cars")
    plot.domination_depth(merits, minimize=False)
    save("depth")


def searched_front():
    """What is the front of a function that we can afford to evaluate 40 times?"""
    problem = problems.get("branin_currin")
    design = surrogate.design(
        problem.bounds, ["Branin", "Currin"], budget=40, reference=problem.reference
    )
    result = jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design, jax.random.key(0)), problem))
    print(result)
    print(f"Hypervolume {indicators.hypervolume(result, result.reference):.1f} of 59.4")
    plot.progress(result)
    save("progress")
    return result


def smooth_front(result):
    """Can a few control points stand for the front that we found?"""
    front = result.subset(pareto.dominates(result, result.reference))
    found = bezier.fit_front(front, degree=4)
    print(found)
    print("Halfway along it:", found.model([0.5, 0.5]).round(2))
    plot.bezier(found, front)
    save("bezier")


def evolved_formula():
    """Which formula explains a car's fuel economy best for its size?"""
    cars = pd.read_json(local_data.cars.filepath).dropna()
    inputs = cars[["Weight_in_lbs", "Horsepower", "Displacement"]]
    result = symbolic.fit(inputs, cars["Miles_per_Gallon"], key=jax.random.key(0), budget=20_000)
    print(result)
    plot.knee(result, complexity=0, names=["Complexity", "Error, miles per gallon"])
    save("formulas")


def certified_front():
    """Which of six noisy alternatives are optimal, if two of them are dear to evaluate?"""
    means = jnp.array([[0.15, 0.7], [0.4, 0.4], [0.7, 0.15], [0.42, 0.43], [0.6, 0.6], [0.3, 0.8]])

    def simulate(key, x):
        return means[x] + jax.random.uniform(key, (len(x), 2), minval=-0.1, maxval=0.1)

    design = identification.design(
        ["A1", "A2", "A3", "A4", "A5", "A6"],
        ["y1", "y2"],
        bounds=(0, 1),
        epsilon=0.05,
        cost=[1, 1, 1, 1, 5, 5],
        budget=400,
    )
    key = jax.random.key(2)
    state = jaxmoo.run(jaxmoo.initialize(design), simulate, key=key)
    print(jaxmoo.summarize(state), end="\n\n")

    state = jaxmoo.run(identification.extend_budget(state, 4000), simulate, key=key)
    result = jaxmoo.summarize(state)
    print(result.report(), end="\n\n")
    print(pd.DataFrame(result.table()).iloc[:, :6].to_string(index=False))
    plot.uncertain_front(result)
    save("identification")


def announce(step, *args):
    print(f"\n=== {step.__doc__}\n")
    return step(*args)


if __name__ == "__main__":
    announce(efficient_cars)
    announce(smooth_front, announce(searched_front))
    announce(evolved_formula)
    announce(certified_front)
