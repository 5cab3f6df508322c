"""One configuration at a time, on workers that finish out of order, fail and die."""

import itertools
import multiprocessing
import shutil
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import chex
import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxmoo
from jaxmoo import Status, evolution, identification
from jaxmoo.loop import files
from tests.loop.workers import DRAWS, dies_in_a_corner, noted_draw

KEY, BOX = jax.random.key(0), {"a": (0, 1), "b": (0, 1)}
LOOPBACK = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


def start(budget=24, **options):
    options = {"population": 8, "keep_evaluations": True} | options
    return jaxmoo.initialize(evolution.nsga2(BOX, ["u", "v"], budget=budget, **options), KEY)


def run(state, f, **options):
    return jaxmoo.run_python(state, f, **{"batched": False, "progress": False} | options)


def pair(x):
    return x["a"], 1 - x["a"] + x["b"]


def table_of(state):
    return pd.DataFrame(jaxmoo.summarize(state).evaluations())


@pytest.mark.parametrize(
    "one",
    [
        lambda x: (*pair(x), x["b"]),
        lambda x: (pair(x), x["b"]),
        lambda x: {"note": "ignored", "w": x["b"], "v": pair(x)[1], "u": x["a"]},
        lambda x: (pd.Series(pair(x)[::-1], ["v", "u"]), {"w": x["b"]}),
    ],
)
def test_one_at_a_time_gives_what_batches_do(one):
    state = start(constraints={"w": (0.2, 0.7)})
    whole = run(state, lambda x: (np.column_stack(pair(x)), x["b"]), batched=True)
    chex.assert_trees_all_equal(run(state, one).journal, whole.journal)
    table = table_of(whole)
    assert_array_equal(table.status == "ok", table.w.between(0.2, 0.7))
    best = jaxmoo.pareto.is_pareto_efficient(table[["u", "v"]], mask=table.status == "ok")
    assert_array_equal(table.efficient, best)


def check_failures(state, n_evaluations=24):
    table = table_of(state)
    assert len(table) == n_evaluations
    assert_array_equal(table.message.str.startswith("The worker died"), table.a > 0.6)
    assert_array_equal(table.message == "ArithmeticError: too small", table.a < 0.2)
    assert_array_equal(table.status == "failed", (table.a > 0.6) | (table.a < 0.2))
    assert (table.a > 0.6).any()
    assert_array_equal(table.u.dropna(), table.a[table.status == "ok"])


def test_a_process_that_dies_costs_only_its_own_evaluation():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxmoo"])
    with ProcessPoolExecutor(3, context) as pool:
        check_failures(run(start(), dies_in_a_corner, executor=pool, errors="record"))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("processes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_dask(processes):
    import dask
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=processes,
            **options,
            scheduler_kwargs=LOOPBACK,
        ) as cluster,
        Client(cluster) as client,
    ):
        on_dask = {"executor": client.get_executor(), "workers": 2}
        if processes:
            check_failures(run(start(), dies_in_a_corner, errors="record", **on_dask))
        else:  # equal calls must each be made
            design = identification.design(2, 2, bounds=(0, 1), epsilon=0.01, budget=12)
            state = run(jaxmoo.initialize(design), noted_draw, **on_dask)
            assert state.n_evaluations == len(DRAWS) == 12


def test_a_slow_evaluation_holds_up_no_other_and_a_kill_loses_none(tmp_path):
    """The first call waits until 14 others are in the file, and copies it as if at a kill."""
    path, copy, calls, done = tmp_path / "run", tmp_path / "copy", [], threading.Event()

    def f(x):
        calls.append(x)
        if x is calls[0]:
            deadline = time.monotonic() + 120
            while jaxmoo.load(path).n_evaluations < 14 and time.monotonic() < deadline:
                time.sleep(0.01)
            shutil.copy(path, copy)
            done.set()
        elif len(calls) > 15:
            done.wait()
        return pair(x)

    assert run(start(), f, workers=2, checkpoint=path).n_evaluations == len(calls) == 24
    saved, again = table_of(jaxmoo.load(copy)), []
    assert sorted(saved.a) == sorted(x["a"] for x in calls[1:15])
    resumed = run(start(), lambda x: again.append(x) or pair(x), checkpoint=copy)
    assert again[:2] == [calls[0], calls[15]]
    assert len(again) == 10
    assert sorted(table_of(resumed).a) == sorted(x["a"] for x in calls[1:15] + again)


def test_what_returns_while_the_driver_is_busy_is_saved_at_once(tmp_path, monkeypatch):
    path, copy, proposing = tmp_path / "run", tmp_path / "copy", threading.Event()
    propose, counter, first = evolution.State.propose, itertools.count(), []

    def n_in_file():
        saved = files.read(path, None, {}, notes=True)
        outcomes = [one for note in saved.notes["under_way"] for one in note["outcomes"]]
        return saved.value.n_evaluations + len(outcomes) - sum(one is None for one in outcomes)

    def slow_propose(state, pending=None):
        if next(counter) == 1:
            proposing.set()
            deadline = time.monotonic() + 60
            while n_in_file() < 8 and time.monotonic() < deadline:
                time.sleep(0.01)
            shutil.copy(path, copy)
        return propose(state, pending)

    def f(x):
        first.append(x)
        if x is first[0]:
            proposing.wait(60)
        return pair(x)

    monkeypatch.setattr(evolution.State, "propose", slow_propose)
    run(start(), f, workers=2, checkpoint=path)
    again = []
    resumed = run(start(), lambda x: again.append(x) or pair(x), checkpoint=copy)
    assert (len(again), resumed.n_evaluations) == (16, 24)
    assert first[0]["a"] in set(table_of(resumed).a)


def test_after_an_error_the_calls_under_way_are_kept():
    begun, counter = threading.Barrier(3), itertools.count()

    def f(x):
        if (number := next(counter)) < 3:
            begun.wait(60)
        if number == 0:
            raise OSError("broken")
        time.sleep(0.2)
        return pair(x)

    with ThreadPoolExecutor(3) as pool, pytest.raises(OSError, match="broken") as caught:
        run(start(), f, executor=pool)
    error = caught.value
    assert error.state.n_evaluations == next(counter) - 1 >= 2
    mended = jaxmoo.update(error.state, error.proposal, [[0.0, 0.0]])
    assert jaxmoo.summarize(mended).front_x["a"] == error.x["a"]


def test_an_identification_takes_its_evaluations_in_the_order_asked():
    """Those that finish first would be a biased sample. Here the first finishes last."""
    design = identification.design(2, 1, bounds=(0, 1), epsilon=0.01, budget=24, batch=1)
    counter, last = itertools.count(), threading.Event()

    def f(k):
        if (number := next(counter)) == 0:
            last.wait(60)
        if number == 23:
            last.set()
        return np.random.default_rng(number).random()

    told = []
    observe = identification.State.observe
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            identification.State, "observe", lambda s, b, y: told.append(y[0]) or observe(s, b, y)
        )
        assert run(jaxmoo.initialize(design), f, workers=2).n_evaluations == 24
    assert np.random.default_rng(0).random() in told[:2]


def test_an_identification_keeps_the_rows_before_an_error(tmp_path):
    design = identification.design(2, 2, bounds=(0, 1), epsilon=0.01, budget=12, initial=6, batch=6)
    counter, rng = itertools.count(), np.random.default_rng(0)

    def f(k):
        return {"f2": rng.random(), "f1": rng.random() + 0 / (next(counter) - 4)}

    with pytest.raises(ZeroDivisionError) as caught:
        run(jaxmoo.initialize(design), f, checkpoint=tmp_path / "run")
    assert caught.value.state.n_evaluations == 4
    assert run(jaxmoo.initialize(design), f, checkpoint=tmp_path / "run").n_evaluations == 12
    assert next(counter) == 13


def test_each_call_of_a_random_function_has_a_key_of_its_own():
    keys = []
    run(
        start(),
        lambda key, x: keys.append(repr(jax.random.key_data(key))) or pair(x),
        key=KEY,
        workers=3,
    )
    assert len(set(keys)) == 24


def test_stops_pause_a_run_that_can_then_go_on(tmp_path):
    state = start(400)
    assert run(state, pair, timeout=0).n_evaluations == 0
    stalled = run(state, lambda x: (1, 1), patience=20)
    assert (stalled.status, stalled.n_evaluations) == (Status.RUNNING, 32)
    counter = itertools.count()
    assert run(state, lambda x: (-(1.1 ** next(counter)), 0), patience=20).status == Status.BUDGET
    longer = run(jaxmoo.extend_budget(run(stalled, pair), 410), pair)
    assert len(table_of(longer)) == 410
    assert table_of(longer)[:32].iloc[:, :4].equals(table_of(stalled).iloc[:, :4])
    result = jaxmoo.optimize(
        lambda x: (1, 1), BOX, 2, budget=999, key=KEY, patience=9, progress=False
    )
    assert result.status is Status.STALLED


def test_the_bar_shows_the_front_and_the_failures(capsys):
    def f(x):
        return pair(x) if x["a"] < 0.5 else np.nan

    result = jaxmoo.summarize(run(start(), f, progress=True))
    assert f"front {len(result.front_y)}, failed {result.failed.sum()}" in capsys.readouterr().err
    run(start(keep_evaluations=False), f, progress=True)
    assert f"failed {result.failed.sum()}]" in capsys.readouterr().err


def test_evaluations_feed_another_design_as_they_are(tmp_path):
    def f(x):
        return dies_in_a_corner(x | {"a": min(x["a"], 0.6)})

    first = jaxmoo.summarize(run(start(), f, errors="record"))
    jaxmoo.save(tmp_path / "result", first)
    table = pd.DataFrame(jaxmoo.load(tmp_path / "result").evaluations())
    assert "too small" in repr(first)
    design = evolution.nsga2(BOX | {"a": (0, 0.6)}, ["u", "v"], budget=40, keep_evaluations=True)
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), first.evaluations())
    again, beyond = table_of(state), table.a > 0.6
    assert beyond.any()
    assert again.iloc[:, :4].equals(table.iloc[:, :4])
    assert_array_equal(again.message, table.message)
    assert_array_equal(again.status, table.status.mask(beyond, "outside"))
    assert (jaxmoo.summarize(state).front_x["a"] <= 0.6).all()

    sheet = pd.concat([again, pd.DataFrame(jaxmoo.suggest(state))[:6]], ignore_index=True)
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), sheet)
    assert state.n_evaluations == 24
    assert len(jaxmoo.suggest(state, pending=sheet)["a"]) == 10


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: None, "returned None"),
        (lambda x: (1, 2, 3), "a number for each of u, v"),
        (lambda x: {"u": 1}, "no entry for v"),
    ],
)
def test_a_wrong_return_is_no_failed_evaluation(f, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        run(start(), f, errors="record")
    assert (caught.value.state.n_evaluations, len(caught.value.x["a"])) == (0, 1)
