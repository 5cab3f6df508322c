"""A surrogate search that is kept in step with an Optuna study."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from jaxmoo import loop, pareto, space, surrogate
from jaxmoo.interop._distributions import Conditions, Parameter, conditions

PROPOSED = "jaxmoo:proposed"  # the attribute through which other workers see a running trial

_LEAST_BUDGET = 64


class Plan(NamedTuple):
    """All that a search's design depends on."""

    study: str
    distributions: dict[str, BaseDistribution]
    conditions: Conditions
    minimize: list[bool]
    constraints: list[str]
    budget: int
    n_initial: int


class Mirror:
    """The search. Its variables are numbered, so that like studies share their compiled code."""

    def __init__(self, plan: Plan, seed: int, noisy: bool, trials: Sequence[FrozenTrial]) -> None:
        self._plan, self._parameters = (
            plan,
            {n: Parameter(d) for n, d in plan.distributions.items()},
        )
        self._labels = labels = {name: f"x{i}" for i, name in enumerate(plan.distributions)}
        when = {name: {labels[p]: sorted(on)} for name, (p, on) in plan.conditions.items()}
        variables = {labels[n]: one.variable(when.get(n)) for n, one in self._parameters.items()}
        self._space = space.as_space(variables)
        design = surrogate.design(
            self._space,
            len(plan.minimize),
            budget=plan.budget,
            n_initial=plan.n_initial,
            minimize=plan.minimize,
            constraints=len(plan.constraints),
            noisy=noisy,
        )
        self._state = loop.initialize(design, jax.random.key(np.uint32(seed)))
        self._seen = _surplus(trials, plan) if len(trials) >= plan.budget else set()

    @classmethod
    def of(
        cls,
        last: Self | None,
        study: Study,
        distributions: dict[str, BaseDistribution],
        trials: Sequence[FrozenTrial],
        seed: int,
        n_trials: int | None,
        n_initial: int,
        noisy: bool,
    ) -> Self:
        """The last search if it still suits the study, and otherwise a new one."""
        begun = [one for one in trials if one.state != TrialState.WAITING]
        complete = [one for one in trials if one.state == TrialState.COMPLETE]
        budget = n_trials or _LEAST_BUDGET
        while budget <= len(begun):
            budget *= 2
        plan = Plan(
            study.study_name,
            distributions,
            conditions(distributions, complete),
            [direction == StudyDirection.MINIMIZE for direction in study.directions],
            sorted({name for one in complete for name in one.constraints}),
            min(budget, surrogate.LARGEST_BUDGET),
            n_initial,
        )
        if last is None or last._plan != plan or not last._seen <= {one.number for one in begun}:
            return cls(plan, seed, noisy, begun)
        room = plan.budget - int(last._state.n_evaluations)
        return last if len(begun) - len(last._seen) < room else cls(plan, seed, noisy, begun)

    def next_point(self, trials: Sequence[FrozenTrial]) -> dict[str, Any]:
        """The parameters to try after these trials; none if every configuration has been."""
        new = [one for one in trials if one.state.is_finished() and one.number not in self._seen]
        self._seen |= {one.number for one in new}
        x, told = self._points(new)
        if told and self._state.status == loop.Status.RUNNING:
            outputs = np.array([self._outputs(one) for one in told])
            y, g = np.split(outputs, [len(self._plan.minimize)], axis=1)
            self._state = loop.update(self._state, x, (y, g) if g.size else y)
        x, running = self._points([one for one in trials if one.state == TrialState.RUNNING])
        proposal = loop.choose_next(self._state, pending=x if running else None)
        if not proposal.mask[0]:
            return {}
        layout = self._space.layout
        active = {} if layout is None else layout.active(proposal.x)
        return {
            name: self._parameters[name].value(proposal.x[label][0])
            for name, label in self._labels.items()
            if np.all(active.get(label, True))
        }

    def _points(self, trials: Sequence[FrozenTrial]) -> tuple[dict[str, Any], list[FrozenTrial]]:
        """The inputs of the trials that have any, and those trials.

        A parameter that a trial did not ask for has the value that was proposed, or its centre.
        """
        centre = self._space.decode(np.full((1, len(self._labels)), 0.5))
        known = [(one, _proposed(one) | one.params) for one in trials]
        known = [(one, params) for one, params in known if params.keys() & self._labels.keys()]
        x = {
            label: [
                self._parameters[name].number(params[name]) if name in params else centre[label][0]
                for _, params in known
            ]
            for name, label in self._labels.items()
        }
        return x, [one for one, _ in known]

    def _outputs(self, trial: FrozenTrial) -> list[float]:
        names = self._plan.constraints
        if trial.state != TrialState.COMPLETE:
            return [np.nan] * (len(self._plan.minimize) + len(names))
        # Optuna takes a trial as feasible in whatever it does not set.
        return [*trial.values, *(trial.constraints.get(name, 0) for name in names)]


def modelled(distributions: dict[str, BaseDistribution]) -> dict[str, BaseDistribution]:
    """Those that vary, by name, as far as a search can take them."""
    kept, room = {}, surrogate.MOST_FEATURES
    for name in sorted(distributions):
        width = len(getattr(distributions[name], "choices", [None]))
        if not distributions[name].single() and width <= room:
            kept[name], room = distributions[name], room - width
    return kept


def _proposed(trial: FrozenTrial) -> dict[str, Any]:
    pieces = (trial.system_attrs.get(f"{PROPOSED}:{i}") for i in itertools.count())
    text = "".join(itertools.takewhile(bool, pieces))  # type: ignore[arg-type]
    return json.loads(text) if text.endswith("}") else {}  # another worker may be writing it


def _surplus(trials: Sequence[FrozenTrial], plan: Plan) -> set[int]:
    """The numbers of the finished trials to pass over: all but the latest and the best."""
    older = [one for one in trials if one.state.is_finished()][: -plan.budget // 4]
    complete = [one for one in older if one.state == TrialState.COMPLETE]
    values = np.reshape([one.values for one in complete], (-1, len(plan.minimize)))
    violation = np.array([sum(max(g, 0) for g in one.constraints.values()) for one in complete])
    best = np.argsort(pareto.rank(values, plan.minimize, violation=violation), kind="stable")
    return {one.number for one in older} - {complete[i].number for i in best[: plan.budget // 4]}
