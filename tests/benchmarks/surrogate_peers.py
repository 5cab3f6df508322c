"""The peers of the surrogate search. Each takes a workload and a seed, and gives its points.

`python -m tests.benchmarks.surrogate_peers PEER N_SEEDS [WORKLOAD ...]` runs what
`surrogate_peers.json` lacks and adds it there, since some take minutes a run.
"""

import functools
import importlib.metadata
import json
import logging
import sys
import tempfile
import time
import warnings
from pathlib import Path

import filelock
import numpy as np

from tests.benchmarks.surrogate_workloads import WORKLOADS

KEPT = Path(__file__).with_suffix(".json")


def random_search(workload, seed, n=None):
    rng, n = np.random.default_rng(seed), n or workload.budget
    x = rng.uniform(*workload.bounds.T, (n, len(workload.bounds)))
    for column, (kind, low, high) in enumerate(workload.variables):
        if kind != "r":
            x[:, column] = rng.integers(low, high + 1, size=n)
    return x


def botorch_step(workload, x, outputs):
    """qLogNEHVI with 10 restarts from 512 raw points, or past four objectives qLogNParEGO.

    It needs a reference point, and is always given the one that the run is judged by.
    """
    import torch
    from botorch import fit_gpytorch_mll, optim
    from botorch.acquisition.multi_objective import IdentityMCMultiOutputObjective, logei, parego
    from botorch.models import MixedSingleTaskGP, SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    finite = np.isfinite(outputs).all(axis=1)
    m, bounds = len(workload.reference), torch.tensor(workload.bounds.T, dtype=torch.float64)
    x, outputs = torch.tensor(x[finite]), outputs[finite]
    targets = torch.tensor(np.hstack([-outputs[:, :m], outputs[:, m:]]))
    levels = {
        i: list(range(high + 1))
        for i, (kind, _, high) in enumerate(workload.variables)
        if kind == "c"
    }
    scaled = [i for i in range(x.shape[1]) if i not in levels]
    scaling = Normalize(x.shape[1], indices=scaled, bounds=bounds[:, scaled])
    if levels:
        model = MixedSingleTaskGP(x, targets, cat_dims=list(levels), input_transform=scaling)
    else:
        model = SingleTaskGP(x, targets, input_transform=scaling)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    settings = {
        "objective": IdentityMCMultiOutputObjective(list(range(m))),
        "constraints": [lambda y, i=i: y[..., i] for i in range(m, outputs.shape[1])] or None,
        "prune_baseline": True,
    }
    if m > 4:
        acquisition = parego.qLogNParEGO(model, x, **settings)
    else:
        reference = list(-workload.reference)
        acquisition = logei.qLogNoisyExpectedHypervolumeImprovement(model, reference, x, **settings)
    options = {"q": 1, "num_restarts": 10, "raw_samples": 512}
    if not levels:
        return optim.optimize_acqf(acquisition, bounds, **options)[0].numpy()
    # A search for each category, sharing the restarts; integers are relaxed and then rounded.
    choices = np.stack(np.meshgrid(*levels.values()), axis=-1).reshape(-1, len(levels))
    fixed = [dict(zip(levels, choice, strict=True)) for choice in choices.tolist()]
    options |= {"num_restarts": 3, "raw_samples": 128, "fixed_features_list": fixed}
    new = optim.optimize_acqf_mixed(acquisition, bounds, **options)[0].numpy()
    return np.where([kind == "r" for kind in workload.kinds], new, new.round())


def botorch(workload, seed):
    import torch

    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    x = random_search(workload, seed, 10 if workload.textbook else 2 * len(workload.bounds) + 2)
    outputs = np.hstack(workload.observe(x, rng))
    while len(x) < workload.budget:
        new = botorch_step(workload, x, outputs)
        x = np.vstack([x, new])
        outputs = np.vstack([outputs, np.hstack(workload.observe(new, rng))])
    return x


def optuna(workload, seed, sampler):
    """With its defaults, which take no reference. The GP is told whether there is noise."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng = np.random.default_rng(seed)

    def objective(trial):
        suggest = {
            "r": trial.suggest_float,
            "i": trial.suggest_int,
            "c": lambda name, _, high: trial.suggest_categorical(name, list(range(high + 1))),
        }
        x = [suggest[kind](str(i), *ends) for i, (kind, *ends) in enumerate(workload.variables)]
        [y], [g] = workload.observe([x], rng)
        if not np.isfinite([*y, *g]).all():
            return [np.nan] * len(y)
        for i, value in enumerate(g):
            trial.set_constraint(str(i), value)
        return tuple(y)

    if sampler == "gp":
        chosen = optuna.samplers.GPSampler(seed=seed, deterministic_objective=not workload.noise)
    else:
        chosen = optuna.samplers.TPESampler(seed=seed, multivariate=True)
    study = optuna.create_study(directions=["minimize"] * len(workload.reference), sampler=chosen)
    study.optimize(objective, n_trials=workload.budget)
    return np.array([list(trial.params.values()) for trial in study.trials], float)


def ax(workload, seed):
    """Ax's client with its defaults, which infer the reference point."""
    from ax.api import client, configs

    logging.disable(logging.WARNING)
    rng, study, points = np.random.default_rng(seed), client.Client(random_seed=seed), []
    parameters = [
        configs.ChoiceParameterConfig(f"x{i}", list(range(high + 1)), "int", is_ordered=False)
        if kind == "c"
        else configs.RangeParameterConfig(f"x{i}", (low, high), {"r": "float", "i": "int"}[kind])
        for i, (kind, low, high) in enumerate(workload.variables)
    ]
    objectives = [f"y{i}" for i in range(len(workload.reference))]
    constraints = [f"g{i}" for i in range(workload.n_constraints)]
    study.configure_experiment(parameters)
    study.configure_optimization(
        ", ".join(f"-{name}" for name in objectives), [f"{name} <= 0" for name in constraints]
    )
    for _ in range(workload.budget):
        [(trial, point)] = study.get_next_trials(1).items()
        points.append([point[parameter.name] for parameter in parameters])
        [values] = np.hstack(workload.observe(points[-1:], rng))
        if np.isfinite(values).all():
            study.complete_trial(trial, dict(zip(objectives + constraints, values, strict=True)))
        else:
            study.mark_trial_abandoned(trial)
    return np.array(points, float)


PEERS = {
    "Random": ("numpy", random_search),
    "Optuna TPE": ("optuna", functools.partial(optuna, sampler="tpe")),
    "Optuna GP": ("optuna", functools.partial(optuna, sampler="gp")),
    "Ax": ("ax-platform", ax),
    "BoTorch": ("botorch", botorch),
}


def run(peer, workload, seed):
    """The points of one run on one thread."""
    if peer not in ("Random", "Optuna TPE"):
        import torch

        torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        return PEERS[peer][1](workload, seed)


def kept(peer, name):
    """The runs on record, by seed: each a hypervolume and its CPU seconds."""
    return json.loads(KEPT.read_text("utf-8")).get(peer, {}).get("runs", {}).get(name, [])


def keep(peer, name, volume, seconds):
    with filelock.FileLock(Path(tempfile.gettempdir(), f"{KEPT.name}.lock")):
        records = json.loads(KEPT.read_text("utf-8"))
        version = importlib.metadata.version(PEERS[peer][0])
        if records.get(peer, {}).get("version") != version:
            records[peer] = {"version": version, "runs": {}}
        runs = records[peer]["runs"].setdefault(name, [])
        runs.append([float(f"{volume:.9g}"), round(seconds, 1)])
        KEPT.write_text(json.dumps(records).replace("]], ", "]],\n") + "\n", "utf-8")


def complete(peer, n_seeds, names):
    for name in names or WORKLOADS:
        for seed in range(len(kept(peer, name)), n_seeds):
            start = time.process_time()
            x = run(peer, WORKLOADS[name], seed)
            keep(peer, name, WORKLOADS[name].hypervolume(x), time.process_time() - start)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        complete(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
    else:
        print(__doc__)
