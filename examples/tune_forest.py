"""Tune a scikit-learn forest for error against size, in 30 evaluations."""

import jax
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

import jaxmoo
from jaxmoo import pareto, space, surrogate

train, test, train_digits, test_digits = train_test_split(
    *load_digits(return_X_y=True), random_state=0
)


def evaluate(batch):
    rows = []
    for settings in pd.DataFrame(batch).to_dict("records"):
        forest = ExtraTreesClassifier(**settings, random_state=0).fit(train, train_digits)
        nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
        rows.append([1 - forest.score(test, test_digits), np.log10(nodes)])
    return rows


variables = {
    "n_estimators": space.integer(1, 60, log=True),
    "max_leaf_nodes": space.integer(4, 300, log=True),
    "max_features": space.real(0.05, 1.0),
    "criterion": space.categorical(["gini", "entropy"]),
}
design = surrogate.design(variables, ["error", "log10_nodes"], budget=30)
result = jaxmoo.summarize(jaxmoo.run_python(jaxmoo.initialize(design, jax.random.key(0)), evaluate))
print(result)
print("\nA balanced choice:", result.subset(pareto.choose(result, [1, 1])), sep="\n")
