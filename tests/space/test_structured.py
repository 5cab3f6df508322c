"""Conditional variables, vectors and tables."""

import io
import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxmoo
from jaxmoo import space
from jaxmoo.space import permutations

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "name": [f"m{i}" for i in range(7)],
        "mass": [1e-3, 1 + 1e-12, np.nan, 4, 5, 6, 7e4],
        "atoms": [1, 2, 3, 4, 5, 6, 2**40],
        "family": ["a", "b", None, "a", "b", "a", "a"],
    }
)
SPACE = space.as_space(
    {
        "prune": space.boolean(when={"depth": range(3, 6)}),
        "kind": space.categorical(["tree", "svm"]),
        "depth": space.integer(1, 9, when={"kind": ["tree"]}),
        "c": space.real(0.01, 10, log=True, when={"kind": "svm"}),
        "loss": space.categorical(["hinge", 2], when={"kind": "svm"}),
        "order": space.permutation(3, when={"prune": True}),
        "use": space.boolean(2),
        "stuff": space.table(FRAME),
    }
)


@pytest.fixture(scope="module")
def unit():
    return np.asarray(jax.jit(lambda: SPACE.sample(KEY, 200))())


def test_a_table_of_points_has_blanks_and_comes_back_through_a_csv(unit):
    frame = pd.DataFrame(SPACE.layout.flattened(SPACE.decode(unit)))
    assert_array_equal(frame.depth.isna(), frame.kind == "svm")
    assert_array_equal(frame.prune.notna(), frame.depth.isin([3, 4, 5]))
    assert_array_equal(frame["order[2]"].notna(), frame.prune.eq(True))
    frame = frame.assign(loss=frame.loss.replace(2, "hinge"))
    expected = SPACE.read(frame)[0].unit
    again = pd.read_csv(io.StringIO(frame.to_csv(index=False))).iloc[:, ::-1]
    assert abs(SPACE.read(again)[0].unit - expected).max() < 1e-6
    assert abs(np.delete(expected - unit, 4, axis=1)).max() < 1e-6


def test_compiled_code_reads_what_it_wrote(unit):
    coded, valid = jax.jit(lambda u: SPACE.read(SPACE.decode(u)))(unit)
    assert valid.all()
    assert abs(coded.unit - unit).max() < 1e-6


def test_whatever_is_in_an_inactive_place_is_passed_over():
    row = {"kind": "svm", "c": 1.0, "loss": 2, "use": [True, False], "stuff": "m1"}
    junk = {"depth": 4, "prune": True, "order": [7, 7, 7]}
    first, second = SPACE.read([row, row | junk])[0].unit
    assert_array_equal(first, second)
    assert_array_equal(SPACE.read(row)[0].unit[0], first)


def test_the_points_of_a_conditional_space_are_counted():
    variables = {
        "layers": space.integer(1, 3),
        "second": space.categorical(["a", "c"], when={"layers": [2, 3]}),
        "third": space.permutation(3, when={"layers": 3, "second": "a"}),
    }
    assert space.as_space(variables).n_points == 1 + 2 + (6 + 1)


def test_a_table_gives_its_own_values_and_names_its_rows():
    rows = np.arange(7)
    for frame, key in (
        (FRAME, "name"),
        (FRAME.set_index("name"), "name"),
        (FRAME.iloc[:, 1:], "row"),
    ):
        candidates = space.as_space(space.table(frame))
        x = candidates.decode((rows[:, None] + 0.5) / 7)
        assert list(x) == [key, "mass", "atoms", "family"]
        assert_array_equal([x["mass"], x["atoms"]], FRAME[["mass", "atoms"]].T)
        assert list(x["family"]) == ["a", "b", None, "a", "b", "a", "a"]
        for given in (frame.iloc[[5, 2]], x[key][[5, 2]].tolist()):
            assert_array_equal(candidates.read(given)[0].unit * 7 // 1, [[5], [2]])
    with pytest.raises(ValueError, match="no entry for row"):  # its index now names other rows
        candidates.read(FRAME.iloc[[5, 2], 1:].reset_index(drop=True))


def test_a_position_in_a_table_that_has_been_sorted_is_refused():
    frame = FRAME.iloc[:, 1:]
    x = space.as_space(space.table(frame)).decode([[0.5], [0.99]])
    with pytest.raises(ValueError, match="other descriptors than its row"):
        space.as_space(space.table(frame[::-1].reset_index(drop=True))).read(x)
    for named in (frame.assign(ID=range(70, 77)), FRAME.set_index(["family", "name"])):
        x = space.as_space(space.table(named)).decode([[0.5]])
        assert next(iter(x.values()))[0] in (73, "a / m3")


def test_a_value_between_steps_is_outside_and_kept_as_it_is():
    grid = space.as_space(
        {"dose": space.real(0.1, 0.75, step=0.1), "c": space.categorical([2, "None"])}
    )
    told = {"dose": [0.3, 0.1 + 0.2, 0.7, 0.25, 0.8], "c": [2, "2", np.nan, "", "None"]}
    coded, _, outside = grid.read_evaluated(told)
    assert_array_equal(outside, [False, False, False, True, True])
    assert grid.express(coded)["dose"].tolist() == [0.3, 0.3, 0.7, 0.25, 0.8]
    assert grid.express(coded)["c"].tolist() == [2, 2, "None", "None", "None"]
    assert grid.n_points == 14


def test_a_space_is_saved_whole(unit, tmp_path):
    jaxmoo.save(tmp_path / "space", SPACE)
    loaded = jaxmoo.load(tmp_path / "space")
    assert jax.tree.structure(loaded) == jax.tree.structure(SPACE)
    assert repr(loaded.decode(unit)) == repr(SPACE.decode(unit))


def test_the_operators_on_permutations_are_the_textbook_ones():
    mothers, fathers = (np.argsort(RNG.random((300, 6)), axis=1).astype(np.int32) for _ in "mf")
    draws = RNG.random((300, 3)).astype(np.float32)
    crossed = np.asarray(jax.jit(permutations.order_crossover)(draws, mothers, fathers)).tolist()
    moved = np.asarray(jax.jit(permutations.rearranged)(draws, mothers)).tolist()
    for m, f, child, mutant in zip(mothers.tolist(), fathers.tolist(), crossed, moved, strict=True):
        children, mutants = [], []
        for i, j in itertools.combinations(range(6), 2):
            part, rest = m[i : j + 1], [item for item in f if item not in m[i : j + 1]]
            children.append(rest[:i] + part + rest[i:])
            swapped = [part[-1], *part[1:-1], part[0]]
            options = part[::-1], part[1:] + part[:1], part[-1:] + part[:-1], swapped
            mutants += [m[:i] + option + m[j + 1 :] for option in options]
        assert child in children
        assert mutant in mutants


ROW = {"kind": "tree", "depth": 4, "prune": True, "order": [0, 1, 2], "use": [1, 0], "stuff": "m1"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SPACE.read(ROW | {"order": [0, 1, 1]}), "part of a permutation"),
        (lambda: SPACE.read(ROW | {"order": [0, 1]}), "3 entries of order"),
        (lambda: SPACE.read(ROW | {"use": [2, 0]}), "True or False"),
        (lambda: SPACE.read(ROW | {"depth": None}), "depth = nan"),
        (lambda: SPACE.read(ROW | {"kind": "oak"}), "kind = 'oak'"),
        (lambda: SPACE.read(ROW | {"stuff": "m9"}), "'m9', which is no row"),
        (lambda: space.as_space({"a": space.boolean(when={"b": True})}), "'b', which is not one"),
        (lambda: space.as_space({"a": space.boolean(when={"a": True})}), "form a circle"),
        (lambda: space.as_space({"a": (0, 1), "b": space.boolean(when={"a": 1})}), "must be one"),
        (
            lambda: space.as_space({"a": space.boolean(), "b": space.boolean(when={"a": 2})}),
            "being 2",
        ),
        (lambda: space.table(FRAME[["name"]]), "no column that describes"),
        (lambda: space.table({"a": np.arange(100_001)}), "from 1 to 100,000"),
        (lambda: space.table(FRAME.iloc[[0, 0, 1], 1:]), "name each row once"),
    ],
)
def test_what_is_wrong_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
