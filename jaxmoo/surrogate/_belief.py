"""What the models believe when a point is chosen, with the pending points allowed for."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxmoo._numerics.control_flow import repeat
from jaxmoo._numerics.maths import matmul
from jaxmoo._tracing.arrays import Array
from jaxmoo.gp import inference
from jaxmoo.surrogate import _fit
from jaxmoo.surrogate._data import Data, excess
from jaxmoo.surrogate._normal import log_between, log_cdf
from jaxmoo.surrogate._settings import Settings
from jaxmoo.surrogate._warp import Warp

_N_DRAWS = 16


class Belief(NamedTuple):
    """The models and the rows' values, in the modelled form."""

    models: inference.Posterior  # with draws, as if the rows had been seen without noise
    outputs: jax.Array  # (O, N) as observed, or posterior means if noisy, pending or missing
    counted: jax.Array  # (N,) the rows that are pending, or inside and evaluated in full
    zero: jax.Array  # (O,) each target's reference, and each constraint's high
    low: jax.Array | None  # (O,) each constraint's low limit
    warp: Warp
    draws: jax.Array | None = None  # (S, O, N) if noisy, joint draws of the rows' true values
    whitened: jax.Array | None = None  # (O, S, R) the same, as the models take them

    def predict(self, design: Settings, unit: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The (O, Q) means and deviations at unit points; with draws, (S, O, Q) means."""
        x = design.space.features(unit)
        mean, variance = inference.predict(design.kernel, self.models, x)
        if self.whitened is not None:
            mean = _given_draws(design, self.models, self.whitened, x)
        return mean, jnp.sqrt(variance)

    def feasible(self, m: int, outputs: jax.Array) -> jax.Array:
        """The (N,) counted rows whose (O, N) outputs after the first `m` keep their limits."""
        return self.counted & (excess(outputs, m, self.zero, self.low) <= 0).all(axis=0)

    def log_feasible(self, m: int, mean: jax.Array, deviation: jax.Array) -> jax.Array:
        """The (Q,) log chances that all outputs after the first `m` keep their limits."""
        high = (self.zero[m:, None] - mean[m:]) / deviation[m:]
        if self.low is None:
            return log_cdf(high).sum(axis=0)
        return log_between((self.low[m:, None] - mean[m:]) / deviation[m:], high).sum(axis=0)


def believe(
    design: Settings, fit: _fit.Fit, data: Data, n_rows: Array, key: jax.Array | None
) -> Belief:
    """The belief with `n_rows` evaluated or pending. A noisy one has draws, if given a key."""
    known = _fit.training(design, fit.strength, data, n_rows)
    used = jnp.arange(len(data.unit), dtype=jnp.int32) < n_rows
    used &= ~data.incomplete
    open_rows = used[known.rows][None] & jnp.isnan(known.outputs)

    n_passes = 1 + open_rows.any().astype(jnp.int32)

    def fill(i: jax.Array, carry: tuple[jax.Array, inference.Posterior]) -> Any:
        models = _fit.posterior(design, fit, known._replace(outputs=carry[0]))

        def filled() -> jax.Array:
            return jnp.where(
                open_rows, inference.project(design.kernel, models, known.x)[0], carry[0]
            )

        return lax.cond(i + 1 < n_passes, filled, lambda: carry[0]), models

    # Kriging believer: a second pass gives pending and failed rows their posterior means. That
    # keeps the mean but removes the variance there, so that they are not chosen again.
    blank = jax.eval_shape(lambda: _fit.posterior(design, fit, known))
    start = known.outputs, jax.tree.map(jnp.zeros_like, blank)
    filled, models = repeat(n_passes, fill, start)
    x, outputs = design.space.features(data.unit), known.warp.apply(data.shares)
    outputs = outputs.at[:, known.rows].set(filled)
    if design.noisy:
        outputs = inference.project(design.kernel, models, x)[0]
    counted = used & ~data.failed & ~data.outside & ~jnp.isnan(outputs).any(axis=0)

    def warped(limits: jax.Array) -> jax.Array:
        return jnp.maximum(known.warp.apply(limits[:, None])[:, 0], -1e3)

    zero, low = jax.tree.map(warped, (data.zero, data.low))
    belief = Belief(models, outputs, counted, zero, low, known.warp)
    if not design.noisy or key is None:
        return belief
    exact, whitened = inference.draw_rows(key, design.kernel, models, _N_DRAWS)
    draws = _given_draws(design, exact, whitened, x)
    return belief._replace(models=exact, draws=draws, whitened=whitened)


def _given_draws(
    design: Settings, models: inference.Posterior, whitened: jax.Array, x: jax.Array
) -> jax.Array:
    """The (S, O, Q) means at (Q, F) points, for each draw of the rows' true values."""
    shifts = matmul(whitened, inference.project(design.kernel, models, x)[1])
    return (shifts + models.hyperparameters.mean[:, None, None]).swapaxes(0, 1)
