"""The sampler under Optuna's own tests for samplers, and on a study with everything in it."""

import pickle

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as theirs
from optuna.trial import TrialState

from jaxmoo import interop
from tests import compilation

optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:optuna")


class TestLikeOptunasOwn(
    theirs.BasicSamplerTestCase,
    theirs.RelativeSamplerTestCase,
    theirs.MultiObjectiveSamplerTestCase,
):
    """Each of these spaces would compile a search, so only under nox do they reach the model."""

    @pytest.fixture
    def sampler(self):
        n_startup_trials = 2 if compilation.AS_USERS else 30
        return lambda: interop.OptunaSampler(seed=0, n_startup_trials=n_startup_trials)


def objective(trial):
    kind, x = trial.suggest_categorical("kind", ["tree", None]), trial.suggest_float("x", 0, 1)
    if kind == "tree":
        extra = abs(trial.suggest_int("depth", 2, 20, step=2) - 14) / 10
    else:
        extra = 0.5 + abs(np.log10(trial.suggest_float("c", 1e-3, 10, log=True)))
    trial.set_constraint("floor", 0.2 - x)
    if x > 0.9:
        raise optuna.TrialPruned if trial.number % 2 else ArithmeticError
    return x, -((1 - x) ** 2) - extra


def test_a_conditional_constrained_study_is_resumed_from_sqlite(tmp_path):
    def opened():
        return optuna.create_study(
            storage=f"sqlite:///{tmp_path}/study.db",
            study_name="study",
            sampler=pickle.loads(pickle.dumps(interop.OptunaSampler(seed=1, n_trials=40))),
            directions=["minimize", "maximize"],
            load_if_exists=True,
        )

    opened().optimize(objective, 18, catch=ArithmeticError)
    study = opened()
    study.optimize(objective, 18, catch=ArithmeticError)
    assert len({repr(sorted(trial.params.items())) for trial in study.trials}) == 36
    assert sum(trial.state != TrialState.COMPLETE for trial in study.trials) <= 7
    best = [trial.params for trial in study.best_trials]
    assert sum(params.get("depth") == 14 for params in best) >= 10
    assert 0.2 <= min(params["x"] for params in best) < 0.23

    # Two samplers, as in two processes, each see the trial that the other has running.
    running = [one.ask().suggest_float("x", 0, 1) for one in (study, opened(), study)]
    assert np.diff(np.sort(running)).min() > 0.005


def test_constraints_func_is_stored_and_a_seed_repeats():
    def params():
        sampler = interop.OptunaSampler(seed=3, constraints_func=lambda trial: [trial.params["x"]])
        study = optuna.create_study(sampler=sampler)
        study.optimize(lambda trial: trial.suggest_float("x", -1, 1), 4)
        assert all(trial.constraints == {"0": trial.params["x"]} for trial in study.trials)
        return [trial.params for trial in study.trials]

    assert params() == params()
