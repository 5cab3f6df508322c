import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import jaxmoo
from jaxmoo import Status, identification, pareto
from jaxmoo.identification import _evidence
from tests import compilation
from tests.guarantee import SCENARIOS, check_scenario, check_sorting_networks
from tests.instances import many_runs, simulate_six, six_alternatives, uniform_noise

IN_TURN = jax.default_backend() == "cpu" and not compilation.AS_USERS


SLOW = {("normal", "exact"), ("correlated", "exact")}


@pytest.mark.parametrize(
    ("scenario", "discard"),
    [
        pytest.param(*pair, marks=[pytest.mark.slow] * (pair in SLOW))
        for pair in itertools.product(SCENARIOS, ["epsilon", "exact"])
    ],
)
@pytest.mark.optimized
def test_false_statements_are_rare_and_every_run_stops(scenario, discard):
    false_share, results = check_scenario(scenario, discard, in_turn=IN_TURN)
    assert false_share <= 0.05
    # An empty interval needs a false one, so those runs are among the false ones.
    contradicted = results.contradicted.any(axis=1)
    assert ((results.status == int(Status.IDENTIFIED)) | contradicted).all()


@pytest.mark.optimized
def test_an_invalid_rule_fails_the_same_check(monkeypatch):
    """Certify pairs at a third of the sound distance, and leave the intervals as they are."""
    sound = _evidence.largest_difference

    def hasty(design, j, k):
        centres = [(t.value[..., 0, 7] + 1 - t.value[..., 1, 7]) / 2 for t in (j, k)]
        return (sound(design, j, k) + 2 * (centres[0] - centres[1])) / 3

    monkeypatch.setattr(_evidence, "largest_difference", hasty)
    with compilation.variant("hasty"):
        false_share, _ = check_scenario("gaps of exactly epsilon", "exact", in_turn=IN_TURN)
    assert false_share > 0.05


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("sizes", [(5, 5), (60, 90), (10, 3000), (20_000, 20_000)])
def test_the_pair_bound_is_sound_and_tight(bounded, sizes):
    """Against the wealths as plain products, on a fine grid, in float64."""
    assumption = {"bounds": (0, 1)} if bounded else {"noise_scale": 1}
    design = identification.design(2, 1, epsilon=0.01, **assumption)
    noise, rng = _evidence.noise_model(design), np.random.default_rng(0)
    bets = np.asarray(_evidence._bets(design), float)[0, :, None, None]
    weights = (1 - _evidence._UNSTAKED) * noise.weights / noise.weights.sum()
    data = [rng.choice([0.1, 0.3, 0.8], size) for size in sizes]

    def log_wealth(x, t):
        values, times = np.unique(x, return_counts=True)
        steps = values[:, None] - t
        logs = np.log1p(bets / (1 + bets * t) * steps) if bounded else bets * steps - bets**2 / 2
        staked = np.logaddexp.reduce(times @ logs + np.log(weights)[:, None])
        return np.logaddexp(staked, np.log(_evidence._UNSTAKED))

    grid = np.linspace(0, 1, 200_001) if bounded else np.linspace(-6, 7, 200_001)
    below, above = (
        log_wealth(noise.mirror - data[0], noise.mirror - grid),
        log_wealth(data[1], grid),
    )
    room = np.log(2 / (0.05 * (1 - _evidence.INTERVAL_SHARE))) - below
    least_k = np.searchsorted(-above, -room)
    possible = least_k < len(grid)
    expected = (grid[possible] - grid[least_k[possible]]).max()

    def tangents(x):
        scores = jax.vmap(_evidence.scores, (None, 0))(design, jnp.asarray(x)[:, None])
        sums = jnp.asarray(np.asarray(scores, float).sum(axis=0))
        return _evidence.bound_means(design, sums, jnp.int32(len(x)))[0]

    found = float(_evidence.largest_difference(design, *map(tangents, data))[0])
    margin = expected - (data[0].mean() - data[1].mean())
    assert expected <= found <= expected + 0.04 * margin


@pytest.mark.optimized
def test_a_million_float32_updates_keep_the_mean_inside_a_tight_interval():
    values = jnp.array([[0.7001], [0.7001]], jnp.float32)
    design = identification.design(2, 1, bounds=(0, 1), epsilon=0, batch=1, budget=10**6)
    result = jaxmoo.summarize(jaxmoo.run(jaxmoo.initialize(design), lambda x: values[x]))
    assert (result.status, result.n_evaluations) == (Status.BUDGET, 10**6)
    assert result.plausible.all()
    assert ((result.lower < float(values[0, 0])) & (float(values[0, 0]) < result.upper)).all()
    assert (result.upper - result.lower < 1e-4).all()


def test_the_six_alternatives():
    results = many_runs(
        six_alternatives(), Partial(simulate_six), jax.random.split(jax.random.key(0), 200)
    )
    assert (results.certified_optimal == np.array([[True] * 3 + [False] * 3])).all()
    assert (results.certified_dominated == ~results.certified_optimal).all()
    assert np.median(results.total_cost) <= 650


def test_bounds_a_thousand_times_wider_than_epsilon():
    means = np.array([[500, 503], [503, 500], [500.4, 503.4], [505, 505]])
    design = identification.design(4, 2, bounds=(0, 1000), epsilon=1, batch=100)
    state = jaxmoo.run(
        jaxmoo.initialize(design), Partial(uniform_noise, means), key=jax.random.key(0)
    )
    np.testing.assert_array_equal(jaxmoo.summarize(state).certified_optimal, [1, 1, 0, 0])


@pytest.mark.optimized
@pytest.mark.slow
def test_a_thousand_alternatives():
    means = np.random.default_rng(0).uniform(0.1, 0.9, (1000, 2))
    design = identification.design(
        1000, 2, bounds=(0, 1), epsilon=0.1, discard="exact", batch=40, initial=20
    )
    state = jaxmoo.run(
        jaxmoo.initialize(design), Partial(uniform_noise, means), key=jax.random.key(0)
    )
    result = jaxmoo.summarize(state)
    assert result.status is Status.IDENTIFIED
    assert result.plausible[pareto.is_pareto_efficient(means)].all()
    dropped = result.certified_dominated
    assert result.plausible[result.dominated_by[dropped]].all()
    assert (means[result.dominated_by[dropped]] < means[dropped]).all()


@pytest.mark.parametrize("discard", ["epsilon", "exact"])
@pytest.mark.optimized
def test_sorting_networks(public_data, discard):
    false_share, results, values = check_sorting_networks(public_data, discard, 2, in_turn=IN_TURN)
    assert false_share == 0
    assert (results.status == int(Status.IDENTIFIED)).all()
    assert discard == "epsilon" or results.plausible[:, pareto.is_pareto_efficient(values)].all()
