"""A search's own Gaussian processes, as a model in the user's units."""

import functools

import jax
import numpy as np
from jax import lax

from jaxmoo import gp
from jaxmoo._inputs.settings import as_instance
from jaxmoo._precision import exact
from jaxmoo._tracing.arrays import is_traced, namespace, to_host
from jaxmoo.gp.inference import Posterior
from jaxmoo.gp.scaling import Scaling
from jaxmoo.loop.kit import single_run
from jaxmoo.space import Space
from jaxmoo.surrogate import _fit
from jaxmoo.surrogate._data import Units, as_data
from jaxmoo.surrogate._sizes import call_with_size
from jaxmoo.surrogate._state import State


def model(state: State) -> gp.Model:
    """The search's Gaussian processes, fitted to all that it has been told.

    The model takes points as the objective function does, and answers in its units and signs. Its
    outputs are the objectives, or their score if only that is modelled, and then the constraints;
    `names` lists them. Past 512 evaluations it rests on the latest and the best.

    Example:
        >>> import jax, jaxmoo
        >>> plan = jaxmoo.surrogate.design([(0, 4)], ["area"], budget=20)
        >>> x = np.linspace(0, 4, 9)
        >>> state = jaxmoo.update(jaxmoo.initialize(plan, jax.random.key(0)), x, x**2)
        >>> model(state).predict([[3.2]]).mean.round(1)
        array([[10.2]])
    """
    state = single_run(as_instance(state, State, "state", "jaxmoo.initialize(surrogate.design)"))
    design, n, xp = state.design, state.n_evaluations, namespace(state)
    if is_traced(state):
        found = _conditioned(state.without_function(), size=design.budget)
    elif n < 2:
        raise ValueError(f"state has {int(n)} evaluations, and a model needs at least 2.")
    else:
        found = to_host(call_with_size(_conditioned, n, design.budget, state.without_function()))
    posterior, known, units = found

    names = design.goals.objectives if design.models_objectives else ("score",)
    names = (*names, *design.goals.constraint_names)
    if xp is np and (empty := np.isnan(known.outputs).all(axis=1)).any():
        raise ValueError(f"state has no usable value of {names[empty.argmax()]} to model.")
    signs = xp.ones(len(names), np.float32)
    if design.models_objectives:
        signs = xp.hstack([xp.where(design.goals.minimize, 1, -1), signs[design.n_responses :]])
    # Where the modelled value is 0, these are each output's value and its slope.
    strength, lowest, centre, curvature = (xp.asarray(a, float) for a in known.warp)
    origin = signs * units.undo(lowest + xp.expm1(centre) / strength)
    slope = signs * xp.ldexp(units.span * xp.exp(centre) * curvature / strength, units.exponent)
    space = design.space.without_rules()
    return gp.Model(
        kernel=design.kernel,
        columns=space.names if space.named else None,
        single_output=False,
        inputs=_input_scaling(design.space),
        outputs=Scaling(exact.split(origin, exact.float_type()), slope),
        posterior=posterior,
        observed=known.outputs.T,
        n_rows=xp.minimum(n, len(known.x)),
        errors=None if known.errors is None else known.errors.T,
        curvature=curvature,
        space=space,
        names=names,
    )


def _input_scaling(space: Space) -> Scaling:
    """The map to the unit cube. If that is not linear, the space makes it, and this is none."""
    if not space.linear:
        return Scaling(np.zeros((space.n_features, 3), space.ends.dtype), np.ones(space.n_features))
    ends = space.ends if is_traced(space) else to_host(space.ends)
    xp, span = namespace(ends), exact.join(ends[:, 1] - ends[:, 0])
    # A variable with one value sits at the centre.
    shift = xp.where(span > 0, 0, 0.5)[:, None] * np.array([[0, 1, 0]])
    return Scaling(ends[:, 0] - shift.astype(ends.dtype), xp.where(span > 0, span, 1))


@functools.partial(jax.jit, static_argnames="size")
def _conditioned(state: State, size: int) -> tuple[Posterior, _fit.Training, Units]:
    design, fit = state.design, state.fit
    data = as_data(design, state.rows, state.n_evaluations, size)
    fit = lax.cond(fit.n == data.n, lambda: fit, lambda: _fit.fit_models(design, data, fit))
    known = _fit.training(design, fit.strength, data, data.n)
    return _fit.posterior(design, fit, known), known._replace(rows=None), data.units
