"""Optuna's distributions as variables, with the conditions that its trials reveal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from jaxmoo import space

_MOST_STEPS = 2**22
_MOST_PARENT_VALUES = 64


class Parameter(NamedTuple):
    """A distribution. A search sees its choices and its steps by their numbers."""

    distribution: Any

    @property
    def n_values(self) -> float:
        """How many values it takes; infinity if they are too many to number."""
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            return len(d.choices)
        count = math.inf if d.step is None else round((d.high - d.low) / d.step) + 1
        return count if count <= _MOST_STEPS and (not d.log or d.high < 2**31) else math.inf

    def variable(self, when: Mapping[str, Any] | None = None) -> space.Variable:
        """What a search takes for it."""
        d, count = self.distribution, self.n_values
        if isinstance(d, CategoricalDistribution):
            return space.categorical(range(len(d.choices)), when=when)
        if count == math.inf:
            return space.real(float(d.low), float(d.high), log=d.log, when=when)
        ends = (d.low, d.high) if d.log else (0, int(count) - 1)
        return space.integer(*ends, log=d.log, when=when)

    def number(self, value: Any) -> float:
        """A trial's value, as the variable takes it."""
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            return d.to_internal_repr(value)
        return (
            float(value) if self.n_values == math.inf or d.log else round((value - d.low) / d.step)
        )

    def value(self, number: float) -> Any:
        """The inverse of `number`, within the distribution."""
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            return d.choices[int(number)]
        if self.n_values < math.inf and not d.log:
            number = d.low + int(number) * d.step
        elif d.step is not None:
            number = d.low + round((number - d.low) / d.step) * d.step
        number = min(max(number, d.low), d.high)
        return int(number) if isinstance(d, IntDistribution) else float(number)

    def untried(self, tried: Sequence[Any], rng: np.random.Generator) -> Any:
        """A random value in one of the parts of the range that has been tried least."""
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            counts = np.bincount([int(self.number(one)) for one in tried], minlength=len(d.choices))
            return d.choices[rng.choice(np.flatnonzero(counts == counts.min()))]
        scale, margin = np.log if d.log else np.array, (d.step or 0) / 2
        low, high = scale([d.low - margin, d.high + margin])
        n = int(min(len(tried) + 1, self.n_values))
        counts = np.histogram(
            scale([float(v) for v in tried if v > 0 or not d.log]), n, (low, high)
        )[0]
        share = (rng.choice(np.flatnonzero(counts == counts.min())) + rng.random()) / n
        value = float((np.exp if d.log else np.array)(low * (1 - share) + high * share))
        return self.value(round(value) if d.log and d.step else self.number(value))


Conditions = dict[str, tuple[str, frozenset[float]]]


def conditions(
    distributions: Mapping[str, BaseDistribution], trials: Sequence[FrozenTrial]
) -> Conditions:
    """For each parameter that only some trials have, a parent and its values that bring it about.

    The parent is the first discrete one that explains every trial.
    """
    found: Conditions = {}
    parents = {n: Parameter(d) for n, d in distributions.items()}
    parents = {n: p for n, p in parents.items() if p.n_values <= _MOST_PARENT_VALUES}
    for name in distributions:
        having = [trial for trial in trials if name in trial.params]
        if not 0 < len(having) < len(trials):
            continue
        lacking = [trial for trial in trials if name not in trial.params]
        for parent, parameter in parents.items():
            if parent == name or _descends(parent, name, found):
                continue
            if not all(parent in trial.params for trial in having):
                continue
            on, off = (
                {parameter.number(t.params[parent]) for t in group if parent in t.params}
                for group in (having, lacking)
            )
            variable = parameter.variable()
            on = {value for value in on if variable.low <= value <= variable.high}
            if on and on.isdisjoint(off):
                found[name] = parent, frozenset(on)
                break
    return found


def _descends(name: str, ancestor: str, found: Conditions) -> bool:
    while name in found and name != ancestor:
        name = found[name][0]
    return name == ancestor
