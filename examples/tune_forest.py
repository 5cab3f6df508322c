"""Tune a scikit-learn forest for error against size, on 4 workers and across a crash.

The first attempt is cut off, as by a power failure. The second is the very same call. It keeps what
had finished, and makes again only the evaluations that were under way.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

import jaxmoo
from jaxmoo import pareto, space

train, test, train_digits, test_digits = train_test_split(
    *load_digits(return_X_y=True), random_state=0
)
variables = {
    "n_estimators": space.integer(1, 60, log=True),
    "max_leaf_nodes": space.integer(4, 300, log=True),
    "criterion": space.categorical(["gini", "entropy"]),
    "bootstrap": space.boolean(),
    "max_samples": space.real(0.1, 1, when={"bootstrap": True}),
}


def evaluate(settings):
    forest = ExtraTreesClassifier(**settings, random_state=0).fit(train, train_digits)
    nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
    return {"error": 1 - forest.score(test, test_digits), "nodes": nodes}


def tune(checkpoint):
    key, objectives = jax.random.key(0), ["error", "nodes"]
    return jaxmoo.optimize(
        evaluate, variables, objectives, budget=30, key=key, workers=4, checkpoint=checkpoint
    )


def crash_while_tuning(checkpoint):
    attempt = subprocess.Popen([sys.executable, __file__, checkpoint])
    while attempt.poll() is None and n_saved(checkpoint) < 4:
        time.sleep(0.1)
    attempt.kill()
    attempt.wait()
    print(f"Killed with {n_saved(checkpoint)} evaluations saved.")


def n_saved(checkpoint):
    return int(jaxmoo.load(checkpoint).n_evaluations) if Path(checkpoint).exists() else 0


if sys.argv[1:]:
    tune(sys.argv[1])
else:
    with tempfile.TemporaryDirectory() as folder:
        crash_while_tuning(f"{folder}/forest.npz")
        result = tune(f"{folder}/forest.npz")
    print(result, pd.DataFrame(result.evaluations()).tail().to_string(), sep="\n")
    hoped = {"error": 0.05, "nodes": 2000}
    print("Nearest to the hope:", result.subset(pareto.choose(result, aspiration=hoped)), sep="\n")
