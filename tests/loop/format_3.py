"""What `format_3.npz` holds: the searches and models that have changed since it was written."""

import jax
import numpy as np

import jaxmoo
from jaxmoo import gp, problems, scalarize, surrogate
from tests.loop.format_2 import KEY, X, constrained
from tests.loop.format_2_rest import five


def runs():
    """For each name: a state before its run, the function, and where the run paused."""

    def start(objectives, **settings):
        design = surrogate.design([(-4, 4)], objectives, budget=10, n_initial=5, **settings)
        return jaxmoo.initialize(design, KEY)

    return {
        "noisy, 3": (start(2, noisy=True, constraints=1), constrained, 7),
        "scored, 3": (start(2, scalarize=scalarize.pbi([1, 2])), problems.schaffer_n1, 7),
        "many, 3": (start(5, reference=70, batch=2), five, 6),
    }


def model():
    return gp.condition(X, problems.schaffer_n1(X), lengthscale=1, noise=0.01, mean=1)


def contents(folder):
    checkpoints, results, proposals = {}, {}, {}
    for name, (state, f, pause) in runs().items():
        state = jaxmoo.run_python(state, f, until=pause, checkpoint=folder / name, progress=False)
        results[name], proposals[name] = jaxmoo.summarize(state), jaxmoo.choose_next(state)
        checkpoints[name] = np.fromfile(folder / name, np.uint8)
    stack = jax.tree.map(lambda leaf: jax.numpy.stack([leaf, leaf]), state)
    saved = {"checkpoints": checkpoints, "results": results, "proposals": proposals}
    return saved | {"gp": model(), "stack": stack}
