"""What earlier versions saved opens whole, and its checkpoints resume."""

import dataclasses
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxmoo
from jaxmoo import Status, evolution, gp, indicators, problems, space
from tests.loop import format_2, format_2_rest, format_3

FILES = ("format_2.npz", "format_2_rest.npz", "format_3.npz")


@pytest.fixture(autouse=True, scope="module")
def _as_it_was_written():
    with jax.enable_x64(False), jax.numpy_dtype_promotion("standard"):
        yield


@pytest.fixture(scope="module")
def saved(_as_it_was_written):
    first, rest, third = (jaxmoo.load(Path(__file__).with_name(name)) for name in FILES)
    names = "results", "proposals", "checkpoints"
    by_run = {name: first[name] | rest[name] | third[name] for name in names}
    return first | by_run | {"rest": rest, "third": third}


@pytest.fixture(scope="module")
def runs(_as_it_was_written):
    return format_2.runs() | format_2_rest.runs() | format_3.runs()


def assert_holds_all_of(new, old):
    leaves = dict(jax.tree.leaves_with_path(new))
    for where, leaf in jax.tree.leaves_with_path(old):
        if np.asarray(leaf).dtype.kind == "f":
            assert_allclose(leaves[where], leaf, rtol=1e-13, err_msg=str(where))
        else:
            assert_array_equal(leaves[where], leaf, str(where))


LOOPS = ["nsga2", "nsga3", "front_only", "age_fitness", "mixed", "genome", "search", "noisy"]
LOOPS += ["scored", "bounded", "normal", "points", "novel", "novel_nsga3", "novel_front"]
LOOPS += ["novel_aged", "formulas", "single", "many", "own_score"]
LOOPS += ["noisy, 3", "scored, 3", "many, 3"]


@pytest.mark.parametrize("name", LOOPS)
def test_a_checkpoint_opens_whole_and_resumes(name, saved, runs, tmp_path):
    (start, f, pause), path, seen = runs[name], tmp_path / name, []
    saved["checkpoints"][name].tofile(path)

    def counted(x):
        seen.append(len(jax.tree.leaves(x)[0]))
        return f(x)

    paused = jaxmoo.run_python(start, counted, until=pause, checkpoint=path, progress=False)
    assert not seen
    assert_holds_all_of(jaxmoo.summarize(paused), saved["results"][name])
    proposal = saved["proposals"][name]
    told = jaxmoo.update(paused, proposal, f(proposal.x))
    assert told.n_evaluations == paused.n_evaluations + int(np.sum(proposal.mask))
    last = jaxmoo.run_python(start, counted, checkpoint=path, progress=False)
    assert last.status in (
        Status.BUDGET,
        Status.IDENTIFIED,
        Status.INVALID_INPUT * (name == "normal"),
    )
    assert last.n_evaluations == paused.n_evaluations + sum(seen) > paused.n_evaluations


def test_rows_that_a_checkpoint_is_seen_to_lack_are_not_dropped(saved, runs, tmp_path):
    saved["checkpoints"]["search"].tofile(tmp_path / "run")
    start, f, _ = runs["search"]
    more = format_2.GIVEN | {"kind": [None, None]}
    with pytest.raises(ValueError, match="neither is known to continue"):
        jaxmoo.run_python(jaxmoo.update(start, more, f(more)), f, checkpoint=tmp_path / "run")


@pytest.mark.parametrize("name", ["evolved", "searched", "identified"])
def test_a_study_resumes(name, saved, tmp_path):
    saved["checkpoints"][name].tofile(path := tmp_path / name)
    before = jaxmoo.load(path)["outputs"]
    after = format_2.run_study(name, checkpoint=path)
    assert_holds_all_of(*(jax.tree.map(lambda a: a[:2], one) for one in (after, before)))
    assert_array_equal(after[0].status, before[0].status)


@pytest.mark.parametrize("name", ["swept", "aged", "bits", "scored_study"])
def test_a_study_of_any_recipe_resumes_and_another_is_refused(name, saved, tmp_path):
    saved["rest"]["checkpoints"][name].tofile(path := tmp_path / name)
    before = jaxmoo.load(path)
    with pytest.raises(ValueError, match="another design or key"):
        format_2_rest.run_study(name, key=jax.random.key(1), checkpoint=path)
    after = format_2_rest.run_study(name, checkpoint=path)
    n_runs, n_axes = after[0].status.size, after[0].status.ndim
    runs = jax.tree.map(lambda a: a.reshape(n_runs, *a.shape[n_axes:]), after)
    assert_holds_all_of(*(jax.tree.map(lambda a: a[::2], one) for one in (runs, before["outputs"])))
    assert (after[0].status == Status.BUDGET).all()
    chex.assert_trees_all_equal(format_2_rest.run_study(name, checkpoint=path), after)


def test_an_old_checkpoint_is_refused_under_other_parts(saved, runs, tmp_path):
    saved["checkpoints"]["front_only"].tofile(path := tmp_path / "run")
    start, f, _ = runs["front_only"]
    design = dataclasses.replace(start.design, mating=evolution.RandomMating())
    with pytest.raises(ValueError, match="another design"):
        jaxmoo.run_python(jaxmoo.initialize(design, format_2.KEY), f, checkpoint=path)


def test_an_older_model_and_stack_have_all_that_new_ones_have(saved):
    found, expected = saved["third"]["gp"].leave_one_out(), format_3.model().leave_one_out()
    assert_allclose(found, expected, atol=1e-6)
    stacked = jaxmoo.summarize(saved["third"]["stack"])
    assert_array_equal(stacked.evaluated_y[1, :6], saved["results"]["many, 3"].evaluated_y)


def test_every_other_result_opens_whole(saved):
    rest, x, y = saved["rest"], format_2.X, problems.schaffer_n1(format_2.X)
    assert_allclose(rest["gp"].predict({"a": x[:, 0]}), rest["prediction"], atol=1e-9)
    assert str(rest["gp"].kernel) == "rbf"
    assert_array_equal(rest["history"].n_evaluations, [8, 16])
    assert rest["minimized"].fun == (rest["minimized"].evaluated_x ** 2).min()
    assert rest["variable"] == space.integer(1, 9, log=True)
    assert rest["problem"].bounds.shape == (12, 2)
    assert_allclose(rest["estimate"].value, indicators.hypervolume(y, [5, 5]), rtol=0.01)
    chex.assert_trees_all_equal(rest["attainment"], indicators.attainment([y, y + 1]))
    assert rest["degree"].degree == 2
    assert_allclose(rest["weighted_sums"][0], 2 * (1 - x), atol=1e-3)
    assert rest["elastic_net"].converged.all()
    assert not rest["simpliciality"].rejected
    assert rest["objective"].grammar.max_size == 7


def test_models_and_settings_open_whole(saved):
    x, y = format_2.X, problems.schaffer_n1(format_2.X)
    assert_allclose(saved["hyperparameters"].noise, 0.01)
    chex.assert_trees_all_close(saved["gp"].hyperparameters, saved["hyperparameters"])
    assert_allclose(
        saved["gp"].predict(x), gp.condition(x, y, lengthscale=1, noise=0.01).predict(x)
    )
    assert saved["priors"] == gp.Priors()
    assert saved["knee"].index == jaxmoo.pareto.knee(y).index
    assert_allclose(saved["bezier"].model(np.hstack([x, 1 - x])), y, atol=1e-9)
    assert_allclose(saved["solution_map"]([0.25, 0.75])[0], 0.75, atol=1e-4)
    assert saved["symbolic"].expression == "3*sin(x1) + 1"
    first = jaxmoo.choose_next(jaxmoo.initialize(saved["design"], format_2.KEY)).x
    assert list(first["n"][:2]) == format_2.GIVEN["n"]
    stack = jax.vmap(lambda state: jaxmoo.run(state, problems.schaffer_n1))(saved["stack"])
    assert_array_equal(stack.n_evaluations, [48, 48])
