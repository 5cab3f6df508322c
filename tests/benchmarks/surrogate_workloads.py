"""What the surrogate search is measured on, and how a run is scored."""

import contextlib
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import moocore
import numpy as np

from jaxmoo import problems, space, surrogate
from tests.benchmarks.timing import sized


class Workload(NamedTuple):
    f: Callable  # noise-free, of (B, D) points
    bounds: np.ndarray
    reference: np.ndarray
    best: float  # the largest hypervolume known
    noise: tuple = ()
    n_constraints: int = 0
    kinds: str = ""  # for each variable, "r" if real, "i" if an integer and "c" if a category
    textbook: bool = False  # 50 evaluations of which 10 are initial, with the reference given
    evaluations: int = 60

    @property
    def budget(self):
        return sized(50 if self.textbook else self.evaluations, smoke=11)

    @property
    def variables(self):
        """`(kind, low, high)` for each variable."""
        kinds = self.kinds or "r" * len(self.bounds)
        return [
            (kind, *(ends if kind == "r" else map(int, ends)))
            for kind, ends in zip(kinds, self.bounds.tolist(), strict=True)
        ]

    @property
    def space(self):
        if not self.kinds:
            return self.bounds
        make = {"r": space.real, "i": space.integer}
        return {
            f"x{i}": make[kind](low, high) if kind in make else space.categorical(range(high + 1))
            for i, (kind, low, high) in enumerate(self.variables)
        }

    def design(self):
        given = {"n_initial": 10, "reference": self.reference} if self.textbook else {}
        known = {"constraints": self.n_constraints, "noisy": bool(self.noise)}
        return surrogate.design(
            self.space, len(self.reference), budget=self.budget, **known, **given
        )

    def as_array(self, x):
        """Points of `space` as a (B, D) array."""
        if not self.kinds:
            return x
        xp = x["x0"].__array_namespace__()
        return xp.stack([x[f"x{i}"].astype(float) for i in range(len(self.kinds))], axis=1)

    def truth(self, x):
        """Objectives and constraints, with no noise."""
        outputs = self.f(np.asarray(x, float))
        y, g = outputs if self.n_constraints else (outputs, np.zeros((len(x), 0)))
        return np.asarray(y, float), np.asarray(g, float)

    def observe(self, x, rng):
        y, g = self.truth(x)
        return y + np.array(self.noise or 0) * rng.normal(size=y.shape), g

    def hypervolume(self, x):
        """The true hypervolume of the feasible points."""
        y, g = self.truth(x)
        return hypervolume(y[(g <= 0).all(axis=1)], self.reference)

    def gap(self, volume):
        """What a hypervolume lacks: as a share of the largest, but for the textbook cases."""
        return (self.best - volume) / (1 if self.textbook else self.best)


class Coco(Workload):
    """A function of COCO's bbob-biobj in 10 variables, whose own observer judges a run."""

    def hypervolume(self, x):
        """1 less the distance of COCO's indicator from the best known."""
        import cocoex

        problem = _coco_suite(*self.f.args).get_problem(0)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            problem.observe_with(cocoex.Observer("bbob-biobj", "result_folder: run"))
            for point in x:
                problem(point)
            problem.free()
            [info] = Path().rglob("*.info")
            return 1 - float(info.read_text("utf-8").rpartition("|")[2])


@functools.cache
def _coco_suite(function):
    import cocoex

    cocoex.log_level("error")
    return cocoex.Suite(
        "bbob-biobj", "instances: 1", f"dimensions: 10 function_indices: {function}"
    )


def _coco_values(function, x):
    with _coco_suite(function).get_problem(0) as problem:
        return np.array([problem(point) for point in x])


def hypervolume(y, reference):
    return moocore.hypervolume(y[(y < reference).all(axis=1)], reference)


def named(name, best, n_variables=None, n_objectives=None, **fields):
    problem = problems.get(name, n_variables, n_objectives)
    fields = {"n_constraints": problem.n_constraints, **fields}
    return Workload(problem, problem.bounds, problem.reference, best, **fields)


def mixed(x):
    """ZDT1's front, at the integer 3 and the last of four categories."""
    penalty = jnp.array([0.5, 1.0, 0.3, 0.0])[jnp.asarray(x[:, 3], int)]
    g = 1 + 4 * (x[:, 1] - 0.3) ** 2 + 0.05 * (x[:, 2] - 3) ** 2 + penalty
    return jnp.stack([x[:, 0], g - jnp.sqrt(x[:, 0] * g)], axis=1)


def shifted_dtlz2(x):
    """DTLZ2 with its optimum away from the centre of the box."""
    return problems.dtlz2(x + jnp.array([[0, 0, 0.25, -0.2, 0.15, -0.3]]))


def forest(x):
    """A forest's error on scikit-learn's digits, and its number of nodes."""
    return np.array([_forest(*point) for point in np.asarray(x).tolist()])


@functools.cache
def _forest(n_trees, depth, leaf, log_share, criterion, kind):
    from sklearn import datasets, ensemble

    x, y = datasets.load_digits(return_X_y=True)
    model = (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)[int(kind)](
        int(n_trees),
        criterion=("gini", "entropy")[int(criterion)],
        max_depth=int(depth),
        min_samples_leaf=int(leaf),
        max_features=10**log_share,
        random_state=0,
    ).fit(x[::3], y[::3])
    rest = np.arange(len(y)) % 3 > 0
    return 1 - model.score(x[rest], y[rest]), sum(tree.tree_.node_count for tree in model)


_MIXED = Workload(
    mixed, np.array([(0, 1), (0, 1), (0, 9), (0, 3)]), np.full(2, 1.1), 0.87667, kinds="rric"
)
_FOREST_BOUNDS = np.array([(1, 24), (1, 16), (1, 32), (-1.5, 0), (0, 1), (0, 1)])

TEXTBOOK = {
    name: workload._replace(textbook=True)
    for name, workload in {
        "BraninCurrin": named("branin_currin", 59.3601),
        "ZDT1": named("zdt1", 0.87667, 4),
        "DTLZ2": named("dtlz2", 0.80740, 6),
        "DTLZ2, off centre": named("dtlz2", 0.80740, 6)._replace(f=shifted_dtlz2),
        "Vehicle safety": named("vehicle_safety", 246.816),
        "Noisy BraninCurrin": named("branin_currin", 59.3601, noise=(15.19, 0.63)),
        "C2-DTLZ2": named("c2_dtlz2", 0.7262, 6),
        "Mixed": _MIXED,
    }.items()
}

# The defaults were chosen on the textbook cases and on `TUNING`. `HELD_OUT` only judges them.
# A largest hypervolume with no formula is that of the front of a long evolutionary search.
TUNING = {
    "RE21": named("re21", 54.581872),
    "RE23": named("re23", 8.751357e09),
    "RE25": named("re25", 881235.94),
    "RE31": named("re31", 1.0624487e17),
    "RE33": named("re33", 308.68225),
    "RE35": named("re35", 2.2217874e09),
    "RE37": named("re37", 1.1358003),
    "RE61": named("re61", 1.0827093e26),
    "CRE22": named("cre22", 0.39724493),
    "OSY": named("osy", 16451.825),
    "ZDT3": named("zdt3", 1.3317519, 4),
    "DTLZ7": named("dtlz7", 2.6973976, 5),
    "DTLZ2, 5 objectives": named("dtlz2", 1.1**5 - np.pi**2 / 60, 7, 5),
    "Noisy ZDT1": named("zdt1", 0.87667, 4, noise=(0.05, 0.2)),
    "Mixed, no reference": _MIXED,
}
HELD_OUT = {
    "RE22": named("re22", 48830.722),
    "RE24": named("re24", 21843.977),
    "RE32": named("re32", 3.7520011e14),
    "RE34": named("re34", 36.495741),
    "RE36": named("re36", 93.373384),
    "RE41": named("re41", 399.19144),
    "RE42": named("re42", 9.0634339e11),
    "RE91": named("re91", 0.011636),
    "CRE23": named("cre23", 7.7115337),
    "CRE24": named("cre24", 2147501.5),
    "Penicillin": named("penicillin", 2183455.9),
    "Noisy RE37": named("re37", 1.1358003, noise=(0.05, 0.05, 0.05)),
    "Forest": Workload(forest, _FOREST_BOUNDS, np.array([0.5, 4000]), 1751.783, kinds="iiircc"),
}
BBOB = {
    f"bbob-biobj {i}": Coco(
        functools.partial(_coco_values, i), np.array([(-5, 5)] * 10), np.ones(2), 1, evaluations=200
    )
    for i in range(1, 56)
}
WORKLOADS = TEXTBOOK | TUNING | HELD_OUT | BBOB
