import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, evolution, identification, indicators, problems, surrogate
from tests.instances import SIX_MEANS, six_alternatives
from tests.loop.format_1 import X

KEY, SAMPLE = jax.random.key(0), Path(__file__).with_name("format_1.npz")


def test_format_1_opens_whole():
    saved, y = jaxmoo.load(SAMPLE), problems.schaffer_n1(X)
    states, results = saved["states"], saved["results"]
    for found in (results, {name: jaxmoo.summarize(state) for name, state in states.items()}):
        assert_allclose(found["identification"].mean, SIX_MEANS, rtol=1e-6)
        assert_array_equal(found["surrogate"].evaluated_x["u"], 1e9 + X[:, 0])
        assert list(found["surrogate"].evaluated_x["kind"]) == ["a", None] * 4
        assert_array_equal(found["evolution"].front_y, y)
        assert all(result.status is Status.RUNNING for result in found.values())
    assert jaxmoo.run(states["evolution"], problems.schaffer_n1).n_evaluations == 40
    assert_allclose(saved["gp"].predict(X).mean, y, atol=0.05)
    assert_allclose(saved["bezier"].model(np.hstack([X, 1 - X])), y, atol=1e-9)
    assert_allclose(indicators.hypervolume(results["surrogate"], 5), indicators.hypervolume(y, 5))
    with pytest.raises(ValueError, match="saved without its directions"):
        indicators.hypervolume(results["evolution"], 5)
    assert saved["symbolic"].expression == "3*sin(x1) + 1"
    assert_allclose(saved["symbolic"].predict([[2]]), 3 * np.sin(2) + 1)


class Genes(NamedTuple):
    weights: jax.Array


def test_your_own_functions_and_classes_are_passed_again(tmp_path):
    path, score = tmp_path / "state", lambda y: y.sum(axis=1)
    jaxmoo.save(path, surrogate.design([(0, 1)], 2, budget=9, scalarize=score))
    with pytest.raises(ValueError, match="Pass it again as scalarize="):
        jaxmoo.load(path)
    assert jaxmoo.load(path, scalarize=score).scalarize.func is score

    genome = evolution.genome(
        lambda key: Genes(jax.random.normal(key, (2,), jnp.bfloat16)), lambda key, a, b: a
    )
    fresh = jaxmoo.initialize(evolution.nsga2(genome, 1, budget=9, population=3), KEY)
    state = jaxmoo.update(fresh, jaxmoo.choose_next(fresh), [1, 2, 3])
    jaxmoo.save(path, state)
    chex.assert_trees_all_equal(jaxmoo.load(path, like=fresh).population, state.population)


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    path, whole = tmp_path / "file.npz", SAMPLE.read_bytes()
    flipped = bytes([whole[-30_000] ^ 1])
    for content in (b"", b"x,y\n1,2\n", whole[:5000], whole[:-30_000] + flipped + whole[-29_999:]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or was not written by"):
            jaxmoo.load(path)
    for header, message in (
        ({"format": 99}, "format 99.*Upgrade"),
        ({"format": 1, "value": {"class": "pathlib.Path", "fields": {}}}, "damaged"),
    ):
        np.savez(path, jaxmoo=np.frombuffer(json.dumps(header).encode(), np.uint8))
        with pytest.raises(ValueError, match=message):
            jaxmoo.load(path)


def test_a_float64_state_is_not_narrowed(tmp_path):
    with jax.enable_x64(True):
        jaxmoo.save(tmp_path / "wide", jnp.ones(2))
    with jax.enable_x64(False), pytest.raises(ValueError, match="x64"):
        jaxmoo.load(tmp_path / "wide")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    jaxmoo.save(tmp_path / "file", [1])
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jaxmoo.save(tmp_path / "file", [2])
    assert (jaxmoo.load(tmp_path / "file"), len(list(tmp_path.iterdir()))) == ([1], 1)


def test_a_checkpoint_resumes_its_own_run_only(tmp_path):
    path, calls = tmp_path / "run", []

    def run(state, **options):
        return jaxmoo.run_python(
            state,
            lambda x: calls.append(x) or SIX_MEANS[x],
            checkpoint=path,
            progress=False,
            **options,
        )

    fresh = jaxmoo.initialize(six_alternatives(budget=100))
    run(fresh, until=10)
    last = run(identification.extend_budget(run(fresh), 120))
    assert run(fresh).spending() == (120, 120)
    assert len(np.concatenate(calls)) == last.n_evaluations
    before = path.read_bytes()
    for other in (
        six_alternatives(budget=100, epsilon=0.1),
        evolution.nsga2([(0, 1)], 2, budget=5),
    ):
        with pytest.raises(ValueError, match="another design or key"):
            run(jaxmoo.initialize(other, KEY))
    assert path.read_bytes() == before


WORKER = """
import sys, jax, jaxmoo
jax.config.update("jax_compilation_cache_dir", sys.argv[2])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

def f(x):
    print(x[0, 0], flush=True)
    return jaxmoo.problems.schaffer_n1(x)

design = jaxmoo.evolution.nsga2([(-4, 4)], 2, budget=1600, population=8)
jaxmoo.run_python(jaxmoo.initialize(design, jax.random.key(0)), f, checkpoint=sys.argv[1],
progress=False)
"""


def test_a_run_that_is_killed_twenty_times_ends_as_an_unbroken_one(tmp_path):
    def worker(name):
        command = [sys.executable, "-c", WORKER, tmp_path / name, tmp_path / "cache"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        return subprocess.Popen(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, **pipes)

    batches = worker("unbroken").communicate()[0].split()
    rng, recorded = np.random.default_rng(0), 0
    for kill in range(20):
        with worker("broken") as process:
            assert process.stdout.readline().strip() == batches[recorded]  # none is repeated
            process.stdout.readline()
            if kill % 2:  # wait for a write, and kill it midway
                deadline = time.monotonic() + 0.01
                while not (tmp_path / "broken.partial").exists() and time.monotonic() < deadline:
                    pass
            else:
                time.sleep(rng.uniform(0, 0.004))
            process.kill()
        recorded = int(jaxmoo.load(tmp_path / "broken").n_evaluations) // 8
    assert worker("broken").communicate()[0].split() == batches[recorded:]
    chex.assert_trees_all_equal(
        *(jaxmoo.load(tmp_path / name).population for name in ("broken", "unbroken"))
    )
