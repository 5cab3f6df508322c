"""What a search is told, and the model that it makes of that."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import plot, space, surrogate
from jaxmoo._precision import bits

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
VARIABLES = {
    "rate": space.real(1e-3, 1, log=True),
    "n": space.integer(1, 9),
    "$kind$": space.categorical(["a", "b", "c"]),
}


def points(n):
    columns = 10 ** RNG.uniform(-3, 0, n), RNG.integers(1, 10, n), RNG.choice(list("abc"), n)
    return pd.DataFrame(dict(zip(VARIABLES, columns, strict=True)))


def measure(x):
    """One output has a heavy tail, and the other a large offset."""
    return pd.DataFrame({"time": 1 / x.rate, "gain": 1e9 + x.n + 3 * (x["$kind$"] == "b")})


@pytest.fixture(scope="module")
def model():
    design = surrogate.design(VARIABLES, ["time", "gain"], budget=50, minimize=[True, False])
    return surrogate.model(jaxmoo.update(jaxmoo.initialize(design, KEY), TOLD, measure(TOLD)))


TOLD, OTHERS = points(40), points(10)


def test_it_answers_in_the_users_names_units_and_signs(model, tmp_path):
    jaxmoo.save(tmp_path / "model", model)
    mean = jaxmoo.load(tmp_path / "model").predict(OTHERS.iloc[:, ::-1]).mean
    assert model.names == ("time", "gain")
    assert_allclose(mean[:, 0], measure(OTHERS).time, rtol=0.1)
    assert_allclose(mean[:, 1], measure(OTHERS).gain, rtol=0, atol=0.3)
    assert_allclose(model.leave_one_out().observed - [0, 1e9], measure(TOLD) - [0, 1e9], rtol=1e-4)
    with pytest.raises(ValueError, match=r"n = 2\.5"):
        model.predict({"rate": 0.1, "n": 2.5, "$kind$": "a"})


def test_the_moments_of_a_warped_output_are_those_of_its_draws(model):
    assert model.curvature[0] > 1
    whitener = model.posterior.whitener * 0.9995
    doubtful = dataclasses.replace(model, posterior=model.posterior._replace(whitener=whitener))
    draws = doubtful.sample(KEY, OTHERS, 20_000) - [0, 1e9]
    mean, variance = doubtful.predict(OTHERS)
    assert_allclose((draws.mean(axis=0) - (mean - [0, 1e9])) / variance**0.5, 0, atol=0.04)
    scale = np.outer(*[variance[:, 0] ** 0.5] * 2)
    assert_allclose(
        np.cov(draws[..., 0].T) / scale, doubtful.covariance(OTHERS)[0] / scale, atol=0.06
    )
    low, high = (end - [0, 1e9] for end in doubtful.interval(OTHERS, 0.8))
    assert_allclose([(draws < low).mean(), (draws > high).mean()], 0.1, atol=0.01)


def test_the_effects_of_numbers_and_categories(model):
    panels = plot.effects(model)
    assert (panels.shape, panels[0, 0].get_xscale()) == ((2, 3), "log")
    assert (panels[1, 2].get_xlabel(), panels[1, 2].get_ylabel()) == (r"\$kind\$", "gain")
    assert [label.get_text() for label in panels[1, 2].get_xticklabels()] == list("abc")
    assert_allclose(panels[1, 2].lines[0].get_ydata() - 1e9, [5, 8, 5], atol=0.2)
    held = plot.effects(model, at={"rate": 0.1, "n": 2, "$kind$": "b"}, variables=["n"])
    n, gain = held[1, 0].lines[0].get_data()
    assert_allclose(gain - 1e9, n + 3, atol=0.2)
    held[0, 0].figure.canvas.draw()


def noisy(budget=30):
    return jaxmoo.initialize(surrogate.design([(0, 1)], ["f", "h"], budget=budget, noisy=True), KEY)


def test_a_value_counts_for_as_little_as_its_error_says():
    x = np.linspace(0, 1, 12)
    y, errors = np.column_stack([x, 1 - x]), np.full((12, 2), 0.01)
    y[5, 1], errors[5, 1] = -2, 3
    frame = pd.DataFrame(errors, columns=["f", "h"])[["h", "f"]]
    state = jaxmoo.update(noisy(), x, y, noise=frame)
    for one in (state, jaxmoo.extend_budget(jaxmoo.update(noisy(29), x, y, noise=errors), 30)):
        assert_allclose(jaxmoo.summarize(one).front_y, np.column_stack([x, 1 - x]), atol=0.02)
    deviation = surrogate.model(state).predict(x).variance ** 0.5
    assert 0.003 < np.median(deviation) < 0.01


def test_a_table_with_gaps_teaches_and_does_not_repel():
    x = np.linspace(0, 1, 12)
    y = np.column_stack([np.sin(6 * x), np.where((x > 0.1) & (x < 0.9), np.nan, -x)])
    state = jaxmoo.update(noisy(), x, y, noise=0.01)
    assert_allclose(surrogate.model(state).predict(x).mean[:, 0], y[:, 0], atol=0.05)
    assert 0.6 < jaxmoo.choose_next(state).x < 0.9


def told_errors(noise):
    design = surrogate.design([(0, 1)], ["f", "h"], budget=9, noisy=True, constraints=1)
    state, batch = jaxmoo.initialize(design, KEY), jaxmoo.Proposal(np.ones((3, 1)), None)
    return bits.unpack(state.read(batch, (np.ones((3, 2)), np.ones(3)), noise).data.errors)[:3]


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        (2, [2, 2, np.nan]),
        ([1, 2], [1, 2, np.nan]),
        (([1, None], 3), [1, np.nan, 3]),
        ((np.ones((3, 2)), None), [1, 1, np.nan]),
        ({"g1": 3, "h": 2, "f": 1}, [1, 2, 3]),
        (pd.Series({"h": 2, "f": 1}), [1, 2, np.nan]),
        (pd.Series([1, 2, 3]), [[1, 1, np.nan], [2, 2, np.nan], [3, 3, np.nan]]),
    ],
)
def test_errors_in_every_form(noise, expected):
    assert_array_equal(told_errors(noise), np.broadcast_to(expected, (3, 3)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: told_errors(-1), r"noise\[0, 0\] is -1"),
        (lambda: told_errors(np.ones((2, 2))), r"or \(3, 2\), not \(2, 2\)"),
        (lambda: told_errors((1, 2)), "could be for the two objectives"),
        (lambda: jaxmoo.update(noisy(), [0.1], [[1, 1]], errors=1), "noise= for this design"),
        (lambda: surrogate.model(jaxmoo.update(noisy(), [0, 1], [[1, None]] * 2)), "value of h"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.slow
def test_past_512_rows_the_models_keep_the_latest_and_the_best():
    x = RNG.random((700, 17))
    y = np.column_stack([x[:, 0], 1 - x[:, 0]]) + np.square(x[:, 1:2] - 0.3)
    design = surrogate.design([(0, 1)] * 17, 2, budget=701)
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), x, y)
    assert abs(jaxmoo.choose_next(state).x[0, 1] - 0.3) < 0.05
    kept = surrogate.model(state).leave_one_out().observed
    assert len(kept) == 512
    assert_allclose(kept[-256:], y[-256:], atol=1e-5)
    front = jaxmoo.summarize(state).front_y
    assert_array_equal(np.abs(front[:, None] - kept[None]).max(axis=2).min(axis=1) < 1e-5, True)
