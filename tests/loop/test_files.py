import contextlib
import json
import multiprocessing
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, evolution, indicators, problems, surrogate
from tests.instances import SIX_MEANS
from tests.loop import killed_run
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


def network(width):
    def vary(key, mother, father):
        return jax.tree.map(lambda w: w + jax.random.normal(key, w.shape, w.dtype), mother)

    return {"sample": lambda key: eqx.nn.Linear(2, width, key=key), "vary": vary}


def test_a_network_is_restored_and_one_of_another_width_refused(tmp_path):
    def start(width):
        genome = evolution.genome(**network(width))
        return jaxmoo.initialize(evolution.nsga2(genome, 1, budget=9, population=3), KEY)

    path, fresh, wider = tmp_path / "run", start(3), start(5)
    state = jaxmoo.update(fresh, jaxmoo.choose_next(fresh), [1, 2, 3])
    jaxmoo.save(path, state)
    with pytest.raises(ValueError, match=r"Its genomes is your own code.*Pass like="):
        jaxmoo.load(path, **network(3))
    for given in ({"like": fresh}, network(3) | {"genomes": network(3)["sample"](KEY)}):
        chex.assert_trees_all_equal(jaxmoo.load(path, **given).population, state.population)
    for given in ({"like": wider}, {"like": fresh, **network(5)}):
        with pytest.raises(ValueError, match=r"shapes.*5, 2\)"):
            jaxmoo.load(path, **given)

    jaxmoo.save(path, result := jaxmoo.summarize(state))
    chex.assert_trees_all_equal(jaxmoo.load(path, like=jaxmoo.summarize(fresh)), result)
    with pytest.raises(ValueError, match="shapes"):
        jaxmoo.load(path, like=jaxmoo.summarize(wider))


def test_a_masked_array_keeps_its_mask(tmp_path):
    jaxmoo.save(tmp_path / "y", np.ma.array([[0.0, 0.0], [1, 1]], mask=[[1, 0], [0, 0]]))
    assert list(jaxmoo.pareto.is_pareto_efficient(jaxmoo.load(tmp_path / "y"))) == [False, True]


@pytest.mark.parametrize("file_format", [1, 3])
def test_any_array_of_another_shape_is_refused(file_format, tmp_path):
    path = tmp_path / "file.npz"
    jaxmoo.save(path, jaxmoo.load(SAMPLE))
    members = dict(np.load(SAMPLE if file_format == 1 else path))
    header = json.loads(members["jaxmoo"].tobytes())
    kept = dict(header["value"]["dict"])["states"] if file_format == 1 else header["value"]
    used = re.findall(r'"array": (\d+)', json.dumps(kept))
    members["jaxmoo"] = np.frombuffer(json.dumps(header | {"value": kept}).encode(), np.uint8)
    accepted = []
    for name in (f"arr_{i}" for i in used[:: file_format**2]):
        array = members[name]
        np.savez(path, **members | {name: np.concatenate([np.atleast_1d(array)] * 2)})
        with contextlib.suppress(ValueError):
            accepted.append((name, jaxmoo.load(path) and array.shape))
    assert not accepted


def test_a_file_that_unpacks_far_beyond_its_size_is_refused_unread(tmp_path):
    jaxmoo.save(tmp_path / "file", np.zeros(2**26, np.uint8))
    np.savez_compressed(tmp_path / "packed", **np.load(tmp_path / "file"))
    with pytest.raises(ValueError, match="damaged") as caught:
        jaxmoo.load(tmp_path / "packed.npz")
    assert "would unpack" in str(caught.value.__cause__)


def test_writers_that_race_leave_a_whole_file(tmp_path):
    def write_and_read(value):
        for _ in range(25):
            jaxmoo.save(tmp_path / "file", np.full(20_000 * value, value))
            found = jaxmoo.load(tmp_path / "file")
            assert_array_equal(found, np.full(20_000 * found[0], found[0]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_and_read, [1, 2, 3]))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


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


@pytest.mark.slow
def test_a_run_that_is_killed_twenty_times_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    # Workers are forked from a server that has imported JAX, and has not yet started it.
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([killed_run.__name__])

    @contextlib.contextmanager
    def worker(name):
        reader, writer = processes.Pipe(duplex=False)
        process = processes.Process(target=killed_run.work, args=(tmp_path / name, writer))
        process.start()
        writer.close()
        with reader:
            yield process, reader
            process.join()

    def first_points(name):
        found = []
        with worker(name) as (_, reader), contextlib.suppress(EOFError):
            while True:
                found.append(reader.recv())
        return found

    batches = first_points("unbroken")
    assert len(batches) == 200
    rng, recorded = np.random.default_rng(0), 0
    for kill in range(20):
        with worker("broken") as (process, reader):
            assert reader.recv() == batches[recorded]  # none is repeated
            reader.recv()
            if kill % 2:  # wait for a write, and kill it midway
                deadline = time.monotonic() + 0.01
                while not (tmp_path / "broken.partial").exists() and time.monotonic() < deadline:
                    pass
            else:
                time.sleep(rng.uniform(0, 0.004))
            process.kill()
        recorded = int(jaxmoo.load(tmp_path / "broken").n_evaluations) // 8
    assert first_points("broken") == batches[recorded:]
    chex.assert_trees_all_equal(
        *(jaxmoo.load(tmp_path / name).population for name in ("broken", "unbroken"))
    )
