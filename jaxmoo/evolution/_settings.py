"""The settings of an evolution."""

from typing import Any, NamedTuple

from jaxmoo._tracing.arrays import Array
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as
from jaxmoo.evolution._parts import Mating, Survival, Variation
from jaxmoo.loop.kit import Domain, Goals


@pytree
class Settings:
    """The fields of a design."""

    domain: Domain
    goals: Goals
    budget: Array
    mating: Mating
    variation: Variation
    survival: Survival
    initial: Any  # coded points to evaluate first, or None
    population: int = static()
    cases: int = static()
    archive: int = static()
    kept: int | None = static(default=None)


@saved_as("evolution.Parts")
class Parts(NamedTuple):
    """The three parts of an evolution."""

    mating: Any
    variation: Any
    survival: Any


@saved_as("evolution.Extras")
class Extras(NamedTuple):
    """What the members of a population hold besides their points and values."""

    traits: Any
    errors: Array | None
