"""The surrogate search as a sampler for Optuna."""

import json
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from jaxmoo._inputs.settings import as_bool, as_count
from jaxmoo.interop._distributions import Parameter
from jaxmoo.interop._mirror import PROPOSED, Mirror, modelled

_MOST_CHARACTERS = 2000  # of an attribute in Optuna's databases
_MOST_TO_TRY = 16  # choices that are each tried before the model takes over


class OptunaSampler(BaseSampler):
    """A sampler for `optuna.create_study(sampler=...)`, with one objective or several.

    It follows `Trial.set_constraint`, learns which parameters are conditional on which, proposes
    around running trials, and keeps away from failed and pruned ones. All that it needs is in the
    study, so a study resumes from its storage.

    Args:
        seed: For a repeatable study.
        n_trials: How many trials the study will have in all. The search explores less towards the
            end. Without it, it plans for 64, then for 128, and so on.
        n_startup_trials: The finished trials before a model is used. By default 2 (D + 1), and
            until each of up to 16 choices has been tried.
        noisy: Whether the objectives are random, so that a configuration is worth repeating.
        constraints_func: From a finished trial to its constraints, as for Optuna's own samplers.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_trials: int | None = None,
        n_startup_trials: int | None = None,
        noisy: bool = False,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        fresh = int(np.random.default_rng().integers(2**31))
        self._seed = fresh if seed is None else as_count(seed, "seed", least=0, most=2**32 - 1)
        self._n_trials = None if n_trials is None else as_count(n_trials, "n_trials")
        self._n_startup = n_startup_trials and as_count(n_startup_trials, "n_startup_trials")
        self._noisy, self._constraints_func = as_bool(noisy, "noisy"), constraints_func
        self._mirror: Mirror | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mirror": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Every parameter that any trial has had, with its latest distribution."""
        found: dict[str, BaseDistribution] = {}
        for one in study.get_trials(deepcopy=False):
            found |= one.distributions if one.state.is_finished() else {}
        return modelled(found)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """The search's next point, and a space-filling value for whatever it leaves open."""
        with self._lock:  # so that each trial sees the proposals before it
            trials = [one for one in study.get_trials(deepcopy=False) if one.number != trial.number]
            params = {}
            if search_space and self._is_ready(search_space, trials):
                settings = self._seed, self._n_trials, self._n_initial(search_space), self._noisy
                self._mirror = Mirror.of(self._mirror, study, search_space, trials, *settings)
                params = self._mirror.next_point(trials)
            for name in search_space.keys() - params.keys():
                params[name] = self._untried(trials, trial, name, search_space[name])
            text = json.dumps(params) if params else ""
            for i, start in enumerate(range(0, len(text), _MOST_CHARACTERS)):
                piece = text[start : start + _MOST_CHARACTERS]
                study._storage.set_trial_system_attr(trial._trial_id, f"{PROPOSED}:{i}", piece)
        return params

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """A space-filling value for a parameter that is new, or whose range has changed."""
        return self._untried(
            study.get_trials(deepcopy=False), trial, param_name, param_distribution
        )

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Store what `constraints_func` gives."""
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _n_initial(self, search_space: dict[str, BaseDistribution]) -> int:
        usual = min(2 * len(search_space) + 2, (self._n_trials or 64) // 2)
        return max(usual if self._n_startup is None else self._n_startup, 2)

    def _is_ready(self, search_space: dict[str, Any], trials: Sequence[FrozenTrial]) -> bool:
        """Whether to model. A choice that is still untried could bring parameters of its own."""
        finished = [one for one in trials if one.state.is_finished()]
        n_complete = sum(one.state == TrialState.COMPLETE for one in finished)
        if n_complete < 2 or len(finished) < self._n_initial(search_space):
            return False
        if self._n_startup is not None or len(finished) >= 2 * _MOST_TO_TRY:
            return True
        return all(
            len({repr(one.params[name]) for one in finished if name in one.params}) >= len(choices)
            for name, distribution in search_space.items()
            if len(choices := getattr(distribution, "choices", ())) <= _MOST_TO_TRY
        )

    def _untried(
        self, trials: Sequence[FrozenTrial], trial: FrozenTrial, name: str, distribution: Any
    ) -> Any:
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])
        tried = [one.params[name] for one in trials if name in one.params]
        return Parameter(distribution).untried(tried, rng)
