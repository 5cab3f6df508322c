import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from jaxmoo import indicators, surrogate
from jaxmoo.gp.warping import warp
from jaxmoo.surrogate import _improvement
from tests.point_sets import sphere


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_the_closed_form_agrees_with_monte_carlo(m):
    rng = np.random.default_rng(m)
    front, mean, deviation = sphere(rng, 12, m).round(1), np.full(m, 0.5), rng.uniform(0.1, 0.3, m)
    draws = mean + deviation * rng.normal(size=(4000, 1, m))
    sets = np.concatenate([np.broadcast_to(front, (4000, 12, m)), draws], axis=1)
    gains = indicators.hypervolume(sets, 1.1) - indicators.hypervolume(front, 1.1)
    found = surrogate.log_expected_hypervolume_improvement(-mean, deviation, -front, -1.1, False)
    assert abs(np.exp(found) - gains.mean()) < 4 * gains.std() / 4000**0.5


@pytest.mark.usefixtures("x64")
def test_the_slopes_match_differences():
    front, at = (
        sphere(np.random.default_rng(0), 20, 3),
        np.array([[0.9, 0.8, 0.7], [0.05, 0.2, 0.1]]),
    )

    def value(at):
        return surrogate.log_expected_hypervolume_improvement(*at, front, 1.1)

    steps = 1e-6 * np.eye(6).reshape(6, 2, 3)
    differences = [(value(at + step) - value(at - step)) / 2e-6 for step in steps]
    assert_allclose(jax.grad(value)(at).ravel(), differences, rtol=1e-5)


def test_nothing_underflows():
    value, slope = jax.value_and_grad(surrogate.log_expected_improvement)(40.0, 1.0, 0.0)
    assert_allclose([value, slope], [-808.29857, -40.0499], rtol=1e-5)
    z = np.linspace(-30, 8, 200)
    expected = special.log_ndtr(z) + np.log(
        z + np.exp(-z * z / 2 - special.log_ndtr(z)) / (2 * np.pi) ** 0.5
    )
    assert_allclose(
        surrogate.log_expected_improvement(z, 1, 0, minimize=False), expected, atol=1e-8
    )
    assert_allclose(_improvement.log_cdf(jnp.asarray(z)), special.log_ndtr(z), rtol=1e-5, atol=1e-5)


def test_with_no_observation_inside_the_reference_box():
    assert_allclose(
        np.exp(surrogate.log_expected_hypervolume_improvement([1, 1], 0, [[4, 0]], [3, 3])), 4
    )


def progress_on(front, curvature, floor=-np.inf):
    """A front of raw values, as an acquisition sees it."""
    m = front.shape[1]
    fields = warp(front, curvature), np.ones(len(front), bool), warp(np.full(m, 1.1), curvature), 1
    fields += (
        np.full(m, curvature),
        np.full(m, warp(floor, curvature) if floor > -np.inf else floor),
    )
    return surrogate.Progress(
        *(jnp.asarray(a, None if i == 1 else float) for i, a in enumerate(fields))
    )


@jax.jit
def both_scores(acquisition, mean, deviation, progress):
    prepared = acquisition.prepare(jax.random.key(0), progress)
    return acquisition(mean, deviation, prepared), acquisition.screen(mean, deviation, prepared)


@pytest.mark.parametrize(("curvature", "floor"), [(0.0, -np.inf), (2.0, -np.inf), (2.0, 0.2)])
def test_a_warped_prediction_adds_its_volume_on_the_raw_scale(curvature, floor):
    rng = np.random.default_rng(0)
    front, points = 0.2 + 0.8 * sphere(rng, 12, 3), rng.uniform(0, 0.5, (8, 3))
    sets = [np.vstack([front, np.maximum(point, floor)]) for point in points]
    gains = indicators.hypervolume(sets, 1.1) - indicators.hypervolume(front, 1.1)
    given = warp(points, curvature), np.full((8, 3), 1e-3), progress_on(front, curvature, floor)
    for scores in both_scores(surrogate.HypervolumeImprovement(), *given):
        assert_allclose(np.exp(scores), gains, rtol=0.02)
    sampled, _ = both_scores(surrogate.SampledHypervolumeImprovement(), *given)
    assert np.std(sampled - np.log(gains)) < 0.15 < np.std(np.log(gains))


def test_rough_scores_follow_exact_ones():
    rng = np.random.default_rng(0)
    mean, deviation = rng.uniform(0.3, 0.9, (8, 3)), rng.uniform(0.1, 0.3, (8, 3))
    progress = progress_on(sphere(rng, 12, 3), 0.0)
    exact, rough = both_scores(surrogate.HypervolumeImprovement(), mean, deviation, progress)
    assert_allclose(rough, exact, atol=0.05)


@pytest.mark.usefixtures("x64")
def test_the_slopes_of_a_warped_improvement_match_differences():
    progress = progress_on(sphere(np.random.default_rng(0), 9, 2), 1.5)
    for acquisition in (
        surrogate.HypervolumeImprovement(),
        surrogate.SampledHypervolumeImprovement(),
    ):

        def value(at, acquisition=acquisition):
            return both_scores(acquisition, at[:1], at[1:], progress)[0][0]

        at, steps = np.array([[0.5, 0.4], [0.1, 0.3]]), 1e-6 * np.eye(4).reshape(4, 2, 2)
        differences = [(value(at + step) - value(at - step)) / 2e-6 for step in steps]
        assert_allclose(jax.grad(value)(at).ravel(), differences, rtol=1e-4)
